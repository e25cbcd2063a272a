//! What an agent says during its session, and what it asks.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use agent_client_protocol::v1::schema::{
    ContentBlock, PermissionOptionKind, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, SelectedPermissionOutcome, SessionUpdate, ToolCall, ToolCallId,
    ToolCallStatus, ToolCallUpdate,
};

use super::{Policy, meter::Meter, policy::is_clews};
use crate::{outbox::Outbox, transcript::Lines};

pub(super) struct Session {
    outbox: Arc<Outbox>,
    policy: Policy,
    workspace: PathBuf,
    pub(super) meter: Meter,
    /// A message comes in chunks.
    message: Lines,
    /// A request for permission may give only what has changed since the call was announced.
    open_calls: HashMap<ToolCallId, ToolCall>,
    pub(super) has_called_clew: bool,
}

impl Session {
    pub(super) fn new(outbox: Arc<Outbox>, policy: Policy, workspace: PathBuf) -> Self {
        let (meter, message, open_calls) = Default::default();
        Self { outbox, policy, workspace, meter, message, open_calls, has_called_clew: false }
    }

    pub(super) fn hear(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(content) = chunk.content {
                    self.outbox.write(self.message.push(content.text.as_bytes()));
                }
            }
            SessionUpdate::ToolCall(call) => {
                self.show("tool", &call);
                self.meter.note_tool();
                self.track(call);
            }
            SessionUpdate::ToolCallUpdate(update) => {
                let call = self.updated(update);
                self.track(call);
            }
            SessionUpdate::UsageUpdate(update) => self.outbox.report(self.meter.update(&update)),
            _ => {}
        }
    }

    /// It never grants "always", which would put later calls past the policy.
    pub(super) fn decide(&mut self, request: RequestPermissionRequest) -> RequestPermissionOutcome {
        let call = self.updated(request.tool_call);
        let wanted = match self.policy.judge(&call, &self.workspace) {
            Ok(()) if self.policy.allows_all => {
                &[PermissionOptionKind::AllowOnce, PermissionOptionKind::AllowAlways][..]
            }
            Ok(()) => &[PermissionOptionKind::AllowOnce],
            Err(why) => {
                self.show(&format!("refused, since {why}"), &call);
                &[PermissionOptionKind::RejectOnce, PermissionOptionKind::RejectAlways]
            }
        };
        self.track(call);
        let option =
            wanted.iter().find_map(|kind| request.options.iter().find(|it| it.kind == *kind));
        option.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
                option.option_id.clone(),
            ))
        })
    }

    pub(super) fn end_turn(&mut self, turn: &PromptResponse) {
        self.outbox.write(self.message.finish());
        self.outbox.report(self.meter.end_turn(turn));
        self.open_calls.clear();
    }

    fn updated(&mut self, update: ToolCallUpdate) -> ToolCall {
        let known = self.open_calls.remove(&update.tool_call_id);
        let mut call = known.unwrap_or_else(|| ToolCall::new(update.tool_call_id, ""));
        call.update(update.fields);
        call.meta = update.meta.or(call.meta);
        call
    }

    fn track(&mut self, call: ToolCall) {
        self.has_called_clew |= is_clews(&call);
        if !matches!(call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            self.open_calls.insert(call.tool_call_id.clone(), call);
        }
    }

    fn show(&mut self, label: &str, call: &ToolCall) {
        self.outbox.write(self.message.finish());
        self.outbox.write(format!("[{label}] {}", call.title).lines().map(String::from));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.outbox.write(self.message.finish());
    }
}
