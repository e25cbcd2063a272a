//! All of Clew's SQL.
//!
//! A tenant's rows are reached through [`Store::tenant`], a transaction in which row-level
//! security hides everyone else's, and a run is written through [`Store::commit`].

mod annotations;
mod approvals;
mod artifacts;
mod attempt_locks;
mod audit;
mod audit_checks;
mod audit_kind;
mod audit_log;
mod audit_names;
mod batch;
mod branches;
mod bundles;
mod change;
mod channels;
mod claims;
mod commit;
mod committer;
mod confirmations;
mod connection;
mod deliveries;
mod dictionary;
mod drafts;
mod error;
mod evidence;
mod fan_outs;
mod firings;
mod grants;
mod guards;
mod history;
mod holds;
mod jobs;
mod knowledge;
mod knowledge_parts;
mod members;
mod memories;
mod meters;
mod note_index;
mod notes;
mod oauth_clients;
mod outputs;
mod passwords;
mod pin_locks;
mod plans;
mod playbooks;
mod pool_shares;
mod pools;
mod privacy;
mod proposals;
mod provenance;
mod purge;
mod queues;
mod quota_cache;
mod quotas;
mod receipts;
mod retention;
mod revisions;
mod routing;
mod run_lines;
mod run_owners;
mod run_write;
mod runs;
mod schema;
mod scim;
mod seals;
mod secrets;
mod sent_forms;
mod settings;
mod sharing;
mod sign_ins;
mod signing_keys;
mod sources;
mod spends;
mod sso;
mod sso_requirement;
mod starts;
mod startup;
mod storage;
mod tally;
mod tenancy;
mod tenants;
mod text;
mod throttles;
mod tickets;
mod timeline;
mod tokens;
mod transitions;
mod triggers;
mod usage;
mod vitals;
mod webhooks;
mod workflow_owners;
mod workflows;

use std::sync::Arc;

use clew_protocol::TenantId;
use clew_runtime::Settings;
use sqlx::{Executor, Postgres, postgres::PgArguments, query::Query};

pub use annotations::AnnotationChange;
pub use approvals::{ApproverRow, DecisionRow, PendingApproval};
pub use artifacts::{ArtifactPlace, ArtifactRow, ArtifactUsage, NewArtifact};
pub use attempt_locks::{AttemptLockChange, AttemptLockRow};
pub use audit::Initiator;
pub use audit_checks::AuditCheckRow;
pub use audit_kind::AuditKind;
pub use audit_log::{
    AuditFilter, AuditKey, AuditQuery, AuditRow, AuditSnapshot, Horizon, Position, Span,
};
pub use batch::Committed;
pub use branches::{BranchEndRow, BranchFilter, BranchRow, FanOutRow, OwnBranchRow};
pub use bundles::{BundleKey, NewBundle};
pub use change::{PastEntry, RunsToMigrate};
pub use channels::{ChannelKind, ChannelRow};
pub use claims::{Authorship, ClaimRow, ClaimWish, GrantedClaim, OfferRow, Overdue};
pub use commit::Alongside;
pub use confirmations::ConfirmationRow;
pub use connection::BadUrl;
pub use deliveries::{Delivery, Receiver};
pub use dictionary::{Dictionary, Packed, Unpacked};
pub use drafts::{DraftRow, NewDraft, ProtectionRow};
pub use error::{Result, StoreError};
pub use evidence::{CiProvider, EndpointRow, IssuerRow};
pub use fan_outs::{AdmittedBranch, Again, NewFanOut, Round, RunningBranch};
pub use firings::{FiringResult, LeaseTerms, LeasedFiring, NewFiring};
pub use grants::{Grant, GrantState, GrantSummaryRow};
pub use history::{ErrorsRow, HistoryRow, PastAttempt};
pub use holds::{HoldChanges, HoldRow, NewApproval, NewDecision, NewHold, Visit};
pub use jobs::{EventJob, Job, JobLease, JobLimits, JobOutcome, NoticeJob, WaitingRun, Work};
pub use knowledge::{
    KnowledgeFilter, KnowledgeHead, KnowledgePlace, KnowledgeRow, KnowledgeState, NewKnowledge,
    ShelvedRow,
};
pub use knowledge_parts::PartLimits;
pub use members::{MemberRow, MemberStatus, NewMember, TiesRow};
pub use memories::MemoryRow;
pub use note_index::{NoteFilter, NoteListRow, NoteTotals, NoteVersionRow};
pub use notes::{NoteRead, NoteRow, NoteSearch, NoteWrite};
pub use oauth_clients::ClientRow;
pub use passwords::{LinkKind, LinkRow, MembershipRow, NewLink};
pub use pin_locks::{PinLockChange, PinLockRow};
pub use playbooks::PlaybookRow;
pub use pools::{NewPool, PoolMeasure, PoolTerms};
pub use proposals::ProposalRow;
pub use provenance::{DeliveryRow, PastInputRow};
pub use queues::Queue;
pub use receipts::ReceiptRow;
pub use retention::ExpiredRuns;
pub use revisions::{PastDefinition, RevisionRow};
pub use routing::{BranchOf, Routing};
pub use run_lines::{LineFilter, RunLine, RunOwnerRow};
pub use run_owners::OwnerChange;
pub use run_write::{GateNotice, NewEntry, Origin, Premise, RunPosition, RunWrite};
pub use runs::{RunFilter, RunRow, RunSummaryRow};
pub use schema::{migrate, provision};
pub use scim::{ProvisioningRow, ScimCredentialRow, ScimEntry, ScimUserRow};
pub use seals::SealRow;
pub use secrets::Sealed;
pub use sent_forms::SentFormRow;
pub use sharing::{GrantRow, InviteRow, OpenInvite};
pub use sign_ins::SignInRow;
pub use spends::{RunSpend, UsageReport};
pub use sso::{ProviderRow, SSO_SECRET};
pub use sso_requirement::{Requirement, RequirementRow};
pub use starts::{EarlierStart, PreparedStart, StartState};
pub use startup::{database_url, with_database_advice};
pub use tally::Occurrence;
pub use tenancy::{ErasureRow, ExportedRow, TenantRow};
pub use text::{Text, fold};
pub use throttles::TryCount;
pub use tickets::{NewTicket, TicketPurpose, TicketRow};
pub use timeline::{SHOWN_BYTES, TimelineRow};
pub use tokens::{CredentialRow, NewToken, TokenRow};
pub use transitions::{TransitionRow, VersionRow};
pub use triggers::{NewTrigger, TriggerRow};
pub use usage::{UsageChange, UsageRow};
pub use vitals::{Backlog, ServerFacts};
pub use webhooks::{DeadLetter, WebhookRow};
pub use workflows::{
    Among, BuiltinVersion, Listing, NewVersion, Visibility, WorkflowFilter, WorkflowKey,
    WorkflowListRow, WorkflowRow,
};

use crate::{
    committer::Committer,
    connection::{DatabaseUrl, Pool, Primary, Transaction},
    meters::Meters,
    pool_shares::PoolShares,
    quota_cache::QuotaCache,
    tally::Tallies,
};

#[derive(Clone, Debug)]
pub struct Store {
    pool: Pool,
    shares: PoolShares,
    committer: Committer,
    meters: Arc<Meters>,
    quotas: Arc<QuotaCache>,
    tallies: Arc<Tallies>,
}

impl Store {
    /// Connects. Whatever rights the URL's role has, the store uses only those of `clew_app`.
    pub async fn connect(url: &str, settings: &Settings) -> Result<Self> {
        let (url, limit) = (DatabaseUrl::read(url)?, settings.database_timeout);
        let mut primary = Primary::find(&url).await?;
        let checked = tokio::time::timeout(limit, schema::check(&mut primary.connection)).await;
        checked.or(Err(StoreError::Silent(limit)))??;
        let connections = settings.database_connections;
        let pool = Pool::new(url, primary, connections.saturating_add(committer::WRITERS), limit);
        let quotas = Arc::new(QuotaCache::new(settings.quotas()));
        Ok(Self {
            shares: PoolShares::new(connections),
            committer: Committer::spawn(&pool),
            meters: Arc::new(Meters::new()),
            quotas,
            tallies: Tallies::spawn(&pool),
            pool,
        })
    }

    /// Opens a transaction that sees one tenant. Dropping it rolls back.
    pub async fn tenant(&self, id: TenantId) -> Result<TenantTx> {
        self.enter(id, "begin").await
    }

    async fn enter(&self, id: TenantId, begin: &'static str) -> Result<TenantTx> {
        // Spliced in so that the statements share a round trip. A UUID prints as hex and hyphens.
        let enter = format!("set local clew.tenant = '{id}'");
        let span = database_span("transaction");
        span.set("clew.tenant", id);
        let share = self.shares.take(id).await?;
        // Boxed, or each future that might open a transaction would carry 4 KB for it.
        let tx = Box::pin(self.pool.begin(begin, &enter)).await?;
        let (quotas, meters) = (Arc::clone(&self.quotas), Arc::clone(&self.meters));
        Ok(TenantTx { id, tx, quotas, meters, _share: share, _span: span })
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.pool.execute("select").await.map(drop)?)
    }
}

fn database_span(name: &'static str) -> clew_runtime::Span {
    let span = clew_runtime::Span::call(name);
    span.set("db.system.name", "postgresql");
    span
}

#[derive(Debug)]
pub struct TenantTx {
    id: TenantId,
    tx: Transaction,
    quotas: Arc<QuotaCache>,
    meters: Arc<Meters>,
    _share: clew_runtime::Share,
    _span: clew_runtime::Span,
}

impl TenantTx {
    pub fn id(&self) -> TenantId {
        self.id
    }

    /// Goes on in another tenant, for a change to one person in several at once.
    pub async fn switch_to(&mut self, id: TenantId) -> Result<()> {
        if id != self.id {
            sqlx::query!("select set_config('clew.tenant', $1, true)", id.to_string())
                .fetch_one(&mut self.tx)
                .await?;
            self.id = id;
        }
        Ok(())
    }

    /// Returns how many rows it has changed.
    async fn execute(&mut self, query: Query<'_, Postgres, PgArguments>) -> Result<u64> {
        Ok(query.execute(&mut self.tx).await?.rows_affected())
    }

    pub async fn commit(self) -> Result<()> {
        self.tx.commit().await.map_err(|error| StoreError::from(error).unconfirmed())
    }
}
