//! The MCP endpoint and its tools, which the gateway mounts.

mod endpoint;
mod tools;
mod waiters;

use std::{ops::Deref, sync::Arc};

use axum::Router;
use clew_edge::{Edge, Routes};
use clew_runtime::{Process, Room};
use clew_store::Store;
use tokio_util::sync::CancellationToken;

pub use self::tools::CATALOG_REVISION;
use self::waiters::Waiters;

const MAX_WAITERS: u32 = 8_192;

pub struct Mcp {
    edge: Arc<Edge>,
    /// Agents that wait for a run to move have places of their own, since each holds one for long.
    waiting_room: Room,
    waiters: Arc<Waiters>,
    /// Ends the waits, which would keep the process from stopping.
    stopping: CancellationToken,
    catalog_revision: i32,
    /// Browser origins that may call, besides the gateway's own.
    allowed_origins: Vec<String>,
}

pub fn router(process: &Process, store: Store, edge: Arc<Edge>, catalog_revision: i32) -> Router {
    routes().router.with_state(Arc::new(Mcp {
        waiting_room: Room::new(MAX_WAITERS),
        waiters: Waiters::spawn(store, &edge.redis),
        stopping: process.shutdown.requested.clone(),
        allowed_origins: process.settings.allowed_origins.clone(),
        edge,
        catalog_revision,
    }))
}

pub fn routes() -> Routes<Arc<Mcp>> {
    Routes::default().post("/mcp", endpoint::serve).options("/mcp", endpoint::preflight)
}

impl Deref for Mcp {
    type Target = Edge;

    fn deref(&self) -> &Edge {
        &self.edge
    }
}
