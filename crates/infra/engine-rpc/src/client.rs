//! The gateway's end: sends each command to the best engine that will take it.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use bytes::Bytes;
use clew_protocol::{Code, Problem, Request, Resend, Result};
use clew_runtime::{Settings, Span};
use hyper::header::{HeaderMap, HeaderValue};
use tokio::{
    net::lookup_host,
    time::{Instant, sleep},
};
use tower::service_fn;

use crate::{
    EngineClient,
    deadline::{Deadline, unanswered},
    directory::Directory,
    peer::{self, Sent},
    token::ServiceToken,
    wire::{self, Answer},
};

/// How long a call waits for an engine to appear, as when all have just been started.
const PATIENCE: Duration = Duration::from_secs(2);
const SEARCH_PAUSE: Duration = Duration::from_millis(50);
/// If it is the command that brings engines down, it must not get to them all.
const MAX_RESENDS: u32 = 1;

/// The engines of `CLEW_ENGINES`. Returns at once, and finds them in the background.
pub fn remote(settings: &Settings) -> anyhow::Result<EngineClient> {
    ensure!(
        !settings.engines.is_empty(),
        "CLEW_ENGINES is not set; list the engines as HOST:PORT, separated by commas"
    );
    let token = ServiceToken::of(settings)?;
    let resolve = async |name: String| Ok(lookup_host(name).await?.collect());
    let directory = Arc::new(Directory::follow(&settings.engines, token.sent, resolve));
    let timeout = settings.call_timeout;
    Ok(EngineClient::new(service_fn(move |request: Request| {
        let directory = Arc::clone(&directory);
        let (deadline, resend) = (Deadline::after(timeout), request.resend());
        Span::call("call engine").cover(deadline.enforce(resend, async move {
            Call::new(request, deadline).await?.deliver(&directory).await
        }))
    })))
}

/// Connects once to every engine, as a gateway would, and counts them.
pub async fn greet_engines(settings: &Settings) -> anyhow::Result<usize> {
    let (token, mut count) = (ServiceToken::of(settings)?, 0);
    for name in &settings.engines {
        for address in lookup_host(name.to_string()).await.with_context(|| name.to_string())? {
            let greeted = peer::open(address, token.sent.clone()).await;
            greeted.with_context(|| format!("the engine at {address}"))?;
            count += 1;
        }
    }
    Ok(count)
}

struct Call {
    affinity: u16,
    resend: Resend,
    tenant: HeaderValue,
    deadline: Deadline,
    body: Bytes,
}

impl Call {
    async fn new(request: Request, deadline: Deadline) -> Result<Self> {
        Ok(Self {
            affinity: request.affinity().unwrap_or_else(rand::random),
            resend: request.resend(),
            tenant: request.tenant().to_string().try_into().map_err(Problem::internal)?,
            deadline,
            body: wire::encode(request).await?,
        })
    }

    async fn deliver(self, directory: &Directory) -> Answer {
        let give_up = Instant::now() + PATIENCE;
        let mut losses = 0;
        let lost = || unanswered("The engine failed before it answered.", self.resend);
        loop {
            let mut was_shed = false;
            for engine in directory.ranked(self.affinity) {
                match engine.send(self.headers(), self.body.clone()).await {
                    Sent::Answered(json) => return wire::decode(json).await?,
                    Sent::Shed => was_shed = true,
                    Sent::NotBegun => {}
                    Sent::Lost if self.resend == Resend::Safe && losses < MAX_RESENDS => {
                        losses += 1
                    }
                    Sent::Lost => return Err(lost()),
                }
            }
            if was_shed || Instant::now() >= give_up {
                // The last two promise that nothing was changed.
                return Err(match (losses, was_shed) {
                    (1.., _) => lost(),
                    (0, true) => Problem::overloaded(),
                    (0, false) => no_engine(),
                });
            }
            sleep(SEARCH_PAUSE).await;
        }
    }

    fn headers(&self) -> HeaderMap {
        let (tenant, deadline) = (self.tenant.clone(), self.deadline.to_header());
        let trace = Span::current().traceparent().and_then(|text| text.try_into().ok());
        let headers = [(wire::TENANT, tenant), (wire::DEADLINE, deadline)];
        headers.into_iter().chain(trace.map(|trace| (wire::TRACE, trace))).collect()
    }
}

fn no_engine() -> Problem {
    let message = "No engine is available. Nothing was changed, and repeating the call is safe.";
    Problem::new(Code::Unavailable, message)
}
