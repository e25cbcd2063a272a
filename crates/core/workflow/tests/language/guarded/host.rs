//! A server in miniature: it keeps versions, a playbook and a note, and applies the same rules.

use std::collections::BTreeMap;

use clew_workflow::{
    Child, Environment, GatedSubgraphs, Outcome, Playbook, Program, Progress, Reply, Request,
    RunState, StoredState, Turn,
};
use serde_json::{Value, json};

use super::shape::Shape;
use crate::support::{Flow, note};

/// A rule that the host breaks, for the test to find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hole {
    AnySave,
    AnyMigration,
    AnyFork,
    ForgottenReadings,
    ForgottenPins,
}

pub(super) type Pages = BTreeMap<i64, Vec<u8>>;

pub(super) struct Host {
    pub(super) hole: Option<Hole>,
    /// Every version of the root and of the subgraphs, the oldest first.
    versions: Vec<Program>,
    pub(super) playbook: u8,
    pub(super) note: u8,
}

impl Host {
    pub(super) fn new(shape: &Shape, hole: Option<Hole>) -> Self {
        let mut host = Self { hole, versions: Vec::new(), playbook: 0, note: 0 };
        let all = shape.children().into_iter().chain([("root", shape.root())]);
        all.for_each(|(name, flow)| host.versions.push(host.program(name, &flow)));
        host
    }

    fn program(&self, name: &str, flow: &Flow) -> Program {
        let version_id = self.versions.len().to_string().into();
        Program { workflow_id: name.into(), version_id, workflow: flow.compile() }
    }

    pub(super) fn versions_of(&self, name: &str) -> Vec<&Program> {
        self.versions.iter().filter(|it| *it.workflow_id == *name).collect()
    }

    pub(super) fn current(&self, name: &str) -> Program {
        self.versions_of(name).pop().unwrap().clone()
    }

    fn version(&self, id: &str) -> Program {
        self.versions[id.parse::<usize>().unwrap()].clone()
    }

    pub(super) fn gated(&self) -> GatedSubgraphs {
        let all = self.versions.iter().filter(|it| it.workflow.has_firm_gates());
        all.map(|it| it.workflow_id.to_string()).collect()
    }

    /// False if any part of it waits for a person, who never comes.
    pub(super) fn save(&mut self, shape: &Shape) -> bool {
        let all: Vec<_> = shape.children().into_iter().chain([("root", shape.root())]).collect();
        let weakens = |(name, flow): &(&str, Flow)| {
            !self.current(name).weakenings(&flow.compile(), &self.gated()).is_empty()
        };
        let is_saved = self.hole == Some(Hole::AnySave) || !all.iter().any(weakens);
        for (name, flow) in all.iter().filter(|_| is_saved) {
            self.versions.push(self.program(name, flow));
        }
        is_saved
    }

    /// `None` if the turn is refused.
    pub(super) fn play(&self, open: impl FnOnce(Environment) -> Turn) -> Option<Outcome> {
        let mut turn = open(environment());
        loop {
            turn = match turn.advance(usize::MAX).ok()? {
                Progress::Done(outcome) => return Some(*outcome),
                Progress::Busy(turn) => turn,
                Progress::Needs(mut turn, request) => {
                    turn.supply(self.reply(request));
                    turn
                }
            }
        }
    }

    fn reply(&self, request: Request) -> Reply {
        let target = note("target", &self.note.to_string(), &[]);
        match request {
            Request::Note { .. } => Reply::Note(Some(target)),
            Request::SearchNotes { .. } => Reply::Notes(vec![target]),
            Request::Playbook { .. } => Reply::Playbook(Some(Playbook {
                text: format!("how={};", self.playbook),
                own: true,
            })),
            Request::Subgraph { graph_id, version_id } => {
                let program =
                    version_id.map_or_else(|| self.current(&graph_id), |it| self.version(&it));
                Reply::Subgraph(Ok(Child { program, execution_id: "child".into() }))
            }
            other => panic!("these workflows never ask for {other:?}"),
        }
    }

    /// Stores the state, and reads it back.
    pub(super) fn store(&self, mut state: RunState, pages: &mut Pages) -> RunState {
        let encoded = state.encode();
        pages.retain(|id, _| !encoded.removed.contains(id));
        pages.extend(encoded.added);
        let mut head: Value = serde_json::from_slice(&encoded.head).unwrap();
        if self.hole == Some(Hole::ForgottenPins) {
            head.as_object_mut().unwrap().remove("pins");
        }
        let readings =
            head["frames"].as_array().unwrap().iter().filter_map(|it| it["readings"].as_i64());
        for id in readings.filter(|_| self.hole == Some(Hole::ForgottenReadings)) {
            let mut page: Value = serde_json::from_slice(&pages[&id]).unwrap();
            page[0][2].as_array_mut().unwrap().iter_mut().for_each(|it| it["names"] = json!([]));
            pages.insert(id, page.to_string().into());
        }
        let stored =
            StoredState::parse(head.to_string().as_bytes(), pages.clone().into_iter().collect());
        let stored = stored.unwrap();
        let programs = stored.version_ids().iter().map(|id| self.version(id)).collect();
        stored.restore(programs).unwrap()
    }
}

pub(super) fn environment() -> Environment {
    Environment {
        execution_id: "run".into(),
        user_id: "user".into(),
        run_url: String::new(),
        now_ms: 0,
    }
}
