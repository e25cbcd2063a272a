//! What the gateway and the console share: the use cases, and admitting and reading a request.

pub mod auth;
pub mod body;
pub mod channels;
pub mod cors;
pub mod download;
pub mod ignored;
pub mod json;
mod limiter;
pub mod refusals;
mod routes;
mod source;
mod status;
mod waiters;

use std::sync::Arc;

use clew_accounts::Accounts;
use clew_audit::Audit;
use clew_delivery::Courier;
use clew_dispatch::Dispatch;
use clew_engine_rpc::EngineClient;
use clew_gates::Gates;
use clew_identity::Identity;
use clew_insight::Insight;
use clew_knowledge::Knowledge;
use clew_library::Library;
use clew_oauth::AuthorizationServer;
use clew_privacy::Privacy;
use clew_protocol::Result;
use clew_redis::Redis;
use clew_runs::Runs;
use clew_runtime::{Place, PublicUrl, Room, Sensitive, Settings};
use clew_store::Store;
use clew_triggers::Triggers;
use ipnet::IpNet;
use uuid::Uuid;

pub use self::{
    limiter::Limiter,
    routes::Routes,
    status::{retry_after, status_of},
    waiters::{Waiters, Watch},
};

/// The name and the text of each page of `docs/`.
pub const PAGES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/pages.rs"));

const MAX_WAITERS: u32 = 8_192;

pub struct Edge {
    pub identity: Identity,
    pub accounts: Accounts,
    pub oauth: AuthorizationServer,
    pub library: Library,
    pub knowledge: Knowledge,
    pub runs: Runs,
    pub dispatch: Dispatch,
    pub triggers: Arc<Triggers>,
    pub gates: Gates,
    pub audit: Audit,
    pub insight: Insight,
    pub limiter: Limiter,
    /// For the calls in progress.
    pub room: Room,
    /// Callers who wait for a run to move have places of their own, since each holds one for long.
    pub waiting_room: Room,
    pub waiters: Arc<Waiters>,
    pub redis: Redis,
    pub public_url: PublicUrl,
    trusted_proxies: Vec<IpNet>,
}

impl Edge {
    pub fn open(
        settings: &Settings,
        store: &Store,
        library: Library,
        knowledge: Knowledge,
        courier: Courier,
        engine: EngineClient,
    ) -> anyhow::Result<Self> {
        let operator_token = settings.operator_token.as_ref().map(Sensitive::expose);
        let identity = Identity::new(store.clone(), operator_token);
        let (redis, privacy) = (Redis::open(settings)?, Privacy::new(settings, store.clone()));
        let runs = Runs::new(store.clone(), privacy.clone(), engine);
        Ok(Self {
            limiter: Limiter::new(settings, &redis, store.clone()),
            dispatch: Dispatch::new(
                store.clone(),
                identity.clone(),
                privacy.clone(),
                runs.clone(),
                &redis,
            ),
            triggers: Arc::new(Triggers::open(
                settings,
                store.clone(),
                library.clone(),
                courier.clone(),
                runs.clone(),
            )?),
            gates: Gates::open(
                settings,
                store.clone(),
                library.clone(),
                courier.clone(),
                runs.clone(),
            )?,
            audit: Audit::open(settings, store.clone())?,
            insight: Insight::new(store.clone(), privacy.clone()),
            accounts: Accounts::open(
                settings,
                store.clone(),
                identity.clone(),
                courier.clone(),
                library.clone(),
                privacy,
            )?,
            oauth: AuthorizationServer::open(settings, store.clone(), identity.clone(), courier)?,
            room: Room::new(settings.max_concurrent_calls),
            waiting_room: Room::new(MAX_WAITERS),
            waiters: Waiters::spawn(store.clone(), &redis),
            public_url: settings.public_url()?,
            trusted_proxies: settings.trusted_proxies.clone(),
            identity,
            library,
            knowledge,
            runs,
            redis,
        })
    }

    /// Callers who have no bearer token share the room of one tenant.
    pub fn place_for_stranger(&self) -> Result<Place> {
        self.room.enter(Uuid::nil().into())
    }
}
