//! The tools: from arguments to a typed call, and from its use case's result to text.

mod advice;
mod arguments;
mod artifacts;
mod call;
mod catalog;
mod context;
mod fit;
mod help;
mod intent;
mod manage;
mod notes;
mod playbooks;
mod runs;
mod session;
mod settings;
mod sharing;
mod show;
mod token;
mod wait;
mod waiters;
mod workflows;

use std::{num::NonZeroUsize, ops::Deref, sync::Arc, time::Instant};

use clew_edge::Edge;
use clew_identity::Principal;
use clew_protocol::{Audience, Result};
use clew_runtime::{METRICS, Room, Span, offload};
use clew_store::Store;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

pub use self::{
    advice::advise,
    catalog::{CATALOG_REVISION, Tool, catalog},
    intent::ParsedCall,
};
use self::{
    arguments::Arguments,
    call::Call,
    fit::{MAX_ANSWER_BYTES, Wanted, fit},
    show::{show, success},
    waiters::Waiters,
};

const MAX_WAITERS: u32 = 8_192;

pub struct Tools {
    edge: Arc<Edge>,
    /// Agents that wait for a run to move have places of their own, since each holds one for long.
    waiting_room: Room,
    waiters: Arc<Waiters>,
    /// Ends the waits, which would keep the process from stopping.
    stopping: CancellationToken,
}

impl Deref for Tools {
    type Target = Edge;

    fn deref(&self) -> &Edge {
        &self.edge
    }
}

pub struct Answer {
    pub text: Result<String>,
    /// What people have decided about the call's run since its step was presented.
    pub news: Option<String>,
}

pub(crate) struct Invocation {
    call: Call,
    wanted: Wanted,
}

impl Invocation {
    fn parse(tool: Tool, arguments: &mut Arguments) -> Result<Self> {
        let call = match tool {
            Tool::List => Call::Workflows(Box::new(workflows::list(arguments)?)),
            Tool::Manage => manage::parse(arguments)?,
            Tool::Start => Call::Runs(runs::start(arguments)?),
            Tool::Step => Call::Runs(runs::step(arguments)?),
            Tool::Session => session::parse(arguments)?,
            Tool::Lock => Call::Runs(runs::lock(arguments)?),
            Tool::Notes => Call::Notes(notes::parse(arguments)?),
            Tool::Context => Call::Context(context::parse(arguments)?),
            Tool::Artifacts => Call::Artifacts(artifacts::parse(arguments)?),
            Tool::Token => Call::Token(token::parse(arguments)?),
            Tool::Settings => Call::Settings(settings::parse(arguments)?),
            Tool::Help => Call::Help(arguments.list("topic")?),
        };
        let wanted = match call.has_one_time_answer() {
            true => Wanted::WhatFits,
            false => Wanted::Part(NonZeroUsize::new(arguments.or_default("part")?)),
        };
        if !call.may_ignore_arguments() {
            // It chooses what is shown, and has no bearing on what is done.
            arguments.discard("part");
            arguments.refuse_the_rest()?;
        }
        Ok(Self { call, wanted })
    }
}

impl Tools {
    pub fn new(edge: Arc<Edge>, store: Store, stopping: CancellationToken) -> Self {
        let waiters = Waiters::spawn(store, &edge.redis);
        Self { edge, waiting_room: Room::new(MAX_WAITERS), waiters, stopping }
    }

    pub fn call<'a>(
        &'a self,
        caller: &'a Principal,
        audience: Audience,
        ParsedCall { tool, call, intent }: ParsedCall,
    ) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let (tool, began) = (tool.name(), Instant::now());
            let text = async { self.run(caller, audience, call?).await }.await;
            let error = text.as_ref().err().map(|problem| problem.code);
            METRICS.tool_call(tool, error, began.elapsed());
            Span::current().conclude(&text);
            let news = match intent.run_in_passing(tool).filter(|_| text.is_ok()) {
                // The next step has it too, so the call need not fail for the lack of it.
                Some(run) => Box::pin(self.knowledge.news(caller.actor(), run)).await.ok(),
                None => None,
            };
            if let Some(occurrence) = intent.occurrence(tool, error) {
                self.audit.tally(caller.actor(), occurrence);
            }
            Answer { text, news }
        })
    }

    /// What a client is told when it connects.
    pub fn instructions<'a>(
        &'a self,
        caller: &Principal,
        audience: &'a Audience,
    ) -> BoxFuture<'a, Result<Arc<str>>> {
        Box::pin(self.knowledge.instructions(caller.actor(), audience))
    }

    async fn run(
        &self,
        caller: &Principal,
        audience: Audience,
        Invocation { call, wanted }: Invocation,
    ) -> Result<String> {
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
            Call::Wait(wait) => Box::pin(self.wait(caller, audience, wait)).await,
            Call::User => show(Box::pin(self.identity.profile(caller)).await?).await,
            Call::Help(topics) => Box::pin(self.help(caller, &audience, &topics)).await,
        }?;
        match answer.len() {
            ..=MAX_ANSWER_BYTES => Ok(answer),
            _ => offload(move || fit(answer, wanted)).await?,
        }
    }
}
