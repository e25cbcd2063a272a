//! What the built-in workflows check for themselves, and what `write-workflow` costs an agent.

use clew_load::Tenant;
use serde_json::{Value, json};

use crate::support::{Agent, Server, Step, assert_contains, call, workflows};

/// The workflow that the guide shows, as an agent would copy it.
async fn example(agent: &Agent) -> Value {
    let guide = agent.call("help", json!({"topic": "authoring"})).await;
    let (_, rest) = guide.split_once("```json\n").unwrap();
    serde_json::from_str(rest.split_once("```").unwrap().0).unwrap()
}

/// Starts the example as a trial, and answers this many of its two steps.
async fn trial(agent: &Agent, workflow: &str, parent: &Step, steps: usize) -> Step {
    let mut step = agent.start_with(workflow, json!({"parentExecutionId": parent.run()})).await;
    let answers = [json!({"checks": ["make test"]}), json!({"passed": true, "evidence": "ok"})];
    for answer in answers.into_iter().take(steps) {
        step = agent.answer(&step, answer).await;
    }
    step
}

/// A run of `write-workflow`.
struct Writing<'a> {
    agent: &'a Agent,
    step: Step,
}

impl<'a> Writing<'a> {
    async fn up_to_the_save(agent: &'a Agent) -> Self {
        let mut run = Self { agent, step: agent.start("write-workflow").await };
        run.answer(
            json!({"need": "new", "purpose": "For bugs.", "requirements": ["It is fixed."]}),
        )
        .await;
        let steps = json!([{"id": "fix", "work": "Fix it.", "next": "The end"}]);
        run.answer(json!({"slug": "fix-bug", "steps": steps})).await;
        run.answer(json!({"decision": "approve", "reply": "Yes, build it."})).await;
        run.answer(json!({"errors": 0, "warnings": 0, "summary": "As outlined."})).await;
        run
    }

    async fn answer(&mut self, input: Value) -> &str {
        self.step = self.agent.answer(&self.step, input).await;
        assert!(!self.step.0.contains("VALIDATION ERROR"), "{}", self.step.0);
        &self.step.0
    }

    async fn saved(&mut self, workflow: &str) -> &str {
        self.answer(json!({"saved": true, "workflowId": workflow, "summary": "Saved."})).await
    }

    async fn tried(&mut self, runs: &[&Step]) -> &str {
        let runs = runs.iter().map(|run| json!({"processId": run.run(), "route": "plan, fix"}));
        self.answer(json!({"runs": Value::from_iter(runs), "faults": []})).await
    }

    async fn report(&mut self) -> &str {
        self.answer(json!({"summary": "This is how it went.", "remaining": []})).await
    }
}

#[tokio::test]
async fn what_an_agent_reads_stays_within_its_budget() {
    let server = Server::start().await;
    let (url, token) = (server.url.parse().unwrap(), server.token("agent-token"));
    let sizes = Tenant::of_token(&url, &token).await.unwrap().sizes().await.unwrap();
    assert!(sizes.instructions <= 2_048 && sizes.tool_list <= 13_800, "{sizes:?}");
    assert!(sizes.step - sizes.directive <= 750, "{sizes:?}");
    assert!((10_000..=25_000).contains(&sizes.writing), "{sizes:?}");
}

#[tokio::test]
async fn a_workflow_whose_trial_has_completed_is_said_to_have_passed() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut run = Writing::up_to_the_save(&agent).await;
    let workflow = agent.create(example(&agent).await).await;
    run.saved(&workflow).await;
    let tried = trial(&agent, &workflow, &run.step, 2).await;
    assert_contains(run.tried(&[&tried]).await, &["owner/fix-bug", "revision 1 passed its trial"]);
    run.report().await;
    assert!(run.step.is_complete(), "{}", run.step.0);
}

#[tokio::test]
async fn a_revision_in_which_a_fault_was_found_never_passes() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut run = Writing::up_to_the_save(&agent).await;
    let workflow = agent.create(example(&agent).await).await;
    run.saved(&workflow).await;
    let tried = trial(&agent, &workflow, &run.step, 2).await;
    let runs = json!([{"processId": tried.run(), "route": "plan, fix"}]);
    run.answer(json!({"runs": runs, "faults": ["fix shows nothing"]})).await;
    run.answer(json!({"summary": "I could not repair it."})).await;
    assert_contains(run.tried(&[&tried]).await, &["no trial has proven it", "revision 1 is still"]);
    assert_contains(run.report().await, &["WORKFLOW FAILED"]);
}

#[tokio::test]
async fn the_guides_example_is_valid_and_shows_no_missing_value() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let workflow = example(&agent).await;
    let report = agent.json("manage", call("validate", json!({"workflow": workflow}))).await;
    assert_eq!((&report["errorCount"], &report["warningCount"]), (&json!(0), &json!(0)));

    let mut step = agent.run(workflow).await;
    let failure = json!({"passed": false, "evidence": "1 failing"});
    for answer in
        [json!({"checks": ["make"]}), failure.clone(), failure.clone(), failure, json!({})]
    {
        assert!(!step.task().contains("UNDEFINED"), "{}", step.0);
        step = agent.answer(&step, answer).await;
    }
    assert_contains(&step.0, &["WORKFLOW FAILED"]);
}

#[tokio::test]
async fn a_trial_counts_only_if_it_has_completed_on_the_saved_version() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut run = Writing::up_to_the_save(&agent).await;
    let workflow = agent.create(example(&agent).await).await;
    run.saved(&workflow).await;

    let begun = trial(&agent, &workflow, &run.step, 0).await;
    assert_contains(run.tried(&[&begun]).await, &["does not count", "status is waiting-agent"]);
    agent.stop(&begun).await;

    let outdated = trial(&agent, &workflow, &run.step, 2).await;
    let changes = json!({"metadata": {"version": "1.0.1"}});
    agent.call("manage", call("edit", json!({"workflowId": workflow, "changes": changes}))).await;
    assert_contains(run.tried(&[&outdated]).await, &["does not count", "present revision, 2"]);

    let main = trial(&agent, &workflow, &run.step, 2).await;
    let other_route = trial(&agent, &workflow, &run.step, 1).await;
    agent.stop(&other_route).await;
    assert_contains(run.tried(&[&main, &other_route]).await, &["revision 2 passed its trial"]);
    run.report().await;
    assert!(run.step.is_complete(), "{}", run.step.0);

    // A fork plays the history again, on what was found then.
    agent.call("manage", call("delete", json!({"workflowId": workflow}))).await;
    let last = agent.history(&run.step).await.pop().unwrap();
    let path = format!("/api/v1/runs/{}/forks", run.step.run());
    let fork = agent.http.post(&path, json!({"step": last["sequence"]})).await;
    assert_eq!(fork.status, 200, "{}", fork.text);
    let fork = Step(format!("Process ID: {}", fork.json()["executionId"].as_str().unwrap()));
    assert_contains(&agent.current_step(&fork).await.0, &["revision 2 passed its trial"]);
}

#[tokio::test]
async fn another_persons_run_a_stopped_one_and_a_live_one_prove_nothing() {
    let server = Server::start().await;
    let (agent, colleague) = (server.agent().await, server.colleague("kim", "member").await);
    let mut run = Writing::up_to_the_save(&agent).await;
    let mut public = example(&agent).await;
    public["visibility"] = "public".into();
    let workflow = agent.create(public).await;
    run.saved(&workflow).await;

    let theirs = trial(&colleague, &workflow, &colleague.start("quick-task").await, 2).await;
    assert_contains(run.tried(&[&theirs]).await, &["Clew finds no run"]);
    let main = trial(&agent, &workflow, &run.step, 2).await;
    let left = trial(&agent, &workflow, &run.step, 1).await;
    assert_contains(run.tried(&[&main, &left]).await, &[left.run(), "has not completed"]);
    agent.stop(&left).await;
    assert_contains(run.tried(&[&left]).await, &["no trial has proven it", "status is stopped"]);
    assert_contains(run.report().await, &["WORKFLOW FAILED"]);
}

#[tokio::test]
async fn only_a_workflow_that_was_saved_during_the_run_counts_as_saved() {
    let server = Server::start().await;
    let (agent, colleague) = (server.agent().await, server.colleague("kim", "member").await);
    let earlier = agent.create(workflows::echo()).await;
    let mut run = Writing::up_to_the_save(&agent).await;
    for workflow in [&earlier, "clew/quick-task"] {
        assert_contains(run.saved(workflow).await, &["Clew finds no workflow", "Save the"]);
    }
    let private = colleague.create(workflows::echo()).await;
    assert_contains(run.saved(&private).await, &["The workflow is not saved."]);
    assert_contains(run.report().await, &["WORKFLOW FAILED"]);
}

#[tokio::test]
async fn a_retrospective_has_its_figures_from_the_server() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let refused = agent.answer(&agent.run(workflows::echo()).await, json!({"text": 1})).await;
    agent.stop(&refused).await;
    let entries = agent.history(&refused).await.len();

    let step = agent.start("retrospective").await;
    let found = |run: &str| json!({"found": true, "summary": "An echo.", "run": run});
    let step = agent.answer(&step, found(step.run())).await;
    assert_contains(step.task(), &["Clew cannot review"]);
    let step = agent.answer(&step, found(refused.run())).await;
    assert_contains(step.task(), &[&format!("(status: stopped, entries: {entries}, errors: 1, ")]);
}

#[tokio::test]
async fn a_review_with_a_result_missing_is_told_which() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut step = agent.start("robust-task").await;
    let item = json!({"title": "Move it", "check": "It is moved"});
    for answer in [
        json!({"goal": "Moved", "items": [item], "checks": ["It builds", "It starts"]}),
        json!({"decision": "approve", "reply": "Go"}),
        json!({"status": "done", "evidence": "Seen"}),
    ] {
        step = agent.answer(&step, answer).await;
    }
    let review = |checks: &[&str]| {
        let results =
            checks.iter().map(|it| json!({"check": it, "result": "pass", "evidence": "Ran"}));
        json!({"results": Value::from_iter(results), "verdict": "pass", "summary": "Good"})
    };
    for checks in [&["It builds"][..], &["It builds", "It builds"]] {
        step = agent.answer(&step, review(checks)).await;
        assert_contains(&step.0, &["VALIDATION ERROR", "none is \"It starts\""]);
    }
    let step = agent.answer(&step, review(&["It builds", "It starts"])).await;
    assert_contains(step.task(), &["The task is complete."]);
}

#[tokio::test]
async fn a_person_may_have_a_plan_revised_more_often_than_its_role_allows() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let mut step = agent.start("quick-task").await;
    for _ in 0..8 {
        let plan = json!({"goal": "Tidy", "steps": ["Tidy"], "checks": ["Tidy"], "risks": []});
        step = agent.answer(&step, plan).await;
        step = agent.answer(&step, json!({"decision": "revise", "reply": "Again"})).await;
        assert_contains(step.task(), &["Revise your plan"]);
        assert!(!step.0.contains("This is visit") && !step.0.contains("visits"), "{}", step.0);
    }
}
