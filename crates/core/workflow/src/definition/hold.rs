//! The nodes at which a run waits for something other than its agent: approval, evidence and wait.

use std::time::Duration;

use super::Text;
use crate::condition::Condition;

/// The output of a hold whose time has run out.
pub(crate) const EXPIRED: &str = "expired";
/// What a check's conditions call the endpoint's answer.
pub(crate) const REPLY: &str = "reply";

#[derive(Debug)]
pub(crate) struct HoldNode {
    pub(crate) kind: HoldKind,
    pub(crate) expires_after: Option<Duration>,
    /// Whether a teleport or a recovery may get round it.
    pub(crate) is_bypassable: bool,
}

#[derive(Debug)]
pub(crate) enum HoldKind {
    Approval { subject: Text, approvers: Vec<String>, quorum: u32, not_starter: bool },
    Check(Check),
    Attestation { issuer: String, commit: Text },
    Time,
    Signal { name: String },
}

#[derive(Debug)]
pub(crate) struct Check {
    pub(crate) endpoint: String,
    pub(crate) parameters: Vec<(String, Text)>,
    pub(crate) pass_when: Condition,
    pub(crate) fail_when: Option<Condition>,
    pub(crate) poll_every: Duration,
}

impl HoldNode {
    /// Whether it is an approval or evidence. A wait guards nothing.
    pub(crate) fn is_gate(&self) -> bool {
        self.refusing_output().is_some()
    }

    pub(crate) fn passing_output(&self) -> &'static str {
        match self.kind {
            HoldKind::Approval { .. } => "approved",
            HoldKind::Check(_) | HoldKind::Attestation { .. } => "passed",
            HoldKind::Time | HoldKind::Signal { .. } => "default",
        }
    }

    pub(crate) fn refusing_output(&self) -> Option<&'static str> {
        match self.kind {
            HoldKind::Approval { .. } => Some("returned"),
            HoldKind::Check(_) | HoldKind::Attestation { .. } => Some("failed"),
            HoldKind::Time | HoldKind::Signal { .. } => None,
        }
    }

    pub(crate) fn can_expire(&self) -> bool {
        self.expires_after.is_some() && !matches!(self.kind, HoldKind::Time)
    }

    pub(crate) fn texts(&self) -> Vec<&Text> {
        match &self.kind {
            HoldKind::Approval { subject: text, .. }
            | HoldKind::Attestation { commit: text, .. } => vec![text],
            HoldKind::Check(check) => check.parameters.iter().map(|(_, text)| text).collect(),
            HoldKind::Time | HoldKind::Signal { .. } => Vec::new(),
        }
    }

    pub(crate) fn conditions(&self) -> Vec<&Condition> {
        match &self.kind {
            HoldKind::Check(check) => check.fail_when.iter().chain([&check.pass_when]).collect(),
            _ => Vec::new(),
        }
    }
}
