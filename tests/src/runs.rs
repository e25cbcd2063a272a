//! A run from start to end, and what `session` tells of it.

use serde_json::{Value, json};

use crate::support::{
    Server, Step, assert_contains,
    workflows::{self, ask, column, counter, echo, text},
};

#[tokio::test]
async fn a_step_has_the_shape_that_agents_parse() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let work = json!({
        "id": "work", "type": "agent-directive", "directive": "Do {{task}} at {{level}}",
        "completionCondition": "Done", "inputSchema": {"type": "object"}, "connections": {"success": "end"},
    });
    let replan = json!({
        "id": "replan", "type": "teleport", "hint": "When the plan is wrong", "directive": "Plan again",
        "completionCondition": "Planned", "connections": {"success": "work"},
    });
    let mut workflow = workflows::of("Shape", &[work, replan]);
    workflow["systemReminder"] = "Stay calm.".into();
    let level =
        json!({"type": "number", "description": "How hard", "default": 1, "parameter": true});
    workflow["variableRegistry"] = json!({"level": level});
    let id = agent.create(workflow).await;
    assert_eq!(
        agent.json("list", json!({"search": "shape"})).await["workflows"][0]["parameters"],
        json!({"level": level})
    );
    for variables in [json!({"level": "high"}), json!({"depth": 1})] {
        let prepare = json!({"action": "prepare", "workflowId": id, "variables": variables});
        assert_contains(&agent.error("INVALID_INPUT", "start", prepare).await, &["level"]);
    }

    let step = agent.start_with(&id, json!({"task": "{{level}}", "variables": "{level: 3}"})).await;
    let expected = format!(
        "Process ID: {}\nStep attempt ID: {}\n\nYour next task: Do {{{{level}}}} at 3\n\n\
         Success criteria: Done\n\nInput Schema:\n```json\n{{\"type\":\"object\"}}\n```\n\n\
         Stay calm.\n\n**Available Teleport Jumps**\n  - **replan**: When the plan is wrong",
        step.run(),
        step.attempt(),
    );
    assert_eq!(step.0, expected);

    let teleport = |target| json!({"processId": step.run(), "attemptId": step.attempt(), "teleportTo": target});
    assert_contains(&agent.error("INVALID_INPUT", "step", teleport("work")).await, &["replan"]);
    let jumped = Step(agent.call("step", teleport("replan")).await);
    assert_contains(&jumped.0, &["Your next task: Plan again", "must be empty"]);
    let back = agent.answer(&jumped, " ".into()).await;
    assert!(agent.answer(&back, Value::Null).await.is_complete());
    agent
        .error(
            "EXECUTION_FINISHED",
            "session",
            json!({"action": "current_step", "executionId": step.run()}),
        )
        .await;
}

#[tokio::test]
async fn text_satisfies_a_string_schema_and_is_wrapped_for_any_other() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut plain = ask("plain", "Say it", "wrapped");
    plain["inputSchema"] = json!({"type": "string"});
    let mut wrapped = ask("wrapped", "{{plain}}", "show");
    wrapped["inputSchema"] = json!({"type": "object", "properties": {"value": {"type": "string"}}});
    let id = agent
        .create(workflows::of("Text", &[plain, wrapped, ask("show", "{{wrapped.value}}", "end")]))
        .await;

    for said in ["done", "42", r#"{"looks": "like JSON"}"#] {
        let step = agent.answer(&agent.start(&id).await, said.into()).await;
        assert_eq!(step.task(), said);
        assert_eq!(agent.answer(&step, "just words".into()).await.task(), "just words");
    }
}

#[tokio::test]
async fn history_tells_what_was_asked_answered_and_refused() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let first = agent.start_with(&agent.create(counter()).await, json!({"note": "Counting"})).await;
    let refused = agent.answer(&first, json!({})).await;
    tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    agent
        .call(
            "session",
            json!({"action": "update-note", "executionId": first.run(), "note": "Again"}),
        )
        .await;
    let second = agent.answer(&refused, text("one")).await;
    agent.stop(&second).await;

    let history = agent.history(&first).await;
    assert_eq!(column(&history, "kind"), json!(["start", "step", "note", "step", "stop"]));
    assert_eq!(
        column(&history, "outcome"),
        json!(["accepted", "refused", "accepted", "accepted", "accepted"])
    );
    assert_eq!(column(&history, "directive"), json!([null, "0", null, "0", "1"]));
    assert_contains(history[1]["errors"][0].as_str().unwrap(), &["text"]);
    assert_eq!(
        (&history[3]["input"], &history[3]["path"]),
        (&text("one"), &json!(["add", "work"]))
    );
    assert!(history[3]["elapsedMs"].as_i64().unwrap() >= 50);

    let page = json!({"action": "history", "executionId": first.run(), "limit": 2, "offset": 1});
    let page = agent.json("session", page).await;
    assert_eq!((&page["entries"], &page["nextOffset"]), (&json!(history[1..3]), &json!(3)));
}

#[tokio::test]
async fn a_page_of_large_answers_ends_early_and_a_replaced_value_is_removed() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut step = agent.run(counter()).await;
    for letter in ["a", "b", "c", "d"] {
        step = agent.answer(&step, text(&letter.repeat(300_000))).await;
    }
    let page = agent.json("session", json!({"action": "history", "executionId": step.run()})).await;
    assert_eq!((&page["returnedCount"], &page["hasMore"]), (&json!(1), &json!(true)));
    assert_eq!(agent.history(&step).await[4]["input"], text(&"d".repeat(300_000)));

    let sizes = sqlx::query_as(
        "select length(state), (select count(*) from execution_values) from executions",
    );
    let (row_bytes, values): (i32, i64) =
        sizes.fetch_one(&mut server.database("postgres").await).await.unwrap();
    assert!(row_bytes < 1_000 && values == 1, "{row_bytes} bytes in the row, {values} values");
}

#[tokio::test]
async fn runs_are_listed_relabelled_and_stopped() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut gated = echo();
    gated["metadata"]["schemaVersion"] = 1.into();
    gated["nodes"][2]["humanGate"] = json!({"label": "Needs a person"});
    let id = agent.create(gated).await;
    let finished = agent.answer(&agent.start(&id).await, text("a")).await;
    agent.answer(&finished, text("b")).await;
    let waiting = agent.answer(&agent.start(&id).await, text("a")).await;
    let stopped = agent.start_with("quick-task", json!({"note": "Before"})).await;
    let list = async |mut query: Value, field| {
        query["action"] = "executions".into();
        column(agent.json("session", query).await["executions"].as_array().unwrap(), field)
    };

    assert_eq!(list(json!({}), "displayStatus").await, json!(["waiting-agent", "waiting-user"]));
    assert_eq!(list(json!({"workflowId": "clew/quick-task"}), "note").await, json!(["Before"]));
    assert_eq!(list(json!({"status": "locked"}), "executionId").await, json!([]));

    agent
        .call(
            "session",
            json!({"action": "update-note", "executionId": waiting.run(), "note": "After"}),
        )
        .await;
    assert_eq!(agent.current_step(&waiting).await, waiting);
    assert_eq!(list(json!({"limit": 1}), "note").await, json!(["After"]));

    let stop = |run: &Step, revision| json!({"action": "stop-execution", "executionId": run.run(), "expectedRevision": revision, "reason": "Why"});
    agent.error("REVISION_CONFLICT", "session", stop(&stopped, 0)).await;
    agent.error("EXECUTION_FINISHED", "session", stop(&finished, 3)).await;
    assert_eq!(agent.json("session", stop(&stopped, 1)).await["changed"], true);
    assert_eq!(agent.json("session", stop(&stopped, 1)).await["changed"], false);
    let ended = json!({"status": ["completed"], "sort": "createdAt", "sortOrder": "asc"});
    assert_eq!(list(ended.clone(), "displayStatus").await, json!(["completed", "stopped"]));
    assert_eq!(list(ended, "workflowOwnerHandle").await, json!(["owner", "clew"]));
}

#[tokio::test]
async fn a_parent_lists_its_live_children_and_a_child_points_back() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let short = agent.create(workflows::of("Short", &[ask("only", "Go", "end")])).await;
    let parent = agent.run(counter()).await;
    let as_child = json!({"parentExecutionId": parent.run()});
    let child = agent.start_with(&short, as_child.clone()).await;

    let listed = format!("**Active Child Workflows** (1):\n  - {}", child.run());
    assert_contains(&agent.current_step(&parent).await.0, &[&listed, parent.attempt()]);
    let parent = agent.answer(&parent, text("a")).await;
    assert_contains(&parent.0, &[&listed]);

    let done = agent.answer(&child, text("a")).await;
    assert_contains(
        &done.0,
        &["**CONTINUATION REMINDER**:", &format!("Parent execution ID: {}", parent.run())],
    );
    assert!(!agent.current_step(&parent).await.0.contains("Active Child"));

    agent.stop(&parent).await;
    let late = agent.start_with(&short, as_child).await;
    assert_eq!(agent.context(&late).await["parentExecutionId"], parent.run());
    assert!(!agent.answer(&late, text("a")).await.0.contains("CONTINUATION"));
}

#[tokio::test]
async fn a_subgraph_is_served_through_its_parent_and_frozen_on_entry() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let call = json!({
        "id": "call", "type": "subgraph", "graphId": "echo", "inputMapping": {},
        "outputMapping": {"second.text": "result.text"}, "connections": {"success": "show"},
    });
    let blocked =
        agent.run(workflows::of("Outer", &[call, ask("show", "Got {{call}}", "end")])).await;
    assert!(
        blocked.task().starts_with("ERROR: ") && blocked.task().contains("not found"),
        "{}",
        blocked.0
    );

    agent.create(echo()).await;
    let inner = agent.answer(&blocked, json!({})).await;
    assert_eq!((inner.run(), inner.task()), (blocked.run(), "Say something"));
    let changes =
        json!({"updateNodes": [{"nodeId": "second", "changes": {"directive": "Edited"}}]});
    agent.call("manage", json!({"action": "edit", "workflowId": "echo", "changes": changes})).await;

    let inner = agent.at(&replica.url).answer(&inner, text("a")).await;
    assert_eq!(inner.task(), "You said: a");
    agent.answer(&inner, text("b")).await;
    assert_eq!(agent.context(&inner).await["context"]["variables"]["result"], text("b"));
    assert_eq!(agent.history(&inner).await[0]["outcome"], "failed");
}

#[tokio::test]
async fn with_no_channel_notifications_must_be_skipped_and_locks_cannot_start() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let notify = json!({"id": "tell", "type": "user-notification", "message": "Begun", "connections": {"default": "work"}});
    let work = ask("work", "{{tell.userNotificationStatus}}", "end");
    let notifying = agent.create(workflows::of("Notify", &[notify, work])).await;
    let lock = json!({"id": "hold", "type": "lock", "reason": "Risky", "connections": {"unlocked": "end"}});
    let locking = agent.create(workflows::of("Locking", &[lock])).await;
    let skip = json!({"skipTelegramCheck": true});

    for (workflow, arguments) in [(&notifying, json!({})), (&locking, skip.clone())] {
        let execute = agent.prepare(workflow, arguments).await;
        let answer = agent.call("start", execute.clone()).await;
        assert!(answer.starts_with("START_PRECONDITION_CHANGED: "), "{answer}");
        assert_eq!(agent.call("start", execute).await, answer);
    }
    assert_eq!(agent.json("session", json!({"action": "executions"})).await["total"], 0);

    let step = agent.start_with(&notifying, skip).await;
    assert_eq!(step.task(), "no_configured_channels");
    assert_contains(
        &step.0,
        &["NOTIFICATION: Begun\nStatus: ", "\n\n--- Next Task ---\n\nYour next task"],
    );
}

#[tokio::test]
async fn a_tenant_has_only_so_many_live_runs() {
    let server = Server::with(&[("CLEW_LIVE_RUNS_PER_TENANT", "2")]).await;
    let agent = server.agent().await;
    let first = agent.start("quick-task").await;
    agent.start("quick-task").await;

    let third = agent.prepare("quick-task", json!({})).await;
    assert_contains(&agent.error("LIMIT_EXCEEDED", "start", third.clone()).await, &["2 live runs"]);
    server.tenant("other").await.start("quick-task").await;
    agent.stop(&first).await;
    assert_contains(&agent.call("start", third).await, &["Your next task"]);
}

#[tokio::test]
async fn a_scalar_sent_as_text_is_decoded_unless_text_is_wanted() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let cases =
        [("number", "8", json!(8)), ("string", "8", json!("8")), ("string", "\"x\"", json!("x"))];
    for (kind, sent, stored) in cases {
        let mut node = ask("only", "Say it", "end");
        node["inputSchema"] = json!({"type": "object", "properties": {"value": {"type": kind}}});
        let done =
            agent.answer(&agent.run(workflows::of("Scalar", &[node])).await, sent.into()).await;
        assert_eq!(agent.context(&done).await["context"]["variables"]["only"]["value"], stored);
    }
}

/// Plans are kept, and the first are made on empty tables, where any index seems as good as another.
#[tokio::test]
async fn a_step_reads_no_other_runs_rows() {
    let mut server = Server::with(&[("CLEW_AUDIT_SEAL_SECONDS", "3600")]).await;
    let agent = server.agent().await;
    let workflow = agent.create(workflows::echo()).await;
    for _ in 0..40 {
        let first = agent.start(&workflow).await;
        let second = agent.answer(&first, text("a")).await;
        assert_eq!(agent.answer(&first, text("a")).await, second);
    }
    // A connection reports its counts when it closes.
    server.restart_with(&[]).await;
    let most_per_scan = "select max(idx_tup_fetch / idx_scan) from pg_stat_user_indexes
                         where relname ~ '^(executions|history_)' and idx_scan >= 40";
    assert!(server.number(most_per_scan).await <= 2);
}
