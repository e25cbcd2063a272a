//! `list` and `manage`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{
    Agent, Server, assert_contains,
    workflows::{self, ask, echo, text},
};

fn edit(workflow: &str, changes: Value) -> Value {
    json!({"action": "edit", "workflowId": workflow, "changes": changes})
}

fn get(workflow: &str) -> Value {
    json!({"action": "get", "workflowId": workflow})
}

fn saying(directive: &str, fields: Value) -> Value {
    let mut workflow = workflows::of("Saying", &[ask("only", directive, "end")]);
    workflow.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    workflow
}

async fn listed(agent: &Agent, query: Value) -> Value {
    let page = agent.json("list", query).await;
    page["workflows"].as_array().unwrap().iter().map(|item| item["id"].clone()).collect()
}

#[tokio::test]
async fn a_run_keeps_the_version_that_it_was_prepared_on() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let id = agent.create(echo()).await;
    let running = agent.start(&id).await;
    let prepared = agent.prepare(&id, json!({})).await;

    let changes = json!({
        "removeNodes": ["second"],
        "updateNodes": [{"nodeId": "first", "changes": {"directive": "New", "connections": {"success": "end"}}}],
    });
    let edited = agent.json("manage", edit(&id, changes)).await;
    assert_eq!(
        json!([edited["success"], edited["revision"], edited["changes"]["nodesRemoved"]]),
        json!([true, 2, 1])
    );

    let cold = agent.at(&replica.url);
    assert_eq!(cold.answer(&running, text("a")).await.task(), "You said: a");
    assert_contains(&cold.call("start", prepared).await, &["Say something"]);
    assert_eq!(cold.start(&id).await.task(), "New");
}

#[tokio::test]
async fn only_a_valid_workflow_is_saved() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let broken = workflows::of("Broken", &[ask("only", "Go", "nowhere")]);

    let report =
        agent.json("manage", json!({"action": "validate", "workflow": broken.to_string()})).await;
    assert_eq!(json!([report["valid"], report["errorCount"]]), json!([false, 1]));
    let refusal = agent
        .error("INVALID_WORKFLOW", "manage", json!({"action": "create", "workflow": broken}))
        .await;
    assert_contains(&refusal, &["Troubleshooting:\n- /nodes/1/connections/success", "nowhere"]);
    let extension = workflows::of(
        "Vendor",
        &[json!({"id": "x", "type": "acme.deploy", "connections": {"success": "end"}})],
    );
    for (workflow, named) in
        [(extension, "acme.deploy"), (saying("{{playbook:style}}", json!({})), "style")]
    {
        let create = json!({"action": "create", "workflow": workflow});
        assert_contains(&agent.error("INVALID_WORKFLOW", "manage", create).await, &[named]);
    }
    assert_eq!(listed(&agent, json!({"visibility": "private"})).await, json!([]));

    let id = agent.create(echo()).await;
    agent.error("INVALID_WORKFLOW", "manage", edit(&id, json!({"removeNodes": ["second"]}))).await;
    let mut stale = edit(&id, json!({"metadata": {"version": "2.0.0"}}));
    stale["expectedRevision"] = 5.into();
    agent.error("REVISION_CONFLICT", "manage", stale).await;
    let stored = agent.json("manage", get(&id)).await;
    assert_eq!(
        json!([stored["revision"], stored["metadata"], stored["nodes"]]),
        json!([1, echo()["metadata"], echo()["nodes"]])
    );
}

#[tokio::test]
async fn concurrent_edits_are_all_kept() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let id = agent.create(echo()).await;
    let additions =
        (0..6).map(|n| json!({"addNodes": [ask(&format!("extra-{n}"), "More", "end")]}));
    join_all(additions.map(|changes| agent.call("manage", edit(&id, changes)))).await;

    let stored = agent.json("manage", get(&id)).await;
    assert_eq!(json!([stored["revision"], stored["totalNodes"]]), json!([7, 10]));
}

#[tokio::test]
async fn a_slug_is_replaced_only_when_asked() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let own_id = "0b0e5c0e-5b7a-4c0e-9f0e-0123456789ab";
    assert_eq!(agent.create(saying("Old", json!({"slug": "greet", "id": own_id}))).await, own_id);

    let mut again =
        json!({"action": "create", "workflow": saying("New", json!({"slug": "greet"}))});
    assert_contains(&agent.error("ALREADY_EXISTS", "manage", again.clone()).await, &["overwrite"]);
    again["overwrite"] = true.into();
    assert_eq!(agent.json("manage", again).await["workflowId"], own_id);
    assert_eq!(agent.start("Owner/GREET").await.task(), "New");

    assert_ne!(agent.create(saying("Copy", json!({"slug": "copy", "id": own_id}))).await, own_id);
    assert_ne!(agent.create(echo()).await, agent.create(echo()).await);
    let short = json!({"action": "create", "workflow": saying("Hi", json!({"slug": "hi"}))});
    assert_contains(&agent.error("INVALID_WORKFLOW", "manage", short).await, &["4 to 80"]);
}

#[tokio::test]
async fn a_bare_slug_is_ones_own_then_the_public_one() {
    let server = Server::start().await;
    let owner = server.agent().await;
    let (second, third) =
        (server.colleague("second", "member").await, server.colleague("third", "member").await);
    let quick = |directive, visibility| {
        saying(directive, json!({"slug": "chore", "visibility": visibility}))
    };

    let private = third.create(quick("Third's", "private")).await;
    for name in [&*private, "chore"] {
        owner.error("WORKFLOW_NOT_FOUND", "manage", get(name)).await;
    }

    second.create(quick("Second's", "public")).await;
    assert_eq!(owner.start("chore").await.task(), "Second's");
    assert_eq!(third.start("chore").await.task(), "Third's");
    for foreign in ["second/chore", "clew/quick-task"] {
        owner.error("FORBIDDEN", "manage", edit(foreign, json!({"systemReminder": "Mine"}))).await;
    }

    let prepared = owner.prepare("second/chore", json!({})).await;
    second
        .call(
            "manage",
            json!({"action": "create", "overwrite": true, "workflow": quick("Hidden", "private")}),
        )
        .await;
    assert!(owner.call("start", prepared).await.starts_with("START_PRECONDITION_CHANGED: "));
}

#[tokio::test]
async fn listings_and_large_workflows_come_in_pages() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let nodes: Vec<_> =
        (0..100).map(|n| ask(&format!("n{n}"), &"word ".repeat(200), "end")).collect();
    let id = agent.create(workflows::of("Large", &nodes)).await;

    let by_name = json!({"sort": "name", "sortOrder": "asc"});
    let all = [
        "clew/issue-to-merge",
        "owner/large",
        "clew/quick-task",
        "clew/retrospective",
        "clew/review-concern",
        "clew/review-panel",
        "clew/robust-task",
        "clew/verified-change",
        "clew/write-workflow",
    ];
    assert_eq!(listed(&agent, by_name).await, json!(all));
    let page = agent.json("list", json!({"limit": "2"})).await;
    assert_eq!(
        json!([page["workflows"][0]["id"], page["total"], page["nextOffset"]]),
        json!(["owner/large", all.len(), 2])
    );
    let beyond = agent.json("list", json!({"offset": 50})).await;
    assert_eq!(json!([beyond["total"], beyond["hasMore"]]), json!([all.len(), false]));

    let (mut read, mut query) = (Vec::new(), get(&id));
    loop {
        let text = agent.call("manage", query.clone()).await;
        assert!(text.len() < 80_000, "{} bytes", text.len());
        let page: Value = serde_json::from_str(&text).unwrap();
        read.extend_from_slice(page["nodes"].as_array().unwrap());
        if page["hasMore"] == false {
            break;
        }
        query["offset"] = page["nextOffset"].clone();
    }
    assert_eq!(read[1..101], nodes);
}

#[tokio::test]
async fn a_workflow_may_not_call_itself_by_any_of_its_names() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let id = agent.create(echo()).await;
    let calling = |graph_id: &str| {
        let call = json!({
            "id": "again", "type": "subgraph", "graphId": graph_id, "inputMapping": {},
            "outputMapping": {}, "connections": {"success": "end"},
        });
        edit(&id, json!({"addNodes": [call]}))
    };
    for name in [&id, "echo", "Owner/echo"] {
        assert_contains(
            &agent.error("INVALID_WORKFLOW", "manage", calling(name)).await,
            &["its own"],
        );
    }
    agent.call("manage", calling("someone/echo")).await;
}

#[tokio::test]
async fn what_get_answers_can_be_created_as_a_copy() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut copy = agent.json("manage", get("clew/quick-task")).await;
    copy["visibility"] = "private".into();
    agent.create(copy).await;
    let (copy, original) =
        (agent.start("owner/quick-task").await, agent.start("clew/quick-task").await);
    assert_eq!(copy.task(), original.task());
}
