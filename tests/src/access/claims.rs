//! A claim's token, on every route and every tool action.
//!
//! The claim's member is the tenant's owner, who has started the run too, so nothing but the token's
//! own limits stands in the way.

use reqwest::Method;

use super::{
    Call, World,
    cases::{self, Case, Need},
    is_unknown, outcome,
    things::{MARK, Things},
};

/// What it may do with its own run, while it stands.
const ON_ITS_RUN: &[&str] = &[
    "GET /runs/$run",
    "GET /runs/$run/step",
    "GET /runs/$run/history",
    "GET /runs/$run/diagnosis",
    "GET /runs/$run/branches",
    "GET /runs/$run/decisions",
    "PUT /runs/$run/attempts/$attempt",
    "PUT /runs/$run/variables/=count",
    "POST /runs/$run/stop",
    "POST /runs/$run/context",
    USAGE,
    "step",
    "context read",
    "context search",
    "context note",
    "session current_step",
    "session execution_context",
    "session history",
    "session progress",
    "session variables",
    "session reminders",
    "session materialize",
    "session diagnose",
    "session branches",
    "session wait",
    "session update-note",
    "session update-task-title",
    "session add-reminder",
    "session update-reminder",
    "session remove-reminder",
    "session await-user",
    "session set-variable",
    "session stop-execution",
];
/// It may do this after it has ended, too.
const USAGE: &str = "POST /runs/$run/usage";
/// These name no run, and reach only what belongs to its own.
const WITHIN_ITS_RUN: &[&str] = &["artifacts list", "artifacts upload"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trial {
    OwnRun,
    OtherRun,
    Ended,
}

async fn fault(world: &World, case: &Case, trial: Trial) -> Option<String> {
    let mut things = Things::of(world);
    let agent = world.server.http(&things.name("$claims_token").await);
    if trial != Trial::OtherRun {
        things.take_claimed_run().await;
    }
    let call = Call { line: things.name(case.line).await, body: things.name(case.body).await };
    if trial == Trial::Ended {
        let path = things.name("/api/v1/claims/$claim").await;
        assert_eq!(world.owner().1.http.bodiless(Method::DELETE, &path).await.status, 204);
    }
    let answer = call.by(&agent).await;
    let (code, is_on_its_run) = (outcome(&answer), ON_ITS_RUN.contains(&case.line));
    let is_right = match trial {
        _ if case.line == "help" || matches!(case.need, Need::Nothing) => code == "ok",
        Trial::Ended if case.line == USAGE => code == "ok",
        Trial::Ended => code == "CLAIM_LOST",
        Trial::OwnRun if is_on_its_run => code == case.ends_in.unwrap_or("ok"),
        _ if WITHIN_ITS_RUN.contains(&case.line) => code == "ok" && !answer.text.contains(MARK),
        Trial::OtherRun => is_unknown(&code) && !answer.text.contains(MARK),
        _ if case.body.contains("$artifact") => is_unknown(&code),
        Trial::OwnRun => code == "FORBIDDEN",
    };
    (!is_right).then(|| format!("{}, {trial:?}: {} {}", case.line, answer.status, answer.text))
}

async fn try_all(cases: Vec<Case>) {
    let (world, mut faults) = (World::start().await, Vec::new());
    Things::of(&world).name("$artifact").await;
    for case in cases {
        faults.extend(fault(&world, &case, Trial::OwnRun).await);
        if ON_ITS_RUN.contains(&case.line) || WITHIN_ITS_RUN.contains(&case.line) {
            faults.extend(fault(&world, &case, Trial::OtherRun).await);
            faults.extend(fault(&world, &case, Trial::Ended).await);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn a_claims_token_reaches_one_run_over_rest() {
    try_all(cases::rest()).await;
}

#[tokio::test]
async fn a_claims_token_reaches_one_run_over_mcp() {
    try_all(cases::tools()).await;
}
