//! The console's pages for triggers.

use serde_json::json;

use super::{Shop, expect, labelled, on_labels, text_of};
use crate::support::{Http, assert_contains, hooks::Delivery};

#[tokio::test]
async fn a_webhook_is_made_tried_and_watched() {
    let shop = Shop::open().await;
    let mut fields = vec![
        ("name", "fix-issue"),
        ("from", "webhook"),
        ("on.webhook", "github"),
        ("workflowId", "mend"),
        ("runAs", "robot"),
        ("task", "{{event.issue.title}}"),
        ("variables", "{\"number\": "),
    ];
    let refused = shop.owner.submit("/triggers", &fields).await;
    refused.refuses(400, "must be JSON");
    assert_contains(&refused.text, &["{{event.issue.title}}"]);
    fields.pop();
    let made = shop.owner.submit("/triggers", &fields).await;
    let url = made.between(r#"id="url">"#, '<')[0];
    shop.owner.submit("/triggers", &fields).await.refuses(400, "exists");

    let event = labelled(7, "<script>x</script>");
    let tried = shop
        .owner
        .submit("/triggers/fix-issue", &[("action", "try"), ("event", &event.to_string())])
        .await;
    assert_contains(&tried.text, &["It would be", ">started<", "&#60;script&#62;"]);
    assert_eq!(shop.runs().await, 0);

    let delivery = Delivery { secret: made.secret(), ..Delivery::new("github", event) };
    expect(Http::send(delivery.to(url)).await, 200);
    let firing = &shop.until("fix-issue", &["started"]).await[0];
    let run = format!("/runs/{}", text_of(firing, "executionId"));
    assert_contains(
        &shop.owner.get("/triggers/fix-issue").await.text,
        &[&run, "issues.labeled by maintainer"],
    );
    assert_contains(
        &shop.owner.get(&run).await.text,
        &["Started by the trigger", "/triggers/fix-issue"],
    );
    shop.owner.submit("/triggers/fix-issue", &[("action", "pause")]).await.redirect();
    assert_contains(&shop.owner.get("/triggers").await.text, &[">paused<"]);
    shop.owner.submit("/triggers/fix-issue", &[("action", "delete")]).await.redirect();
    assert_contains(&shop.owner.get(&run).await.text, &["Started by the trigger"]);
}

#[tokio::test]
async fn a_schedule_shows_its_next_five_times_in_words() {
    let shop = Shop::open().await;
    let fields = [
        ("name", "nightly"),
        ("from", "schedule"),
        ("on.cron", "0 3 * * MON"),
        ("on.timezone", "Asia/Tokyo"),
        ("workflowId", "mend"),
        ("runAs", "robot"),
    ];
    let page = shop.owner.get(shop.owner.submit("/triggers", &fields).await.redirect()).await;
    let times = page.between("<li>Monday, ", '<');
    assert!(times.len() == 5 && times.iter().all(|time| time.ends_with("03:00 JST")), "{times:?}");
}

#[tokio::test]
async fn the_form_has_every_setting_so_saving_it_loses_none() {
    let shop = Shop::open().await;
    let settings = json!({
        "when": {"operator": "exists", "value": {"contextPath": "event.label"}},
        "senders": {"bots": true, "also": ["a b", "c"], "never": ["c"]},
        "concurrency": {"key": "k", "policy": "queue"},
        "task": "\nTwo\nlines", "priority": -3, "spendLimit": {"usd": 2.5, "duration": "2h"}, "maxPerMinute": 9,
    });
    let before = expect(shop.put("it", on_labels(settings)).await, 201);
    let page = shop.owner.get("/triggers/it").await.text;
    let form = page.split(r#"id="settings""#).nth(1).unwrap().split("</form>").next().unwrap();
    let part = |text: &str, from: &str, to: &str| {
        Some(text.split_once(from)?.1.split_once(to)?.0.replace("&#34;", "\""))
    };
    let sent = |tag: &str| {
        let value = match tag.split_once(' ')?.0 {
            "textarea" => tag.split_once(">\n")?.1.replace("&#34;", "\""),
            "select" => part(part(form, tag, " selected")?.rsplit('<').next()?, "value=\"", "\"")?,
            "input" if tag.contains("checkbox") => tag.contains(" checked").then(|| "on".into())?,
            "input" => part(tag, "value=\"", "\"")?,
            _ => return None,
        };
        Some((part(tag, "name=\"", "\"")?, value))
    };
    let fields: Vec<_> = form.split('<').filter_map(sent).collect();
    let fields: Vec<_> = fields.iter().map(|(name, value)| (&**name, &**value)).collect();
    shop.owner.submit("/triggers/it", &fields).await.redirect();
    assert_eq!(
        (shop.get("/triggers/it").await, shop.server.audited("trigger:set").await),
        (before, 2)
    );
}
