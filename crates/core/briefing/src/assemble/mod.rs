//! Putting a step's sections together, within its budget.

mod brief;
mod common;
mod fixed;
mod listing;
mod offer;
mod pack;
mod piece;
mod recent;
mod sheet;
mod tuned;

use clew_protocol::{Advice, Layer, Manifest, Section, StartContext};
use clew_workflow::{Environment, RunState};

pub use self::common::{common_section, is_common_block};
pub(crate) use self::{offer::Offers, piece::Label};
use self::{sheet::Sheet, tuned::Tuned};
use crate::{Allowance, Journal, Kind, Memory, Nudge, Overrides, Redactor, Texts, View};

/// All that decides what a step is given.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    /// On the task that is being presented.
    pub state: &'a RunState,
    pub environment: &'a Environment,
    pub journal: &'a Journal,
    pub view: View<'a>,
    pub operator: &'a Overrides,
    pub memory: &'a Memory,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Assembly {
    /// Each text opens with the blank line that parts it from the one before.
    pub sections: Vec<Section>,
    pub advice: Option<Advice>,
    pub manifest: Manifest,
}

impl Assembly {
    pub fn text(&self) -> String {
        self.sections.iter().map(|section| section.text.as_str()).collect()
    }

    pub fn has_brief(&self) -> bool {
        self.sections.iter().any(|section| section.layer == Layer::Brief)
    }
}

impl<'a> Scene<'a> {
    /// `task` is the rest of the step's text, which is paid for first. `uploads` is what the start
    /// said; it is needed only until the brief has been sent.
    pub fn assemble(&self, task: &str, uploads: &StartContext, nudges: &[Nudge]) -> Assembly {
        let redactor = self.redactor();
        let allowance = Allowance::of(self.state.guidance(), &self.journal.setting);
        let is_briefed = self.is_briefed();
        let sheet = |layer| Sheet::new(layer, self.texts(), &redactor);

        // A node's overrides would make the brief depend on the step at which it is sent.
        let root = Some(self.state.program().workflow.tuning());
        let of_run = Texts { node: None, workflow: root, ..self.texts() };
        let mut brief = Sheet::new(Layer::Brief, of_run, &redactor);
        if is_briefed && self.journal.brief_in.is_none() {
            self.write_brief(&mut brief, uploads);
        }
        let (mut context, mut volatile) = (sheet(Layer::Context), sheet(Layer::Volatile));
        context.record_task(task);
        self.write_terms(&mut context, &allowance);
        self.write_volatile(&mut volatile, &allowance, nudges, is_briefed);

        let budget = self.tuned().budget(&self.journal.setting.agent);
        let fixed = task.len() + brief.len() + context.len() + volatile.len();
        let offer = self.offer();
        self.write_pack(&mut context, &offer, budget.checked_sub(fixed));

        let agent = &self.journal.setting.agent;
        let mut manifest = Manifest {
            agent: (*agent != Default::default()).then(|| agent.clone()),
            budget,
            bytes: task.len() + brief.len() + context.len() + volatile.len(),
            warnings: self.view.shelf.warnings.clone(),
            ..Manifest::default()
        };
        let mut sections = Vec::new();
        for sheet in [brief, context, volatile] {
            sheet.finish(&mut sections, &mut manifest);
        }
        manifest.redactions += redactor.count();
        Assembly { sections, advice: self.advice(&allowance, &offer, &redactor), manifest }
    }

    pub fn texts(&self) -> Texts<'a> {
        Texts {
            node: self.state.guidance().map(|guidance| &guidance.tuning),
            workflow: Some(self.state.current_workflow().tuning()),
            view: Some(self.view),
            operator: self.operator,
        }
    }

    pub fn redactor(&self) -> Redactor {
        self.view.shelf.redactor(&self.journal.key)
    }

    /// A step with no role, in a run with no agent, knowledge, memory or context files, is given
    /// none of the standing blocks.
    fn is_briefed(&self) -> bool {
        let has = |kind| self.view.all(kind).next().is_some();
        self.role().is_some()
            || self.journal.setting.wants_brief
            || !self.memory.is_empty()
            || !self.state.program().workflow.tuning().prompts.is_empty()
            || [Kind::Skill, Kind::Standard, Kind::Doc, Kind::Context].into_iter().any(has)
    }

    fn role(&self) -> Option<&'a str> {
        self.state.guidance()?.role.as_deref()
    }

    fn tuned(&self) -> Tuned<'a> {
        Tuned::new(self.state, self.view)
    }
}
