//! What the person sees, on standard error: the step, the tool in use, and the tokens so far.

use std::io::{self, IsTerminal, Write};

const CLEAR_LINE: &str = "\r\x1b[2K";
const MAX_ACTIVITY_CHARS: usize = 44;

#[derive(Default)]
pub(crate) struct Progress {
    node: String,
    tokens: u64,
}

impl Progress {
    pub(crate) fn begin(&mut self, node: &str) {
        self.node = node.into();
        self.say(&format!("Step {node}"));
    }

    pub(crate) fn add_tokens(&mut self, tokens: u64) {
        self.tokens = self.tokens.saturating_add(tokens);
    }

    /// On a terminal, the next line takes this one's place.
    pub(crate) fn show(&self, activity: &str) {
        let activity = clew_protocol::excerpt(activity, MAX_ACTIVITY_CHARS);
        write(&format!("  {} · {activity} · {} tokens", self.node, self.tokens), false);
    }

    pub(crate) fn say(&self, line: &str) {
        write(line, true);
    }

    /// Returns the tokens.
    pub(crate) fn close(self) -> u64 {
        self.say(&format!("{} tokens in all.", self.tokens));
        self.tokens
    }
}

/// A closed stream is no reason to stop the work.
fn write(line: &str, stays: bool) {
    let (mut out, line) = (io::stderr().lock(), line.replace(char::is_control, " "));
    let _ = match (out.is_terminal(), stays) {
        (true, false) => write!(out, "{CLEAR_LINE}{line}"),
        (true, true) => writeln!(out, "{CLEAR_LINE}{line}"),
        (false, _) => writeln!(out, "{line}"),
    };
}
