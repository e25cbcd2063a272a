//! An engine starts runs from what it remembers. What another replica has changed still counts.

use serde_json::{Value, json};

use crate::support::{
    Server, Step, assert_contains, call,
    workflows::{self, ask, echo},
};

fn saying(name: &str, directive: &str, visibility: &str) -> Value {
    let mut workflow = workflows::of(name, &[ask("only", directive, "end")]);
    workflow["visibility"] = visibility.into();
    workflow
}

#[tokio::test]
async fn a_name_means_what_it_means_now() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let elsewhere = agent.at(&replica.url);
    let colleague = server.colleague("other", "member").await.at(&replica.url);
    let task = async || agent.start("chore").await.task().to_owned();

    let public = colleague.create(saying("Chore", "Public", "public")).await;
    assert_eq!(task().await, "Public");
    let own = elsewhere.create(saying("Chore", "Own", "private")).await;
    assert_eq!(task().await, "Own");

    let changes = json!({"updateNodes": [{"nodeId": "only", "changes": {"directive": "Edited"}}]});
    assert_eq!(agent.start(&own).await.task(), "Own");
    elsewhere.call("manage", call("edit", json!({"workflowId": own, "changes": changes}))).await;
    assert_eq!(task().await, "Edited");
    assert_eq!(agent.start(&own).await.task(), "Edited");

    elsewhere.call("manage", call("delete", json!({"workflowId": own}))).await;
    assert_eq!(task().await, "Public");
    agent.error("WORKFLOW_NOT_FOUND", "start", call("prepare", json!({"workflowId": own}))).await;
    colleague.call("manage", call("delete", json!({"workflowId": public}))).await;
    agent
        .error("WORKFLOW_NOT_FOUND", "start", call("prepare", json!({"workflowId": "chore"})))
        .await;
}

#[tokio::test]
async fn a_prepared_start_keeps_its_version_but_not_an_access_that_was_lost() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let author = server.colleague("author", "member").await.at(&replica.url);
    let id = author.create(saying("Shared", "First", "public")).await;
    let (kept, lost) = (agent.prepare(&id, json!({})).await, agent.prepare(&id, json!({})).await);

    let changes = json!({"updateNodes": [{"nodeId": "only", "changes": {"directive": "Second"}}]});
    author.call("manage", call("edit", json!({"workflowId": id, "changes": changes}))).await;
    assert_eq!(Step(agent.call("start", kept).await).task(), "First");

    let unedited = agent.prepare(&id, json!({})).await;
    let private = json!({"workflowId": id, "visibility": "private"});
    author.call("manage", call("set-visibility", private)).await;
    for start in [lost, unedited] {
        assert_contains(&agent.call("start", start).await, &["START_PRECONDITION_CHANGED"]);
    }
    agent.error("WORKFLOW_NOT_FOUND", "start", call("prepare", json!({"workflowId": id}))).await;
    assert_eq!(server.number("select count(*) from executions").await, 1);
}

#[tokio::test]
async fn a_start_is_given_the_knowledge_that_came_after_its_prepare() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.tenant("acme").await;
    let id = agent.create(echo()).await;
    assert!(!agent.start(&id).await.0.contains("## "));
    let prepared = agent.prepare(&id, json!({})).await;

    let standard =
        json!({"path": "standards/quiet.md", "text": "---\nseverity: required\n---\nNo shouting."});
    let elsewhere = agent.at(&replica.url);
    let pushed = elsewhere.http.post("/api/v1/knowledge", json!({"files": [standard]})).await;
    assert_eq!(pushed.status, 200, "{}", pushed.text);
    assert_contains(&agent.call("start", prepared).await, &["No shouting."]);
    assert_contains(&agent.start(&id).await.0, &["No shouting."]);
}
