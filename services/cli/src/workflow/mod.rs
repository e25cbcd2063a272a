//! `clew workflow`: the commands for a workflow's author.

mod check;
mod diff;
mod graph;
mod new;
mod owners;
mod pull;
mod push;
mod replay;
#[cfg(test)]
mod tests;
mod validate;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;

use crate::remote::{Exit, Remotely};

pub(crate) type Command = Remotely<Action>;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Action {
    /// Write a small workflow to start from
    New(new::Arguments),
    /// Report every fault in workflow files, each with its place and a fix
    Validate(validate::Arguments),
    /// Replay recorded runs against a workflow, and show where they differ
    Test(replay::Arguments),
    /// Validate a draft, and show where your recent runs would differ on it
    Check(check::Arguments),
    /// Draw a workflow, as Mermaid or SVG
    Graph(graph::Arguments),
    /// Save workflow files on the server, if they differ from what it has
    Push(push::Arguments),
    /// Fetch a workflow from the server
    Pull(pull::Arguments),
    /// Show how a file differs from the server's workflow
    Diff(diff::Arguments),
    /// List the workflows that you may use
    List(owners::List),
    /// Give a workflow to another member, as an administrator
    Transfer(owners::Transfer),
    /// Show who edits a workflow as its owner does, or change that
    Maintainers(owners::Maintainers),
}

impl Command {
    /// Returns whether everything that was checked passed.
    async fn execute(&self, out: &mut impl Write) -> Result<bool> {
        let (remote, as_json) = (&self.remote, self.remote.output().is_json);
        match &self.action {
            Action::New(arguments) => new::run(arguments, remote, out).map(|()| true),
            Action::Validate(arguments) => Ok(validate::run(arguments, as_json, out)?),
            Action::Test(arguments) => Ok(replay::run(arguments, as_json, out)?),
            Action::Check(arguments) => check::run(arguments, remote, out).await,
            Action::Graph(arguments) => graph::run(arguments, remote, out).await.map(|()| true),
            Action::Push(arguments) => push::run(arguments, remote, out).await,
            Action::Pull(arguments) => pull::run(arguments, remote, out).await.map(|()| true),
            Action::Diff(arguments) => diff::run(arguments, remote, out).await,
            Action::List(arguments) => owners::list(arguments, remote).await.map(|()| true),
            Action::Transfer(arguments) => owners::transfer(arguments, remote).await.map(|()| true),
            Action::Maintainers(arguments) => {
                owners::maintainers(arguments, remote).await.map(|()| true)
            }
        }
    }
}

pub(crate) fn run(command: Command) -> ExitCode {
    command.remote.run(async { command.execute(&mut io::stdout()).await.map(Exit::from_check) })
}
