//! Artifacts: pages of HTML that an agent publishes for people, each behind an unguessable URL.

use std::marker::PhantomData;

use clew_identity::{
    Permit,
    action::{ReadArtifacts, WriteArtifacts},
};
use clew_protocol::{
    Actor, ArtifactId, Code, ExecutionId, Page, PageInfo, Problem, Quotas, Result, RunAccess,
    TenantId, Timestamp, UserId,
};
use clew_store::{
    ArtifactPlace, ArtifactRow, ArtifactUsage, AuditKind, Initiator, NewArtifact, Queue, TenantTx,
};
use serde::Serialize;
use serde_json::json;

use crate::{Library, LinkToken, Ticket, routes, settings::PUBLIC_LINKS};

const MAX_NAME_CHARS: usize = 200;

#[derive(Debug)]
pub struct UploadArtifact {
    pub name: String,
    pub content: String,
    pub run: Option<ExecutionId>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    pub uuid: ArtifactId,
    pub url: String,
    pub name: String,
    pub size: i32,
    pub execution_id: Option<ExecutionId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct ArtifactList {
    pub artifacts: Vec<Artifact>,
    #[serde(flatten)]
    pub page: PageInfo,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ArtifactStats {
    pub total_artifacts: i64,
    pub total_size: i64,
    pub storage_limit: u64,
    pub count_limit: u32,
}

/// The artifact that a URL leads to.
#[derive(Debug)]
pub struct Published {
    pub tenant: TenantId,
    pub id: ArtifactId,
    /// Whether the URL is enough. If not, only the tenant's members may see the page.
    pub is_public: bool,
}

/// Who may do `A` with artifacts, and with which.
#[derive(Debug)]
pub struct ArtifactAccess<A> {
    by: Actor,
    place: ArtifactPlace,
    action: PhantomData<A>,
}

impl<A> ArtifactAccess<A> {
    pub fn own(permit: Permit<A>) -> Self {
        Self::of(permit.actor(), ArtifactPlace::all_of(permit.actor().user))
    }

    /// For a claim that stands. What it publishes belongs to the run's owner.
    pub fn of_run(claim: RunAccess) -> Self {
        Self::of(claim.by, ArtifactPlace { user: claim.owner, run: Some(claim.run) })
    }

    fn of(by: Actor, place: ArtifactPlace) -> Self {
        Self { by, place, action: PhantomData }
    }
}

impl Library {
    pub async fn upload_artifact(
        &self,
        ArtifactAccess { by, place, .. }: ArtifactAccess<WriteArtifacts>,
        upload: UploadArtifact,
        public_url: &str,
    ) -> Result<Artifact> {
        let tenant = self.store.tenant(by.tenant).await?;
        publish(tenant, (by, place), upload, public_url).await
    }

    pub async fn upload_artifact_once(
        &self,
        ticket: Ticket,
        upload: UploadArtifact,
        public_url: &str,
    ) -> Result<Artifact> {
        let mut tenant = self.store.tenant(ticket.actor().tenant).await?;
        ticket.use_up(&mut tenant).await?;
        let place = ArtifactPlace::all_of(ticket.actor().user);
        publish(tenant, (ticket.actor(), place), upload, public_url).await
    }

    /// Its URL and its expiry stay.
    pub async fn update_artifact(
        &self,
        ArtifactAccess { by: actor, place, .. }: ArtifactAccess<WriteArtifacts>,
        id: ArtifactId,
        content: &str,
        name: Option<&str>,
    ) -> Result<()> {
        name.map_or(Ok(()), check_name)?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let room = Room::take(&mut tenant, place.user, content).await?;
        if !tenant.update_artifact(place, id, content, name).await? {
            return Err(artifact_not_found());
        }
        room.check(tenant.artifact_usage(ArtifactPlace::all_of(place.user)).await?)?;
        let (by, detail) = (Initiator::Member(actor), json!({"size": content.len()}));
        tenant.audit_detail(by, AuditKind::ArtifactUpdate, id.uuid(), detail).await?;
        Ok(tenant.commit().await?)
    }

    pub async fn delete_artifact(
        &self,
        ArtifactAccess { by, place, .. }: ArtifactAccess<WriteArtifacts>,
        id: ArtifactId,
    ) -> Result<()> {
        let mut tenant = self.store.tenant(by.tenant).await?;
        if !tenant.delete_artifact(place, id).await? {
            return Err(artifact_not_found());
        }
        tenant.audit(Initiator::Member(by), AuditKind::ArtifactDelete, id.uuid()).await?;
        Ok(tenant.commit().await?)
    }

    pub async fn artifacts(
        &self,
        ArtifactAccess { by, place, .. }: ArtifactAccess<ReadArtifacts>,
        page: Page,
        public_url: &str,
    ) -> Result<ArtifactList> {
        let mut tenant = self.store.tenant(by.tenant).await?;
        let rows = tenant.artifacts(place, page).await?;
        let page = page.info(rows.len(), tenant.artifact_usage(place).await?.count);
        let artifacts = rows.into_iter().map(|row| describe(tenant.id(), row, public_url));
        Ok(ArtifactList { artifacts: artifacts.collect::<Result<_, _>>()?, page })
    }

    pub async fn artifact_stats(&self, by: &Permit<ReadArtifacts>) -> Result<ArtifactStats> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let (usage, quotas) = (
            tenant.artifact_usage(ArtifactPlace::all_of(by.actor().user)).await?,
            tenant.quotas().await?,
        );
        Ok(ArtifactStats {
            total_artifacts: usage.count,
            total_size: usage.bytes,
            storage_limit: quotas.artifact_bytes_per_user,
            count_limit: quotas.artifacts_per_user,
        })
    }

    pub async fn find_artifact(&self, token: &LinkToken) -> Result<Option<Published>> {
        let mut tenant = self.store.tenant(token.tenant).await?;
        let Some(id) = tenant.find_artifact(&token.random).await? else { return Ok(None) };
        let is_public = tenant.setting(PUBLIC_LINKS).await?.is_none_or(|value| value == "true");
        Ok(Some(Published { tenant: token.tenant, id, is_public }))
    }

    pub async fn artifact_content(&self, page: &Published) -> Result<Option<Vec<u8>>> {
        Ok(self.store.tenant(page.tenant).await?.artifact_content(page.id).await?)
    }
}

async fn publish(
    mut tenant: TenantTx,
    (actor, place): (Actor, ArtifactPlace),
    UploadArtifact { name, content, run }: UploadArtifact,
    public_url: &str,
) -> Result<Artifact> {
    check_name(&name)?;
    let run = run.or(place.run);
    if let Some(run) = run
        && (place.run.is_some_and(|own| own != run)
            || tenant.is_live(place.user, run).await?.is_none())
    {
        return Err(Problem::run_not_found(run));
    }
    let room = Room::take(&mut tenant, place.user, &content).await?;
    let ArtifactUsage { count, bytes } = room.before;
    room.check(ArtifactUsage { count: count + 1, bytes: bytes + content.len() as i64 })?;

    let (id, token) = (ArtifactId::generate(), LinkToken::generate(actor.tenant));
    let (user, days) = (place.user, room.quotas.artifact_days);
    let new =
        NewArtifact { id, user, secret: &token.random, name: &name, content: &content, run, days };
    let row = tenant.create_artifact(&new).await?;
    let (by, detail) = (Initiator::Member(actor), json!({"size": content.len()}));
    tenant.audit_detail(by, AuditKind::ArtifactCreate, id.uuid(), detail).await?;
    tenant.commit().await?;
    describe(actor.tenant, row, public_url)
}

/// What a person may still store. Their other writers wait until the transaction ends.
struct Room {
    quotas: Quotas,
    before: ArtifactUsage,
}

impl Room {
    async fn take(tenant: &mut TenantTx, owner: UserId, content: &str) -> Result<Self> {
        let quotas = tenant.quotas().await?;
        if content.trim().is_empty() {
            return Err(Problem::invalid("`content` is blank. Send the page's HTML."));
        }
        if content.len() as u64 > quotas.artifact_bytes {
            let (size, limit) = (content.len(), quotas.artifact_bytes);
            let message =
                format!("The page has {size} bytes, and the limit is {limit}. Shorten it.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        tenant.join_queue(owner, Queue::Artifacts).await?;
        Ok(Self { quotas, before: tenant.artifact_usage(ArtifactPlace::all_of(owner)).await? })
    }

    /// Someone who is over a lowered limit may still shorten a page.
    fn check(&self, after: ArtifactUsage) -> Result<()> {
        let (count, bytes) = (self.quotas.artifacts_per_user, self.quotas.artifact_bytes_per_user);
        let limit = if after.count > self.before.count.max(count.into()) {
            format!("{count} artifacts")
        } else if after.bytes > self.before.bytes.max(bytes.cast_signed()) {
            format!("{bytes} bytes of artifacts")
        } else {
            return Ok(());
        };
        let message = format!("This would pass your limit of {limit}. Delete some.");
        Err(Problem::new(Code::LimitExceeded, message))
    }
}

fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() {
        return Err(Problem::invalid("`name` is blank. Name the page, as in report.html."));
    }
    Problem::check_length("name", name, MAX_NAME_CHARS)
}

fn describe(tenant: TenantId, row: ArtifactRow, public_url: &str) -> Result<Artifact> {
    let random = row.secret.as_slice().try_into().map_err(Problem::internal)?;
    Ok(Artifact {
        uuid: row.id,
        url: LinkToken { tenant, random }.url(public_url, routes::ARTIFACT),
        name: row.name.into(),
        size: row.size,
        execution_id: row.run,
        created_at: row.created_at,
        updated_at: row.updated_at,
        expires_at: row.expires_at,
    })
}

/// Also what another person's artifact reads as.
pub fn artifact_not_found() -> Problem {
    Problem::new(Code::NotFound, "You have no artifact with this `uuid`. `list` shows yours.")
}
