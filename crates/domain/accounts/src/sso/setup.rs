//! Setting a tenant's provider. It is for owners, since a provider can sign in as any member.

use clew_identity::{
    Email, Permit,
    action::{ConfigureSso, ReadSetup},
};
use clew_protocol::{Actor, Code, Problem, Result, Role, excerpt};
use clew_runtime::{Sensitive, is_loopback};
use clew_store::{AuditKind, Delivery, Initiator, ProviderRow, Receiver, SSO_SECRET, TenantTx};
use serde_json::json;
use url::Url;

use super::provider::Provider;
use crate::{Accounts, TESTS};

const MAX_CHARS: usize = 1024;
const MAX_DOMAINS: usize = 50;

#[derive(Debug)]
pub struct ProviderSetup {
    pub provider: ProviderRow,
    /// `None` or a blank keeps the one that is stored for this issuer, if there is one.
    pub client_secret: Option<Sensitive>,
}

impl Accounts {
    pub async fn sso(&self, by: &Permit<ReadSetup>) -> Result<Option<ProviderRow>> {
        let stored = self.store.tenant(by.actor().tenant).await?.sso_provider().await?;
        Ok(stored.map(|(provider, _)| provider))
    }

    /// The provider must answer first, so that a slip is found here and not at a sign-in.
    pub async fn set_sso(
        &self,
        by: &Permit<ConfigureSso>,
        ProviderSetup { provider, client_secret }: ProviderSetup,
    ) -> Result<ProviderRow> {
        let (actor, provider) = (by.actor(), checked(provider)?);
        let client_secret = client_secret.filter(|secret| !secret.expose().trim().is_empty());
        let sealed =
            client_secret.map(|secret| self.courier.seal(actor.tenant, SSO_SECRET, &secret));
        let sealed = sealed.transpose()?;
        let discovered =
            Provider::discover(self.courier.clone(), &provider, None, self.public_url.to_string());
        discovered
            .await
            .map_err(|problem| Problem::invalid(format!("{} Check `issuer`.", problem.message)))?;

        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.lock_members().await?;
        // Another issuer's subjects mean other people, and it must not be sent this one's secret.
        if tenant.sso_provider().await?.is_some_and(|(old, _)| old.issuer != provider.issuer) {
            check_may_drop(&mut tenant, actor).await?;
            tenant.delete_sso_provider().await?;
        }
        tenant.put_sso_provider(&provider).await?;
        if let Some(sealed) = sealed {
            tenant.put_secret(&sealed).await?;
        }
        let ProviderRow { issuer, domains, join_as, .. } = &provider;
        let detail = json!({"issuer": issuer, "domains": domains, "joinAs": join_as});
        let by = Initiator::Member(actor);
        tenant.audit_detail(by, AuditKind::SsoSet, actor.tenant.uuid(), detail).await?;
        tenant.commit().await?;
        Ok(provider)
    }

    /// The last sign-ins and tests, newest first.
    pub async fn sso_deliveries(&self, by: &Permit<ReadSetup>) -> Result<Vec<Delivery>> {
        Ok(self.store.tenant(by.actor().tenant).await?.deliveries(Receiver::SignOn).await?)
    }

    /// All that can be tried without a person: the issuer, its keys, and the client's id and secret.
    pub async fn test_sso(&self, by: &Permit<ConfigureSso>) -> Result<Delivery> {
        let actor = by.actor();
        self.throttle.pace(TESTS, actor.user).await?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let (setup, sealed) = tenant.sso_provider().await?.ok_or_else(no_provider)?;
        let slug = tenant.slug().await?.unwrap_or_default();
        drop(tenant);
        let tested = async {
            self.discover((actor.tenant, &slug), &setup, sealed).await?.try_client().await
        };
        let error = tested.await.err().map(|problem| problem.message);
        self.courier.record_test(actor, Receiver::SignOn, error).await
    }

    pub async fn delete_sso(&self, by: &Permit<ConfigureSso>) -> Result<()> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.lock_members().await?;
        tenant.sso_provider().await?.ok_or_else(no_provider)?;
        check_may_drop(&mut tenant, actor).await?;
        tenant.delete_sso_provider().await?;
        tenant.delete_recovery_keys(None).await?;
        tenant.audit(Initiator::Member(actor), AuditKind::SsoDelete, actor.tenant.uuid()).await?;
        Ok(tenant.commit().await?)
    }
}

pub(super) fn no_provider() -> Problem {
    Problem::new(Code::NotFound, "This organization has no single sign-on.")
}

/// Passwords must not come back as a side effect, and an owner must be left with a way in.
async fn check_may_drop(tenant: &mut TenantTx, by: Actor) -> Result<()> {
    if tenant.requires_sso().await? {
        return Err(Problem::invalid(
            "Single sign-on is required here. Allow passwords first, and then replace or remove \
             the provider.",
        ));
    }
    if !by.is_operator() && !tenant.has_password(by.user).await? {
        return Err(Problem::invalid(
            "You have no password here, so this would lock you out. First make yourself a reset \
             link under Members, and choose one.",
        ));
    }
    Ok(())
}

fn checked(given: ProviderRow) -> Result<ProviderRow> {
    let (issuer, client_id) = (given.issuer.trim(), given.client_id.trim());
    let is_issuer = |url: Url| {
        let is_secure = url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url));
        is_secure && url.query().is_none() && url.fragment().is_none()
    };
    let is_plain =
        |text: &str| (1..=MAX_CHARS).contains(&text.len()) && !text.contains(char::is_control);
    if !is_plain(issuer) || !Url::parse(issuer).is_ok_and(is_issuer) {
        return Err(Problem::invalid(
            "`issuer` must be the provider's HTTPS URL, such as https://accounts.example.com.",
        ));
    }
    if !is_plain(client_id) {
        return Err(Problem::invalid("`clientId` must be the id that the provider gave Clew."));
    }
    if given.domains.len() > MAX_DOMAINS {
        return Err(Problem::invalid(format!("`domains` may have {MAX_DOMAINS} entries at most.")));
    }
    let domains: Vec<_> =
        given.domains.iter().map(|text| domain(text)).collect::<Result<_, _>>()?;
    match given.join_as {
        Some(Role::Owner | Role::Admin) => {
            Err(Problem::invalid("`joinAs` must be member or auditor. Invite administrators."))
        }
        Some(_) if domains.is_empty() => {
            Err(Problem::invalid("`joinAs` needs `domains`, which say who may join."))
        }
        join_as => {
            Ok(ProviderRow { issuer: issuer.into(), client_id: client_id.into(), domains, join_as })
        }
    }
}

fn domain(text: &str) -> Result<String> {
    let sample = Email::parse(&format!("name@{}", text.trim().trim_start_matches('@')));
    sample.map(|email| email.domain().into()).map_err(|_| {
        Problem::invalid(format!("'{}' is not a domain such as example.com.", excerpt(text, 100)))
    })
}
