//! How far one step may go.

use std::time::Duration;

use clew_workflow::guidance::{Guidance, Limits, OnLimit};

use crate::Setting;

const MAX_REPAIRS: u32 = 2;
const MAX_SERVER_CALLS: u32 = 40;
const MAX_VISITS: u32 = 5;
/// Reads and searches without an answer, after which an agent is told so, and then stopped.
pub(crate) const READS_BEFORE_NUDGE: u32 = 12;
pub(crate) const MAX_READS: u32 = 24;

/// A node's limits, with the defaults filled in. A node that names no role and sets no limit has
/// none, so that older workflows keep their unbounded loops and retries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allowance {
    pub(crate) repairs: Option<u32>,
    pub(crate) server_calls: Option<u32>,
    pub(crate) visits: Option<u32>,
    pub(crate) duration: Option<Duration>,
    pub(crate) tool_calls: Option<u32>,
    pub(crate) model_calls: Option<u32>,
    pub(crate) reasoning_effort: Option<String>,
    pub(crate) on_limit: OnLimit,
}

impl Allowance {
    pub fn of(guidance: Option<&Guidance>, setting: &Setting) -> Self {
        let Some(guidance) = guidance else { return Self::default() };
        let role = guidance.role.as_deref();
        let limits = guidance.limits.unwrap_or_default();
        let (tool_calls, model_calls) = match role {
            Some("implementation") => (80, 100),
            Some("specification") => (20, 60),
            Some("plan") => (15, 60),
            _ => (40, 60),
        };
        let or_usual = |set: Option<u32>, usual| set.or(role.map(|_| usual));
        Self {
            repairs: or_usual(guidance.max_repairs, MAX_REPAIRS),
            server_calls: or_usual(limits.max_server_calls, MAX_SERVER_CALLS),
            visits: or_usual(limits.max_visits, MAX_VISITS).filter(|it| *it != Limits::UNLIMITED),
            duration: limits.max_duration,
            tool_calls: or_usual(limits.max_tool_calls, tool_calls),
            model_calls: or_usual(limits.max_model_calls, model_calls),
            reasoning_effort: guidance.reasoning_effort.clone(),
            on_limit: if setting.is_unattended() { OnLimit::Finish } else { guidance.on_limit },
        }
    }
}
