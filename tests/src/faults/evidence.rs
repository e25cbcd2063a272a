//! The three accounts that the checker compares: the agents', the database's and the receiver's.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use uuid::Uuid;

use super::{branches, fleet, reply::Reply, triggers};

#[derive(Debug, Default)]
pub struct Evidence {
    /// Every call that was sent, in no order.
    pub told: Vec<Exchange>,
    pub stored: HashMap<Uuid, StoredRun>,
    pub received: Received,
    /// The runs of the pool are apart from all of the above.
    pub fleet: fleet::Evidence,
    /// So are those of the triggers, and those that fan out.
    pub triggers: triggers::Evidence,
    pub branches: branches::Evidence,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    /// Nil for `prepare`, which comes before there is a run.
    pub run: Uuid,
    pub intent: Intent,
    pub reply: Reply,
}

/// What a call was for.
#[derive(Clone, Debug)]
pub enum Intent {
    /// It changes no run.
    Read,
    Submit(Submission),
    /// It adds an entry of this kind to the history, and is no step.
    Control(Kind),
}

/// An `execute` or a `step`. Equal submissions are identical calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Submission {
    pub attempt: Uuid,
    /// The answer's mark, or for a start the run's id.
    pub mark: String,
    /// If so, its effect is a notification whose text is the mark.
    pub has_effect: bool,
}

#[derive(Debug, Default)]
pub struct StoredRun {
    pub has_ended: bool,
    /// Oldest first.
    pub history: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub sequence: i64,
    pub kind: Kind,
    pub is_accepted: bool,
    /// The attempt that this entry used up, and the mark that was submitted under it.
    pub attempt: Option<Uuid>,
    pub mark: String,
    pub next_attempt: Option<Uuid>,
    pub next_node: Option<String>,
    pub receipt: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Start,
    Step,
    Claim,
    Lapse,
    Recover,
    Cancel,
    Stop,
}

impl Entry {
    /// Whether this entry is the result of a submission.
    pub fn is_result(&self) -> bool {
        matches!(self.kind, Kind::Start | Kind::Step)
    }

    pub fn is_about(&self, submission: &Submission) -> bool {
        self.attempt == Some(submission.attempt) && self.mark == submission.mark
    }
}

#[derive(Debug, Default)]
pub struct Received {
    /// The text of each notification, as often as it came.
    pub notifications: Vec<String>,
    pub events: HashSet<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub run: Uuid,
    pub sequence: i64,
    pub kind: EventKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum EventKind {
    #[serde(rename = "run.started")]
    Started,
    #[serde(rename = "run.waiting")]
    Waiting,
    #[serde(rename = "run.completed")]
    Completed,
    #[serde(rename = "run.stopped")]
    Stopped,
}
