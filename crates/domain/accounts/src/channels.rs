//! Setting up a person's channels. No token may, or an agent could redirect its own PIN.

use clew_delivery::{NewChannel, Setup, SigningSecret};
use clew_identity::{Permit, action::KeepAccount};
use clew_protocol::{Code, Problem, Result, Timestamp, UserId};
use clew_store::{AuditKind, ChannelKind, Initiator, TenantTx};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Accounts;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChannelSummary {
    pub kind: ChannelKind,
    pub enabled: bool,
    /// The chat, the address, or the origin of the URL. It is never a secret.
    pub destination: String,
    pub updated_at: Timestamp,
}

impl Accounts {
    /// Adds or replaces a channel. A webhook gets a new signing secret, which is shown only here.
    pub async fn set_channel(
        &self,
        by: &Permit<KeepAccount>,
        member: &str,
        setup: Setup,
    ) -> Result<(ChannelSummary, Option<SigningSecret>)> {
        let (NewChannel { kind, enabled, destination, secret }, signing) =
            self.courier.check_channel(setup)?;
        let (mut tenant, user) = self.channel_owner(by, member).await?;
        let (name, updated_at) = tenant.put_channel(user, kind, enabled, &destination).await?;
        if let Some(secret) = secret {
            let sealed = self.courier.seal(tenant.id(), &name, &secret)?;
            tenant.put_secret(&sealed).await?;
        }
        tenant.audit(Initiator::Member(by.actor()), AuditKind::ChannelSet, user.uuid()).await?;
        tenant.commit().await?;
        Ok((ChannelSummary { kind, enabled, destination, updated_at }, signing))
    }

    pub async fn delete_channel(
        &self,
        by: &Permit<KeepAccount>,
        member: &str,
        kind: ChannelKind,
    ) -> Result<()> {
        let (mut tenant, user) = self.channel_owner(by, member).await?;
        if !tenant.delete_channel(user, kind).await? {
            let message = format!("This person has no {} channel.", kind.as_str());
            return Err(Problem::new(Code::NotFound, message));
        }
        tenant.audit(Initiator::Member(by.actor()), AuditKind::ChannelDelete, user.uuid()).await?;
        Ok(tenant.commit().await?)
    }

    pub async fn list_channels(
        &self,
        by: &Permit<KeepAccount>,
        member: &str,
    ) -> Result<Vec<ChannelSummary>> {
        let (mut tenant, user) = self.channel_owner(by, member).await?;
        let summaries = tenant.channels(user).await?.into_iter().map(|row| ChannelSummary {
            kind: row.kind,
            enabled: row.enabled,
            destination: row.destination,
            updated_at: row.updated_at,
        });
        Ok(summaries.collect())
    }

    /// `member` is an id or a handle. Only the operator may name somebody else.
    async fn channel_owner(
        &self,
        by: &Permit<KeepAccount>,
        member: &str,
    ) -> Result<(TenantTx, UserId)> {
        let actor = by.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        match tenant.find_member(member).await? {
            Some(user) if user == actor.user || actor.is_operator() => Ok((tenant, user)),
            _ => Err(Problem::member_not_found(member)),
        }
    }
}
