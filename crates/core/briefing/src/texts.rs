//! Each block's text: the nearest override, else the Markdown file that ships with Clew.

use std::collections::{BTreeMap, BTreeSet};

use clew_workflow::guidance::{Override, Tuning};

use crate::{Fault, Item, Kind, Nudge, Source, View};

/// The system prompt's blocks, in order.
/// Together they fit in the 2,048 characters that some clients keep of a server's instructions.
const ESSENTIAL: [&str; 3] = ["protocol", "identity", "rules"];
/// The rest of the system prompt. A run's brief has the first, and errors say most of the second.
const FURTHER: [&str; 2] = ["precedence", "help"];
/// The built-in hints, each with the models that need it. Any other is for those that it names.
const MODEL_HINTS: [(&str, &[&str]); 3] = [
    ("model.act", &["gpt", "codex", "gemini", "gemma", "grok", "glm", "qwen", "deepseek"]),
    ("model.persist", &["gpt", "codex", "grok"]),
    ("model.paths", &["gemini", "gemma"]),
];

macro_rules! files {
    ($($id:literal)+) => { &[$(($id, include_str!(concat!("../texts/", $id, ".md")))),+] };
}

const BUILT_IN: &[(&str, &str)] = files![
    "protocol" "identity" "rules" "precedence" "help"
    "completion" "memory_guide" "search_guide" "skills_guide" "environment" "scope" "language"
    "project_context" "caller" "catalog"
    "decisions" "inputs" "pack" "on_request"
    "memory" "profile" "limits"
    "model.act" "model.persist" "model.paths"
    "platform.claude-code" "platform.cursor" "platform.codex" "platform.chat" "platform.ci"
    "platform.webhook" "platform.generic"
    "nudge.empty_search" "nudge.reread" "nudge.only_reading" "nudge.truncated" "nudge.same_error"
    "nudge.no_change" "nudge.stale_step" "nudge.polling"
    "role.research" "role.requirements" "role.specification" "role.impact" "role.plan"
    "role.implementation" "role.test" "role.docs" "role.telemetry" "role.review"
    "role.review-analysis" "role.release-notes" "role.onboard-mapper" "role.knowledge-answerer"
    "role.split"
];

/// Empty for a block that has only data by default, and for one that Clew does not know.
pub fn built_in(id: &str) -> &'static str {
    BUILT_IN.iter().find(|(known, _)| *known == id).map_or("", |(_, text)| text.trim())
}

pub fn built_in_ids() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(id, _)| *id)
}

/// How much of the system prompt is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What every client is sent when it connects.
    Essential,
    Whole,
}

/// The operator's.
#[derive(Debug, Default)]
pub struct Overrides(BTreeMap<String, Override>);

impl Overrides {
    /// The system prompt of a tenant that has overridden none of its blocks.
    pub fn instructions(&self, extent: Extent) -> String {
        Texts { node: None, workflow: None, view: None, operator: self }.instructions(extent)
    }

    /// Reads the file `ID.md`.
    pub fn add(&mut self, id: &str, bytes: &[u8]) -> Result<(), Fault> {
        let (kind, name) =
            id.strip_prefix("role.").map_or((Kind::Prompt, id), |it| (Kind::Role, it));
        let (name, path) = (name.into(), format!("{id}.md"));
        let text = clew_document::decode(bytes).map_err(|bad| Fault::at(id, bad.to_string()))?;
        let item = Item::read(&Source { kind, name, path, text, files: BTreeMap::new() })?;
        self.0.insert(id.into(), item.change);
        Ok(())
    }
}

/// The levels at which a block can be overridden.
#[derive(Clone, Copy, Debug)]
pub struct Texts<'a> {
    pub node: Option<&'a Tuning>,
    pub workflow: Option<&'a Tuning>,
    pub view: Option<View<'a>>,
    pub operator: &'a Overrides,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Resolved {
    /// Empty if it is switched off.
    pub text: String,
    pub is_off: bool,
    /// The level that replaced it or switched it off, or else `built-in`.
    pub source: &'static str,
    pub version: Option<i64>,
    /// The levels that added to it, the widest first.
    pub appended_by: Vec<String>,
}

impl Resolved {
    pub(crate) fn is_overridden(&self) -> bool {
        self.source != "built-in" || !self.appended_by.is_empty()
    }
}

impl<'a> Texts<'a> {
    /// The nearest level that replaces the block or switches it off ends the search. What that
    /// level and the nearer ones append comes after it.
    pub fn resolve(&self, id: &str) -> Resolved {
        let (mut base, mut source, mut version) = (Some(built_in(id)), "built-in", None);
        let (mut additions, mut appended_by) = (Vec::new(), Vec::new());
        for (level, at_version, change) in self.levels(id) {
            if let Some(addition) = change.append.as_deref().filter(|_| !change.disabled) {
                additions.insert(0, addition);
                appended_by.insert(0, at_version.map_or(level.into(), |n| format!("{level}@{n}")));
            }
            if change.disabled || change.replace.is_some() {
                base = change.replace.as_deref().filter(|_| !change.disabled);
                (source, version) = (level, at_version);
                break;
            }
        }
        let is_off = base.is_none() && additions.is_empty();
        let parts: Vec<_> = base.into_iter().chain(additions).filter(|it| !it.is_empty()).collect();
        Resolved { text: parts.join("\n\n"), is_off, source, version, appended_by }
    }

    /// The system prompt. A block that somebody has written in is always part of it.
    pub fn instructions(&self, extent: Extent) -> String {
        let further = FURTHER.map(|id| self.resolve(id)).into_iter();
        let further = further.filter(|block| extent == Extent::Whole || block.is_overridden());
        let blocks = ESSENTIAL.map(|id| self.resolve(id)).into_iter().chain(further);
        blocks
            .map(|block| block.text)
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    /// Empty if it, or all nudges, are switched off.
    pub fn nudge(&self, nudge: Nudge) -> String {
        match self.resolve("nudges").is_off {
            true => String::new(),
            false => self.resolve(&format!("nudge.{nudge}")).text,
        }
    }

    /// The ids of the hints for a model of this name.
    pub(crate) fn model_hints(&self, model: &str) -> Vec<String> {
        let model = model.to_lowercase();
        let stored = self.view.into_iter().flat_map(|view| view.all(Kind::Prompt));
        let written = self.workflow.into_iter().flat_map(|tuning| tuning.prompts.keys());
        let ids = stored.map(|it| &it.entry.name).chain(written).chain(self.operator.0.keys());
        let is_named = |id: &&String| {
            MODEL_HINTS.iter().all(|(known, _)| known != id)
                && id
                    .strip_prefix("model.")
                    .is_some_and(|part| model.contains(&part.to_lowercase()))
        };
        let usual =
            MODEL_HINTS.iter().filter(|(_, parts)| parts.iter().any(|it| model.contains(it)));
        let others: BTreeSet<_> = ids.filter(is_named).cloned().collect();
        usual.map(|(id, _)| (*id).to_owned()).chain(others).collect()
    }

    fn levels(&self, id: &str) -> Vec<(&'static str, Option<i64>, &'a Override)> {
        let written = [("node", self.node), ("workflow", self.workflow)].into_iter();
        let written = written.filter_map(|(level, it)| Some((level, None, it?.prompts.get(id)?)));
        let (kind, name) =
            id.strip_prefix("role.").map_or((Kind::Prompt, id), |it| (Kind::Role, it));
        let stored = self.view.into_iter().flat_map(|view| view.shared(kind, name));
        let stored = stored.map(|it| (it.home.source(), Some(it.version.into()), &it.item.change));
        written
            .chain(stored)
            .chain(self.operator.0.get(id).map(|it| ("operator", None, it)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use clew_workflow::guidance::ROLES;

    use super::*;

    #[test]
    fn every_file_is_a_block_and_every_role_has_a_method() {
        let files = std::fs::read_dir("texts").unwrap().count();
        assert_eq!(files, BUILT_IN.len());
        for id in built_in_ids() {
            assert_eq!(Override::default().objection(id), None);
            assert!(!built_in(id).is_empty(), "{id}");
        }
        for role in ROLES {
            assert!(built_in(&format!("role.{role}")).len() > 400, "{role}");
        }
    }

    #[test]
    fn the_protocol_fits_where_clients_cut() {
        assert!(built_in("protocol").chars().count() <= 2_000);
    }
}
