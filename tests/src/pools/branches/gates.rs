//! A gate within a branch.

use super::*;

/// A branch of `approved` waits at `review`, and fails if it is returned.
async fn with_gate() -> Fleet {
    let fleet = Fleet::start(json!({})).await;
    let review = json!({
        "id": "review", "type": "approval", "subject": "Ship {{item}} at {{level}}",
        "connections": {"approved": "end", "returned": "no"},
    });
    let nodes = [review, json!({"id": "no", "type": "end", "outcome": "failed"})];
    let registry = json!({"item": {"type": "string", "description": "Any"}, "level": {"type": "string", "description": "Any", "default": "test"}});
    fleet
        .boss
        .create(with(workflows::of("Approved", &nodes), json!({"variableRegistry": registry})))
        .await;
    fleet
}

async fn decide(fleet: &Fleet, run: &str, index: usize, decision: &str) -> String {
    let is_running = async || {
        fleet.branches(run).await.into_iter().nth(index).filter(|it| it["status"] == "running")
    };
    let branch = eventually("the branch runs", is_running).await;
    let step = fleet.step_of(id(&branch)).await;
    let link = step.field("Approval link");
    let page = fleet.owner.get(link).await;
    let form =
        [("subjectHash", page.field("subjectHash")), ("decision", decision), ("comment", "So.")];
    assert!(fleet.owner.submit(link, &form).await.status < 400);
    step.run().into()
}

/// Why not, unless it is verified.
async fn verify(fleet: &Fleet, run: &str, workflow: &str, variables: Value) -> Value {
    let question = json!({"workflowId": workflow, "gate": "review", "variables": variables});
    expect(fleet.post(&format!("/runs/{run}/verifications"), question).await, 200)["reason"].clone()
}

async fn to_the_end(fleet: &Fleet, run: &str) -> Value {
    fleet.until_at(run, "report").await;
    fleet.answer(run, text("Done")).await;
    fleet.result(run).await
}

#[tokio::test]
async fn the_result_has_the_passes_of_branches_and_verify_asks_for_all_or_for_one_item() {
    let fleet = with_gate().await;
    let workflow =
        fleet.boss.create(whole("Whole", json!({"graphId": "approved", "tolerate": 1}))).await;
    let start = async |items: Value| {
        fleet.run(&workflow, json!({"pool": null, "variables": {"items": items}})).await
    };

    let all = start(json!(["a", "b"])).await;
    let branches =
        [decide(&fleet, &all, 0, "approve").await, decide(&fleet, &all, 1, "approve").await];
    let gates = to_the_end(&fleet, &all).await["gates"].clone();
    assert_eq!(column(gates.as_array().unwrap(), "executionId"), json!(branches));
    assert_eq!(json!([gates[1]["path"], gates[1]["values"]["item"]]), json!(["fan/review", "b"]));
    assert_eq!(verify(&fleet, &all, "whole", json!({"level": "test"})).await, Value::Null);
    assert_eq!(verify(&fleet, &branches[0], "approved", json!({"item": "a"})).await, Value::Null);

    let some = start(json!(["a", "b"])).await;
    decide(&fleet, &some, 0, "return").await;
    decide(&fleet, &some, 1, "approve").await;
    to_the_end(&fleet, &some).await;
    assert_eq!(verify(&fleet, &some, "whole", json!({"item": "b"})).await, Value::Null);
    for (variables, why) in
        [(json!({"item": "a"}), "not \\\"a"), (json!({"level": "test"}), "Only some")]
    {
        assert_contains(&verify(&fleet, &some, "whole", variables).await.to_string(), &[why]);
    }

    let none = start(json!([])).await;
    assert_eq!(to_the_end(&fleet, &none).await["gates"], json!([]));
    assert_contains(&verify(&fleet, &none, "whole", json!({})).await.to_string(), &["no pass"]);
}

#[tokio::test]
async fn a_parent_that_overrides_a_gated_workflows_variable_gains_no_run_that_verifies() {
    let fleet = with_gate().await;
    let run = fleet
        .fan_out(
            json!({"graphId": "approved", "inputMapping": {"items[0]": "level"}}),
            json!(["a"]),
        )
        .await;
    let branch = decide(&fleet, &run, 0, "approve").await;
    assert_contains(
        &verify(&fleet, &branch, "approved", json!({})).await.to_string(),
        &["Verify the parent"],
    );
}

#[tokio::test]
async fn no_token_takes_a_run_round_a_branchs_gate() {
    let fleet = with_gate().await;
    let mut definition = whole("Whole", json!({"graphId": "approved"}));
    let teleport = json!({"type": "teleport", "hint": "Skip"});
    definition["nodes"]
        .as_array_mut()
        .unwrap()
        .push(with(workflows::ask("skip", "Skip", "report"), teleport));
    let workflow = fleet.boss.create(definition).await;
    let boss = &fleet.boss;
    let step = boss.start_with(&workflow, json!({"variables": {"items": ["a"]}})).await;
    let run = step.run();

    boss.error(
        "EXECUTION_HELD",
        "step",
        with(step.answer(json!({})), json!({"teleportTo": "skip"})),
    )
    .await;
    boss.error(
        "RECOVERY_REFUSED",
        "session",
        call("recover", json!({"executionId": run, "nodeId": "report"})),
    )
    .await;
    let changes = json!({"updateNodes": [{"nodeId": "fan", "changes": {"tolerate": 1}}]});
    let edited = boss
        .call("manage", call("edit", json!({"workflowId": workflow, "changes": changes})))
        .await;
    assert_contains(&edited, &["alters the gate"]);

    let started = async || fleet.branches(run).await.pop().filter(|it| it["status"] == "running");
    let branch = fleet.step_of(id(&eventually("it runs", started).await)).await;
    let detail = boss.context(&branch).await;
    let orphan = json!({
        "executionId": branch.run(), "parentExecutionId": "none", "expectedRevision": detail["revision"],
        "expectedParentRevision": detail["metadataRevisions"]["parent"],
    });
    assert_contains(
        &boss.error("INVALID_INPUT", "session", call("set-parent", orphan)).await,
        &["keeps its parent"],
    );

    // Stopping the branch only fails the node, and going back from there takes a person.
    boss.stop(&branch).await;
    fleet.until_at(run, "escalate").await;
    refused(
        fleet.post(&format!("/runs/{run}/branches/rerun"), json!({})).await,
        409,
        "GATE_IN_THE_WAY",
        &["a person"],
    );
    let rerun = fleet.owner.submit(&format!("/runs/{run}/rerun"), &[("index", "0")]).await;
    assert_eq!(rerun.redirect(), format!("/runs/{run}"));
    decide(&fleet, run, 0, "approve").await;
    assert_eq!(to_the_end(&fleet, run).await["gates"][0]["path"], "fan/review");
}

#[tokio::test]
async fn stopping_a_run_gives_no_token_a_fork_with_its_passes() {
    let fleet = with_gate().await;
    let run = fleet.fan_out(json!({"graphId": "approved", "tolerate": 1}), json!(["a", "b"])).await;
    let approved = decide(&fleet, &run, 0, "approve").await;
    let waiting = fleet.branches(&run).await.pop().unwrap();
    let shown = fleet.step_of(&run).await.0;
    assert!(
        shown.contains("wait for a person")
            && shown.contains(id(&waiting))
            && !shown.contains(&approved),
        "{shown}"
    );
    fleet.printed(&format!("run stop {run}"));
    refused(
        fleet.post(&format!("/runs/{run}/branches/rerun"), json!({})).await,
        409,
        "GATE_IN_THE_WAY",
        &[],
    );

    let forked = fleet.owner.submit(&format!("/runs/{run}/rerun"), &[]).await;
    assert!(!forked.redirect().contains(&run));
}
