//! Carries commands from gateways to engines.
//!
//! A gateway holds an [`EngineClient`], and cannot tell whether it leads to an engine
//! [`in_process`] or to [`remote`] ones. Those serve [`routes`] over HTTP/2.

mod client;
mod deadline;
mod directory;
mod peer;
mod server;
mod token;
mod wire;

use clew_protocol::{Problem, Reply, Request};
use clew_runtime::{Settings, Span};
use tower::{ServiceExt, service_fn, util::BoxCloneSyncService};

pub use client::{greet_engines, remote};
pub use server::routes;

use crate::deadline::Deadline;

/// An engine, in this process or another.
pub type EngineClient = BoxCloneSyncService<Request, Reply, Problem>;

/// Calls `engine` directly, under the deadline that a remote one would have.
pub fn in_process(settings: &Settings, engine: EngineClient) -> EngineClient {
    let timeout = settings.call_timeout;
    EngineClient::new(service_fn(move |request: Request| {
        let resend = request.resend();
        let answer = Deadline::after(timeout).enforce(resend, engine.clone().oneshot(request));
        Span::call("call engine").cover(answer)
    }))
}
