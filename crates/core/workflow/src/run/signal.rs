//! Signals from outside. One that comes before its wait node is kept for it.

use clew_json::js;
use serde_json::json;

use super::{Ending, Release, RunState, Signal};
use crate::{
    definition::{HoldKind, HoldNode},
    text::{clip, list},
};

const MAX_KEPT: usize = 16;
/// Kept signals are in the part of a run that each step rewrites, unless one is an event's.
const MAX_PAYLOAD_BYTES: usize = 4096;
/// Of the texts that a run marks, and the events that it keeps for a wait.
const MAX_EVENT_BYTES: usize = 4 * 1024 * 1024;

impl Signal {
    /// Nothing for one that is no event's.
    fn size_of_event(&self) -> usize {
        self.outside.as_ref().map_or(0, |it| it.size() + js::of_tree(&self.payload, js::size))
    }

    fn into_release(self) -> Release {
        Release::new(Ending::Signalled, json!({"payload": self.payload}))
    }
}

fn awaited_by(hold: &HoldNode) -> Option<&str> {
    match &hold.kind {
        HoldKind::Signal { name } => Some(name),
        _ => None,
    }
}

impl RunState {
    /// True if the run was waiting for it, and is now [released](Self::release). The error says why
    /// it is not taken.
    pub fn signal(&mut self, mut signal: Signal) -> Result<bool, String> {
        if signal.outside.is_none() && signal.payload.to_string().len() > MAX_PAYLOAD_BYTES {
            return Err(format!("The payload is past its limit of {MAX_PAYLOAD_BYTES} bytes."));
        }
        if self.size_of_events() + signal.size_of_event() > MAX_EVENT_BYTES {
            return Err("The run is at its limit of 4 MiB from events.".into());
        }
        // The run keeps the texts, and the signal only that it is an event's.
        let outside = signal.outside.as_mut().map(std::mem::take);
        if self.open_hold().and_then(awaited_by) == Some(&signal.name) {
            self.note_outside(outside);
            return self
                .release(&signal.into_release())
                .map(|()| true)
                .map_err(|it| it.to_string());
        }
        let workflow = &self.root.program.workflow;
        let known = || workflow.graph.nodes.iter().filter_map(|node| awaited_by(node.hold()?));
        // What a subgraph waits for is not known until the run enters it.
        let may_be_awaited = workflow.subgraph_ids().next().is_some() && signal.name.len() <= 64;
        if !may_be_awaited && !known().any(|name| name == signal.name) {
            return Err(format!(
                "No node waits for the signal \"{}\". The workflow's signals are: {}.",
                clip(&signal.name, 64),
                list(known()),
            ));
        }
        if self.signals.len() >= MAX_KEPT {
            return Err(format!("The run is at its limit of {MAX_KEPT} signals that came early."));
        }
        self.note_outside(outside);
        self.signals.edit().push(signal);
        Ok(false)
    }

    pub(super) fn size_of_events(&self) -> usize {
        self.outside.size() + self.signals.iter().map(Signal::size_of_event).sum::<usize>()
    }

    /// The oldest kept signal of this name.
    pub(super) fn take_signal(&mut self, name: &str) -> Option<Release> {
        let place = self.signals.iter().position(|signal| signal.name == name)?;
        Some(self.signals.edit().remove(place).into_release())
    }
}
