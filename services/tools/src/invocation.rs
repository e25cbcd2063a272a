//! A tool's arguments as a typed call.

use std::num::NonZeroUsize;

use clew_protocol::Result;

use crate::{
    Arguments, Call, Tool, artifacts, context, fit::Wanted, manage, notes, runs, session, settings,
    token, workflows,
};

pub(crate) struct Invocation {
    pub(crate) call: Call,
    pub(crate) wanted: Wanted,
}

impl Invocation {
    pub(crate) fn parse(tool: Tool, arguments: &mut Arguments) -> Result<Self> {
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
