//! What the gateway keeps beside the [`Edge`].

use std::sync::Arc;

use clew_edge::Edge;
use clew_runtime::{Process, Room};
use tokio_util::sync::CancellationToken;

const MAX_EVENT_STREAMS: u32 = 512;
const MAX_DELIVERIES: u32 = 4_096;

#[derive(derive_more::Deref)]
pub(crate) struct Gateway {
    #[deref(forward)]
    pub(crate) edge: Arc<Edge>,
    /// Event streams have places of their own, since each holds one for long.
    pub(crate) streams: Room,
    /// For deliveries to triggers, until their signatures are checked.
    pub(crate) deliveries: Room,
    /// Ends the event streams, which would keep the process from stopping.
    pub(crate) stopping: CancellationToken,
}

impl Gateway {
    pub(crate) fn new(process: &Process, edge: Arc<Edge>) -> Self {
        let stopping = process.shutdown.requested.clone();
        Self {
            edge,
            streams: Room::new(MAX_EVENT_STREAMS),
            deliveries: Room::new(MAX_DELIVERIES),
            stopping,
        }
    }
}

pub(crate) type Routes = clew_edge::Routes<Arc<Gateway>>;
