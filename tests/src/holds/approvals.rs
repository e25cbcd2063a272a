//! Only a person who is signed in decides an approval, once, and on what they saw.

use futures_util::future::join_all;
use serde_json::json;

use super::*;
use crate::support::{Receiver, assert_contains, eventually};

#[tokio::test]
async fn work_is_returned_revised_and_approved_by_a_quorum() {
    let (team, inbox) = (Team::start().await, Receiver::start().await);
    let (first, second) =
        (team.member("first", "member").await, team.member("second", "admin").await);
    let bystander = team.member("bystander", "member").await;
    for (person, path) in [(&first, "first"), (&team.owner, "owner"), (&bystander, "bystander")] {
        person
            .submit("/account/channels/webhook", &[("url", &format!("{}/{path}", inbox.url))])
            .await;
    }
    let rules =
        json!({"approvers": ["first@home.example", "role:admin"], "quorum": 2, "notStarter": true});
    let workflow = team.agent.create(guarded(review(rules), &[])).await;
    let held = team.submit(&workflow, "<b>the draft</b>").await;
    let link = held.field("Approval link");

    team.server.outbox_is_empty().await;
    let [notice] = &inbox.received()[..] else { panic!("{:?}", inbox.received()) };
    assert_eq!(notice.path, "/first");
    assert_contains(notice.json()["data"]["text"].as_str().unwrap(), &[link]);
    assert_eq!(team.agent.context(&held).await["displayStatus"], "waiting-user");
    let page = first.get(link).await;
    assert!(page.text.contains("the draft") && !page.text.contains("<b>"), "{}", page.text);
    assert_contains(&first.get("/inbox").await.text, &[held.run()]);
    assert!(!team.owner.get("/inbox").await.text.contains(held.run()));

    let hash = ("subjectHash", page.field("subjectHash"));
    team.owner.submit(link, &[hash, ("decision", "approve")]).await.refuses(403, "not one of");
    assert_eq!(bystander.submit(link, &[hash, ("decision", "approve")]).await.status, 404);
    first
        .submit(link, &[("subjectHash", "0"), ("decision", "approve")])
        .await
        .refuses(409, "Reload");
    decide(&first, &held, "return", " ").await.refuses(400, "what has to change");

    let (back, _) =
        tokio::join!(team.wait(&held), decide(&first, &held, "return", "Add a {{test}}"));
    assert_contains(&back.0, &["Do the work"]);
    let returned = &team.agent.context(&held).await["context"]["variables"]["review"];
    assert_eq!(
        [&returned["comment"], &returned["subject"]],
        ["Add a {{test}}", "Ship <b>the draft</b>"]
    );

    let again = team.agent.answer(&back, text("the tested draft")).await;
    first.submit(link, &[hash, ("decision", "approve")]).await.refuses(409, "no longer waits");
    let page = second.get(again.field("Approval link")).await;
    assert_contains(&page.text, &["Add a {{test}}", "<del>Ship", "<ins>Ship the tested draft"]);
    decide(&first, &again, "approve", "").await.redirect();
    let twice = [("subjectHash", page.field("subjectHash")), ("decision", "approve")];
    first.submit(again.field("Approval link"), &twice).await.refuses(409, "already");
    assert_eq!(team.node(&held).await, "review");
    decide(&second, &again, "approve", "Good").await.redirect();
    assert_eq!(team.wait(&again).await.task(), "Ship it");

    let expected = [
        "claimed by owner",
        "approved by first",
        "claimed by owner",
        "approved by first",
        "approved by first, second",
    ];
    assert_eq!(labels(&team.agent, &held).await, expected);
    let audited = "select count(*) from audit_records a join members m using (tenant_id, user_id)
                   where a.kind in ('execution:approve', 'execution:return') and m.handle <> 'owner'";
    assert_eq!(team.server.number(audited).await, 3);

    let (_, trace) = team.clew(&format!("run export {}", held.run()));
    std::fs::write(team.server.data_dir.join("trace.json"), trace).unwrap();
    assert!(team.clew("workflow pull guarded guarded.json").0);
    let (is_same, said) = team.clew("workflow test guarded.json trace.json");
    assert!(is_same, "{said}");
}

#[tokio::test]
async fn of_decisions_and_an_expiry_that_race_one_counts() {
    let team = Team::start().await;
    let (admin, replica) = (team.member("second", "admin").await, team.server.replica().await);
    let rival = Browser::new(&replica);
    *rival.cookies.lock().unwrap() = admin.cookies.lock().unwrap().clone();
    let connections = json!({"approved": "ship", "returned": "work", "expired": "late"});
    let gate = review(json!({"expiresAfter": "1h", "connections": connections}));
    let workflow = team.agent.create(guarded(gate, &[ask("late", "Too late", "end")])).await;

    let mut forms = Vec::new();
    for _ in 0..16 {
        let held = team.submit(&workflow, "it").await;
        let path = held.field("Approval link").strip_prefix(&team.server.url).unwrap();
        let page = team.owner.get(path).await;
        let fields = |decision| {
            [("subjectHash", page.field("subjectHash")), ("decision", decision), ("comment", "So")]
        };
        let pair = [
            team.owner.form(path, &fields("approve")).await,
            rival.form(path, &fields("return")).await,
        ];
        forms.push((held.clone(), pair));
    }
    // The first run's deadline has passed, the last one's is far off, and the others' are about now.
    let deadlines = "update holds h set expires_at = at, due_at = at from (
                         select execution_id, now() + interval '1 ms' * (power(2.5, row_number()
                             over (order by execution_id)) - 2.5) as at from holds
                     ) it where it.execution_id = h.execution_id";
    team.server.sql(deadlines).await;
    let races = forms.into_iter().map(async |(held, pair)| {
        let answers = join_all(pair.map(crate::support::Http::send)).await;
        (held, [answers[0].status, answers[1].status])
    });
    let mut nodes = Vec::new();
    for (held, statuses) in join_all(races).await {
        let expected = match statuses {
            [303, 409] => "ship",
            [409, 303] => "work",
            [409, 409] => "late",
            other => panic!("{other:?}"),
        };
        assert_eq!(team.node(&held).await, expected);
        assert_eq!(team.agent.history(&held).await.len(), 3);
        nodes.push(expected);
    }
    assert!(nodes[0] == "late" && nodes[15] != "late", "{nodes:?}");
    let decided = nodes.iter().filter(|node| **node != "late").count();
    assert_eq!(team.server.number("select count(*) from hold_decisions").await, decided as i64);
}

#[tokio::test]
async fn a_decision_is_stored_before_the_message_that_follows_it_is_sent() {
    let (team, inbox) = (Team::start().await, Receiver::start().await);
    let tell = json!({"id": "tell", "type": "user-notification", "message": "Approved", "connections": {"default": "ship"}});
    let gate = review(json!({"connections": {"approved": "tell", "returned": "work"}}));
    team.owner.submit("/account/channels/webhook", &[("url", &inbox.url)]).await;
    let held = team.submit(&team.agent.create(guarded(gate, &[tell])).await, "it").await;
    team.server.outbox_is_empty().await;

    inbox.hold();
    tokio::join!(decide(&team.owner, &held, "approve", ""), async {
        inbox.wait_for(2).await;
        assert_eq!(
            team.server.number("select count(*) from holds where result = 'approved'").await,
            1
        );
        inbox.release();
    });
    eventually("the run is past the message", async || {
        (team.node(&held).await == "ship").then_some(())
    })
    .await;
    assert_eq!(inbox.received()[1].json()["data"]["text"], "Approved");

    // A fork repeats no effect.
    let next = team.agent.answer(&team.wait(&held).await, text("Shipped")).await;
    let last = team.agent.history(&next).await.pop().unwrap();
    let fork =
        team.post(&format!("/runs/{}/forks", held.run()), json!({"step": last["sequence"]})).await;
    let confirmed = team.owner.submit(fork["confirmationUrl"].as_str().unwrap(), &[]).await;
    assert_contains(&team.owner.get(confirmed.redirect()).await.text, &["new run"]);
    assert_eq!(inbox.received().len(), 2);
}
