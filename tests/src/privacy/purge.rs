//! Deleted workflows and personal knowledge.

use reqwest::Method;
use serde_json::json;

use super::*;
use crate::support::{
    QUICK_WORKER, assert_contains, call, eventually,
    workflows::{ask, of, text},
};

async fn is_gone(server: &Server, text: &str) {
    let what = format!("{text:?} is in no table");
    eventually(&what, async || tables_with(server, text).await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn what_is_deleted_leaves_the_database_as_soon_as_no_run_needs_it() {
    let mut server = Server::with(&[QUICK_WORKER]).await;
    let (agent, admin) = (server.agent().await, server.colleague("boss", "admin").await);
    let saying = |slug: &str, directive: &str| {
        let nodes = [ask("first", "First", "second"), ask("second", directive, "end")];
        with(of("Deleted", &nodes), json!({"slug": slug}))
    };
    let delete = async |slug: &str| {
        agent.call("manage", call("delete", json!({"workflowId": slug}))).await;
    };
    let remove = async |name: &str| {
        let path = format!("/api/v1/knowledge/doc/{name}?personal=true");
        assert!(agent.http.bodiless(Method::DELETE, &path).await.status < 300);
    };

    // Needed: by a run, by a run that is inside it, and by a run that started while it was there.
    push(&agent, "personal=true", "docs/pinned.md", "A pinned habit").await;
    let direct = agent.run(saying("direct", "A running text")).await;
    agent.create(saying("child", "A called text")).await;
    let enter = json!({"id": "enter", "type": "subgraph", "graphId": "child", "connections": {"success": "end"}});
    let inside = agent.run(of("Parent", &[enter])).await;
    delete("direct").await;
    delete("child").await;
    remove("pinned").await;

    // Not needed. The workflow has an earlier version that is withdrawn, and an invitation.
    let unused = agent.create(saying("unused", "An unused text")).await;
    let edit = json!({"workflowId": unused, "changes": {"metadata": {"version": "2.0.0"}}});
    agent.call("manage", call("edit", edit)).await;
    agent.call("manage", call("create-invite", json!({"workflowId": unused}))).await;
    let withdraw = format!("/api/v1/workflows/{unused}/versions/1/withdraw");
    assert_eq!(admin.http.post(&withdraw, json!({})).await.status, 200);
    for version in ["A private habit", "A private habit, changed"] {
        push(&agent, "personal=true", "docs/habit.md", version).await;
    }
    for version in ["An earlier wish", "A later wish"] {
        push(&agent, "personal=true", "docs/wish.md", version).await;
    }
    delete("unused").await;
    remove("habit").await;
    agent.start_with("quick-task", json!({"task": "Begin afterwards"})).await;
    is_gone(&server, "An unused text").await;
    is_gone(&server, "A private habit").await;
    assert_eq!(tables_with(&server, "An earlier wish").await, ["knowledge"]);

    // With nothing cached, and with no worker that comes round in time.
    server.restart_with(&[("CLEW_AUDIT_SEAL_SECONDS", "3600")]).await;
    let agent = agent.at(&server.url);
    let pinned = call("read", json!({"executionId": direct.run(), "ref": "doc:pinned"}));
    assert_contains(&agent.call("context", pinned).await, &["A pinned habit"]);
    for (step, task) in [(direct, "A running text"), (inside, "A called text")] {
        let second = agent.answer(&step, text("on")).await;
        assert_eq!(second.task(), task);
        assert!(agent.answer(&second, text("on")).await.is_complete());
    }
    agent.create(saying("unused", "A last text")).await;
    agent.call("manage", call("delete", json!({"workflowId": "unused"}))).await;
    assert_lacks(&export(&server, "default").await, &["A last text"]);
    assert!(!tables_with(&server, "A pinned habit").await.contains(&"knowledge".into()));
}
