//! Makes one person's steps that save notes take turns.
//!
//! The commit refuses a step whose notes have changed since it read them, so this is not what keeps
//! an update from being lost. It keeps many steps on one note from losing to each other again and
//! again, and a step's notification from telling of a value that has just been replaced.

use std::{sync::Arc, time::Duration};

use clew_protocol::{RunAccess, TenantId, UserId};
use clew_runtime::{Cache, Expiry};
use tokio::sync::{Mutex, OwnedMutexGuard};

const FORGOTTEN_AFTER: Duration = Duration::from_secs(10 * 60);

pub(crate) struct NoteWriters(Cache<(TenantId, UserId), Arc<Mutex<()>>>);

impl NoteWriters {
    pub(crate) fn new() -> Self {
        Self(Cache::new(usize::MAX, Expiry::AfterUse(FORGOTTEN_AFTER)))
    }

    /// Also says whether another step had the turn, and so has probably changed the notes.
    pub(crate) async fn join(&self, access: RunAccess) -> (OwnedMutexGuard<()>, bool) {
        let turns = self.0.get_or_insert((access.tenant(), access.owner), Arc::default);
        match Arc::clone(&turns).try_lock_owned() {
            Ok(turn) => (turn, false),
            Err(_) => (turns.lock_owned().await, true),
        }
    }
}
