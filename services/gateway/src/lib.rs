//! The public listener: MCP, OAuth, REST and the console, as thin adapters over the same use cases.

mod auth;
mod body;
mod channels;
mod cors;
mod download;
mod engine;
mod ignored;
mod json;
mod limiter;
mod links;
mod mcp;
mod oauth;
mod observe;
mod pages;
mod program;
mod refusals;
mod rest;
mod routes;
mod source;
mod tools;
mod waiters;

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderName, HeaderValue, Method, StatusCode, header::RETRY_AFTER},
    middleware,
};
use clew_accounts::Accounts;
use clew_audit::Audit;
use clew_coordination::Coordination;
use clew_delivery::Courier;
use clew_gates::Gates;
use clew_identity::Identity;
use clew_insight::Insight;
use clew_library::Library;
use clew_oauth::AuthorizationServer;
use clew_privacy::Privacy;
use clew_protocol::{Code, Problem};
use clew_runtime::{Gate, Place, PublicUrl, Sensitive, Settings, Shutdown};
use clew_store::Store;
use clew_tenancy::Tenancy;
use clew_transport::EngineClient;
use ipnet::IpNet;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use self::{limiter::Limiter, routes::Routes, waiters::Waiters};
pub use self::{
    program::{PROGRAM, run},
    tools::CATALOG_REVISION,
};

const MAX_EVENT_STREAMS: u32 = 512;
const MAX_WAITERS: u32 = 8_192;

pub struct Gateway {
    identity: Identity,
    accounts: Accounts,
    oauth: AuthorizationServer,
    library: Library,
    courier: Courier,
    engine: EngineClient,
    limiter: Limiter,
    audit: Audit,
    tenancy: Tenancy,
    insight: Insight,
    gates: Gates,
    gate: Gate,
    /// Event streams have places of their own, since each holds one for long.
    streams: Gate,
    /// So have agents that wait for a run to move.
    waiting_room: Gate,
    waiters: Arc<Waiters>,
    /// Ends the event streams, which would keep the process from stopping.
    stopping: CancellationToken,
    catalog_revision: i32,
    public_url: PublicUrl,
    /// Browser origins that may call `/mcp`, besides the gateway's own.
    allowed_origins: Vec<String>,
    trusted_proxies: Vec<IpNet>,
}

impl Gateway {
    pub fn open(
        settings: &Settings,
        store: Store,
        library: Library,
        engine: EngineClient,
    ) -> anyhow::Result<Self> {
        let operator_token = settings.operator_token.as_ref().map(Sensitive::expose);
        let identity = Identity::new(store.clone(), operator_token);
        let courier = Courier::open(settings, store.clone())?;
        let coordination = Coordination::open(settings)?;
        let privacy = Privacy::new(settings, store.clone());
        Ok(Self {
            limiter: Limiter::new(settings, &coordination, store.clone()),
            waiting_room: Gate::new(MAX_WAITERS),
            waiters: Waiters::spawn(store.clone(), &coordination),
            gates: Gates::open(
                settings,
                store.clone(),
                library.clone(),
                courier.clone(),
                engine.clone(),
                privacy.clone(),
            )?,
            audit: Audit::open(settings, store.clone())?,
            tenancy: Tenancy::new(store.clone(), privacy.clone()),
            insight: Insight::new(store.clone(), privacy),
            accounts: Accounts::open(settings, store.clone(), identity.clone(), courier.clone())?,
            oauth: AuthorizationServer::open(
                settings,
                store.clone(),
                identity.clone(),
                courier.clone(),
            )?,
            gate: Gate::new(settings.max_concurrent_calls),
            streams: Gate::new(MAX_EVENT_STREAMS),
            stopping: CancellationToken::new(),
            catalog_revision: CATALOG_REVISION,
            public_url: settings.public_url()?,
            allowed_origins: settings.allowed_origins.clone(),
            trusted_proxies: settings.trusted_proxies.clone(),
            identity,
            courier,
            library,
            engine,
        })
    }

    pub fn into_router(self, shutdown: &Shutdown) -> Router {
        let gateway = Arc::new(Self { stopping: shutdown.requested.clone(), ..self });
        let admit = middleware::from_fn_with_state(Arc::clone(&gateway), rest::admit);
        let for_programs = middleware::from_fn_with_state(Arc::clone(&gateway), oauth::frame);
        let for_people = middleware::from_fn_with_state(Arc::clone(&gateway), pages::frame);
        routes()
            .router
            .merge(oauth::routes().router.layer(for_programs))
            .merge(pages::routes().router.route_layer(for_people))
            .nest("/api/v1", rest::routes().route_layer(admit))
            .fallback(rest::no_such_route)
            .layer(middleware::from_fn(observe::request))
            .with_state(gateway)
    }

    /// Callers who have no bearer token share the room of one tenant.
    fn place_for_stranger(&self) -> Result<Place, Problem> {
        self.gate.enter(Uuid::nil().into())
    }
}

fn routes() -> Routes {
    links::routes(Routes::default()).post("/mcp", mcp::serve).options("/mcp", mcp::preflight)
}

/// Every route that the OpenAPI document does not list.
pub fn route_table() -> Vec<(Method, &'static str)> {
    [routes(), oauth::routes(), pages::routes()].into_iter().flat_map(|part| part.table).collect()
}

/// The header that goes with status 503.
fn retry_after(code: Code) -> Option<(HeaderName, HeaderValue)> {
    let is_passing = status_of(code) == StatusCode::SERVICE_UNAVAILABLE;
    is_passing.then(|| (RETRY_AFTER, Problem::RETRY_AFTER_SECONDS.into()))
}

fn status_of(code: Code) -> StatusCode {
    match code {
        Code::InvalidInput | Code::InvalidWorkflow | Code::LimitExceeded => StatusCode::BAD_REQUEST,
        Code::NotFound
        | Code::WorkflowNotFound
        | Code::ExecutionNotFound
        | Code::AttemptInvalidOrExpired => StatusCode::NOT_FOUND,
        Code::AlreadyExists
        | Code::TenantStateConflict
        | Code::ExecutionFinished
        | Code::RevisionConflict
        | Code::AttemptConflict
        | Code::AttemptStale
        | Code::AttemptProcessing
        | Code::AttemptOutcomeUnknown
        | Code::CurrentPresentationStale
        | Code::StartPreconditionChanged
        | Code::RecoveryRefused
        | Code::ExecutionLocked
        | Code::ExecutionHeld
        | Code::GateInTheWay
        | Code::WaitOver
        | Code::StepParked
        | Code::LastOwner
        | Code::VersionWithdrawn => StatusCode::CONFLICT,
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::NotConfigured => StatusCode::NOT_IMPLEMENTED,
        Code::DeliveryFailed => StatusCode::BAD_GATEWAY,
        Code::InsufficientScope | Code::Forbidden | Code::TenantSuspended | Code::WrongPin => {
            StatusCode::FORBIDDEN
        }
        Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        Code::Overloaded | Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
