//! The MCP endpoint: stateless Streamable HTTP, for legacy and modern clients at once.

mod calls;
mod capabilities;
mod endpoint;
mod era;
mod methods;
mod reply;
mod request;
mod results;
mod revisions;
mod state;
mod stream;
mod tasks;

use std::sync::Arc;

use axum::Router;
use clew_edge::{Edge, Routes};
use clew_runtime::Process;
use clew_tools::Tools;

use self::state::Mcp;

pub fn router(process: &Process, edge: Arc<Edge>, catalog_revision: i32) -> Router {
    routes().router.with_state(Arc::new(Mcp {
        tools: Tools::new(edge, process.shutdown.requested.clone()),
        allowed_origins: process.settings.allowed_origins.clone(),
        catalog_revision,
    }))
}

pub fn routes() -> Routes<Arc<Mcp>> {
    // People type the slash, some clients add it, and few follow a redirect with their token.
    ["/mcp", "/mcp/"].into_iter().fold(Routes::default(), |routes, path| {
        routes.post(path, endpoint::serve).options(path, endpoint::preflight)
    })
}
