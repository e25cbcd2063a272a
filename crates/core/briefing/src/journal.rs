//! What a run remembers between steps about its context. It is stored with the run's state, and
//! nothing in it grows with the run's length.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use clew_protocol::{
    Code, Decider, DecisionEntry, ExecutionId, Problem, Result, TaskScope, Timestamp,
};
use clew_workflow::guidance::OnLimit;
use serde::{Deserialize, Serialize};

use crate::{
    Allowance, Setting,
    limits::{MAX_READS, READS_BEFORE_NUDGE},
    rank::words,
    text::short_digest,
};

/// How many reads and empty searches of one step are remembered.
const MAX_REMEMBERED: usize = 40;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub run: ExecutionId,
    /// The run whose start brought the context files: this one, unless it is a fork.
    pub origin: ExecutionId,
    /// For the hashes in redaction markers.
    pub key: String,
    /// Of the tenant's shelf when the run started.
    pub generation: i64,
    pub setting: Setting,
    pub(crate) started: Timestamp,
    /// The history entry that holds the brief, once it is sent.
    pub brief_in: Option<i64>,
    /// The revisions of the notes and the profile that this run last saw or wrote.
    pub memory_seen: (i64, i64),
    pub(crate) step: Step,
    pub(crate) visits: BTreeMap<String, Visits>,
    pub(crate) documents: BTreeMap<String, Document>,
    pub(crate) decisions: Vec<DecisionEntry>,
    /// How many of people's notes and rules a step has shown.
    #[serde(default)]
    pub(crate) notes_shown: usize,
    /// The approvals at which people have said something that no step has shown.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) unshown_at: BTreeSet<String>,
    /// How often the steps' results have named each source.
    pub(crate) sources: BTreeMap<String, u32>,
    /// The answer that is being taken. It is never stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) submitted: Option<Submitted>,
}

/// What is counted from a run's arrival at a task until it leaves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Step {
    pub(crate) began_ms: i64,
    pub(crate) refusals: u32,
    pub(crate) last_errors: Option<String>,
    /// The history entry that keeps the last refused answer.
    pub(crate) refused_in: Option<i64>,
    calls: u32,
    reads: u32,
    /// The limit that was reached, after which one last answer is taken.
    pub(crate) finishing: Option<String>,
    /// The limit that was reached, until a person lets the step go on.
    pub(crate) parked: Option<String>,
    nudged: BTreeSet<Nudge>,
    /// Digests of what was read, and of the searches that found nothing.
    seen: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Visits {
    pub(crate) count: u32,
    /// The plan item that they were for.
    pub(crate) item: Option<usize>,
}

/// A node's latest result.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Document {
    pub(crate) version: i64,
    pub(crate) digest: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nudge {
    EmptySearch,
    Reread,
    OnlyReading,
    Truncated,
    SameError,
    NoChange,
    StaleStep,
    Polling,
}

impl fmt::Display for Nudge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Step {
    pub(crate) fn begun(now: Timestamp) -> Self {
        Self { began_ms: now.epoch_millis(), ..Self::default() }
    }

    /// Each nudge is sent once in a step.
    pub(crate) fn nudge(&mut self, nudge: Nudge) -> Option<Nudge> {
        self.nudged.insert(nudge).then_some(nudge)
    }

    /// Whether it has been seen in this step before.
    fn meet(&mut self, what: &str) -> bool {
        let digest = short_digest(what);
        self.seen.contains(&digest) || self.seen.len() < MAX_REMEMBERED && !self.seen.insert(digest)
    }
}

impl Journal {
    /// `key` is random.
    pub fn new(
        run: ExecutionId,
        key: String,
        generation: i64,
        setting: Setting,
        now: Timestamp,
    ) -> Self {
        Self {
            run,
            origin: run,
            key,
            generation,
            setting,
            started: now,
            brief_in: None,
            memory_seen: (0, 0),
            step: Step::begun(now),
            visits: BTreeMap::new(),
            documents: BTreeMap::new(),
            decisions: Vec::new(),
            notes_shown: 0,
            unshown_at: BTreeSet::new(),
            sources: BTreeMap::new(),
            submitted: None,
        }
    }

    /// For a fork. It keeps the setting, the knowledge, and the notes and rules, and counts afresh.
    #[must_use]
    pub fn forked(mut self, run: ExecutionId, key: String, now: Timestamp) -> Self {
        self.decisions.retain(|decision| decision.node.is_none());
        let Self { origin, generation, setting, memory_seen, decisions, .. } = self;
        Self { origin, memory_seen, decisions, ..Self::new(run, key, generation, setting, now) }
    }

    /// For a run that goes to another member. The next step has a brief with their memory.
    pub fn change_owner(&mut self) {
        (self.brief_in, self.memory_seen) = Default::default();
    }

    /// Why the step takes no answer until a person lets it go on.
    pub fn parked(&self) -> Option<&str> {
        self.step.parked.as_deref()
    }

    /// Renews the limits of this step, and of no later one.
    pub fn grant(&mut self, now: Timestamp) {
        self.step = Step::begun(now);
    }

    /// The time that a step has waited for an agent is not the agent's.
    pub fn begin_no_sooner_than(&mut self, claimed: Timestamp) {
        self.step.began_ms = self.step.began_ms.max(claimed.epoch_millis());
    }

    /// Applies `onLimit`, and says what follows from it.
    pub fn reach_limit(&mut self, limit: String, allowance: &Allowance) -> Problem {
        match allowance.on_limit {
            OnLimit::Ask => self.step.parked.get_or_insert(limit),
            OnLimit::Finish => self.step.finishing.get_or_insert(limit),
        };
        self.obstacle().unwrap_or_else(|| Problem::internal("a limit left no trace"))
    }

    /// Why the step takes no more calls.
    pub fn obstacle(&self) -> Option<Problem> {
        let finish = |limit: &String| {
            let message = format!(
                "{limit} Send your best answer with `step` now, and say in it what is missing. It \
                 will be flagged as incomplete."
            );
            Problem::new(Code::LimitExceeded, message).recover_by(clew_protocol::Recovery::FixInput)
        };
        self.refusal_while_parked().or(self.step.finishing.as_ref().map(finish))
    }

    /// Why the step takes no answer.
    pub fn refusal_while_parked(&self) -> Option<Problem> {
        let message = format!(
            "{} The run is parked until a person lets this step go on, or ends the run, in the console.",
            self.parked()?,
        );
        Some(Problem::new(Code::StepParked, message))
    }

    /// Counts a call to the server. An error may have changed the journal, which must be stored.
    pub fn count_call(
        &mut self,
        is_read: bool,
        allowance: &Allowance,
        now: Timestamp,
    ) -> Result<Option<Nudge>> {
        if let Some(obstacle) = self.obstacle() {
            return Err(obstacle);
        }
        let limit = match allowance.server_calls {
            Some(most) if self.step.calls >= most => {
                Some(format!("This step has made its {most} calls."))
            }
            Some(_) if is_read && self.step.reads >= MAX_READS => {
                Some(format!("This step has read {MAX_READS} times without an answer."))
            }
            _ => self.overdue(allowance, now),
        };
        if let Some(limit) = limit {
            return Err(self.reach_limit(limit, allowance));
        }
        self.step.calls += 1;
        self.step.reads += u32::from(is_read);
        let is_dawdling = is_read && self.step.reads >= READS_BEFORE_NUDGE;
        Ok(is_dawdling.then(|| self.step.nudge(Nudge::OnlyReading)).flatten())
    }

    /// A page that was read in this step already gets a pointer, once. Asking again gives the
    /// text, since the client may have dropped it.
    pub fn count_read(&mut self, reference: &str, offset: usize) -> Option<Nudge> {
        let is_again = self.step.meet(&format!("read {offset} {reference}"));
        is_again.then(|| self.step.nudge(Nudge::Reread)).flatten()
    }

    pub fn count_empty_search(&mut self, query: &str) -> Option<Nudge> {
        let words: BTreeSet<_> = words(query).map(str::to_lowercase).collect();
        let is_again = self.step.meet(&format!("search {} {words:?}", self.key));
        is_again.then(|| self.step.nudge(Nudge::EmptySearch)).flatten()
    }

    pub(crate) fn overdue(&self, allowance: &Allowance, now: Timestamp) -> Option<String> {
        let spent = u64::try_from(now.epoch_millis() - self.step.began_ms).unwrap_or(0);
        let limit = allowance.duration.filter(|limit| Duration::from_millis(spent) > *limit)?;
        Some(format!("This step has used its {} minutes.", limit.as_secs() / 60))
    }

    /// The ref of a node's latest result, or of a global.
    pub fn artifact(&self, name: &str) -> String {
        match self.version_of(name) {
            Some(version) => format!("artifact:{name}@{version}"),
            None => format!("artifact:{name}"),
        }
    }

    pub fn version_of(&self, name: &str) -> Option<i64> {
        self.documents.get(name).map(|document| document.version)
    }
}

/// What an answer said, kept for the length of its turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Submitted {
    pub(crate) node: String,
    /// `None` where results are not counted.
    pub(crate) digest: Option<String>,
    /// Why the work goes back, and who says so.
    pub(crate) setback: Option<(Decider, String)>,
    pub(crate) sources: Vec<String>,
    pub(crate) scope: TaskScope,
    pub(crate) is_cut_off: bool,
    /// The limit that it came after, under `onLimit: ask`.
    pub(crate) overdue: Option<String>,
    /// Whether refused answers are counted here.
    pub(crate) is_bounded: bool,
}
