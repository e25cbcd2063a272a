//! A form acts once, says what it will end, and leaves nobody shut out.

use reqwest::Method;
use serde_json::json;

use super::send;
use crate::support::{
    Server, assert_contains,
    browser::{Browser, PASSWORD},
    workflows::{ask, of, text},
};

const UNSURE: (&str, &str) = ("sure", "");

#[tokio::test]
async fn a_form_acts_once_on_any_replica_and_a_failure_gives_it_back() {
    let server = Server::start().await;
    let (owner, replica) = (server.owner_of("acme").await, server.replica().await);
    let elsewhere = Browser::new(&replica);
    elsewhere.cookies.lock().unwrap().clone_from(&owner.cookies.lock().unwrap());
    let agent = owner.token(&["runs", "workflows"]).await;
    let first = agent.run(of("Two", &[ask("one", "One", "two"), ask("two", "Two", "end")])).await;
    agent.answer(&first, text("Done")).await;

    let page = format!("/runs/{}", first.run());
    let (open, fork) = (owner.get(&page).await, format!("{page}/fork"));
    let step = [("step", open.field("step"))];
    let clicks =
        tokio::join!(send(&owner, &open, &fork, &step), send(&elsewhere, &open, &fork, &step));
    assert_eq!(clicks.0.redirect(), clicks.1.redirect());
    assert_eq!(server.number("select count(*) from executions").await, 2);
    // From a page that is opened anew, it is another wish.
    let anew = send(&owner, &owner.get(&page).await, &fork, &step).await;
    assert_ne!(anew.redirect(), clicks.0.redirect());
    assert_eq!(owner.get(&fork).await.redirect(), page);

    let (open, invite) = (owner.get("/members").await, "/members/invitations");
    let person = [("email", "new@acme.example"), ("role", "member")];
    let link = send(&owner, &open, invite, &person).await.secret();
    let again = send(&owner, &open, invite, &person).await;
    assert!(again.text.contains("Sent already") && !again.text.contains(&link), "{}", again.text);
    assert_eq!(owner.get(&link).await.status, 200);
    for _ in 0..2 {
        let member = [("email", "owner@acme.example"), ("role", "member")];
        send(&owner, &open, invite, &member).await.refuses(409, "a member already");
    }

    let typed = [("members", "one <b>, two"), ("password", "hunter2")];
    let lost = owner.submit("/pools/gone", &typed).await;
    lost.refuses(404, "one &#60;b&#62;, two");
    assert!(lost.text.contains("Sign out") && !lost.text.contains("hunter2"), "{}", lost.text);
    for (path, has_page) in [("/nowhere", true), ("/api/v1/nowhere", false)] {
        let page = owner.send(owner.request(Method::GET, path).header("accept", "text/html")).await;
        assert_eq!((page.status, page.text.contains("Sign out")), (404, has_page));
    }
}

#[tokio::test]
async fn a_question_names_what_hangs_on_it_and_nobody_is_shut_out() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let admin = server.joined(&owner, "second@acme.example", "admin").await;
    let link = admin.invite("third@acme.example", "member").await;
    let asked = owner.submit("/members/second/role", &[("role", "auditor"), UNSURE]).await;
    assert_contains(&asked.text, &["Change the role?", "link for third@acme.example stops"]);
    assert_eq!(owner.get(&link).await.status, 200);
    send(&owner, &asked, "/members/second/role", &[]).await.redirect();
    assert_eq!(owner.get(&link).await.status, 404);

    let (endpoints, auditor) = ("/settings/evidence/endpoints", admin);
    for name in ["tests", "check"] {
        let url = "https://ci.example/?key=hunter2";
        owner.submit(endpoints, &[("name", name), ("url", url)]).await.redirect();
    }
    let check = json!({
        "id": "check", "type": "evidence", "kind": "checked", "endpoint": "tests",
        "passWhen": {"operator": "eq", "left": {"contextPath": "reply.ok"}, "right": true},
        "connections": {"passed": "end", "failed": "end"},
    });
    owner.token(&["runs", "workflows"]).await.create(of("Ship", &[check])).await;
    for (name, words) in
        [("tests", "take evidence from it: ship"), ("check", "No workflow names it")]
    {
        let asked = owner.submit(&format!("{endpoints}/{name}/delete"), &[UNSURE]).await;
        assert_contains(&asked.text, &[words]);
    }
    let read = auditor.get("/settings/evidence").await.text;
    assert!(read.contains("https://ci.example/") && !read.contains("hunter2"), "{read}");

    // The second has another password, which opens only that one.
    let other = server.owner_of("other").await;
    let old = Browser::new(&server);
    old.cookies.lock().unwrap().clone_from(&owner.cookies.lock().unwrap());
    owner
        .use_link(&other.invite("owner@acme.example", "member").await, "another one")
        .await
        .redirect();
    assert_eq!(owner.tenants().await, ["acme", "other"]);
    assert_contains(&owner.get("/account").await.text, &["owner@acme.example in other"]);
    assert_eq!(old.get("/runs").await.status, 303);
    let password = [("current", "another one"), ("new", "a third one")];
    owner.submit("/account/password", &password).await.redirect();
    assert_contains(&owner.get("/account").await.text, &["owner@acme.example in other"]);
    // A yes from before is given back as a question.
    let stale = [("csrf", asked.field("csrf")), ("tenant", asked.field("tenant")), ("sure", "1")];
    let late = owner.form("/members/second/remove", &stale).await.header("origin", &server.url);
    let late = owner.send(late).await;
    assert!(late.text.contains("Not sent yet") && !late.text.contains("sure"), "{}", late.text);
    // Somebody else at the same browser gets none of that.
    owner.use_link(&other.invite("guest@acme.example", "member").await, PASSWORD).await.redirect();
    assert_eq!(owner.tenants().await, ["other"]);

    assert_contains(&server.operate("tenant members acme"), &["owner@acme.example"]);
    for command in ["reset-link acme owner", "invite acme heir@acme.example --role owner"] {
        let (said, rescued) = (server.operate(&format!("tenant {command}")), Browser::new(&server));
        rescued.use_link(said.split_whitespace().last().unwrap(), "a new one").await.redirect();
        assert_contains(&rescued.get("/account").await.text, &[r#""tag">owner<"#]);
    }
}
