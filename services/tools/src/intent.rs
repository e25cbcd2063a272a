//! What the audit history is told of a tool call. A change records itself, in its own commit.

use clew_protocol::{Code, ExecutionId, Result};
use clew_store::{AuditKind, Occurrence};
use uuid::Uuid;

use crate::{Arguments, Call, Invocation, Tool, runs::Effect};

const MAX_ACTION_BYTES: usize = 40;
const SUBJECT_ARGUMENTS: [&str; 4] = ["processId", "executionId", "workflowId", "uuid"];

/// A call, and what could be made out of it even if its arguments are wrong.
pub struct ParsedCall {
    pub tool: Tool,
    pub(crate) call: Result<Invocation>,
    pub(crate) intent: Intent,
}

#[derive(Debug, Default)]
pub(crate) struct Intent {
    action: Option<String>,
    subject: Option<Uuid>,
    changes_run: bool,
}

impl ParsedCall {
    /// `arguments` is JSON text. This is all of a call's parsing, so that it can be moved off the
    /// async threads in one piece.
    pub fn parse(tool: Tool, arguments: Option<&str>) -> Self {
        let mut arguments = match Arguments::parse(arguments.unwrap_or("{}")) {
            Ok(arguments) => arguments,
            Err(problem) => return Self { tool, call: Err(problem), intent: Intent::default() },
        };
        let action = arguments.peek("action").filter(|action| is_word(action)).map(String::from);
        let subject = SUBJECT_ARGUMENTS.iter().find_map(|name| arguments.peek(name)?.parse().ok());
        let call = Invocation::parse(tool, &mut arguments);
        let changes_run = matches!(call, Ok(Invocation { call: Call::Runs(ref call), .. }) if call.effect() != Effect::Reads);
        Self { tool, call, intent: Intent { action, subject, changes_run } }
    }
}

/// The history keeps no text of an agent's.
fn is_word(action: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || matches!(byte, b'-' | b'_');
    action.len() <= MAX_ACTION_BYTES && action.bytes().all(is_allowed)
}

impl Intent {
    /// The run that the call is about, unless its answer presents a step, which has all decisions.
    pub(crate) fn run_in_passing(&self, tool: &str) -> Option<ExecutionId> {
        let is_about_run = matches!(tool, "session" | "context" | "lock");
        let presents = matches!(self.action.as_deref(), Some("current_step" | "recover" | "wait"));
        self.subject.filter(|_| is_about_run && !presents).map(Into::into)
    }

    pub(crate) fn occurrence(self, tool: &str, refusal: Option<Code>) -> Option<Occurrence> {
        let kind = match (tool, self.action.as_deref(), refusal) {
            ("step", _, Some(_)) => AuditKind::StepAttempt,
            ("start", _, Some(_)) => AuditKind::StartAttempt,
            (_, _, Some(_)) => AuditKind::CallRefused,
            ("list", ..) => AuditKind::WorkflowList,
            ("help", ..) => AuditKind::HelpRequest,
            ("session", ..) if !self.changes_run => AuditKind::SessionInfo,
            ("settings", Some("get" | "list"), _) => AuditKind::SettingsRead,
            ("notes", Some("list"), _) => AuditKind::NotesList,
            _ => return None,
        };
        let call = self.action.map_or_else(|| tool.into(), |action| format!("{tool} {action}"));
        Some(Occurrence { kind, call: Some(call), subject: self.subject, refusal })
    }
}
