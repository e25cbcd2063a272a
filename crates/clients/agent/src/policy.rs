//! What a model may do in its workspace.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// What the model may do. It is set once, for the whole run.
#[derive(Debug, Default)]
pub struct Policy {
    pub is_read_only: bool,
    /// A command must begin with the words of one of these.
    pub commands: Vec<Vec<String>>,
    pub time_limit: Duration,
    /// Further variables that commands inherit.
    pub variables: Vec<String>,
}

impl Policy {
    pub(crate) fn describe_commands(&self) -> String {
        let quoted = self.commands.iter().map(|words| format!("`{}`", words.join(" ")));
        match quoted.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "no command is allowed.".into(),
            some => format!("a command must begin with one of {some}."),
        }
    }

    /// Quotes group words as in a shell, and nothing else is special.
    pub(crate) fn admit(&self, line: &str) -> Result<Vec<String>> {
        let words = shlex::split(line).context("The command has a quote that is not closed.")?;
        let is_allowed =
            self.commands.iter().any(|start| !start.is_empty() && words.starts_with(start));
        ensure!(is_allowed, refusal(&self.describe_commands()));
        if let Some(word) = words
            .iter()
            .find(|it| ["|", "&&", "||", ";", ">", ">>", "<", "2>&1"].contains(&it.as_str()))
        {
            bail!("There is no shell, so `{word}` means nothing. Run one program.");
        }
        Ok(words)
    }
}

pub(crate) fn refusal(why: &str) -> anyhow::Error {
    anyhow::anyhow!("Refused by policy: {why} This is final.")
}
