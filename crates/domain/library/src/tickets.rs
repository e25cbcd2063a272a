//! URLs that work once and need no credential, so that a large file need not pass through a model.

use std::{net::IpAddr, ops::RangeInclusive};

use clew_identity::{
    Permit,
    action::{Author, ReadRuns, ReadWorkflows, WriteArtifacts},
};
use clew_protocol::{Actor, ExecutionId, Problem, Result, Timestamp, WorkflowId};
use clew_runtime::offload_if_large;
use clew_store::{AuditKind, BundleKey, Initiator, NewTicket, TenantTx, TicketPurpose};
use clew_workflow::Bundle;
use serde_json::json;
use uuid::Uuid;

use crate::{Library, LinkToken, Reference, Saved, Ticket, WorkflowFile, ticket::gone};

const LIFETIME_MINUTES: RangeInclusive<u16> = 1..=1_440;
const USUAL_MINUTES: u16 = 60;
const PICTURE_MINUTES: u16 = 5;

#[derive(Debug)]
pub struct Issued {
    pub token: LinkToken,
    pub expires_at: Timestamp,
}

#[derive(Debug)]
pub struct Download {
    pub slug: String,
    /// The definition, as JSON.
    pub source: Vec<u8>,
}

impl Library {
    pub async fn workflow_upload_ticket(
        &self,
        by: &Permit<Author>,
        minutes: Option<u32>,
    ) -> Result<Issued> {
        self.issue(by.actor(), TicketPurpose::WorkflowUpload, None, minutes).await
    }

    pub async fn workflow_download_ticket(
        &self,
        by: &Permit<ReadWorkflows>,
        workflow: &Reference,
        minutes: Option<u32>,
    ) -> Result<Issued> {
        self.issue(by.actor(), TicketPurpose::WorkflowDownload, Some(workflow), minutes).await
    }

    pub async fn artifact_upload_ticket(
        &self,
        by: &Permit<WriteArtifacts>,
        minutes: Option<u32>,
    ) -> Result<Issued> {
        self.issue(by.actor(), TicketPurpose::ArtifactUpload, None, minutes).await
    }

    /// `svg` is what the engine has drawn of `run` for this caller.
    pub async fn picture_ticket(
        &self,
        by: &Permit<ReadRuns>,
        run: ExecutionId,
        svg: String,
    ) -> Result<Issued> {
        let (maker, token) = (by.actor(), LinkToken::generate(by.actor().tenant));
        let ticket = NewTicket {
            maker,
            secret_hash: token.hash(),
            purpose: TicketPurpose::Picture,
            workflow: None,
            picture: Some(svg),
            minutes: PICTURE_MINUTES,
        };
        let tenant = self.store.tenant(maker.tenant).await?;
        Ok(Issued { token, expires_at: keep(tenant, &ticket, run.uuid()).await? })
    }

    pub async fn ticket(
        &self,
        token: &str,
        purpose: TicketPurpose,
        address: Option<IpAddr>,
    ) -> Result<Ticket> {
        let token = LinkToken::parse(token).ok_or_else(gone)?;
        let (tenant, hash) = (token.tenant, token.hash());
        let row =
            self.store.tenant(tenant).await?.ticket(&hash, purpose).await?.ok_or_else(gone)?;
        let actor = Actor { tenant, user: row.user, credential: row.credential, address };
        Ok(Ticket { actor, hash, workflow: row.workflow, picture: row.picture })
    }

    pub async fn upload(
        &self,
        ticket: Ticket,
        file: WorkflowFile,
        overwrite: bool,
    ) -> Result<Saved> {
        self.create_as(ticket.actor, file, overwrite, Some(ticket)).await
    }

    /// The workflow's current version, if the ticket's maker may still use it.
    pub async fn download(&self, ticket: Ticket) -> Result<Download> {
        let reference = Reference::Id(ticket.workflow.ok_or_else(gone)?);
        let mut tenant = self.store.tenant(ticket.actor.tenant).await?;
        let workflow = self.locate(&mut tenant, ticket.actor, &reference).await?;
        let (_, source) = tenant.definition(workflow.version).await?;
        drop(tenant);
        let mut tenant = self.store.tenant(ticket.actor.tenant).await?;
        ticket.use_up(&mut tenant).await?;
        let by = Initiator::Member(ticket.actor);
        tenant.audit(by, AuditKind::WorkflowDownload, workflow.id.uuid()).await?;
        tenant.commit().await?;
        Ok(Download { slug: workflow.slug, source })
    }

    /// The files of a materialize node. Their URL works until the run moves on, or it expires.
    pub async fn bundle(&self, token: &LinkToken) -> Result<Bundle> {
        let key = BundleKey::SecretHash(token.hash());
        let json = self.store.tenant(token.tenant).await?.bundle(key).await?.ok_or_else(gone)?;
        offload_if_large(json.len(), move || serde_json::from_slice(&json))
            .await?
            .map_err(Problem::internal)
    }

    async fn issue(
        &self,
        maker: Actor,
        purpose: TicketPurpose,
        workflow: Option<&Reference>,
        minutes: Option<u32>,
    ) -> Result<Issued> {
        let minutes = minutes.map_or(Some(USUAL_MINUTES), |minutes| minutes.try_into().ok());
        let minutes =
            minutes.filter(|minutes| LIFETIME_MINUTES.contains(minutes)).ok_or_else(|| {
                Problem::invalid(format!(
                    "`ttlMinutes` must be from 1 to {}.",
                    LIFETIME_MINUTES.end()
                ))
            })?;
        let mut tenant = self.store.tenant(maker.tenant).await?;
        let workflow = match workflow {
            Some(reference) => Some(self.locate(&mut tenant, maker, reference).await?.id),
            None => None,
        };
        let token = LinkToken::generate(maker.tenant);
        let secret_hash = token.hash();
        let ticket = NewTicket { maker, secret_hash, purpose, workflow, picture: None, minutes };
        let subject = workflow.map_or(maker.user.uuid(), WorkflowId::uuid);
        Ok(Issued { token, expires_at: keep(tenant, &ticket, subject).await? })
    }
}

/// Returns when the ticket expires.
async fn keep(mut tenant: TenantTx, ticket: &NewTicket, subject: Uuid) -> Result<Timestamp> {
    let expires_at = tenant.create_ticket(ticket).await?;
    let detail = json!({"purpose": ticket.purpose, "expiresAt": expires_at});
    let by = Initiator::Member(ticket.maker);
    tenant.audit_detail(by, AuditKind::TicketCreate, subject, detail).await?;
    tenant.commit().await?;
    Ok(expires_at)
}
