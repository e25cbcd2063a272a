//! What a workflow says about the context that its steps are given. The interpreter acts only on
//! outcomes; the rest is for whoever assembles a step.

use std::{collections::BTreeMap, time::Duration};

use crate::fault::Located;

/// The outcome that takes a node's usual way on.
pub const OK: &str = "ok";
/// The output that a node takes when its repairs are used up.
pub const INVALID: &str = "invalid";
/// The output that a node takes when its diff breaks a required standard.
pub const STANDARDS_VIOLATION: &str = "standards_violation";

/// The roles that come with a method.
pub const ROLES: [&str; 15] = [
    "research",
    "requirements",
    "specification",
    "impact",
    "plan",
    "implementation",
    "test",
    "docs",
    "telemetry",
    "review",
    "review-analysis",
    "release-notes",
    "onboard-mapper",
    "knowledge-answerer",
    "split",
];

/// The blocks of text that can be overridden, besides those of the [`BLOCK_FAMILIES`].
pub const BLOCKS: [&str; 30] = [
    "protocol",
    "identity",
    "rules",
    "precedence",
    "help",
    "completion",
    "memory_guide",
    "search_guide",
    "skills_guide",
    "model",
    "platform",
    "environment",
    "scope",
    "language",
    "project_context",
    "caller",
    "catalog",
    "role",
    "directive",
    "contract",
    "decisions",
    "inputs",
    "pack",
    "on_request",
    "memory",
    "profile",
    "memory_prompt",
    "limits",
    "nudges",
    "stamp",
];
/// Blocks that are named `family.member`.
pub const BLOCK_FAMILIES: [&str; 4] = ["role", "model", "platform", "nudge"];
const APPEND_ONLY_BLOCKS: [&str; 3] = ["protocol", "directive", "contract"];

/// A change to one block of text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Override {
    pub replace: Option<String>,
    pub append: Option<String>,
    pub disabled: bool,
}

impl Override {
    /// Why it cannot apply to the block `id`, if it cannot.
    pub fn objection(&self, id: &str) -> Option<String> {
        let is_member = |(family, member)| {
            BLOCK_FAMILIES.contains(&family) && crate::text::is_key(member) && member.len() <= 64
        };
        if !BLOCKS.contains(&id) && !id.split_once('.').is_some_and(is_member) {
            let advice = "See the help topic `prompts` for the blocks.";
            let fix = crate::text::suggest(id, BLOCKS, advice);
            return Some(format!("\"{}\" is not a block. {fix}", crate::text::clip(id, 64)));
        }
        (APPEND_ONLY_BLOCKS.contains(&id) && (self.disabled || self.replace.is_some()))
            .then(|| format!("The block \"{id}\" can only be appended to."))
    }
}

/// What a workflow and a node can both set. The node's wins.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tuning {
    pub prompts: BTreeMap<String, Override>,
    pub step_bytes: Option<u32>,
    pub max_skills: Option<u32>,
    pub rank_above: Option<u32>,
    /// The pack's shares for skills, standards and documents, in proportion.
    pub split: Option<[f64; 3]>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_server_calls: Option<u32>,
    pub max_visits: Option<u32>,
    pub max_duration: Option<Duration>,
    pub max_tool_calls: Option<u32>,
    pub max_model_calls: Option<u32>,
}

impl Limits {
    /// The `max_visits` of a step whose role is not to bound them.
    pub const UNLIMITED: u32 = u32::MAX;
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OnLimit {
    /// Take one last answer, and flag it as incomplete.
    #[default]
    Finish,
    /// Wait for a person.
    Ask,
}

/// An earlier result or a global that a step is given.
#[derive(Debug)]
pub struct Input {
    pub(crate) from: Located<String>,
    /// Whether it is only listed, to be read on request.
    pub is_by_reference: bool,
}

impl Input {
    pub fn from(&self) -> &str {
        &self.from
    }
}

/// One node's share.
#[derive(Debug, Default)]
pub struct Guidance {
    pub role: Option<String>,
    /// Besides [`OK`].
    pub(crate) outcomes: Vec<Located<String>>,
    pub inputs: Vec<Input>,
    pub skills: Vec<String>,
    /// The field of the answer that holds a unified diff.
    pub diff_field: Option<String>,
    pub limits: Option<Limits>,
    pub max_repairs: Option<u32>,
    pub on_limit: OnLimit,
    pub reasoning_effort: Option<String>,
    pub models: Vec<String>,
    pub tuning: Tuning,
}

impl Guidance {
    /// The outcomes that an answer may have besides [`OK`].
    pub fn outcomes(&self) -> impl Iterator<Item = &str> {
        self.outcomes.iter().map(|outcome| outcome.as_str())
    }

    /// Whether something other than a case can choose this output.
    pub(crate) fn chooses(&self, output: &str) -> bool {
        self.outcomes().any(|outcome| outcome == output)
            || (output == INVALID && (self.role.is_some() || self.max_repairs.is_some()))
            || (output == STANDARDS_VIOLATION && self.diff_field.is_some())
    }
}
