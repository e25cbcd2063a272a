//! Secrets and notes, in the places that they are copied to.

use serde_json::json;

use super::*;
use crate::support::{
    ALLOW_LOOPBACK, Receiver, assert_contains, call,
    workflows::{ask, of, text},
};

fn approval(subject: &str) -> Value {
    json!({
        "id": "review", "type": "approval", "subject": subject, "approvers": ["role:admin"],
        "connections": {"approved": "end", "returned": "work"},
    })
}

#[tokio::test]
async fn a_note_is_hidden_in_an_open_approval_and_wherever_it_is_copied() {
    let server = Server::start().await;
    let admin = server.owner_of("acme").await;
    let auditor = server.joined(&admin, "auditor@acme.example", "auditor").await;
    let member = server.joined(&admin, "member@acme.example", "member").await;
    let (agent, pay) = (member.token(&["runs", "workflows"]).await, "91,500");
    agent.call("notes", call("save", json!({"key": "pay", "value": pay}))).await;

    let first =
        agent.run(of("Asking", &[ask("work", "Work", "review"), approval("{{note:pay}}")])).await;
    let held = agent.answer(&first, text("Done")).await;
    let link = held.field("Approval link");
    for person in [&auditor, &admin] {
        let page = person.get(link).await.text;
        assert_contains(&page, &["{{note:pay}}", "are hidden"]);
        assert_lacks(&page, &[pay]);
    }
    assert_contains(&admin.submit(&format!("{link}/reveal"), &[]).await.text, &[pay]);

    let read = |next| json!({"id": "read", "type": "read-note", "outputVariable": "note", "singleMode": true, "connections": {"default": next}});
    let enter = |child, mapping| {
        with(
            json!({"id": "enter", "type": "subgraph", "graphId": child, "connections": {"success": "work"}}),
            mapping,
        )
    };
    let registry = json!({"variableRegistry": {"copy": {"type": "string", "description": "It", "default": ""}}});
    let declared = |name, nodes: &[Value]| with(of(name, nodes), registry.clone());
    agent.create(with(of("Reader", &[read("end")]), json!({"slug": "reader"}))).await;
    let printer = declared("Printer", &[ask("inner", "Pay {{copy}}", "end")]);
    agent.create(with(printer, json!({"slug": "printer"}))).await;
    let compute = json!({"id": "compute", "type": "expression", "expressions": ["copy = read.note.value"], "connections": {"default": "work"}});
    let (mapping, work) = (json!({"read.note.value": "copy"}), ask("work", "Pay {{copy}}", "end"));
    for workflow in [
        declared("Computed", &[read("compute"), compute, work.clone()]),
        declared("Out", &[enter("reader", json!({"outputMapping": mapping})), work]),
        of(
            "In",
            &[
                read("enter"),
                enter("printer", json!({"inputMapping": mapping})),
                ask("work", "Work", "end"),
            ],
        ),
    ] {
        let step = agent.run(workflow).await;
        let run = format!("/runs/{}", step.run());
        assert_contains(&member.get(&run).await.text, &[pay]);
        assert_lacks(&auditor.get(&run).await.text, &[pay]);
        agent.answer(&step, text("Done")).await;
        let page = auditor.get(&run).await.text;
        assert_contains(&page, &["Pay {{copy}}"]);
        assert_lacks(&page, &[pay]);
    }
}

#[tokio::test]
async fn a_known_secret_is_hidden_wherever_it_is_repeated() {
    let (server, receiver) = (Server::with(&[ALLOW_LOOPBACK]).await, Receiver::start().await);
    let admin = server.owner_of("acme").await;
    let member = server.joined(&admin, "member@acme.example", "member").await;
    let agent = member.token(&["runs", "workflows"]).await;
    member.submit("/account/channels/webhook", &[("url", &receiver.url)]).await.secret();

    let mut work = ask("work", "Work", "tell");
    work["inputSchema"]["properties"]["password"] = json!({"type": "string"});
    let tell = json!({"id": "tell", "type": "user-notification", "message": "Use {{work.password}}", "connections": {"default": "review"}});
    let variables = json!({
        "variableRegistry": {"api_key": {"type": "string", "description": "It", "default": ""}},
        "runtimePolicy": {"externalVariableWrites": {"api_key": {}}},
    });
    let first = agent.run(with(of("Leaky", &[work, tell, approval("Go?")]), variables)).await;
    for value in ["$first of two", "*second-of-two"] {
        let run = agent.context(&first).await;
        let change = json!({
            "executionId": first.run(), "variableName": "api_key", "variableValue": value,
            "expectedRevision": run["revision"],
            "expectedContextRevision": run["metadataRevisions"]["context"],
        });
        agent.call("session", call("set-variable", change)).await;
    }
    let long =
        |secret, words| format!("export DB_PASSWORD=\"{secret}\"\n{}", "word ".repeat(words));
    let refused = agent.answer(&first, json!({"text": [long("cut-short", 5_000)]})).await;
    let said = format!("Log in with {PASSWORD}");
    let answer = json!({"text": "Done", "password": PASSWORD, "execution_note": said});
    agent.answer(&refused, answer).await;
    agent.call("context", call("note", json!({"executionId": first.run(), "text": said}))).await;
    let huge = agent.run(of("Huge", &[ask("work", "Work", "end")])).await;
    agent.answer(&huge, text(&long("never-parsed", 230_000))).await;

    let secrets = [PASSWORD, "first of two", "second-of-two", "cut-short", "never-parsed"];
    let told = receiver.wait_for(1).await[0].json();
    assert_contains(told["data"]["text"].as_str().unwrap(), &["Use [REDACTED:"]);
    let run = format!("/runs/{}", first.run());
    for page in ["/runs", "/inbox", &run, &format!("{run}/decisions")] {
        let page = admin.get(page).await.text;
        assert_contains(&page, &["Log in with [REDACTED:"]);
        assert_lacks(&page, &secrets);
    }
    assert_lacks(&admin.get("/runs?search=plumtree").await.text, &[first.run()]);
    let export = export(&server, "acme").await;
    assert_eq!(secrets.iter().find(|secret| export.contains(**secret)), None);
}

#[tokio::test]
async fn an_export_finds_a_secret_on_a_line_of_its_own_in_json_of_any_size() {
    let server = Server::start().await;
    let agent = server.owner_of("acme").await.token(&["runs", "workflows", "admin"]).await;
    push(&agent, "", "policy.yaml", "secretPatterns: ['\\bCORP-[0-9]{8}\\b']\n").await;
    agent.call("notes", json!({"action": "save", "key": "k", "value": "a\nCORP-11112222\n"})).await;
    let nodes = [ask("work", "Go", "next"), ask("next", "{{work.text}} {{note:k}}", "end")];
    let first = agent.run(of("Long", &nodes)).await;
    // Its escapes take the answer and the receipt past 1 MiB.
    let lines = format!("{}CORP-33334444\n", "y\n".repeat(400_000));
    agent.answer(&first, text(&lines)).await;
    let export = export(&server, "acme").await;
    assert!(export.len() > 2_000_000, "{}", export.len());
    assert_eq!(["11112222", "33334444"].map(|secret| export.contains(secret)), [false; 2]);
}
