//! What the tools keep beside the [`Edge`].

use std::sync::Arc;

use clew_edge::Edge;
use clew_runtime::Room;
use clew_store::Store;
use tokio_util::sync::CancellationToken;

use crate::waiters::Waiters;

const MAX_WAITERS: u32 = 8_192;

#[derive(derive_more::Deref)]
pub struct Tools {
    #[deref(forward)]
    pub(crate) edge: Arc<Edge>,
    /// Agents that wait for a run to move have places of their own, since each holds one for long.
    pub(crate) waiting_room: Room,
    pub(crate) waiters: Arc<Waiters>,
    /// Ends the waits, which would keep the process from stopping.
    pub(crate) stopping: CancellationToken,
}

impl Tools {
    pub fn new(edge: Arc<Edge>, store: Store, stopping: CancellationToken) -> Self {
        let waiters = Waiters::spawn(store, &edge.redis);
        Self { edge, waiting_room: Room::new(MAX_WAITERS), waiters, stopping }
    }
}
