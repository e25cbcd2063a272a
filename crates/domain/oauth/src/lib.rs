//! The OAuth 2.1 authorization server. The gateway gives it routes and pages.
//!
//! Clients differ in many small ways. So it accepts whatever the RFCs allow, and a refused request
//! uses nothing up, unless it shows that a code or a refresh token is in two hands.

mod authorize;
mod client;
mod error;
mod grant;
mod key_rotation;
mod metadata;
mod params;
mod redirect;
mod resource;
mod revoke;
mod signer;
mod token;

use std::time::Duration;

use clew_delivery::Courier;
use clew_identity::{Identity, Throttle};
use clew_runtime::Settings;
use clew_store::Store;

pub use authorize::{Authorization, Refusal};
pub use error::{Fault, OAuthError};
pub use metadata::path;
pub use params::Params;
pub use resource::Resource;
pub use token::Tokens;

use crate::{client::Documents, resource::Resources, signer::Signer};

pub struct AuthorizationServer {
    store: Store,
    identity: Identity,
    throttle: Throttle,
    documents: Documents,
    signer: Signer,
    issuer: String,
    resources: Resources,
    access_token_lifetime: Duration,
    refresh_grace: Duration,
}

impl AuthorizationServer {
    pub fn open(
        settings: &Settings,
        store: Store,
        identity: Identity,
        courier: Courier,
    ) -> anyhow::Result<Self> {
        let issuer = settings.public_url()?.to_string();
        let throttle = Throttle::new(settings, store.clone());
        Ok(Self {
            documents: Documents::new(courier, throttle.clone()),
            signer: Signer::default(),
            resources: Resources::of(&issuer),
            access_token_lifetime: settings.access_token_lifetime,
            refresh_grace: settings.refresh_grace,
            store,
            identity,
            throttle,
            issuer,
        })
    }

    pub fn url_of(&self, resource: Resource) -> &str {
        self.resources.url(resource)
    }
}
