//! The subgraphs and playbooks that a run began with. Saving either changes only later runs.

use super::{
    Abort, Child, Pins, Playbook, Reply, Request, RunState,
    lookups::Pending,
    machine::Machine,
    paged::Paged,
    pinned::{named_by, playbook, subgraph},
};
use crate::template::Template;

impl RunState {
    pub fn pins(&self) -> &Pins {
        &self.pins
    }
}

impl Machine {
    pub(super) fn adopt_pins(&mut self, pins: Pins) {
        self.state.pins = Paged::new(pins, None);
    }

    /// The next thing to ask the host for, before any node runs.
    pub(super) fn next_pin(&mut self) -> Result<Option<Request>, Abort> {
        while let Some(mut request) = self.unpinned.pop() {
            if self.state.pins.has(&request) {
                continue;
            }
            match self.inherited_pins.as_ref().and_then(|pins| pins.settle(&mut request)) {
                Some(reply) => self.pin(request, Some(reply))?,
                None => return Ok(Some(self.pinning.insert(request).clone())),
            }
        }
        Ok(None)
    }

    pub(super) fn pin(&mut self, request: Request, reply: Option<Reply>) -> Result<(), Abort> {
        self.budget.look_up()?;
        match (request, reply) {
            (Request::Subgraph { graph_id, .. }, Some(Reply::Subgraph(child))) => {
                let program = child.ok().map(|child| child.program);
                self.unpinned.extend(program.iter().flat_map(|it| named_by(&it.workflow)));
                self.state.pins.edit().subgraphs.insert(graph_id, program.map(|it| it.version_id));
            }
            (Request::Playbook { reference, .. }, Some(Reply::Playbook(Some(found)))) => {
                self.pin_playbook(reference, found)?;
            }
            (
                Request::Playbook { reference, .. },
                Some(Reply::Playbook(None) | Reply::Unreadable),
            ) => {
                self.state.pins.edit().playbooks.insert(reference, None);
            }
            _ => return Err(Abort::MissingReply),
        }
        Ok(())
    }

    pub(super) fn pin_playbook(&mut self, reference: String, found: Playbook) -> Result<(), Abort> {
        if self.pinned_playbook(&reference).is_none() {
            self.budget.operate(found.text.len())?;
            if found.own {
                self.unpinned
                    .extend(Template::parse(&found.text).playbooks().into_iter().map(playbook));
            }
            self.state.pins.edit().playbooks.insert(reference, Some(found));
        }
        Ok(())
    }

    pub(super) fn pinned_playbook(&self, reference: &str) -> Option<&Playbook> {
        self.state.pins.playbooks.get(reference)?.as_ref()
    }

    /// Pins a workflow that was missing at the start, now that the run has come to it. The inner
    /// error says why it cannot run.
    pub(super) fn pin_late(&mut self, graph_id: &str) -> Result<Result<(), String>, Pending> {
        if self.state.has_cleared_any() {
            let why = "it was not there when the run began, and a gate has been passed since.";
            return Ok(Err(why.into()));
        }
        Ok(self.lookups.child(graph_id, None)?.map(|Child { program, .. }| {
            self.unpinned.extend(named_by(&program.workflow));
            self.state.pins.edit().subgraphs.insert(graph_id.to_owned(), Some(program.version_id));
        }))
    }

    /// Looks again for these subgraphs, and for all that was missing.
    pub(super) fn repin(&mut self, graph_ids: &[String]) {
        let pins = self.state.pins.edit();
        let gone = pins
            .subgraphs
            .extract_if(.., |id, version| version.is_none() || graph_ids.contains(id));
        self.unpinned.extend(gone.map(|(id, _)| subgraph(&id)));
        let missing = pins.playbooks.extract_if(.., |_, found| found.is_none());
        self.unpinned.extend(missing.map(|(reference, _)| playbook(&reference)));
    }
}
