//! The tools: from arguments to a typed call, and from its use case's result to text.

mod advice;
mod arguments;
mod artifacts;
mod call;
mod catalog;
mod context;
mod elsewhere;
mod fit;
mod help;
mod intent;
mod invocation;
mod manage;
mod notes;
mod picture;
mod playbooks;
mod prompts;
mod resources;
mod runs;
mod session;
mod settings;
mod sharing;
mod show;
mod state;
mod token;
mod wait;
mod workflows;

use std::{sync::Arc, time::Instant};

use clew_identity::Principal;
use clew_knowledge::Extent;
use clew_protocol::{Audience, Result, RunAccess};
use clew_runtime::{METRICS, Span};
use futures_util::future::BoxFuture;

pub use self::{
    advice::advise,
    catalog::{CATALOG_REVISION, Tool, catalog},
    elsewhere::elsewhere,
    intent::ParsedCall,
    resources::resource_templates,
    state::Tools,
    wait::{Glimpse, Offer, Waiting},
};
use self::{
    arguments::Arguments,
    call::Call,
    fit::fitted,
    invocation::Invocation,
    show::{show, success},
};

pub enum Said {
    Text(String),
    /// The run has yet to move, and the caller chooses how to wait for it.
    NotYet(Box<Waiting>),
}

pub struct Answer {
    pub said: Result<Said>,
    /// What people have decided about the call's run since its step was presented.
    pub news: Option<String>,
}

impl Tools {
    pub fn call<'a>(
        &'a self,
        caller: &'a Principal,
        audience: Audience,
        ParsedCall { tool, call, intent }: ParsedCall,
    ) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let (tool, began) = (tool.name(), Instant::now());
            let said = async { self.run(caller, audience, call?).await }.await;
            let error = said.as_ref().err().map(|problem| problem.code);
            METRICS.tool_call(tool, error, began.elapsed());
            Span::current().conclude(&said);
            let claimed = caller.claimed_run();
            let reader = claimed.map_or(caller.actor(), RunAccess::for_owner);
            let is_readable = |run: &_| said.is_ok() && claimed.is_none_or(|own| own.run == *run);
            let news = match intent.run_in_passing(tool).filter(is_readable) {
                // The next step has it too, so the call need not fail for the lack of it.
                Some(run) => Box::pin(self.knowledge.news(reader, run)).await.ok(),
                None => None,
            };
            if let Some(occurrence) = intent.occurrence(tool, error) {
                self.audit.tally(caller.actor(), occurrence);
            }
            Answer { said, news }
        })
    }

    /// What a client is told when it connects.
    pub fn instructions<'a>(
        &'a self,
        caller: &Principal,
        audience: &'a Audience,
    ) -> BoxFuture<'a, Result<Arc<str>>> {
        Box::pin(self.knowledge.instructions(caller.actor(), audience, Extent::Essential))
    }

    async fn run(
        &self,
        caller: &Principal,
        audience: Audience,
        Invocation { call, wanted }: Invocation,
    ) -> Result<Said> {
        let answer = match call {
            Call::Runs(call) => call.make(&self.runs, caller, audience).await,
            // Boxed, so that a step's future need not have room for these.
            Call::Workflows(call) => Box::pin(self.run_workflow_tool(caller, *call)).await,
            Call::Sharing(call) => Box::pin(self.run_sharing_tool(caller, call)).await,
            Call::Playbooks(call) => Box::pin(self.run_playbook_tool(caller, call)).await,
            Call::Notes(call) => Box::pin(self.run_notes_tool(caller, call)).await,
            Call::Context(call) => Box::pin(self.run_context_tool(caller, audience, call)).await,
            Call::Artifacts(call) => Box::pin(self.run_artifacts_tool(caller, call)).await,
            Call::Token(call) => Box::pin(self.run_token_tool(caller, call)).await,
            Call::Settings(call) => Box::pin(self.run_settings_tool(caller, call)).await,
            Call::Wait(wait) => {
                return Box::pin(self.begin_wait(caller, audience, wait, wanted)).await;
            }
            Call::Picture(run) => Box::pin(self.picture(caller, run)).await,
            Call::User => show(Box::pin(self.identity.profile(caller)).await?).await,
            Call::Help(topics) => Box::pin(self.help(caller, &audience, &topics)).await,
        }?;
        fitted(answer, wanted).await.map(Said::Text)
    }
}
