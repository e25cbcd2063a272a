//! A problem as an agent reads it. Agents obey these words literally.

use clew_protocol::{Code, Problem, Recovery, within_budget};

pub fn advise(problem: &Problem) -> String {
    let Problem { code, message, details, recovery } = problem;
    let mut text = match code {
        Code::AttemptInvalidOrExpired
        | Code::AttemptConflict
        | Code::AttemptStale
        | Code::AttemptProcessing
        | Code::AttemptOutcomeUnknown
        | Code::ClaimLost
        | Code::CurrentPresentationStale
        | Code::RecoveryRefused => {
            format!("{code}: {message}")
        }
        _ => message.clone(),
    };
    text += &format!("\n\nError code: {code}");
    if !details.is_empty() {
        let shown: Vec<_> = within_budget(details, |line| line.len()).map(String::as_str).collect();
        text += &format!("\n\nTroubleshooting:\n- {}", shown.join("\n- "));
        if shown.len() < details.len() {
            text += "\n- There are more. They will be listed once these are mended.";
        }
    }
    let ([first, second], prohibition) = instructions(*recovery);
    text + &format!("\n\nAGENT INSTRUCTIONS:\n1. {first}\n2. {second}\nDo NOT {prohibition}")
}

/// Two steps, and what not to do.
fn instructions(recovery: Recovery) -> ([String; 2], &'static str) {
    let current_step =
        |run| format!(r#"Call session({{ action: "current_step", executionId: "{run}" }})."#);
    let (first, second, prohibition) = match recovery {
        Recovery::FixInput => (
            "Correct what the message names. `help` has the reference.".into(),
            "Retry the call with the corrected arguments.",
            "repeat the call unchanged.",
        ),
        Recovery::ListWorkflows => (
            "Call list() to see the workflows that you may use.".into(),
            "Retry with an `id` from its answer, or tell the person that none fits.",
            "guess a workflow id.",
        ),
        Recovery::ListRuns => (
            r#"Call session({ action: "executions" }) to list your runs."#.into(),
            r#"Continue the right one from session({ action: "current_step" }), without your old input."#,
            "guess an execution id.",
        ),
        Recovery::Reread => (
            "Read it again, for its current state and revision.".into(),
            "If your change still makes sense, reapply it with that revision.",
            "guess the revision.",
        ),
        Recovery::FollowCurrentStep(run) => (
            current_step(run),
            "Do what that step says, and answer it under its Step attempt ID.",
            "resend your old input, or reuse the old attempt ID.",
        ),
        Recovery::ResendOnce(run) => (
            current_step(run),
            "If it asks for the same, resend your answer once under its Step attempt ID. If the \
             run has finished, tell the person.",
            "reuse the old attempt ID.",
        ),
        Recovery::PrepareAgain => (
            r#"Prepare anew: start({ action: "prepare", workflowId })."#.into(),
            "Execute it with the new Start attempt ID.",
            "reuse the old start attempt ID.",
        ),
        Recovery::Inspect(run) => (
            format!(
                r#"Call session({{ action: "diagnose", executionId: "{run}" }}), and inspect its `history`."#
            ),
            "Ask the person whether the message arrived. Then `recover` the run to the task that \
             should come next, or `cancel-execution`.",
            "retry the step automatically.",
        ),
        Recovery::DiagnoseAndRecover(run) => (
            format!(r#"Call session({{ action: "diagnose", executionId: "{run}" }})."#),
            "Tell the person. If they want to go on, call `recover` with the task to go on from.",
            "reuse the old attempt ID.",
        ),
        Recovery::AskForPin(run) => (
            format!(
                r#"Ask the person for the PIN, then call lock({{ action: "unlock", executionId: "{run}", pin }})."#
            ),
            "Go on from `current_step`. If the PIN is void, tell the person.",
            "guess the PIN, or look for it yourself.",
        ),
        Recovery::Wait(run) => (
            format!(r#"Call session({{ action: "wait", executionId: "{run}" }})."#),
            "Do what its answer says. If the wait goes on for long, tell the person.",
            "answer this step, or look for a way around it.",
        ),
        Recovery::Conclude => (
            "The run is over. If you do not know how it ended, read its `history` with `session`."
                .into(),
            "Tell the person the outcome. Further work needs a new run.",
            "send this run another step.",
        ),
        Recovery::Quit => (
            "Stop working on this run now. Another agent may have it.".into(),
            "End your turn.",
            "change any more files, or call Clew again.",
        ),
        Recovery::Report => (
            "Stop this line of work.".into(),
            "Report the message to the person.",
            "retry, or look for a way around it.",
        ),
        Recovery::ObtainScope(scope) => (
            format!(
                "Stop, and report to the person that this needs a token with the `{scope}` scope."
            ),
            "Go on once they have connected you with one.",
            "retry, or look for another credential yourself.",
        ),
        Recovery::Reconnect => (
            "Ask the person to reconnect Clew with a current token.".into(),
            "Then repeat the call. Runs in progress are kept.",
            "retry with this credential.",
        ),
        Recovery::Retry => (
            "Wait as long as the message says, or else a few seconds.".into(),
            "Repeat the identical call, up to 3 times, then tell the person.",
            "change the arguments between tries.",
        ),
        Recovery::Diagnose => (
            "Find the cause from the message.".into(),
            "Remove it if you can. If not, tell the person.",
            "repeat the call unchanged.",
        ),
    };
    ([first, second.into()], prohibition)
}
