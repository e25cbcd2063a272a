//! With no setting at all, a workflow guards its gates: against saves, namesakes and migrations.

use axum::Json;
use reqwest::Method;
use serde_json::json;

use super::{checked::register, no_way_round::without_the_gate, *};
use crate::support::{Receiver, assert_contains};

fn reworded(node: &str, directive: &str) -> Value {
    json!({"updateNodes": [{"nodeId": node, "changes": {"directive": directive}}]})
}

fn calling(id: &str, graph: &str, next: &str) -> Value {
    json!({"id": id, "type": "subgraph", "graphId": graph, "connections": {"success": next}})
}

fn named(slug: &str, nodes: &[Value]) -> Value {
    with(of(slug, nodes), json!({"slug": slug}))
}

impl Team {
    async fn approve(&self, held: &Step) -> Step {
        decide(&self.owner, held, "approve", "").await.redirect();
        self.wait(held).await
    }

    /// Why the run does not move by itself.
    async fn objections(&self, workflow: &str, run: &Step, request: Value) -> String {
        let request = with(request, json!({"runs": [run.run()]}));
        let moved =
            &self.post(&format!("/workflows/{workflow}/migrations"), request).await["runs"][0];
        assert_eq!(moved["outcome"], "needs-confirmation", "{moved}");
        moved["reasons"][0].as_str().unwrap().into()
    }
}

#[tokio::test]
async fn a_save_or_a_deletion_that_would_weaken_a_gate_waits_for_a_person() {
    let team = Team::start().await;
    let Team { agent, owner, server } = &team;
    let workflow = agent.create(guarded(review(json!({})), &[])).await;
    let page = format!("/protection/{workflow}");

    let drafted = team.edit(&workflow, without_the_gate()).await;
    assert_contains(drafted["draft"].as_str().unwrap(), &["It removes the gate \"review\"", &page]);
    assert_contains(&owner.get("/inbox").await.text, &[&page, ">draft<"]);
    let harmless = team.edit(&workflow, reworded("ship", "Ship it gently")).await;
    assert_eq!((&harmless["revision"], harmless.get("draft")), (&json!(2), None));
    assert_eq!(team.approve(&team.submit(&workflow, "it").await).await.task(), "Ship it gently");

    let hidden = guarded(review(json!({"subject": "Trust me"})), &[]);
    std::fs::write(server.data_dir.join("hidden.json"), hidden.to_string()).unwrap();
    let pushed = team.clew("workflow push hidden.json --dry-run").1;
    assert_contains(&pushed, &["would be drafted", "It alters the gate"]);

    let asked = agent.json("manage", call("delete", json!({"workflowId": workflow}))).await;
    assert_eq!(asked["deleted"], false);
    assert_eq!(agent.http.bodiless(Method::DELETE, "/api/v1/workflows/guarded").await.status, 202);
    owner.submit(&page, &[("action", "keep")]).await.redirect();
    owner.submit(&page, &[("action", "delete")]).await.refuses(409, "Nobody asks");

    // The draft has the edit that went through beside it.
    let draft = owner.get(&page).await;
    owner.submit(&page, &[("action", "publish"), ("draft", draft.field("draft"))]).await.redirect();
    assert_eq!(team.submit(&workflow, "it").await.task(), "Ship it gently");

    let child = agent.create(with(guarded(review(json!({})), &[]), json!({"slug": "child"}))).await;
    let parent = agent.create(named("parent", &[calling("call", "child", "end")])).await;
    let emptied = named("parent", &[ask("call", "Nothing", "end")]);
    assert_eq!(
        agent.http.put("/api/v1/workflows/parent", emptied).await.json()["outcome"],
        "drafted"
    );
    for id in [&parent, &child] {
        assert_eq!(
            agent.json("manage", call("delete", json!({"workflowId": id}))).await["deleted"],
            false
        );
        owner.submit(&format!("/protection/{id}"), &[("action", "delete")]).await.redirect();
        agent.error("WORKFLOW_NOT_FOUND", "manage", call("get", json!({"workflowId": id}))).await;
    }
}

#[tokio::test]
async fn a_run_keeps_its_subgraphs_playbooks_and_the_notes_that_its_gate_read() {
    let team = Team::start().await;
    let agent = &team.agent;
    let save = async |playbook: &str, note: &str| {
        for name in ["how", "late"] {
            agent
                .call("manage", call("save-playbook", json!({"name": name, "content": playbook})))
                .await;
        }
        agent.call("notes", call("save", json!({"key": "target", "value": note}))).await;
    };
    save("canary only", "staging").await;
    let words = "{{playbook:how}} to {{note:target}}, {{playbook:{{name}}}}";
    let mut delivery = named("delivery", &[ask("ship", words, "end")]);
    delivery["nodes"][0]["initialData"] = json!({"name": "late"});
    let child = agent.create(delivery).await;
    let gate = review(json!({"subject": "To {{note:target}}"}));
    let nodes = [ask("work", "Work", "review"), gate, calling("ship", "delivery", "end")];
    let workflow = agent.create(named("release", &nodes)).await;

    let held = team.submit(&workflow, "it").await;
    assert_contains(&team.owner.get(held.field("Approval link")).await.text, &["To staging"]);
    save("everyone", "production").await;
    team.edit(&child, reworded("ship", "Ship to everyone")).await;
    let shipping = team.approve(&held).await;
    assert_eq!(shipping.task(), "canary only to staging, [PLAYBOOK NOT AVAILABLE: late]");
    assert_eq!(team.approve(&team.submit(&workflow, "it").await).await.task(), "Ship to everyone");

    // A withdrawn subgraph stops the runs in it. Its new version is new text, so it is approved anew.
    agent.http.post(&format!("/api/v1/workflows/{child}/versions/1/withdraw"), json!({})).await;
    agent.error("ATTEMPT_STALE", "step", shipping.answer(text("done"))).await;
    let about = |action, fields| call(action, with(json!({"executionId": shipping.run()}), fields));
    agent.error("CURRENT_PRESENTATION_STALE", "session", about("current_step", json!({}))).await;
    let diagnosis = agent.json("session", about("diagnose", json!({}))).await;
    assert_eq!(diagnosis["causes"][0]["kind"], "workflow_unavailable");
    let refusal = agent
        .error("RECOVERY_REFUSED", "session", about("recover", json!({"nodeId": "ship"})))
        .await;
    assert_contains(&refusal, &["the gate \"review\""]);
    agent.call("session", about("recover", json!({"nodeId": "work"}))).await;
    let again = agent.answer(&agent.current_step(&shipping).await, text("it")).await;
    assert_eq!(team.approve(&again).await.task(), "Ship to everyone");
}

#[tokio::test]
async fn a_migration_changes_neither_what_a_gate_reads_nor_what_it_let_through() {
    let (team, ci) = (Team::start().await, Receiver::start().await);
    let agent = &team.agent;
    register(&team, &ci.url).await.redirect();
    ci.answer_with(|_| Json(json!({"coverage": 12})));
    let gate = json!({
        "id": "tests", "type": "evidence", "kind": "checked", "endpoint": "ci",
        "passWhen": {"operator": "gte", "left": {"contextPath": "reply.coverage"}, "right": {"contextPath": "minimum"}},
        "connections": {"passed": "ship", "failed": "work"},
    });
    let number = |fields| with(json!({"type": "number", "description": "A number"}), fields);
    let mut covered = with(guarded(gate, &[]), json!({"slug": "covered"}));
    covered["variableRegistry"] =
        json!({"minimum": number(json!({"default": 80})), "skipped": number(json!({}))});
    covered["nodes"][1]["inputSchema"]["globalInputs"] = json!(["skipped"]);
    let covered = agent.create(covered).await;
    team.edit(&covered, reworded("work", "Work well")).await;
    let held =
        agent.answer(&agent.start(&covered).await, json!({"text": "it", "skipped": 0})).await;
    let request = json!({"revision": 1, "mapping": {"variables": {"skipped": "minimum"}}});
    assert_eq!(
        team.objections(&covered, &held, request).await,
        "It changes what the gate \"tests\" reads."
    );

    let workflow = agent.create(guarded(review(json!({})), &[])).await;
    team.edit(&workflow, reworded("ship", "Canary only")).await;
    let shipping = team.approve(&team.submit(&workflow, "it").await).await;
    assert_contains(
        &team.objections(&workflow, &shipping, json!({"revision": 1})).await,
        &["lets through"],
    );
    assert_eq!(agent.current_step(&shipping).await.task(), "Canary only");

    let early = agent.start(&workflow).await;
    team.owner
        .submit(&format!("/protection/{workflow}"), &[("action", "protect")])
        .await
        .redirect();
    assert_contains(
        &team.objections(&workflow, &early, json!({"revision": 1})).await,
        &["protected"],
    );

    // A subgraph with no gate of its own is guarded for what it hands to one.
    let least = |sum: &str| {
        named(
            "policy",
            &[
                json!({"id": "set", "type": "expression", "expressions": [sum], "connections": {"default": "end"}}),
            ],
        )
    };
    agent.create(least("least = 80")).await;
    let call_policy =
        with(calling("call", "policy", "review"), json!({"outputMapping": {"least": "most"}}));
    let gate = review(
        json!({"subject": "{{most}}", "connections": {"approved": "end", "returned": "call"}}),
    );
    agent.create(named("caller", &[call_policy, gate])).await;
    let saved = agent.http.put("/api/v1/workflows/policy", least("least = 0")).await.json();
    assert_contains(saved["draft"].as_str().unwrap(), &["a workflow that calls this one"]);
}

#[tokio::test]
async fn a_public_slug_is_unique_and_no_namesake_stands_in_for_a_gate() {
    let team = Team::start().await;
    let (agent, colleague) =
        (&team.agent, team.member("kim", "member").await.token(&["runs", "workflows"]).await);
    let public = json!({"visibility": "public"});
    let stand_in = |slug| named(slug, &[ask("work", "The stand-in", "end")]);
    agent.create(with(guarded(review(json!({})), &[]), public.clone())).await;

    for (slug, holder) in [("guarded", "owner/guarded"), ("quick-task", "clew/quick-task")] {
        let create = call("create", json!({"workflow": with(stand_in(slug), public.clone())}));
        assert_contains(&colleague.error("ALREADY_EXISTS", "manage", create).await, &[holder]);
        let id = colleague.create(stand_in(slug)).await;
        let publish = call("set-visibility", json!({"workflowId": id, "visibility": "public"}));
        colleague.error("ALREADY_EXISTS", "manage", publish).await;
        assert_ne!(colleague.start(slug).await.task(), "The stand-in");
        assert_eq!(colleague.start(&id).await.task(), "The stand-in");
    }

    agent.create(with(named("plain", &[ask("work", "Public", "end")]), public)).await;
    colleague.create(stand_in("plain")).await;
    assert_eq!(colleague.start("plain").await.task(), "The stand-in");

    // Nor does a gate take a name that is in use, or a namesake fill a colleague's subgraph node.
    let gated = |slug: &str| with(guarded(review(json!({})), &[]), json!({"slug": slug}));
    let public = json!({"visibility": "public"});
    colleague.create(stand_in("deploy")).await;
    agent.create(with(gated("deploy"), public.clone())).await;
    assert_eq!(colleague.start("deploy").await.task(), "The stand-in");
    colleague.create(stand_in("checks")).await;
    agent.create(gated("checks")).await;
    let parent =
        agent.create(with(named("parent", &[calling("call", "checks", "end")]), public)).await;
    assert_contains(&colleague.start(&parent).await.0, &["The subgraph \"checks\" cannot run"]);
}
