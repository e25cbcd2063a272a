//! The actions of `manage` that read a part of a workflow, change a part, or deal with its past.

use serde_json::{Value, json};

use crate::support::{
    Agent, Server, assert_contains, call,
    workflows::{self, ask, column, echo, text},
};

/// One workflow of one agent's.
struct Subject<'a>(&'a Agent, String);

impl Subject<'_> {
    fn arguments(&self, action: &str, mut arguments: Value) -> Value {
        arguments["workflowId"] = self.1.as_str().into();
        call(action, arguments)
    }

    async fn ask(&self, action: &str, arguments: Value) -> Value {
        let answer = self.0.json("manage", self.arguments(action, arguments)).await;
        assert_eq!(answer["success"], true);
        assert!(answer["workflowId"].is_string(), "{answer}");
        answer
    }

    async fn refused(&self, code: &str, action: &str, arguments: Value) -> String {
        self.0.error(code, "manage", self.arguments(action, arguments)).await
    }

    async fn node_ids(&self) -> Value {
        column_of(&self.ask("list-nodes", json!({})).await["nodes"], "id")
    }
}

fn column_of(rows: &Value, field: &str) -> Value {
    column(rows.as_array().unwrap(), field)
}

fn review() -> Value {
    let count = json!({
        "id": "count", "type": "expression", "expressions": ["rounds = rounds + 1"],
        "connections": {"default": "report"},
    });
    let nodes = [ask("check", "ПРОВЕРЬ {{topic}}", "count"), count, ask("report", "Report", "end")];
    let mut workflow = workflows::of("Обзор Review", &nodes);
    workflow["variableRegistry"] = json!({
        "topic": {"type": "string", "description": "Что проверить", "default": "the code"},
        "rounds": {"type": "number", "description": "Rounds so far", "default": 0},
        "spare": {"type": "boolean", "description": "Not used"},
    });
    workflow["runtimePolicy"] = json!({"externalVariableWrites": {"topic": {}}});
    workflow
}

#[tokio::test]
async fn a_workflow_is_read_in_parts() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let it = Subject(&agent, agent.create(review()).await);

    let structure = it.ask("get-structure", json!({"detailed": true})).await;
    assert_eq!(structure["metadata"]["name"], "Обзор Review");
    assert_eq!(structure["stats"]["nodeTypes"]["agent-directive"], 2);
    assert_eq!(structure["graph"][1]["connections"], json!({"success": "count"}));
    assert_eq!(structure["graph"][1]["preview"], "ПРОВЕРЬ {{topic}}");
    assert_eq!(it.ask("get-structure", json!({"graph": false})).await["graph"], Value::Null);

    assert_eq!(it.ask("get-node", json!({"nodeId": "count"})).await["node"], review()["nodes"][2]);
    it.refused("NOT_FOUND", "get-node", json!({"nodeId": "nope"})).await;
    let some = it.ask("get-nodes", json!({"nodeIds": ["end", "nope", "start"]})).await;
    assert_eq!(column_of(&some["nodes"], "id"), json!(["end", "start"]));
    assert_eq!(some["notFound"], json!(["nope"]));
    let tasks =
        json!({"typeFilter": "agent-directive", "includePreview": true, "previewLength": 3});
    let tasks = it.ask("list-nodes", tasks).await;
    assert_eq!(tasks["nodeCount"], 2);
    assert_eq!(column_of(&tasks["nodes"], "preview"), json!(["ПРО…", "Rep…"]));

    let found = it.ask("search-nodes", json!({"query": "Провер"})).await;
    assert_eq!(
        (&found["resultCount"], &found["results"][0]["node"]["id"]),
        (&json!(1), &json!("check"))
    );
    let wider = json!({"query": "Провер", "includeVariables": true, "snippetMode": true});
    assert_eq!(
        it.ask("search-nodes", wider).await["results"],
        json!([
            {"nodeId": "check", "type": "agent-directive",
             "matches": [{"field": "directive", "snippet": "ПРОВЕРЬ {{topic}}"}]},
            {"variableName": "topic", "matches": [{"field": "description", "snippet": "Что проверить"}]},
        ])
    );
    assert_eq!(agent.json("list", json!({"search": "оБЗОР"})).await["total"], 1);

    for (filter, names) in [
        (json!({}), json!(["topic", "rounds", "spare"])),
        (json!({"variableNames": ["spare", "nope"]}), json!(["spare"])),
        (json!({"query": "ЧТО"}), json!(["topic"])),
        (json!({"variableTypes": "number"}), json!(["rounds"])),
        (json!({"hasDefault": false}), json!(["spare"])),
        (json!({"externallyWritable": true}), json!(["topic"])),
    ] {
        assert_eq!(column_of(&it.ask("list-variables", filter).await["variables"], "name"), names);
    }
    assert_eq!(it.ask("get-variable", json!({"variableName": "topic"})).await["value"], "the code");
    it.refused("NOT_FOUND", "get-variable", json!({"variableName": "nope"})).await;
    let analysis = &it.ask("analyze-variables", json!({})).await["analysis"];
    assert_eq!(
        analysis["variables"]["rounds"],
        json!({"declared": true, "readBy": ["count"], "writtenBy": ["count"]})
    );
    assert_eq!(analysis["variables"]["topic"]["readBy"], json!(["check"]));
    assert_eq!((&analysis["unused"], &analysis["undeclared"]), (&json!(["spare"]), &json!([])));
}

#[tokio::test]
async fn a_copy_is_changed_in_parts_and_compared_with_its_original() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let original = Subject(&agent, agent.create(review()).await);
    original.ask("set-visibility", json!({"visibility": "public"})).await;
    let copy = original.ask("copy", json!({})).await;
    assert_eq!(copy["slug"], "obzor-review-copy");
    let it = Subject(&agent, "obzor-review-copy".into());
    assert_eq!(it.ask("get", json!({})).await["visibility"], "private");
    let rename = json!({"changes": {"metadata": {"name": "Обзор Review"}}});
    it.ask("edit", rename).await;
    let against_copy = json!({"compareWorkflowId": "obzor-review-copy"});
    assert_eq!(original.ask("diff", against_copy.clone()).await["identical"], true);

    let set = it.ask("set-variable", json!({"variableName": "rounds", "variableValue": "5"})).await;
    assert_eq!((&set["oldValue"], &set["newValue"]), (&json!(0), &json!(5)));
    it.ask("set-variable", json!({"variableName": "topic", "variableValue": "7"})).await;
    assert_eq!(agent.start(&it.1).await.task(), "ПРОВЕРЬ 7");
    let in_use = json!({"variableName": "topic"});
    assert_contains(&it.refused("INVALID_WORKFLOW", "delete-variable", in_use).await, &["topic"]);
    it.ask("set-variable", json!({"variableName": "spare", "variableValue": true})).await;
    let deleted = it.ask("delete-variable", json!({"variableName": "spare"})).await;
    assert_eq!(deleted["deletedValue"], true);

    for expected in ["report-copy", "report-copy-2"] {
        assert_eq!(
            it.ask("clone-node", json!({"nodeId": "report"})).await["clonedNodeId"],
            expected
        );
    }
    it.refused("INVALID_WORKFLOW", "clone-node", json!({"nodeId": "report", "newId": "end"})).await;
    let moved = it.ask("move-node", json!({"nodeId": "end", "afterNodeId": "start"})).await;
    assert_eq!((&moved["fromIndex"], &moved["toIndex"]), (&json!(6), &json!(1)));
    it.ask("move-node", json!({"nodeId": "report-copy", "targetIndex": 0})).await;
    it.refused("INVALID_INPUT", "move-node", json!({"nodeId": "end", "targetIndex": 7})).await;
    let stale = json!({"nodeId": "end", "targetIndex": 0, "expectedRevision": 1});
    it.refused("REVISION_CONFLICT", "move-node", stale).await;
    assert_eq!(
        it.node_ids().await,
        json!(["report-copy", "start", "end", "check", "count", "report", "report-copy-2"])
    );

    let reword = json!({"updateNodes": [{"nodeId": "report", "changes": {"directive": "Tell"}}]});
    it.ask("edit", json!({"changes": reword})).await;
    let diff = original.ask("diff", against_copy).await;
    assert_eq!(
        diff["summary"],
        json!({"fieldsChanged": 3, "nodesAdded": 2, "nodesRemoved": 0, "nodesChanged": 1})
    );
    assert_eq!(
        diff["details"]["nodesChanged"],
        json!([{"nodeId": "report", "changes": [{"field": "directive", "from": "Report", "to": "Tell"}]}])
    );
    let built_in = Subject(&agent, "clew/quick-task".into());
    assert_eq!(built_in.ask("copy", json!({"newName": "My task"})).await["slug"], "my-task");
}

#[tokio::test]
async fn a_workflow_is_rolled_back_and_deleted_and_its_runs_go_on() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let it = Subject(&agent, agent.create(echo()).await);
    let reword = json!({"updateNodes": [{"nodeId": "first", "changes": {"directive": "Speak"}}]});
    it.ask("edit", json!({"changes": reword})).await;

    let history = it.ask("history", json!({})).await;
    assert_eq!(column_of(&history["revisions"], "revision"), json!([2, 1]));
    let first = it.ask("get-revision", json!({"revision": 1})).await;
    assert_eq!(first["content"].as_str().unwrap().parse::<Value>().unwrap(), echo());
    it.refused("NOT_FOUND", "get-revision", json!({"revision": 3})).await;
    let compared = it.ask("compare-revisions", json!({"fromRevision": 1, "toRevision": 2})).await;
    assert_eq!(
        compared["parts"].as_array().unwrap()[1..3],
        [
            json!({"value": "      \"directive\": \"Say something\",\n", "removed": true}),
            json!({"value": "      \"directive\": \"Speak\",\n", "added": true}),
        ]
    );

    it.refused("INVALID_INPUT", "rollback", json!({"revision": 1})).await;
    it.refused("REVISION_CONFLICT", "rollback", json!({"revision": 1, "expectedRevision": 1}))
        .await;
    let restored = it.ask("rollback", json!({"revision": 1, "expectedRevision": 2})).await;
    assert_eq!((&restored["restoredFrom"], &restored["revision"]), (&json!(1), &json!(3)));
    let step = agent.start(&it.1).await;
    assert_eq!(step.task(), "Say something");

    let admin = server.colleague("second", "admin").await;
    let withdraw = format!("/api/v1/workflows/{}/versions/2/withdraw", it.1);
    assert_eq!(admin.http.post(&withdraw, json!({})).await.status, 200);
    it.refused("VERSION_WITHDRAWN", "rollback", json!({"revision": 2, "expectedRevision": 3}))
        .await;

    let published = it.ask("set-visibility", json!({"visibility": "public"})).await;
    assert_eq!(published["previousVisibility"], "private");
    let member = server.colleague("third", "member").await;
    let theirs = Subject(&member, it.1.clone());
    assert_eq!(theirs.node_ids().await, it.node_ids().await);
    for (action, arguments) in [
        ("history", json!({})),
        ("get-revision", json!({"revision": 1})),
        ("rollback", json!({"revision": 1, "expectedRevision": 3})),
        ("set-visibility", json!({"visibility": "private"})),
        ("delete", json!({})),
        ("clone-node", json!({"nodeId": "first"})),
    ] {
        theirs.refused("FORBIDDEN", action, arguments).await;
    }

    it.refused("REVISION_CONFLICT", "delete", json!({"expectedRevision": 2})).await;
    it.ask("delete", json!({})).await;
    it.refused("WORKFLOW_NOT_FOUND", "get", json!({})).await;
    assert_eq!(admin.json("list", json!({"search": "echo"})).await["total"], 0);
    assert_eq!(agent.answer(&step, text("hello")).await.task(), "You said: hello");
    let again = agent.json("manage", call("create", json!({"workflow": echo()}))).await;
    assert_eq!((&again["slug"], &again["revision"]), (&json!("echo"), &json!(1)));
    for kind in ["workflow:restore", "workflow:delete"] {
        let done =
            format!("select count(*) from audit_events where kind = '{kind}' and outcome = 'ok'");
        assert_eq!(server.number(&done).await, 1);
    }
}
