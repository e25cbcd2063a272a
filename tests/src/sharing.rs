//! Invites to a workflow, and playbooks.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Agent, Server, Step, assert_contains, call,
    workflows::{self, ask, echo, text},
};

async fn manage(agent: &Agent, action: &str, arguments: Value) -> Value {
    agent.json("manage", call(action, arguments)).await
}

#[tokio::test]
async fn an_invite_lets_one_colleague_use_a_private_workflow() {
    let server = Server::start().await;
    let owner = server.agent().await;
    let (guest, third) =
        (server.colleague("guest", "member").await, server.colleague("third", "member").await);
    let it = json!({"workflowId": owner.create(echo()).await});
    let invite = async || manage(&owner, "create-invite", it.clone()).await;
    let accept =
        |invite: &Value| call("accept-invite", json!({"token": invite["invite"]["token"]}));
    guest.error("WORKFLOW_NOT_FOUND", "manage", call("get", it.clone())).await;

    let first = invite().await;
    let url = first["inviteUrl"].as_str().unwrap();
    let page = server.http("").bodiless(Method::GET, url.strip_prefix(&server.url).unwrap()).await;
    assert_contains(&page.text, &["accept-invite", first["invite"]["token"].as_str().unwrap()]);
    server.tenant("other").await.error("NOT_FOUND", "manage", accept(&first)).await;
    owner.error("INVALID_INPUT", "manage", accept(&first)).await;
    assert_eq!(guest.json("manage", accept(&first)).await["id"], "owner/echo");
    assert_eq!(manage(&guest, "accept-invite", json!({"token": url})).await["id"], "owner/echo");
    third.error("NOT_FOUND", "manage", accept(&first)).await;

    assert_eq!(guest.json("list", json!({"search": "echo"})).await["total"], 1);
    let step = guest.start("owner/echo").await;
    let prepared = guest.prepare("owner/echo", json!({})).await;
    for action in ["create-invite", "list-invites", "list-access", "delete"] {
        guest.error("FORBIDDEN", "manage", call(action, it.clone())).await;
    }

    let (revoked, expired, open) = (invite().await, invite().await, invite().await);
    let revoke = call("revoke-invite", json!({"inviteId": revoked["invite"]["id"]}));
    third.error("NOT_FOUND", "manage", revoke.clone()).await;
    owner.json("manage", revoke).await;
    let id = expired["invite"]["id"].as_str().unwrap();
    server.sql(&format!("update workflow_invites set expires_at = now() where id = '{id}'")).await;
    for invite in [&revoked, &expired] {
        third.error("NOT_FOUND", "manage", accept(invite)).await;
    }
    let active = manage(&owner, "list-invites", it.clone()).await;
    assert_eq!(
        (&active["totalCount"], &active["invites"][0]["id"]),
        (&json!(1), &open["invite"]["id"])
    );
    let all =
        manage(&owner, "list-invites", json!({"workflowId": "echo", "activeOnly": false})).await;
    assert_eq!(
        workflows::column(all["invites"].as_array().unwrap(), "status"),
        json!(["active", "expired", "revoked", "accepted"])
    );
    let forever = call("create-invite", json!({"workflowId": "echo", "ttlMs": u64::MAX}));
    assert_contains(&owner.error("INVALID_INPUT", "manage", forever).await, &["90 days"]);

    let access = manage(&owner, "list-access", it.clone()).await;
    assert_eq!(
        (&access["totalCount"], &access["users"][0]["handle"]),
        (&json!(1), &json!("guest"))
    );
    let target = json!({"workflowId": "echo", "targetUserId": access["users"][0]["userId"]});
    manage(&owner, "revoke-access", target).await;
    guest.error("NOT_FOUND", "manage", accept(&first)).await;
    assert_contains(&guest.call("start", prepared).await, &["START_PRECONDITION_CHANGED"]);
    assert_eq!(guest.answer(&step, text("still")).await.task(), "You said: still");

    let changes =
        "select count(*) from audit_events where kind like 'sharing:%' and outcome = 'ok'";
    assert_eq!(server.number(changes).await, 7);
}

#[tokio::test]
async fn a_playbook_is_rendered_for_its_owner_and_inert_for_anyone_else() {
    let server = Server::start().await;
    let (owner, colleague) = (server.agent().await, server.colleague("second", "member").await);
    let task = "{{playbook:@owner/style}}";
    let mut workflow = workflows::of("Styled", &[ask("work", task, "work")]);
    workflow["visibility"] = "public".into();
    let create = call("create", json!({"workflow": workflow}));
    assert_contains(&owner.error("INVALID_WORKFLOW", "manage", create).await, &["save-playbook"]);

    let saved =
        manage(&owner, "save-playbook", json!({"name": "style", "content": "Do {{task}}"})).await;
    assert_eq!((&saved["reference"], &saved["revision"]), (&json!("@owner/style"), &json!(1)));
    let id = owner.create(workflow).await;
    let start = async |agent: &Agent| agent.start_with(&id, json!({"task": "it"})).await;
    let step = start(&owner).await;
    assert_eq!(step.task(), "Do it");

    let Step(refusal) = start(&colleague).await;
    assert_contains(&refusal, &["START_PRECONDITION_CHANGED", "@owner/style"]);
    let get = call("get-playbook", json!({"name": "@owner/style"}));
    colleague.error("NOT_FOUND", "manage", get.clone()).await;
    assert_eq!(manage(&colleague, "list-playbooks", json!({})).await["total"], 0);

    let publish = json!({"name": "style", "content": "Try {{task}}", "visibility": "public"});
    manage(&owner, "save-playbook", publish).await;
    assert_eq!(start(&colleague).await.task(), "Try {{task}}");
    assert_eq!(colleague.json("manage", get.clone()).await["content"], "Try {{task}}");
    assert_eq!(
        manage(&colleague, "list-playbooks", json!({})).await["playbooks"][0]["revision"],
        2
    );
    server.tenant("other").await.error("NOT_FOUND", "manage", get).await;
    assert_eq!(start(&owner).await.task(), "Try it");

    let delete = call("delete-playbook", json!({"name": "style"}));
    colleague.error("NOT_FOUND", "manage", delete.clone()).await;
    owner.json("manage", delete).await;
    assert_eq!(owner.answer(&step, text("")).await.task(), "Do it");
    let by_task =
        owner.create(workflows::of("Late", &[ask("work", "{{playbook:{{task}}}}", "end")])).await;
    let step = owner.start_with(&by_task, json!({"task": "style"})).await;
    assert_eq!(step.task(), "[PLAYBOOK NOT AVAILABLE: style]");
    assert_eq!(owner.context(&step).await["errors"][0]["errorType"], "degradation");
    let diagnosis =
        owner.json("session", call("diagnose", json!({"executionId": step.run()}))).await;
    assert_eq!(diagnosis["causes"][1]["kind"], "unresolved_references");

    for (name, content, code) in [("No/pe", 1, "INVALID_INPUT"), ("big", 102_401, "LIMIT_EXCEEDED")]
    {
        let save = json!({"name": name, "content": "x".repeat(content)});
        owner.error(code, "manage", call("save-playbook", save)).await;
    }
}
