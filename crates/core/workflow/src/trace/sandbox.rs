//! A host that keeps everything in memory, for running a workflow with no server.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    definition::Workflow,
    run::{
        Abort, BranchCall, BranchItem, BranchPlan, Child, DecodeError, Environment, Facts,
        GatedSubgraphs, Join, Launch, Note, Outcome, Playbook, Program, Progress, Release, Reply,
        Request, RunState, StoredState, Turn,
    },
};

pub(super) const NOT_SUPPLIED: &str = "no workflow was supplied for it.";
const WORKFLOW_ID: &str = "00000000-0000-7000-8000-00000000f10e";
const NOTE_QUOTA_BYTES: u64 = 1 << 20;
/// 2026-01-01T00:00:00Z. Each step takes one second.
const EPOCH_MS: i64 = 1_767_225_600_000;

/// Hosts one run. Its ids and its clock are fixed, so the same answers always give the same run.
#[derive(Debug, Clone)]
pub struct Sandbox {
    program: Program,
    execution_id: String,
    subgraphs: HashMap<String, Program>,
    playbooks: HashMap<String, Playbook>,
    /// The most recently updated last.
    notes: Vec<Note>,
    facts: Facts,
    pages: BTreeMap<i64, Vec<u8>>,
    now_ms: i64,
    children_started: u32,
}

impl Sandbox {
    pub const EXECUTION_ID: &str = "00000000-0000-7000-8000-0000000c1e30";

    pub fn new(workflow: Arc<Workflow>) -> Self {
        Self {
            program: Program {
                workflow_id: WORKFLOW_ID.into(),
                version_id: WORKFLOW_ID.into(),
                workflow,
            },
            execution_id: Self::EXECUTION_ID.to_owned(),
            subgraphs: HashMap::new(),
            playbooks: HashMap::new(),
            notes: Vec::new(),
            facts: Facts::default(),
            pages: BTreeMap::new(),
            now_ms: EPOCH_MS,
            children_started: 0,
        }
    }

    #[must_use]
    pub fn with_subgraph(mut self, graph_id: &str, workflow: Arc<Workflow>) -> Self {
        let program =
            Program { workflow_id: graph_id.into(), version_id: graph_id.into(), workflow };
        self.subgraphs.insert(graph_id.to_owned(), program);
        self
    }

    #[must_use]
    pub fn with_playbook(mut self, reference: &str, playbook: Playbook) -> Self {
        self.playbooks.insert(reference.to_owned(), playbook);
        self
    }

    #[must_use]
    pub fn with_note(mut self, note: Note) -> Self {
        self.save(note);
        self
    }

    /// From now on, these are the runs and workflows that it finds under their names.
    pub fn learn(&mut self, facts: &Facts) {
        self.facts.extend(facts);
    }

    pub fn start(&mut self, launch: Launch) -> Result<Outcome, Abort> {
        self.drive(Turn::start(self.program.clone(), launch, self.environment()))
    }

    pub fn answer(&mut self, state: RunState, input: Value) -> Result<Outcome, Abort> {
        self.drive(Turn::answer(state, input, self.environment()))
    }

    pub fn teleport(&mut self, state: RunState, target: &str) -> Result<Outcome, Abort> {
        self.drive(Turn::teleport(state, target, self.gated(), self.environment()))
    }

    fn gated(&self) -> GatedSubgraphs {
        let gated = self.subgraphs.iter().filter(|(_, child)| child.workflow.has_firm_gates());
        gated.map(|(id, _)| id.clone()).collect()
    }

    /// What this sandbox's run is started with, as a branch.
    pub(super) fn launch_of(
        &self,
        plan: &BranchPlan,
        branch: (&BranchCall, &BranchItem),
    ) -> Launch {
        plan.launch(branch, &self.program.workflow, &self.gated())
    }

    /// Ends the approval, evidence or wait that the run is on, and goes on to the next pause.
    pub fn release(&mut self, mut state: RunState, release: &Release) -> Result<Outcome, Abort> {
        state.release(release)?;
        self.answer(state, Value::Null)
    }

    /// Ends the wait for the run's branches, and goes on to the next pause.
    pub fn join(&mut self, mut state: RunState, join: Join) -> Result<Outcome, Abort> {
        state.join(join)?;
        self.answer(state, Value::Null)
    }

    /// A sandbox for a branch, with this one's workflows and notes.
    pub(super) fn for_branch(&mut self, graph_id: &str, execution_id: Option<String>) -> Self {
        Self {
            execution_id: execution_id.unwrap_or_else(|| self.next_child_id()),
            program: self.subgraphs.get(graph_id).unwrap_or(&self.program).clone(),
            pages: BTreeMap::new(),
            ..self.clone()
        }
    }

    /// Goes on with the notes and the clock of a branch that has ended, and returns its id.
    pub(super) fn take_over_from(&mut self, branch: Self) -> String {
        Self {
            notes: self.notes,
            now_ms: self.now_ms,
            children_started: self.children_started,
            ..
        } = branch;
        branch.execution_id
    }

    fn next_child_id(&mut self) -> String {
        self.children_started += 1;
        format!("00000000-0000-7000-8001-{:012x}", self.children_started)
    }

    /// Encodes a state into the sandbox's storage, and reads it back from there.
    pub fn store(&mut self, mut state: RunState) -> Result<RunState, DecodeError> {
        let encoded = state.encode();
        self.pages.retain(|id, _| !encoded.removed.contains(id));
        self.pages.extend(encoded.added);
        let stored = StoredState::parse(&encoded.head, self.pages.clone().into_iter().collect())?;
        let program =
            |version: &String| self.subgraphs.get(version).unwrap_or(&self.program).clone();
        let programs = stored.version_ids().iter().map(program).collect();
        stored.restore(programs)
    }

    fn environment(&self) -> Environment {
        Environment {
            execution_id: self.execution_id.clone(),
            user_id: "user".to_owned(),
            run_url: format!("https://clew.example/runs/{}", self.execution_id),
            now_ms: self.now_ms,
        }
    }

    fn drive(&mut self, mut turn: Turn) -> Result<Outcome, Abort> {
        loop {
            turn = match turn.advance(usize::MAX)? {
                Progress::Busy(turn) => turn,
                Progress::Needs(mut turn, request) => {
                    turn.supply(self.reply(request));
                    turn
                }
                Progress::Done(outcome) => {
                    outcome.saved_notes.iter().for_each(|note| self.save(note.clone()));
                    self.now_ms += 1_000;
                    return Ok(*outcome);
                }
            };
        }
    }

    fn reply(&mut self, request: Request) -> Reply {
        match request {
            Request::Note { key } => {
                Reply::Note(self.notes.iter().find(|note| note.key == key).cloned())
            }
            Request::SearchNotes { tag, key_contains, limit } => {
                let hits = self
                    .notes
                    .iter()
                    .rev()
                    .filter(|n| n.matches(tag.as_deref(), key_contains.as_deref()));
                Reply::Notes(hits.take(limit).cloned().collect())
            }
            Request::NoteUsage => Reply::NoteUsage {
                used_bytes: self.notes.iter().map(|note| note.value.len() as u64).sum(),
                limit_bytes: NOTE_QUOTA_BYTES,
            },
            Request::Subgraph { graph_id, .. } => {
                let execution_id = self.next_child_id();
                let child = self
                    .subgraphs
                    .get(&graph_id)
                    .cloned()
                    .map(|program| Child { program, execution_id });
                Reply::Subgraph(child.ok_or_else(|| NOT_SUPPLIED.to_owned()))
            }
            Request::Run { id } => Reply::Run(self.facts.runs.get(&id).cloned().flatten()),
            Request::Workflow { name } => {
                Reply::Workflow(self.facts.workflows.get(&name).cloned().flatten())
            }
            Request::BundleUrl => Reply::BundleUrl("https://clew.example/files/0".to_owned()),
            Request::Notify(_) => Reply::Notify(Vec::new()),
            Request::Lock { .. } => {
                Reply::Lock(Err("There is no channel to send a PIN to.".to_owned()))
            }
            Request::Playbook { reference, .. } => {
                Reply::Playbook(self.playbooks.get(&reference).cloned())
            }
        }
    }

    fn save(&mut self, note: Note) {
        self.notes.retain(|earlier| earlier.key != note.key);
        self.notes.push(note);
    }
}
