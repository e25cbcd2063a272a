//! Setting up a person's channels. No token may, or an agent could redirect its own PIN.

use clew_delivery::{NewChannel, Setup, SigningSecret};
use clew_identity::{Permit, action::KeepAccount};
use clew_protocol::{Code, Problem, Result, Timestamp, UserId};
use clew_store::{AuditKind, ChannelKind, ChannelRow, Delivery, Initiator, Receiver, TenantTx};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Accounts, TESTS};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChannelSummary {
    pub kind: ChannelKind,
    pub enabled: bool,
    /// The chat, the address, or the origin of the URL. It is never a secret.
    pub destination: String,
    pub updated_at: Timestamp,
    /// The last 20 messages since it was set, newest first.
    pub deliveries: Vec<Delivery>,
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
        Ok((
            ChannelSummary { kind, enabled, destination, updated_at, deliveries: Vec::new() },
            signing,
        ))
    }

    pub async fn delete_channel(
        &self,
        by: &Permit<KeepAccount>,
        member: &str,
        kind: ChannelKind,
    ) -> Result<()> {
        let (mut tenant, user) = self.channel_owner(by, member).await?;
        if !tenant.delete_channel(user, kind).await? {
            return Err(no_channel(kind));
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
        let mut summaries = Vec::new();
        for ChannelRow { kind, enabled, destination, updated_at, .. } in
            tenant.channels(user).await?
        {
            let deliveries = tenant.deliveries(Receiver::Channel(user, kind)).await?;
            summaries.push(ChannelSummary { kind, enabled, destination, updated_at, deliveries });
        }
        Ok(summaries)
    }

    pub async fn test_channel(
        &self,
        by: &Permit<KeepAccount>,
        member: &str,
        kind: ChannelKind,
    ) -> Result<Delivery> {
        let user = self.channel_owner(by, member).await?.1;
        self.throttle.pace(TESTS, user).await?;
        self.courier.test_channel(by.actor(), user, kind).await?.ok_or_else(|| no_channel(kind))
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

fn no_channel(kind: ChannelKind) -> Problem {
    Problem::new(Code::NotFound, format!("This person has no {} channel.", kind.as_str()))
}
