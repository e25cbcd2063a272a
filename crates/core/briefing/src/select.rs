//! Choosing the knowledge that a task needs.

use std::cmp::Reverse;

use clew_protocol::TaskScope;
use serde::Serialize;

use crate::{Entry, Kind, View, knowledge::Axes, shelf::Shelved};

const USUAL_KIND: &str = "change";
/// Whom a skill serves if it has a scope and names no role.
const USUAL_ROLE: &str = "implementation";

#[derive(Serialize)]
pub(crate) struct Need<'a> {
    pub(crate) role: Option<&'a str>,
    pub(crate) scope: &'a TaskScope,
    /// The task in words.
    pub(crate) text: String,
    /// Those that the node names.
    pub(crate) skills: &'a [String],
    pub(crate) max_skills: usize,
    pub(crate) rank_above: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Choice<'a> {
    pub(crate) shelved: &'a Shelved,
    pub(crate) reason: Reason<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Reason<'a> {
    Named,
    Fits,
    Ranked,
    RequiredBy(&'a Entry),
}

/// Each list has its best first.
#[derive(Debug, Default)]
pub(crate) struct Selection<'a> {
    pub(crate) skills: Vec<Choice<'a>>,
    /// Those that fit too, but are past `maxSkills`.
    pub(crate) spare_skills: Vec<Choice<'a>>,
    pub(crate) required: Vec<Choice<'a>>,
    pub(crate) recommended: Vec<Choice<'a>>,
    pub(crate) docs: Vec<Choice<'a>>,
    pub(crate) unknown_skills: Vec<String>,
}

impl Axes {
    pub(crate) fn declared(&self) -> impl Iterator<Item = &'static str> {
        let counts = [self.roles.len(), self.kinds.len(), self.stacks.len(), self.paths.len()];
        let axes = ["role", "kind", "stack", "paths"].into_iter().zip(counts);
        axes.filter(|(_, count)| *count > 0).map(|(axis, _)| axis)
    }

    fn fit_role(&self, role: Option<&str>) -> bool {
        let is_listed = |role: &str| self.roles.iter().any(|it| it.eq_ignore_ascii_case(role));
        self.roles.is_empty() || role.is_some_and(is_listed)
    }

    fn skill_serves(&self, role: Option<&str>) -> bool {
        match self.roles.is_empty() {
            true => role == Some(USUAL_ROLE) && self.declared().next().is_some(),
            false => self.fit_role(role),
        }
    }

    /// A task whose stacks or paths are not known rules nothing out by them.
    fn fit(&self, role: Option<&str>, scope: &TaskScope) -> bool {
        let has = |all: &[String], one: &str| all.iter().any(|it| it.eq_ignore_ascii_case(one));
        let TaskScope { kind, stacks, paths } = scope;
        self.fit_role(role)
            && (self.kinds.is_empty() || has(&self.kinds, kind.as_deref().unwrap_or(USUAL_KIND)))
            && (self.stacks.is_empty()
                || stacks.is_empty()
                || stacks.iter().any(|stack| has(&self.stacks, stack)))
            && (self.paths.is_empty()
                || paths.is_empty()
                || self.paths.iter().any(|glob| paths.iter().any(|path| glob.touches(path))))
    }
}

impl<'a> View<'a> {
    pub(crate) fn select(self, need: &Need<'_>) -> Selection<'a> {
        let mut chosen = Selection::default();
        self.select_skills(need, &mut chosen);
        (chosen.required, chosen.recommended) = self
            .standards(need.role, need.scope, &chosen.skills)
            .into_iter()
            .partition(|choice| choice.shelved.is_required);

        chosen.docs = self.fitting(Kind::Doc, |axes| axes.fit(need.role, need.scope));
        if chosen.docs.len() > need.rank_above {
            let scores = self.shelf.scores(Kind::Doc, &need.text);
            // No score is negative, so their bits are in their order.
            chosen.docs.sort_by_cached_key(|doc| {
                Reverse(scores.get(doc.shelved.at).map(|it| it.to_bits()))
            });
            chosen.docs.iter_mut().for_each(|doc| doc.reason = Reason::Ranked);
        }
        chosen
    }

    /// The required standards whose patterns a diff must pass. The task's scope is the agent's own
    /// word, so it has no say: the node's role and skills do, and then the diff's files.
    pub(crate) fn checked_standards(self, role: Option<&str>, named: &[String]) -> Vec<&'a Entry> {
        let is_wanted = |skill: &Entry| {
            !skill.item.required_standards.is_empty()
                && (named.contains(&skill.name) || skill.item.axes.skill_serves(role))
        };
        let skills: Vec<_> =
            self.all(Kind::Skill).map(|it| &*it.entry).filter(|it| is_wanted(it)).collect();
        let required = self.all(Kind::Standard).filter(|it| it.is_required).map(|it| &*it.entry);
        let applies = |standard: &&Entry| {
            let mut wanted = skills.iter().flat_map(|skill| &skill.item.required_standards);
            standard.item.axes.fit_role(role) || wanted.any(|glob| glob.matches(&standard.name))
        };
        required.filter(|standard| standard.item.check.has_patterns()).filter(applies).collect()
    }

    fn select_skills(self, need: &Need<'_>, chosen: &mut Selection<'a>) {
        for (at, name) in need.skills.iter().enumerate() {
            match self.find(Kind::Skill, name) {
                _ if need.skills.iter().take(at).any(|earlier| earlier == name) => {}
                Some(shelved) => chosen.skills.push(Choice { shelved, reason: Reason::Named }),
                None => chosen.unknown_skills.push(name.clone()),
            }
        }
        let mut fitting = self.fitting(Kind::Skill, |axes| {
            axes.skill_serves(need.role) && axes.fit(need.role, need.scope)
        });
        fitting.retain(|it| !chosen.skills.iter().any(|named| named.shelved.at == it.shelved.at));
        let room = need.max_skills.saturating_sub(chosen.skills.len());
        chosen.spare_skills = fitting.split_off(room.min(fitting.len()));
        chosen.skills.extend(fitting);
    }

    fn standards(
        self,
        role: Option<&str>,
        scope: &TaskScope,
        skills: &[Choice<'a>],
    ) -> Vec<Choice<'a>> {
        let mut fits = remembering(|axes| axes.fit(role, scope));
        let choose = |shelved: &'a Shelved| {
            let name = &shelved.entry.name;
            let mut skills = skills.iter().map(|skill| &*skill.shelved.entry);
            let wants =
                |skill: &&Entry| skill.item.required_standards.iter().any(|it| it.matches(name));
            let reason = match fits(shelved) {
                true => Reason::Fits,
                false => Reason::RequiredBy(skills.find(wants)?),
            };
            Some(Choice { shelved, reason })
        };
        self.narrowest_first(Kind::Standard).filter_map(choose).collect()
    }

    fn fitting(self, kind: Kind, fits: impl Fn(&Axes) -> bool) -> Vec<Choice<'a>> {
        let mut fits = remembering(fits);
        let fitting = self.narrowest_first(kind).filter(|shelved| fits(shelved));
        fitting.map(|shelved| Choice { shelved, reason: Reason::Fits }).collect()
    }
}

/// Many items of one kind have the same axes, which are then judged once.
fn remembering(fits: impl Fn(&Axes) -> bool) -> impl FnMut(&Shelved) -> bool {
    let mut verdicts = Vec::new();
    move |shelved| {
        if verdicts.len() <= shelved.axes_id {
            verdicts.resize(shelved.axes_id + 1, None);
        }
        let verdict = verdicts.get_mut(shelved.axes_id);
        verdict.is_some_and(|it| *it.get_or_insert_with(|| fits(&shelved.entry.item.axes)))
    }
}
