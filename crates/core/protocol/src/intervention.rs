//! What moves a run from outside: decisions, attestations, signals, migrations and forks.
//!
//! An engine takes these as they come. `clew-gates` decides who may send which.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{ExecutionId, Fired, VersionId, WorkflowId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Intervention {
    Decide(Decision),
    /// A CI job's result, whose token has been verified.
    Attest {
        visit: i64,
        passed: bool,
        details: Value,
    },
    Signal {
        name: String,
        payload: Value,
        /// A run takes the signal of one firing once, however often it is sent.
        fired: Option<Fired>,
    },
    Migrate(Migrate),
    /// From just before the history entry `step`.
    Fork {
        step: i64,
        confirmed: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub visit: i64,
    /// Of the subject that the person was shown.
    pub subject_hash: String,
    pub approves: bool,
    pub comment: String,
}

pub fn subject_hash(subject: &str) -> String {
    hex::encode(Sha256::digest(subject))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Migrate {
    pub version: VersionId,
    pub mapping: Mapping,
    pub dry_run: bool,
    /// The objections that a person has overruled.
    pub confirmed: Vec<String>,
}

/// New names by old. What is not listed keeps its name.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = MigrationMapping)]
pub struct Mapping {
    pub nodes: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
}

/// What came of an intervention.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Intervened {
    /// For a fork that was made, the new run.
    pub execution_id: ExecutionId,
    pub outcome: InterventionOutcome,
    /// Why it was refused, or what it does to each gate.
    pub reasons: Vec<String>,
}

impl Intervened {
    pub fn new(execution_id: ExecutionId, outcome: InterventionOutcome) -> Self {
        Self { execution_id, outcome, reasons: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum InterventionOutcome {
    Moved,
    Forked,
    /// It is stored, and the run stays where it is.
    Kept,
    /// A dry run found nothing in the way.
    CanMove,
    NeedsConfirmation,
    Refused,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rehearse {
    pub workflow: WorkflowId,
    /// A valid one.
    pub definition: Value,
    pub runs: u32,
}

/// One past run, played again on a draft.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    pub execution_id: ExecutionId,
    /// How many of its history entries were played on both.
    pub entries: usize,
    pub differences: Vec<Difference>,
    /// Why the rest of its history says nothing of the draft.
    pub cut_short: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = RehearsalDifference)]
pub struct Difference {
    /// The history entry after which it shows.
    pub sequence: i64,
    /// Where the real run then stood.
    pub node_id: String,
    pub kind: DifferenceKind,
    pub was: String,
    pub would_be: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DifferenceKind {
    Route,
    Directive,
    /// The draft would not take the answer.
    Refusal,
}
