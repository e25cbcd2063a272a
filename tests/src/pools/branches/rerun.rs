//! Running only the lost branches again.

use super::*;

async fn rerun(fleet: &Fleet, run: &str, asked: Value) -> Response {
    fleet.post(&format!("/runs/{run}/branches/rerun"), asked).await
}

/// `a` completes and `b` fails, which cuts `c` off. Returns the run, and the branch of `a`.
async fn failed(fleet: &Fleet) -> (String, String) {
    let run = fleet.fan_out(json!({}), json!(["a", "b", "c"])).await;
    let claims = fleet.claims(3).await;
    claims[0].answer("A").await;
    claims[1].answer("bad").await;
    fleet.until_at(&run, "escalate").await;
    (run, claims[0].run().into())
}

async fn finish(fleet: &Fleet, run: &str, kept: &str) {
    let claims = fleet.claims(2).await;
    assert!(fleet.has_no_work().await);
    claims[0].answer("B").await;
    claims[1].answer("C").await;
    assert_eq!(fleet.until_at(run, "report").await["results"][0]["executionId"], kept);
    assert_eq!(fleet.step_of(run).await.task().trim(), "A B C");
}

#[tokio::test]
async fn while_the_run_waits_a_lost_branch_starts_again_where_it_is() {
    let fleet = Fleet::with_parts().await;
    let run = fleet.fan_out(json!({"tolerate": 1}), json!(["a", "b"])).await;
    let claims = fleet.claims(2).await;
    refused(rerun(&fleet, &run, json!({})).await, 400, "INVALID_INPUT", &["no failed or stopped"]);
    claims[0].answer("bad").await;
    refused(
        rerun(&fleet, &run, json!({"indexes": [1]})).await,
        400,
        "INVALID_INPUT",
        &["branch 1"],
    );
    assert_eq!(fleet.printed(&format!("run rerun {run} --branch 0")).trim(), "They run again.");
    // It no longer counts against what is tolerated.
    claims[1].answer("bad").await;
    fleet.claim().await.answer("A").await;
    assert_eq!(
        column(results(&fleet.until_at(&run, "report").await), "status"),
        json!(["completed", "failed"])
    );
}

#[tokio::test]
async fn a_run_that_has_gone_on_goes_back_and_can_still_be_forked() {
    let fleet = Fleet::with_parts().await;
    let (run, kept) = failed(&fleet).await;
    let stale = fleet.step_of(&run).await;
    assert_eq!(expect(rerun(&fleet, &run, json!({"indexes": [1]})).await, 200)["executionId"], run);
    fleet.boss.error("ATTEMPT_STALE", "step", stale.answer(text("late"))).await;
    refused(rerun(&fleet, &run, json!({"visit": 1})).await, 409, "REVISION_CONFLICT", &[]);
    finish(&fleet, &run, &kept).await;

    fleet.answer(&run, text("Reported")).await;
    let kinds = column(&fleet.boss.history(&stale).await, "kind");
    assert_eq!(kinds, json!(["start", "join", "rerun", "join", "step"]));
    let fork = expect(fleet.post(&format!("/runs/{run}/forks"), json!({"step": 5})).await, 200);
    assert_eq!(fleet.step_of(id(&fork)).await.task().trim(), "A B C");
}

#[tokio::test]
async fn a_run_that_has_ended_is_forked_at_the_node() {
    let fleet = Fleet::with_parts().await;
    let (run, kept) = failed(&fleet).await;
    fleet.answer(&run, text("Given up")).await;
    let fork = expect(rerun(&fleet, &run, json!({})).await, 200);
    assert_ne!(id(&fork), run);
    finish(&fleet, id(&fork), &kept).await;
    assert_eq!(fleet.statuses(&run).await, json!(["completed", "failed", "stopped"]));
}

#[tokio::test]
async fn one_of_two_failures_runs_alone_and_the_other_still_counts() {
    let fleet = Fleet::with_parts().await;
    let run = fleet.fan_out(json!({"tolerate": 1}), json!(["a", "b"])).await;
    for claim in fleet.claims(2).await {
        claim.answer("bad").await;
    }
    fleet.until_at(&run, "escalate").await;
    expect(rerun(&fleet, &run, json!({"indexes": [1]})).await, 200);
    let again = fleet.claim().await;
    assert!(again.step().task() == "Do b" && fleet.has_no_work().await);
    again.answer("B").await;
    assert_eq!(
        column(results(&fleet.until_at(&run, "report").await), "status"),
        json!(["failed", "completed"])
    );
}
