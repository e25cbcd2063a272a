//! The notes that a turn saw: kept in its history row by version, and found again for a replay.

use clew_protocol::{Actor, Problem, Result, stored, to_store};
use clew_store::{PastEntry, RunWrite};
use clew_workflow::{NoteUse, NotesSeen, Terms};
use serde::{Deserialize, Serialize};

use crate::{Engine, refusals::unfit};

/// The `terms` of a history row: what it takes besides the input to play its turn again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Grounds {
    #[serde(flatten)]
    pub(super) terms: Terms,
    pub(super) notes: NotesSeen,
}

impl Grounds {
    pub(super) fn of(entry: &PastEntry) -> Result<Self> {
        entry.terms.as_deref().map(stored).transpose().map(Option::unwrap_or_default)
    }
}

pub(crate) fn keep_notes_seen(write: &mut RunWrite, notes: NotesSeen) -> Result<()> {
    if !notes.is_empty() {
        let terms = write.entry.terms.as_deref().map(stored).transpose()?.unwrap_or_default();
        write.entry.terms = Some(to_store(&Grounds { terms, notes })?);
    }
    Ok(())
}

impl Engine {
    /// Gives the notes their values. It fails for one that is gone, if that was put to the `needed` use.
    pub(super) async fn recall(
        &self,
        owner: Actor,
        mut seen: NotesSeen,
        needed: NoteUse,
    ) -> Result<NotesSeen> {
        if seen.notes.is_empty() {
            return Ok(seen);
        }
        let notes = || seen.notes.iter().map(|(note, _)| note);
        let keys: Vec<_> = notes().map(|note| note.key.clone()).collect();
        let versions: Vec<_> =
            notes().map(|note| note.version.try_into().unwrap_or(i32::MAX)).collect();
        let created: Vec<_> = notes().map(|note| note.created_at).collect();
        let mut tenant = self.store.tenant(owner.tenant).await?;
        let values = tenant.past_note_values(owner.user, &keys, &versions, &created).await?;
        for ((note, used), value) in seen.notes.iter_mut().zip(values) {
            match value {
                Some(value) => note.value = String::from_utf8(value).map_err(Problem::internal)?,
                None if *used >= needed => {
                    let (version, key) = (note.version, &note.key);
                    return Err(unfit(format_args!(
                        "version {version} of the note \"{key}\" is no longer kept."
                    )));
                }
                None => {}
            }
        }
        Ok(seen)
    }
}

/// Refuses a turn that has just been given a note as it is now, because its row names none, if that
/// note is newer than the row.
pub(super) fn check_unchanged(seen: &NotesSeen, entry: &PastEntry, needed: NoteUse) -> Result<()> {
    let mut used = seen.notes.iter().filter(|(_, used)| *used >= needed);
    match used.find(|(note, _)| note.updated_at > entry.at.epoch_millis()) {
        Some((note, _)) => Err(unfit(format_args!("the note \"{}\" has changed since.", note.key))),
        None => Ok(()),
    }
}
