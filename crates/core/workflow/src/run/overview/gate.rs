//! What a `humanGate` says to its person.

use serde_json::{Map, Value};

use super::Texts;
use crate::{Environment, RunState, limits::Budget, template::Renderer};

#[derive(Debug)]
pub struct GateWords {
    pub label: Option<String>,
    /// `None` if it has none, or lacks anything that it would show.
    pub message: Option<String>,
    pub answers: Vec<(String, Map<String, Value>)>,
    pub comment: Option<String>,
}

impl RunState {
    /// If the run waits at one.
    pub fn gate_words(&self, environment: &Environment) -> Option<GateWords> {
        let gate = self.human_gate().and(self.node().gate())?;
        let (scope, budget) = (self.frame().scope(environment), &mut Budget::default());
        let message = Texts(Renderer::new(scope, budget)).show(gate.message.as_ref());
        // Only a turn looks these up.
        let is_whole = |text: &String| !text.contains("{{note:") && !text.contains("{{playbook:");
        Some(GateWords {
            label: gate.settings.label.clone(),
            message: message.ok().flatten().filter(is_whole),
            answers: gate.answers.clone(),
            comment: gate.comment.clone(),
        })
    }
}
