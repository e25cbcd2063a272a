//! Pages, notices, webhooks and exports.

use serde_json::json;

use super::*;
use crate::support::{
    ALLOW_LOOPBACK, Receiver, assert_contains, call,
    workflows::{ask, of, text},
};

fn approval(subject: &str, next: &str) -> Value {
    let connections = json!({"approved": next, "returned": "work"});
    json!({
        "id": "review", "type": "approval", "subject": subject, "approvers": ["role:admin"],
        "connections": connections,
    })
}

#[tokio::test]
async fn a_secret_stays_exact_for_its_run_and_others_see_it_only_by_an_audited_reveal() {
    let (server, receiver) = (Server::with(&[ALLOW_LOOPBACK]).await, Receiver::start().await);
    let admin = server.owner_of("acme").await;
    let auditor = server.joined(&admin, "auditor@acme.example", "auditor").await;
    let member = server.joined(&admin, "member@acme.example", "member").await;
    let (boss, agent) =
        (admin.token(&["workflows", "admin"]).await, member.token(&["runs", "workflows"]).await);
    admin.submit("/account/channels/webhook", &[("url", &receiver.url)]).await.secret();
    let hook = json!({"url": receiver.url, "events": ["run.waiting"]});
    assert_eq!(boss.http.post("/api/v1/webhooks", hook).await.status, 201);

    let mut work = ask("work", "{{task}}", "review");
    work["inputSchema"]["properties"]["password"] = json!({"type": "string"});
    let review = approval("Deploy as {{work.password}}: {{work.text}}", "ship");
    let workflow = of("Leaky", &[work, review, ask("ship", "{{work.password}} {{work}}", "end")]);
    let start = json!({"task": format!("Use {TOKEN}"), "note": format!("About {TOKEN}")});
    let first = agent.start_with(&agent.create(workflow).await, start).await;
    // The timeline cuts this one in the middle of the token.
    let long = format!("{} {TOKEN}", "x".repeat(16 * 1024 - 32));
    let refused = agent.answer(&first, json!({"text": [long]})).await;
    let answer = json!({"text": format!("Keys:\n{TOKEN} ACME-424242"), "password": PASSWORD});
    let held = agent.answer(&refused, answer.clone()).await;
    // The notice and the event.
    let sent = receiver.wait_for(2).await;
    let sent: String = sent.iter().map(|it| String::from_utf8_lossy(&it.body)).collect();
    assert_contains(&sent, &["The agent's note: About [REDACTED:token:"]);
    // A pattern covers what was stored before it.
    push(&boss, "", "policy.yaml", "secretPatterns: ['ACME-\\d+']").await;

    let secrets = [&TOKEN[..12], PASSWORD, "ACME-424242"];
    let (run, link) = (format!("/runs/{}", held.run()), held.field("Approval link"));
    let seen_by_others = async |link: &str| {
        for (person, page) in [(&admin, &*run), (&auditor, &run), (&admin, link), (&auditor, link)]
        {
            let page = person.get(page).await.text;
            assert_contains(&page, &["Keys:", "[REDACTED:token:", "[REDACTED:custom:"]);
            assert_lacks(&page, &secrets);
        }
    };
    seen_by_others(link).await;
    for list in ["/runs", "/runs?search=about", "/inbox"] {
        let page = admin.get(list).await.text;
        assert_contains(&page, &["About [REDACTED:token:"]);
        assert_lacks(&page, &secrets);
    }
    let guess = format!("/runs?search={}", &TOKEN[..8]);
    assert!(!admin.get(&guess).await.text.contains(held.run()));
    assert!(member.get(&guess).await.text.contains(held.run()));
    for page in [&run, link] {
        assert_contains(&member.get(page).await.text, &[TOKEN, PASSWORD]);
    }

    let reveal = format!("{link}/reveal");
    assert_contains(&admin.get(link).await.text, &["are hidden", "/reveal"]);
    for not_an_approver in [&auditor, &member] {
        assert_eq!(not_an_approver.submit(&reveal, &[]).await.status, 403);
    }
    assert_eq!(server.audited("execution:reveal").await, 0);
    let revealed = admin.submit(&reveal, &[("comment", "Half typed")]).await;
    assert_contains(&revealed.text, &[TOKEN, PASSWORD, "Half typed"]);
    let record = &boss.http.items("/api/v1/audit?kind=execution:reveal").await[0];
    assert_eq!([&record["subjectId"], &record["userHandle"]], [held.run(), "owner"]);

    // After a return, the next visit shows both subjects.
    let decide = async |link: &str, decision| {
        let page = admin.get(link).await;
        let hash = ("subjectHash", page.field("subjectHash"));
        admin.submit(link, &[hash, ("decision", decision), ("comment", "So")]).await.redirect();
    };
    decide(link, "return").await;
    let again = agent.answer(&agent.current_step(&held).await, answer).await;
    seen_by_others(again.field("Approval link")).await;
    decide(again.field("Approval link"), "approve").await;
    assert_eq!(admin.submit(&reveal, &[]).await.status, 403);
    assert_contains(agent.current_step(&held).await.task(), &[TOKEN, PASSWORD, "ACME-424242"]);
    seen_by_others(link).await;
    let stop = json!({"reason": format!("Leaked {TOKEN}")});
    assert_eq!(agent.http.post(&format!("/api/v1{run}/stop"), stop).await.status, 200);
    seen_by_others(link).await;

    let export = export(&server, "acme").await;
    assert_contains(&export, &["Keys:", "[REDACTED:token:"]);
    let audit = boss.http.get("/api/v1/audit/export").await.text;
    for shown in [sent, export, audit, admin.get("/audit").await.text, server.output()] {
        assert_lacks(&shown, &secrets);
    }
}

#[tokio::test]
async fn notes_and_playbooks_that_a_step_quotes_are_shown_to_its_owner_alone() {
    let server = Server::start().await;
    let admin = server.owner_of("acme").await;
    let member = server.joined(&admin, "member@acme.example", "member").await;
    let agent = member.token(&["runs", "workflows"]).await;
    let private = ["I am looking for another job", "The merger is off", "Flatter the reviewer"];
    for (key, value) in ["diary", "rumor"].into_iter().zip(private) {
        agent.call("notes", call("save", json!({"key": key, "value": value}))).await;
    }
    let playbook = json!({"name": "mine", "content": private[2]});
    agent.call("manage", call("save-playbook", playbook)).await;

    let child = of("Child", &[ask("inner", "Follow {{playbook:mine}}", "end")]);
    agent.create(with(child, json!({"slug": "child"}))).await;
    let enter = json!({"id": "enter", "type": "subgraph", "graphId": "child", "connections": {"success": "open"}});
    let nodes = [
        ask("work", "Recall {{note:diary}}", "enter"),
        enter,
        ask("open", "Got {{work.text}}", "end"),
    ];
    let mut step = agent.run(of("Quoting", &nodes)).await;
    let run = format!("/runs/{}", step.run());
    for shown in ["Recall {{note:diary}}", "Follow {{playbook:mine}}", "Got a reply"] {
        let page = admin.get(&run).await.text;
        assert_contains(&page, &[shown]);
        assert_lacks(&page, &private);
        step = agent.answer(&step, text("a reply")).await;
        // The receipt keeps its text all the same.
        agent.try_call("notes", call("delete", json!({"key": "diary"}))).await;
    }
    assert_contains(&member.get(&run).await.text, &[private[0], private[2]]);

    let read = json!({
        "id": "read", "type": "read-note", "outputVariable": "note", "singleMode": true,
        "connections": {"default": "work"},
    });
    let nodes = [
        read,
        ask("work", "On {{read.note.value}}", "review"),
        approval("Say {{read.note.value}}", "end"),
    ];
    let held = agent.answer(&agent.run(of("Reading", &nodes)).await, text("a reply")).await;
    for page in [&format!("/runs/{}", held.run()), held.field("Approval link")] {
        assert_contains(&member.get(page).await.text, &[private[1]]);
        let page = admin.get(page).await.text;
        assert_contains(&page, &["Say "]);
        assert_lacks(&page, &private);
    }
}
