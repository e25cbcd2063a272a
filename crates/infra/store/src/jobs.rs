//! The outbox. A job is leased, worked on outside any transaction, and then settled.

use std::time::Duration;

use clew_protocol::{Ended, ExecutionId, JobId, RunEvent, TenantId, Timestamp, WorkflowId};
use serde::{
    Deserialize,
    de::{IntoDeserializer, value},
};
use uuid::Uuid;

use crate::{Result, Sealed, Store, TenantTx, Text};

/// The right to work on a job, until someone else leases it.
#[derive(Clone, Copy, Debug, sqlx::Type)]
#[sqlx(type_name = "job_lease")]
pub struct JobLease {
    pub tenant: TenantId,
    pub id: JobId,
    fence: i32,
}

#[derive(Debug)]
pub struct Job {
    pub lease: JobLease,
    /// A webhook's id or a person's.
    pub receiver: Uuid,
    pub failures: usize,
    /// Of the commit that left the job, if that was in a trace.
    pub traceparent: Option<String>,
    /// `None` if only a newer release knows how to do it.
    pub work: Option<Work>,
}

#[derive(Debug)]
pub enum Work {
    Event(EventJob),
    Notice(NoticeJob),
    /// A notice that the trigger of this name fails, and why.
    Failing(String, Text),
    /// A notice of how a request for a confirmation was answered.
    Answered(Text),
}

#[derive(Debug)]
pub struct EventJob {
    pub event: RunEvent,
    pub at: Timestamp,
    pub run: ExecutionId,
    pub sequence: i64,
    pub workflow: Option<WorkflowId>,
    /// Where the run stood. A run that has completed stands nowhere, and one that has failed does.
    pub node_id: Option<String>,
    pub end_node_id: Option<String>,
    /// `None` if the webhook has been deleted.
    pub endpoint: Option<Sealed>,
    /// Whether the webhook is disabled.
    pub is_disabled: bool,
}

impl EventJob {
    /// How the run has ended, if that is the event.
    pub fn ended(&self) -> Option<Ended> {
        match self.event {
            RunEvent::Completed if self.node_id.is_some() => Some(Ended::Failed),
            RunEvent::Completed => Some(Ended::Completed),
            RunEvent::Stopped => Some(Ended::Stopped),
            RunEvent::Started | RunEvent::Waiting => None,
        }
    }
}

#[derive(Debug)]
pub struct NoticeJob {
    pub is_reminder: bool,
    pub run: ExecutionId,
    pub label: Option<Text>,
}

/// What a notice says of the run that waits.
#[derive(Debug)]
pub struct WaitingRun {
    pub workflow_slug: String,
    pub note: Option<Text>,
    /// Its first line.
    pub task: Option<Text>,
    pub awaits_approval: bool,
}

#[derive(Debug)]
pub enum JobOutcome {
    Done,
    Retry { after: Duration, error: String },
    Dead { error: String },
}

/// How many jobs one worker may have in hand.
#[derive(Clone, Copy, Debug)]
pub struct JobLimits {
    pub in_all: u16,
    pub per_tenant: u16,
    pub per_receiver: u16,
}

impl Store {
    /// Tops up a worker that already has jobs for the `held` receivers, one entry for each job.
    pub async fn lease_jobs(
        &self,
        lease: Duration,
        limits: JobLimits,
        held: impl Iterator<Item = (TenantId, Uuid)>,
    ) -> Result<Vec<Job>> {
        let (tenants, receivers): (Vec<_>, Vec<_>) =
            held.map(|(tenant, receiver)| (tenant.uuid(), receiver)).unzip();
        let room = limits.in_all.saturating_sub(tenants.len().try_into().unwrap_or(u16::MAX));
        if room == 0 {
            return Ok(Vec::new());
        }
        let jobs = sqlx::query!(
            r#"select tenant_id as "tenant!: TenantId", id as "id!: JobId", fence as "fence!",
                      kind as "kind!", receiver_id as "receiver!",
                      execution_id as "run!: ExecutionId", sequence as "sequence!",
                      workflow_id as "workflow: WorkflowId", node_id, gate_label as "label: Text",
                      created_at as "at!: Timestamp", failures as "failures!",
                      traceparent, end_node_id, secret_name, key_id, ciphertext,
                      is_disabled as "is_disabled!"
               from claim_jobs($1, $2, $3, $4, $5, $6)"#,
            lease.as_secs_f64(),
            i32::from(room),
            i32::from(limits.per_tenant),
            i32::from(limits.per_receiver),
            &tenants,
            &receivers,
        )
        .map(|row| {
            let notice = |is_reminder| {
                Work::Notice(NoticeJob { is_reminder, run: row.run, label: row.label.clone() })
            };
            let work = match row.kind.as_str() {
                "gate.notice" => Some(notice(false)),
                "gate.reminder" => Some(notice(true)),
                "trigger.failing" => {
                    row.node_id.zip(row.label).map(|(name, reason)| Work::Failing(name, reason))
                }
                "confirmation.answer" => row.label.map(Work::Answered),
                kind => event_named(kind).map(|event| {
                    Work::Event(EventJob {
                        event,
                        at: row.at,
                        run: row.run,
                        sequence: row.sequence,
                        workflow: row.workflow,
                        node_id: row.node_id,
                        end_node_id: row.end_node_id,
                        endpoint: Sealed::joined(row.secret_name, row.key_id, row.ciphertext),
                        is_disabled: row.is_disabled,
                    })
                }),
            };
            Job {
                lease: JobLease { tenant: row.tenant, id: row.id, fence: row.fence },
                receiver: row.receiver,
                failures: row.failures.try_into().unwrap_or(0),
                traceparent: row.traceparent,
                work,
            }
        });
        Ok(jobs.fetch_all(&self.pool).await?)
    }

    pub async fn renew_job_leases(&self, leases: &[JobLease], lease: Duration) -> Result<()> {
        sqlx::query!("select renew_job_leases($1, $2)", leases as _, lease.as_secs_f64())
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// An outcome whose lease was lost is ignored, so this is safe to repeat.
    pub async fn settle_jobs(&self, outcomes: &[(JobLease, JobOutcome)]) -> Result<()> {
        let columns = outcomes.iter().map(|(lease, outcome)| match outcome {
            JobOutcome::Done => (*lease, None, None),
            JobOutcome::Retry { after, error } => {
                (*lease, Some(&**error), Some(after.as_secs_f64()))
            }
            JobOutcome::Dead { error } => (*lease, Some(&**error), None),
        });
        let (leases, errors, waits): (Vec<_>, Vec<_>, Vec<_>) = columns.collect();
        sqlx::query!("select settle_jobs($1, $2, $3)", leases as _, errors as _, waits as _)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Returns whether there may be more.
    pub async fn delete_old_dead_letters(&self, at_most: i32) -> Result<bool> {
        let deleted = sqlx::query_scalar!("select delete_old_dead_letters($1)", at_most);
        Ok(deleted.fetch_one(&self.pool).await? == Some(at_most.into()))
    }
}

impl TenantTx {
    /// Records that a notice is about to go out. `None` means that it must not: the wait is over,
    /// the lease was lost, or an earlier worker got this far.
    pub async fn begin_notice(&mut self, lease: JobLease) -> Result<Option<WaitingRun>> {
        let run = sqlx::query_as!(
            WaitingRun,
            r#"update jobs j set has_begun = true
               from executions e
               left join workflows w on (w.tenant_id, w.id) = ($1, e.workflow_id)
               left join builtin_versions b on b.id = e.version_id
               where (j.tenant_id, j.id, j.fence) = ($1, $2, $3) and not j.has_begun
                 and (e.tenant_id, e.id, e.wait_began) = ($1, j.execution_id, j.sequence)
                 and e.completed_at is null
               returning coalesce(w.slug, b.slug, '') as "workflow_slug!", e.note as "note: _",
                   (select task from annotations where (tenant_id, execution_id) = ($1, e.id))
                       as "task: _",
                   exists (select from holds where (tenant_id, execution_id, visit) = ($1, e.id, j.sequence)
                             and approvers is not null) as "awaits_approval!""#,
            self.id.uuid(),
            lease.id.uuid(),
            lease.fence,
        );
        Ok(run.fetch_optional(&mut self.tx).await?)
    }
}

fn event_named(name: &str) -> Option<RunEvent> {
    RunEvent::deserialize(IntoDeserializer::<value::Error>::into_deserializer(name)).ok()
}
