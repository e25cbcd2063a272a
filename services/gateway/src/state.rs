//! What the gateway keeps beside the [`Edge`].

use std::{ops::Deref, sync::Arc};

use clew_edge::Edge;
use clew_runtime::{Process, Room};
use clew_store::Store;
use tokio_util::sync::CancellationToken;

use crate::waiters::Waiters;

const MAX_EVENT_STREAMS: u32 = 512;
const MAX_WAITERS: u32 = 8_192;

pub struct Gateway {
    pub(crate) edge: Arc<Edge>,
    /// Event streams have places of their own, since each holds one for long.
    pub(crate) streams: Room,
    /// So have agents that wait for a run to move.
    pub(crate) waiting_room: Room,
    pub(crate) waiters: Arc<Waiters>,
    /// Ends the event streams, which would keep the process from stopping.
    pub(crate) stopping: CancellationToken,
    pub(crate) catalog_revision: i32,
    /// Browser origins that may call `/mcp`, besides the gateway's own.
    pub(crate) allowed_origins: Vec<String>,
}

impl Gateway {
    pub fn new(process: &Process, store: Store, edge: Edge, catalog_revision: i32) -> Self {
        Self {
            streams: Room::new(MAX_EVENT_STREAMS),
            waiting_room: Room::new(MAX_WAITERS),
            waiters: Waiters::spawn(store, &edge.redis),
            stopping: process.shutdown.requested.clone(),
            allowed_origins: process.settings.allowed_origins.clone(),
            edge: Arc::new(edge),
            catalog_revision,
        }
    }
}

impl Deref for Gateway {
    type Target = Edge;

    fn deref(&self) -> &Edge {
        &self.edge
    }
}

pub(crate) type Routes = clew_edge::Routes<Arc<Gateway>>;
