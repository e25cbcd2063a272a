//! What the tools keep beside the [`Edge`].

use std::sync::Arc;

use clew_edge::Edge;
use tokio_util::sync::CancellationToken;

#[derive(derive_more::Deref)]
pub struct Tools {
    #[deref(forward)]
    pub(crate) edge: Arc<Edge>,
    /// Ends the waits, which would keep the process from stopping.
    pub(crate) stopping: CancellationToken,
}

impl Tools {
    pub fn new(edge: Arc<Edge>, stopping: CancellationToken) -> Self {
        Self { edge, stopping }
    }
}
