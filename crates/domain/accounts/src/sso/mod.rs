//! Single sign-on, through a tenant's own OpenID Connect provider.

mod address;
mod arrival;
mod provider;
mod recognition;
pub(crate) mod requirement;
mod setup;

use std::net::IpAddr;

use clew_identity::{Limit, Throttle, Ticket};
use clew_protocol::{Code, Problem, Result, TenantId, is_slug};
use clew_store::{AuditKind, Delivery, Initiator, ProviderRow, Receiver, Sealed};

use self::provider::Provider;
pub use self::{arrival::Arrival, provider::Callback, setup::ProviderSetup};
use crate::Accounts;

const FROM_ADDRESS: Limit = Limit { what: "sign-ins from here", tries: 600, minutes: 1 };

/// A browser on its way to a provider.
#[derive(Debug)]
pub struct Departure {
    pub url: String,
    /// For the browser to keep until it is back. The server keeps nothing.
    pub secret: Ticket,
}

impl Accounts {
    /// Each tenant has its own. With one for all, a tenant's provider could pass a person on to
    /// another tenant's, and be handed the code that came back.
    pub fn sso_redirect_url(&self, slug: &str) -> String {
        format!("{}/sso/{slug}/callback", self.public_url)
    }

    pub async fn start_sso(&self, slug: &str, address: Option<IpAddr>) -> Result<Departure> {
        let (tenant, _, provider) = self.provider_of(slug, address).await?;
        let secret = Ticket::generate();
        Ok(Departure { url: provider.sign_in_url(&secret.derive(tenant.uuid())), secret })
    }

    pub async fn finish_sso(
        &self,
        slug: &str,
        secret: Option<Ticket>,
        callback: &Callback<'_>,
        address: Option<IpAddr>,
    ) -> Result<Arrival> {
        let (tenant, setup, provider) = self.provider_of(slug, address).await?;
        let secret = secret.map(|secret| secret.derive(tenant.uuid()));
        let secret = secret.filter(|secret| provider::is_state_of(secret, callback.state));
        let secret = secret.ok_or_else(|| {
            Problem::invalid("This sign-in has expired, or began in another browser. Start again.")
        })?;
        let person = provider.identify(&secret, callback).await;
        self.record_sign_on(tenant, person.as_ref().err()).await;
        let person = person?;

        let mut arrival = self.store.tenant(tenant).await?;
        match arrival::arrive(&mut arrival, &setup, &person, address).await {
            Ok(arrived) => Ok(arrival.commit().await.map(|()| arrived)?),
            Err(problem) => {
                drop(arrival);
                let (by, mut record) =
                    (Initiator::Stranger(address), self.store.tenant(tenant).await?);
                record.audit_refusal(by, AuditKind::SignIn, tenant.uuid(), problem.code).await?;
                record.commit().await?;
                Err(problem)
            }
        }
    }

    async fn provider_of(
        &self,
        slug: &str,
        address: Option<IpAddr>,
    ) -> Result<(TenantId, ProviderRow, Provider)> {
        let has_none = || {
            let message = "No organization of this name has single sign-on. Check the name, or \
                           sign in with a password.";
            Problem::new(Code::NotFound, message)
        };
        self.throttle.pace(FROM_ADDRESS, Throttle::network_of(address)).await?;
        let id = if is_slug(slug) { self.store.find_tenant(slug).await? } else { None };
        let id = id.ok_or_else(has_none)?;
        let mut tenant = self.store.tenant(id).await?;
        let (setup, sealed) = tenant.sso_provider().await?.ok_or_else(has_none)?;
        if tenant.is_suspended().await? {
            return Err(Problem::tenant_suspended());
        }
        drop(tenant);
        let provider = self.discover((id, slug), &setup, sealed).await;
        if let Err(problem) = &provider {
            self.record_sign_on(id, Some(problem)).await;
        }
        Ok((id, setup, provider?))
    }

    async fn discover(
        &self,
        (id, slug): (TenantId, &str),
        setup: &ProviderRow,
        sealed: Option<Sealed>,
    ) -> Result<Provider> {
        let secret = sealed.map(|sealed| self.courier.unseal(id, &sealed)).transpose();
        let secret = secret.map_err(|error| Problem::new(Code::NotConfigured, error.message))?;
        Provider::discover(self.courier.clone(), setup, secret, self.sso_redirect_url(slug)).await
    }

    /// A person whom the provider turns away is no fault of its.
    async fn record_sign_on(&self, tenant: TenantId, problem: Option<&Problem>) {
        if problem.is_none_or(|problem| problem.code != Code::Forbidden) {
            let delivery = Delivery::now("sign-in", problem.map(|it| it.message.clone()), None);
            self.courier.record(tenant, Receiver::SignOn, delivery).await;
        }
    }
}
