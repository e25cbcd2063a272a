//! The checker. It is pure, and knows the promises but not how they are kept.

mod attempts;
mod deliveries;
mod runs;
mod tests;

use std::fmt;

use uuid::Uuid;

use super::{
    branches,
    evidence::{Entry, Evidence, Exchange, Intent, Kind, Submission},
    fleet, triggers,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    /// An agent was told of something that is not stored.
    Lost,
    AppliedTwice,
    /// A run's state is not what its accepted answers add up to.
    WrongState,
    /// Identical calls got different final answers.
    AnswersDiffer,
    /// A call was told that it had changed nothing, and it is stored.
    RefusedYetDone,
    /// An attempt was declared unknown, and its result is stored.
    UnknownYetDone,
    UnknownWithoutEffect,
    /// A notification was reported as delivered, and never came.
    EffectMissing,
    EffectRepeated,
    /// A notification came from a call that is stored neither as done nor as unknown.
    EffectUnaccounted,
    EventMissing,
    /// An event came that the history does not bear out.
    EventInvented,
    /// The documented ways out did not bring a run to an end.
    Stuck,
    /// A pool's step was accepted from a claim that had lapsed or ended, or from none.
    Unfenced,
    /// Two claims held one run at once.
    ClaimedTwice,
    /// A pool's run is neither offered, held, waiting nor parked.
    OfferLost,
    /// An agent's process was alive more than a lease after its claim.
    Outlived,
    /// An accepted event or a due time has no firing, or one that did not come to its end.
    FiringLost,
    /// It has two, or has reached a run twice.
    FiredTwice,
    /// Two runs with one concurrency key lived at once.
    KeyShared,
    /// One item has two runs.
    BranchStartedTwice,
    /// A parent went on twice, or went on although it was stopped.
    JoinedTwice,
    /// A branch lived on after its parent had gone on, or was never ended by its stop.
    BranchOutlived,
    /// More lived at once than `maxActive`.
    TooManyBranches,
    /// The results are not the branches' in their order, or the node took the wrong output.
    WrongJoin,
    /// `INTERNAL`, or any other error that an agent which does as it is told should never see.
    UnexpectedError,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub breach: Breach,
    run: Uuid,
    detail: String,
}

impl Breach {
    pub fn in_run(self, run: Uuid, detail: impl Into<String>) -> Violation {
        Violation { breach: self, run, detail: detail.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} in run {}: {}", self.breach, self.run, self.detail)
    }
}

pub fn check(evidence: &Evidence) -> Vec<Violation> {
    let rules = [
        attempts::acknowledgements_are_stored,
        attempts::identical_calls_agree,
        attempts::refusals_change_nothing,
        attempts::unknown_is_final,
        attempts::only_effects_are_unknown,
        attempts::errors_are_expected,
        runs::attempts_are_used_once,
        runs::state_follows_the_answers,
        runs::all_have_ended,
        deliveries::effects_happen_as_reported,
        deliveries::events_match_the_history,
    ];
    let mut violations: Vec<_> = rules.iter().flat_map(|rule| rule(evidence)).collect();
    violations.extend(fleet::check(&evidence.fleet));
    violations.extend(triggers::check(&evidence.triggers));
    violations.extend(branches::check(&evidence.branches));
    violations.sort();
    violations.dedup();
    violations
}

impl Evidence {
    fn submissions(&self) -> impl Iterator<Item = (&Exchange, &Submission)> {
        self.told.iter().filter_map(|exchange| match &exchange.intent {
            Intent::Submit(submission) => Some((exchange, submission)),
            _ => None,
        })
    }

    fn history(&self, run: Uuid) -> &[Entry] {
        self.stored.get(&run).map_or(&[], |run| &run.history)
    }

    /// The entries that store this very call as done.
    fn results(&self, run: Uuid, submission: &Submission) -> impl Iterator<Item = &Entry> {
        self.history(run).iter().filter(|entry| entry.is_result() && entry.is_about(submission))
    }

    /// Each run, attempt and mark that is stored as unknown.
    fn lapses(&self) -> impl Iterator<Item = (Uuid, Uuid, &str)> {
        self.stored.iter().flat_map(|(&id, run)| {
            let lapses = run.history.iter().filter(|entry| entry.kind == Kind::Lapse);
            lapses.map(move |entry| (id, entry.attempt.unwrap_or_default(), &*entry.mark))
        })
    }
}
