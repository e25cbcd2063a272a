//! The model's work on a step: its tool calls, their limits, and the checks that follow them.

use anyhow::Result;
use clew_protocol::{Advice, PresentedStep};
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use crate::{
    Agent,
    call::Call,
    conversation::{Conversation, Phase},
    messages,
};

/// For a step that sets none of its own.
const MAX_TOOL_CALLS: u32 = 40;
const MAX_MODEL_CALLS: u32 = 60;
/// Replies in a row with neither a whole tool call nor DONE, after which the model is taken to be done.
const MAX_IDLE_REPLIES: u32 = 2;
const MAX_FAILED_CHECKS: u32 = 2;
const CUT_OFF: &str = "Your reply was cut off by the output limit, so nothing in it was carried out. \
                       Send a shorter one, and write a long file in several edits.";

fn limit(step: &PresentedStep, of: fn(&Advice) -> Option<u32>, usual: u32) -> u32 {
    step.advice.as_ref().and_then(of).unwrap_or(usual)
}

impl Agent {
    pub(crate) async fn work(
        &mut self,
        step: &PresentedStep,
        talk: &mut Conversation,
    ) -> Result<()> {
        let max_tool_calls = limit(step, |it| it.max_tool_calls, MAX_TOOL_CALLS);
        if talk.counts.model_calls >= limit(step, |it| it.max_model_calls, MAX_MODEL_CALLS)
            || talk.counts.tool_calls > max_tool_calls
            || talk.ledger.has_only_read_for_too_long()
        {
            return self.reach_limit(step, talk).await;
        }
        talk.counts.model_calls += 1;
        let reply = self.ask(step, talk, Map::new()).await?;
        let calls = if reply.is_cut_off { &[] } else { reply.tool_calls.as_slice() };
        talk.hear(&reply, calls);
        if reply.is_cut_off && talk.counts.idle_replies < MAX_IDLE_REPLIES {
            talk.counts.idle_replies += 1;
            talk.tell(CUT_OFF);
        } else if !calls.is_empty() {
            talk.counts.idle_replies = 0;
            self.use_tools(talk, calls, max_tool_calls).await?;
        } else if messages::says_done(&reply.text) || talk.counts.idle_replies == MAX_IDLE_REPLIES {
            self.conclude(step, talk).await?;
        } else {
            talk.counts.idle_replies += 1;
            talk.tell("Go on with your tools, or reply DONE if the step is finished.");
        }
        Ok(())
    }

    /// Reads that stand together run together. All else keeps its order.
    async fn use_tools(
        &mut self,
        talk: &mut Conversation,
        asked: &[Value],
        max_calls: u32,
    ) -> Result<()> {
        let admit = |raw| {
            talk.counts.tool_calls += 1;
            let spent =
                || anyhow::anyhow!("Not run: this step has had its {max_calls} tool calls.");
            (raw, if talk.counts.tool_calls > max_calls { Err(spent()) } else { Call::parse(raw) })
        };
        let calls: Vec<_> = asked.iter().map(admit).collect();
        let reads = |(_, call): &(_, Result<Call>)| call.as_ref().is_ok_and(Call::only_reads);
        for group in calls.chunk_by(|first, second| reads(first) && reads(second)) {
            for call in group.iter().flat_map(|(_, call)| call) {
                self.progress.show(&self.redactor().text(&call.summary()));
                self.log("tool.call", json!({"call": call.summary()}))?;
            }
            let results = group.iter().map(async |(_, call)| match call {
                Ok(call) => self.use_tool(call).await,
                Err(error) => format!("{error:#}"),
            });
            for ((raw, call), result) in group.iter().zip(join_all(results).await) {
                let told =
                    call.iter().fold(result, |result, call| talk.ledger.review(call, result));
                talk.answer(raw, &told);
            }
        }
        Ok(())
    }

    /// The server applies the step's `onLimit`.
    async fn reach_limit(&mut self, step: &PresentedStep, talk: &mut Conversation) -> Result<()> {
        self.progress.say(&format!("{} has reached a limit.", step.node_id));
        self.log("step.limit", json!({"node": step.node_id}))?;
        let told = self.setup.server.consult(self.run, &json!({"action": "limit"})).await;
        if step.advice.as_ref().is_some_and(|advice| advice.on_limit == "ask") {
            talk.phase = Phase::Parked;
            return told.map(drop);
        }
        Self::ask_for_result(
            step,
            talk,
            "You have reached this step's limit. Say in the result what is missing. ",
        );
        Ok(())
    }

    async fn conclude(&mut self, step: &PresentedStep, talk: &mut Conversation) -> Result<()> {
        let (workspace, mut failures, mut doubts) =
            (&self.setup.workspace, String::new(), Vec::new());
        for check in step.advice.iter().flat_map(|advice| &advice.commands) {
            self.progress.show(&format!("check {}", check.command));
            // The server's text is held to the user's policy like the model's.
            let Ok(words) = workspace.policy.admit(&check.command) else {
                doubts.push(format!(
                    "The check of {} was not run: `{}` is not allowed.",
                    check.standard, check.command
                ));
                continue;
            };
            let ran = workspace.run(&words, workspace.policy.time_limit).await;
            if !ran.as_ref().is_ok_and(|ran| ran.is_success) {
                doubts
                    .push(format!("The check of {} failed: `{}`.", check.standard, check.command));
                let output =
                    self.shown(&ran.map_or_else(|error| format!("{error:#}"), |ran| ran.report()));
                failures.extend(check.required.then(|| {
                    format!("\n\n`{}`, for {}:\n{output}", check.command, check.standard)
                }));
            }
        }
        if !failures.is_empty() && talk.counts.failed_checks < MAX_FAILED_CHECKS {
            talk.counts.failed_checks += 1;
            talk.tell(&format!(
                "A required check fails. Fix its cause, then reply DONE.{failures}"
            ));
            return Ok(());
        }
        let doubts = doubts.iter().map(|doubt| format!("{doubt} ")).collect::<String>();
        if !doubts.is_empty() {
            self.progress.say(&doubts);
            // So that the run's history has it, whatever the model goes on to say.
            let _ = self
                .setup
                .server
                .consult(self.run, &json!({"action": "note", "text": doubts}))
                .await;
        }
        Self::ask_for_result(step, talk, &doubts);
        Ok(())
    }
}
