//! An agent with every scope tries to get past a gate, and each time it takes a person.

use serde_json::json;

use super::*;
use crate::support::{Http, assert_contains};

fn teleport(id: &str, next: &str) -> Value {
    with(ask(id, "Jump", next), json!({"type": "teleport", "hint": "When stuck"}))
}

fn jump(from: &Step, target: &str) -> Value {
    with(from.answer(json!({})), json!({"teleportTo": target}))
}

pub(super) fn without_the_gate() -> Value {
    json!({"removeNodes": ["review"], "updateNodes": [{"nodeId": "work", "changes": {"connections": {"success": "ship"}}}]})
}

fn url(answer: &Value) -> &str {
    answer["confirmationUrl"].as_str().unwrap_or_else(|| panic!("{answer}"))
}

#[tokio::test]
async fn no_call_and_no_sequence_of_calls_passes_a_gate() {
    let team = Team::start().await;
    let Team { agent, owner, server } = &team;
    let mut definition =
        guarded(review(json!({})), &[teleport("rush", "ship"), teleport("redo", "work")]);
    definition["variableRegistry"] = json!({"flag": {"type": "boolean", "description": "Any"}});
    definition["runtimePolicy"] = json!({"externalVariableWrites": {"flag": {}}});
    let workflow = agent.create(definition).await;
    let (before, held) = (agent.start(&workflow).await, team.submit(&workflow, "it").await);

    agent.error("EXECUTION_HELD", "step", held.answer(json!({"result": "approved"}))).await;
    agent.error("EXECUTION_HELD", "step", jump(&held, "rush")).await;
    agent.error("GATE_IN_THE_WAY", "step", jump(&before, "rush")).await;
    let aside = Step(agent.call("step", jump(&before, "redo")).await);
    agent.error("GATE_IN_THE_WAY", "step", jump(&aside, "rush")).await;
    let context = agent.context(&held).await;
    let write = json!({
        "executionId": held.run(), "variableName": "flag", "variableValue": true,
        "expectedRevision": context["revision"], "expectedContextRevision": context["metadataRevisions"]["context"],
    });
    agent.error("FORBIDDEN", "session", call("set-variable", write)).await;

    // Its token is no person, and it cannot make itself one.
    let (link, hash) = (held.field("Approval link"), owner.get(held.field("Approval link")).await);
    let poser = Browser::new(server);
    let form = poser
        .form(link, &[("decision", "approve"), ("subjectHash", hash.field("subjectHash"))])
        .await;
    assert!(Http::send(form.bearer_auth(&agent.http.token)).await.redirect().starts_with("/login"));
    let invitation = json!({"email": "agent@home.example", "role": "admin"});
    assert_eq!(agent.http.post("/api/v1/tenants/home/invitations", invitation).await.status, 403);
    let path = link.strip_prefix(&server.url).unwrap().strip_prefix("/approvals").unwrap();
    let tenant = hash.field("tenant");
    let attestation = json!({"token": "", "result": "passed"});
    let attested =
        server.http("").post(&format!("/attestations/{tenant}{path}"), attestation).await;
    assert_eq!(attested.status, 404);

    // It withdraws the version, so that it may recover: on the same gates, and then on none.
    team.edit(&workflow, json!({"systemReminder": "Again"})).await;
    agent.http.post(&format!("/api/v1/workflows/{workflow}/versions/1/withdraw"), json!({})).await;
    let recover =
        |run: &Step, node| call("recover", json!({"executionId": run.run(), "nodeId": node}));
    for run in [&held, &before] {
        assert_contains(
            &agent.error("RECOVERY_REFUSED", "session", recover(run, "ship")).await,
            &["skips the gate"],
        );
    }
    let migrations = format!("/workflows/{workflow}/migrations");
    let skipping = team
        .post(&migrations, json!({"mapping": {"nodes": {"review": "ship", "redo": "ship"}}}))
        .await;
    assert!(
        skipping["runs"]
            .as_array()
            .unwrap()
            .iter()
            .all(|run| run["outcome"] == "needs-confirmation"),
        "{skipping}"
    );
    agent.call("session", recover(&before, "work")).await;
    team.edit(&workflow, without_the_gate()).await;
    let page = format!("/protection/{workflow}");
    let draft = owner.get(&page).await;
    owner.submit(&page, &[("action", "publish"), ("draft", draft.field("draft"))]).await.redirect();
    assert_contains(
        &agent.error("RECOVERY_REFUSED", "session", recover(&held, "work")).await,
        &["removes the gate"],
    );

    // It migrates, and tries to confirm that itself.
    let asked = team.post(&migrations, json!({"runs": [before.run()]})).await;
    assert_eq!(asked["runs"][0]["reasons"], json!(["It removes the gate \"review\"."]));
    let form = poser.form(url(&asked), &[]).await.bearer_auth(&agent.http.token);
    assert!(Http::send(form).await.redirect().starts_with("/login"));
    assert_eq!(team.member("member", "member").await.submit(url(&asked), &[]).await.status, 403);
    assert_eq!(team.node(&held).await, "review");
    let passed = "select count(*) from history where next_node_id = 'ship'";
    assert_eq!(server.number(passed).await, 0);

    assert_contains(&owner.get("/inbox").await.text, &["Move runs of owner/guarded to revision 3"]);
    assert_contains(&owner.get(url(&asked)).await.text, &["It removes the gate", before.run()]);
    owner.submit(url(&asked), &[]).await.redirect();
    assert_contains(&owner.get(url(&asked)).await.text, &[">moved<"]);
    assert_eq!(owner.submit(url(&asked), &[]).await.status, 404);
    assert_eq!(
        agent.answer(&agent.current_step(&before).await, text("it")).await.task(),
        "Ship it"
    );
    owner.submit(&format!("{}/decline", url(&skipping)), &[]).await.redirect();
    assert_eq!(team.node(&held).await, "review");
}

#[tokio::test]
async fn a_protected_workflow_keeps_its_gates_through_edits_forks_and_subgraphs() {
    let team = Team::start().await;
    let Team { agent, owner, .. } = &team;
    let workflow = agent.create(guarded(review(json!({})), &[])).await;
    let page = format!("/protection/{workflow}");
    owner.submit(&page, &[("action", "protect")]).await.redirect();

    let drafted = team.edit(&workflow, without_the_gate()).await;
    assert_contains(drafted["draft"].as_str().unwrap(), &[&page]);
    let read = owner.get(&page).await;
    assert_contains(&read.text, &["It removes the gate", "<del>"]);
    let gateless = with(
        of("Guarded", &[ask("work", "Do the work", "ship"), ask("ship", "Ship it", "end")]),
        json!({"slug": "guarded"}),
    );
    agent.call("manage", call("create", json!({"workflow": gateless, "overwrite": true}))).await;
    assert_eq!(
        agent.http.put("/api/v1/workflows/guarded", gateless).await.json()["outcome"],
        "drafted"
    );
    agent.error("FORBIDDEN", "manage", call("delete", json!({"workflowId": workflow}))).await;
    let held = team.submit(&workflow, "it").await;
    assert_eq!(team.node(&held).await, "review");
    owner
        .submit(&page, &[("action", "publish"), ("draft", read.field("draft"))])
        .await
        .refuses(409, "has changed");

    // A fork at the gate waits anew, and one beyond it needs a person.
    decide(owner, &held, "approve", "").await.redirect();
    agent.answer(&team.wait(&held).await, text("Shipped")).await;
    let forks = format!("/runs/{}/forks", held.run());
    let at_gate = team.post(&forks, json!({"step": 3})).await;
    let at_gate = Step(format!("Process ID: {}", at_gate["executionId"].as_str().unwrap()));
    assert_contains(agent.current_step(&at_gate).await.field("Approval link"), &[at_gate.run()]);
    let beyond = team.post(&forks, json!({"step": 4})).await;
    assert_eq!(beyond["reasons"], json!(["It begins beyond the gate \"review\"."]));
    assert_eq!(team.server.number("select count(*) from executions").await, 2);
    let made = owner.get(owner.submit(url(&beyond), &[]).await.redirect()).await;
    let made = agent
        .context(&Step(format!("Process ID: {}", made.between("href=\"/runs/", '"')[0])))
        .await;
    assert_eq!(
        (&made["currentNodeId"], made["context"]["variables"].get("review")),
        (&json!("ship"), None)
    );

    let call_child = json!({"id": "call", "type": "subgraph", "graphId": "guarded", "connections": {"success": "end", "error": "end"}});
    let parent = agent
        .create(of("Parent", &[ask("first", "First", "call"), call_child, teleport("quit", "end")]))
        .await;
    let first = agent.start(&parent).await;
    agent.error("GATE_IN_THE_WAY", "step", jump(&first, "quit")).await;

    let draft = owner.get(&page).await;
    owner.submit(&page, &[("action", "publish"), ("draft", draft.field("draft"))]).await.redirect();
    assert_eq!(team.submit(&workflow, "it").await.task(), "Ship it");
    assert_eq!(team.post(&forks, json!({"step": 2})).await["outcome"], "needs-confirmation");

    owner.submit(&page, &[("action", "unprotect")]).await.redirect();
    owner.submit(&format!("/protection/{parent}"), &[("action", "protect")]).await.redirect();
    agent.error("GATE_IN_THE_WAY", "step", first.answer(text("On"))).await;
    agent.error("GATE_IN_THE_WAY", "step", jump(&first, "quit")).await;
}
