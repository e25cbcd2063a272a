//! A step is applied once, whatever is retried or duplicated.

use futures_util::future::join_all;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::{
    Server, Step, assert_contains,
    workflows::{counter, echo, text},
};

#[tokio::test]
async fn identical_concurrent_calls_advance_the_run_once_on_any_replica() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let agents = [agent.clone(), agent.at(&replica.url)];
    let sixteen = async |tool, arguments: Value| {
        let calls = agents.iter().cycle().take(16).map(|agent| agent.call(tool, arguments.clone()));
        let answers = join_all(calls).await;
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:#?}");
        Step(answers[0].clone())
    };

    let mut step =
        sixteen("start", agent.prepare(&agent.create(counter()).await, json!({})).await).await;
    for count in 1..=10 {
        step = sixteen("step", step.answer(text("same"))).await;
        assert_eq!(step.task(), count.to_string());
    }
    assert_eq!(agent.history(&step).await.len(), 11);
    assert_eq!(agent.json("session", json!({"action": "executions"})).await["total"], 1);
}

#[tokio::test]
async fn of_different_concurrent_answers_one_wins_and_the_rest_conflict() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let step = agent.run(echo()).await;

    let calls = (0..16).map(|n| agent.try_call("step", step.answer(text(&n.to_string()))));
    let results: Vec<_> = join_all(calls).await.into_iter().flatten().collect();
    let winner = results.iter().position(Result::is_ok).unwrap();
    let conflicts = results
        .iter()
        .filter(|result| result.as_ref().is_err_and(|e| e.starts_with("ATTEMPT_CONFLICT: ")));
    assert_eq!(conflicts.count(), 15);
    assert_eq!(agent.current_step(&step).await.task(), format!("You said: {winner}"));
}

#[tokio::test]
async fn a_receipt_replays_after_the_run_has_ended() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let execute = agent.prepare(&agent.create(echo()).await, json!({})).await;
    let first = Step(agent.call("start", execute.clone()).await);
    let second = agent.answer(&first, json!({"text": "a", "execution_note": "n"})).await;
    let done = agent.answer(&second, text("b")).await;
    assert_eq!(done.0, format!("Process ID: {}\n\nWorkflow completed successfully", first.run()));

    assert_eq!(agent.call("start", execute).await, first.0);
    assert_eq!(agent.answer(&first, "{execution_note: 'n', text: 'a'}".into()).await, second);
    assert_eq!(agent.answer(&second, text("b")).await, done);
    let conflict = agent.error("ATTEMPT_CONFLICT", "step", first.answer(text("other"))).await;
    assert_contains(&conflict, &["current_step", first.run()]);
    assert_eq!(agent.context(&done).await["revision"], 3);
}

#[tokio::test]
async fn a_refused_answer_uses_up_its_attempt_and_keeps_the_task() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let first = agent.run(echo()).await;

    let bad = json!({"text": 5, "execution_note": "not accepted"});
    let refused = agent.answer(&first, bad.clone()).await;
    assert!(refused.task().starts_with("❌ VALIDATION ERROR"));
    let sections =
        ["EXPECTED INPUT FORMAT:", "YOUR INPUT:\n{\"text\":5", "ERRORS:", "ACTION REQUIRED:"];
    assert_contains(&refused.0, &sections);
    assert_contains(&refused.0, &["Say something", "Input Schema:\n```json\n{\"type\""]);
    assert_ne!(refused.attempt(), first.attempt());
    assert_eq!(agent.answer(&first, bad).await, refused);
    assert_eq!(agent.current_step(&first).await, refused);
    agent.error("ATTEMPT_CONFLICT", "step", first.answer(text("fixed"))).await;

    let context = agent.context(&first).await;
    assert_eq!((&context["revision"], &context["note"]), (&json!(2), &Value::Null));
    assert_eq!(context["errors"][0]["errorType"], "validation");
    assert_eq!(context["errors"][0]["input"]["text"], 5);
    assert_eq!(context["context"]["variables"].get("first"), None);
    assert_eq!(agent.answer(&refused, text("fixed")).await.task(), "You said: fixed");
}

#[tokio::test]
async fn an_attempt_is_good_only_for_its_own_run_and_kind() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let workflow = agent.create(echo()).await;
    let (step, other) = (agent.start(&workflow).await, agent.start(&workflow).await);
    let execute = agent.prepare(&workflow, json!({})).await;
    let unknown = Uuid::new_v4().to_string();

    for attempt in
        [other.attempt(), execute["startAttemptId"].as_str().unwrap(), &unknown, "nonsense"]
    {
        let call = json!({"processId": step.run(), "attemptId": attempt, "input": text("a")});
        let error = agent.error("ATTEMPT_INVALID_OR_EXPIRED", "step", call).await;
        assert!(
            error.starts_with("ATTEMPT_INVALID_OR_EXPIRED: ") && error.contains("current_step")
        );
    }
    for attempt in [step.attempt(), &unknown, "nonsense"] {
        let call = json!({"action": "execute", "startAttemptId": attempt});
        let error = agent.error("ATTEMPT_INVALID_OR_EXPIRED", "start", call).await;
        assert!(error.contains("prepare") && !error.contains("current_step"), "{error}");
    }
    assert_eq!(agent.answer(&step, text("a")).await.task(), "You said: a");
}

#[tokio::test]
async fn unused_start_attempts_expire_and_the_oldest_makes_way() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut prepared = Vec::new();
    for _ in 0..101 {
        prepared.push(agent.prepare("quick-task", json!({})).await);
    }
    agent.error("ATTEMPT_INVALID_OR_EXPIRED", "start", prepared[0].clone()).await;
    let started = agent.call("start", prepared[1].clone()).await;

    let age = "update start_attempts set expires_at = expires_at - interval '15 minutes'";
    sqlx::query(age).execute(&mut server.database("postgres").await).await.unwrap();
    agent.error("ATTEMPT_INVALID_OR_EXPIRED", "start", prepared[100].clone()).await;
    assert_eq!(agent.call("start", prepared[1].clone()).await, started);
}

#[tokio::test]
async fn a_write_on_one_replica_is_not_lost_to_anothers_cache() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let here = server.agent().await;
    let there = here.at(&replica.url);
    let step = here.run(counter()).await;

    there
        .call(
            "session",
            json!({"action": "update-note", "executionId": step.run(), "note": "kept"}),
        )
        .await;
    let step = here.answer(&step, text("a")).await;
    let step = there.answer(&step, text("b")).await;
    let step = here.answer(&step, text("c")).await;
    assert_eq!(step.task(), "3");

    there.stop(&step).await;
    let stale = here.error("ATTEMPT_STALE", "step", step.answer(text("d"))).await;
    assert!(stale.starts_with("ATTEMPT_STALE: "));
    let context = here.context(&step).await;
    assert_eq!(
        (&context["note"], &context["context"]["variables"]["count"]),
        (&json!("kept"), &json!(3))
    );
}
