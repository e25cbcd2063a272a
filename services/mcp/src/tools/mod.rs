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
mod workflows;

use std::num::NonZeroUsize;

use clew_identity::Principal;
use clew_protocol::{Audience, Result};
use clew_runtime::offload;

pub use self::catalog::CATALOG_REVISION;
pub(crate) use self::{
    advice::advise,
    catalog::{Tool, catalog},
    intent::ParsedCall,
};
use self::{
    arguments::Arguments,
    call::Call,
    fit::{MAX_ANSWER_BYTES, Wanted, fit},
    show::{show, success},
};
use crate::Mcp;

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

impl Mcp {
    pub(crate) async fn run_tool(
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
