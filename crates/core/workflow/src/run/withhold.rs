//! Taking one person's notes out of a run that goes to another.

use serde_json::Value;

use super::{RunState, state::BoundNotes};
use crate::variables::Datum;

impl RunState {
    /// Replaces each variable that the run has written, in open subgraphs too, for which `stand_in`
    /// gives a value. Returns their names. A gate may depend on any of them, so the host must not
    /// keep the result for a run that has one.
    pub fn withhold(&mut self, stand_in: impl Fn(&str, Value) -> Option<Value>) -> Vec<String> {
        let mut names = Vec::new();
        for frame in self.frames_mut() {
            let replaced = frame.context.written().filter_map(|(name, datum)| {
                Some((name.to_owned(), stand_in(name, datum?.node().to_value())?))
            });
            for (name, value) in Vec::from_iter(replaced) {
                frame.context.set(name.as_str().into(), Some(Datum::inert(value)));
                names.push(name);
            }
        }
        names
    }

    /// Whether a gate has read a note, which the run keeps as the gate saw it.
    pub fn keeps_notes_for_a_gate(&self) -> bool {
        let mut readings = self.frames().flat_map(|frame| frame.readings.iter());
        let has_any = |notes: &BoundNotes| notes.values().any(Option::is_some);
        has_any(&self.lineage.notes) || readings.any(|reading| has_any(&reading.notes))
    }
}
