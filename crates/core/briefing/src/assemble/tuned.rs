//! The numbers in force at one node: its own, else its workflow's, else a policy's, else ours.

use clew_protocol::{AgentProfile, TaskScope};
use clew_workflow::{RunState, guidance::Tuning};

use crate::{View, select::Need};

const STEP_BYTES: u32 = 48_000;
/// The part of a model's context window that one step may take, at 3.5 bytes a token.
const BYTES_PER_WINDOW_TOKEN: f64 = 0.45 * 3.5;
const MAX_SKILLS: u32 = 2;
const RANK_ABOVE: u32 = 4;
/// Skills, standards and documents.
const SPLIT: [f64; 3] = [0.40, 0.35, 0.25];

#[derive(Clone, Copy)]
pub(crate) struct Tuned<'a> {
    state: &'a RunState,
    view: View<'a>,
}

impl<'a> Tuned<'a> {
    pub(crate) fn new(state: &'a RunState, view: View<'a>) -> Self {
        Self { state, view }
    }

    pub(super) fn budget(self, agent: &AgentProfile) -> usize {
        let set = self.written(|it| it.step_bytes).or(self.view.setting(|it| it.budget.step_bytes));
        let window =
            agent.context_window.map(|it| (f64::from(it) * BYTES_PER_WINDOW_TOKEN) as usize);
        (set.unwrap_or(STEP_BYTES) as usize).min(window.unwrap_or(usize::MAX))
    }

    pub(super) fn split(self) -> [f64; 3] {
        let of_policy = self.view.setting(|it| it.knowledge.split).map(|split| split.parts());
        self.written(|it| it.split).or(of_policy).unwrap_or(SPLIT)
    }

    pub(crate) fn need(self, scope: &'a TaskScope, text: String) -> Need<'a> {
        let guidance = self.state.guidance();
        let max_skills =
            self.written(|it| it.max_skills).or(self.view.setting(|it| it.knowledge.max_skills));
        let rank_above =
            self.written(|it| it.rank_above).or(self.view.setting(|it| it.knowledge.rank_above));
        Need {
            role: guidance.and_then(|guidance| guidance.role.as_deref()),
            skills: guidance.map_or(&[], |guidance| &guidance.skills),
            max_skills: max_skills.unwrap_or(MAX_SKILLS) as usize,
            rank_above: rank_above.unwrap_or(RANK_ABOVE) as usize,
            scope,
            text,
        }
    }

    fn written<T>(self, read: impl Fn(&Tuning) -> Option<T>) -> Option<T> {
        let of_node = self.state.guidance().and_then(|guidance| read(&guidance.tuning));
        of_node.or_else(|| read(self.state.current_workflow().tuning()))
    }
}
