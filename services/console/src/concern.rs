//! Why a run needs somebody, and what they can do about it.

use clew_protocol::{Concern, EntryOutcome, StoryEntry};

const REFUSALS_SHOWN: usize = 3;

/// Its word, and the class of its tag.
pub(crate) fn tag(concern: Concern) -> (&'static str, &'static str) {
    match concern {
        Concern::Withdrawn => ("withdrawn", "bad"),
        Concern::Interrupted => ("interrupted", "bad"),
        Concern::Parked => ("parked", "warn"),
        Concern::Failed => ("step failed", "bad"),
        Concern::Unmet => ("cannot pass", "bad"),
        Concern::Unanswered => ("unanswered", "warn"),
        Concern::Orphaned => ("owner gone", "bad"),
        Concern::NoRunner => ("no runner", "warn"),
        Concern::Idle => ("idle", "warn"),
    }
}

pub(crate) fn advice(concern: &Concern) -> &'static str {
    match concern {
        Concern::Withdrawn => {
            "Its revision, or that of the subgraph which it is in, has been withdrawn. Recover it onto \
             the current one, or stop it."
        }
        Concern::Interrupted => {
            "Its last step was cut off, and may have sent messages. Recover it, or stop it."
        }
        Concern::Parked => "It has reached a limit, and waits for a person to let it go on.",
        Concern::Failed => {
            "A node has failed. Mend the cause and have its agent go on, or recover it."
        }
        Concern::Unmet => {
            "Nobody can pass its gate: too few members may approve, its source of evidence is \
             gone, or its PIN is void. Add what is missing, have the operator unlock it, or stop it."
        }
        Concern::Unanswered => "It has waited for a person for over a day.",
        Concern::Orphaned => {
            "Its owner is blocked or removed. An administrator can hand it over, or stop it."
        }
        Concern::NoRunner => "No runner can take its step. Start one for its pool.",
        Concern::Idle => {
            "Nothing has happened for long. Give an agent its id, send the signal that it waits for, or \
             stop it."
        }
    }
}

/// What has gone wrong since the run came to where it stands. `entries` are the newest first.
pub(crate) fn errors(entries: &[StoryEntry]) -> Vec<String> {
    let is_arrival =
        |it: &StoryEntry| it.outcome == EntryOutcome::Accepted && it.presented_in.is_some();
    let here = entries.iter().take_while(|it| !is_arrival(it)).filter(|it| !it.errors.is_empty());
    let mut errors = Vec::new();
    for error in here.take(REFUSALS_SHOWN).flat_map(|it| &it.errors) {
        if !errors.contains(error) {
            errors.push(error.clone());
        }
    }
    errors
}
