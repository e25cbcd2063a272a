//! Pools of hosted agents: who is in them, their runners' claims, and what they spend.
//!
//! A step is offered, and a claim ends, in the commit of a write to its run, which is the work of
//! `clew-runs`. This crate has the runners' side.

mod claims;
mod desk;
mod pools;
mod spend;

use std::sync::Arc;

use clew_identity::Identity;
use clew_privacy::Privacy;
use clew_redis::{Herald, Redis};
use clew_runs::Runs;
use clew_runtime::Room;
use clew_store::Store;

pub use self::claims::Repeatable;
use self::desk::Desks;

const MAX_WAITING_RUNNERS: u32 = 8_192;

pub struct Dispatch {
    store: Store,
    identity: Identity,
    privacy: Privacy,
    runs: Runs,
    herald: Herald,
    desks: Arc<Desks>,
    /// Runners that wait for work have places of their own, since each holds one for long.
    waiting_room: Room,
}

impl Dispatch {
    pub fn new(
        store: Store,
        identity: Identity,
        privacy: Privacy,
        runs: Runs,
        redis: &Redis,
    ) -> Self {
        Self {
            desks: Desks::spawn(store.clone(), redis),
            herald: redis.herald(),
            waiting_room: Room::new(MAX_WAITING_RUNNERS),
            store,
            identity,
            privacy,
            runs,
        }
    }
}
