//! What each kind of job does. An event is sent at least once, and a notice at most once.

use clew_delivery::{Channels, Message, Purpose, SendError, Undelivered};
use clew_privacy::Redactor;
use clew_protocol::{Result, excerpt, links};
use clew_runtime::{METRICS, Span};
use clew_store::{EventJob, Job, JobOutcome, NoticeJob, Text, WaitingRun, Work};

use crate::Worker;

const MAX_LABEL_CHARS: usize = 1000;

impl Worker {
    /// `None` if the job is left for another try, or for a newer release.
    pub(crate) async fn perform(&self, job: Job) -> Option<JobOutcome> {
        let work = job.work.as_ref()?;
        let span = Span::consume(job.traceparent.as_deref(), "deliver");
        let (kind, outcome) = match work {
            Work::Event(event) => ("event", Some(span.cover(self.send_event(&job, event)).await)),
            // A problem has been logged where it arose.
            Work::Notice(notice) => {
                ("notice", span.cover(self.send_notice(&job, notice)).await.ok())
            }
            Work::Failing(trigger, Text(reason)) => {
                ("notice", span.cover(self.send_failure(&job, trigger, reason)).await.ok())
            }
            Work::Answered(Text(text)) => {
                ("notice", span.cover(self.send_answer(&job, text)).await.ok())
            }
        };
        span.set("clew.tenant", job.lease.tenant);
        span.set("clew.job.kind", kind);
        let verdict = match outcome {
            Some(JobOutcome::Done) => "done",
            Some(JobOutcome::Dead { .. }) => "dead",
            Some(JobOutcome::Retry { .. }) | None => "retry",
        };
        if !matches!(outcome, Some(JobOutcome::Done)) {
            span.fail();
        }
        METRICS.job(kind, verdict);
        outcome
    }

    async fn send_event(&self, job: &Job, event: &EventJob) -> JobOutcome {
        let Err(Undelivered { error, is_final, retry_after }) =
            self.courier.announce(job.lease, job.receiver.into(), event).await
        else {
            return JobOutcome::Done;
        };
        match self.backoff.wait(job.failures, retry_after) {
            Some(after) if !is_final => JobOutcome::Retry { after, error: error.message },
            _ => {
                let (tenant, webhook) = (job.lease.tenant, job.receiver);
                tracing::info!(%tenant, %webhook, %error, "an event became a dead letter");
                JobOutcome::Dead { error: error.message }
            }
        }
    }

    async fn send_notice(&self, job: &Job, notice: &NoticeJob) -> Result<JobOutcome> {
        let channels = self.courier.channels(job.lease.tenant, job.receiver.into()).await?;
        if channels.is_empty() {
            return Ok(JobOutcome::Done);
        }
        // Before the notice is marked as begun, after which a failure would lose it.
        let sent = (&[notice.run][..], i64::MAX);
        let redactor =
            self.privacy.redactor_for(job.lease.tenant, sent, Default::default()).await?;
        let mut tenant = self.store.tenant(job.lease.tenant).await?;
        let Some(run) = tenant.begin_notice(job.lease).await? else { return Ok(JobOutcome::Done) };
        tenant.commit().await?;

        let page = format!("{}{}", self.public_url, links::inbox(notice.run));
        Ok(self.notify(job, &channels, &message(notice, &run, &redactor, &page)).await)
    }

    /// Unlike a run's notice, it is sent again after a crash, since nothing else would say it.
    async fn send_failure(&self, job: &Job, trigger: &str, reason: &str) -> Result<JobOutcome> {
        let tenant = job.lease.tenant;
        let channels = self.courier.channels(tenant, job.receiver.into()).await?;
        if channels.is_empty() {
            return Ok(JobOutcome::Done);
        }
        let redactor = self.privacy.redactor_for(tenant, (&[], 0), Default::default()).await?;
        let (reason, page) = (redactor.text(reason), links::trigger(&trigger.parse()?));
        let reason = excerpt(&reason, MAX_LABEL_CHARS);
        let text = format!(
            "The trigger {trigger} has failed: {reason}

{}{page}",
            self.public_url
        );
        Ok(self.notify(job, &channels, &Message::plain(Purpose::Trigger, None, text)).await)
    }

    async fn send_answer(&self, job: &Job, text: &str) -> Result<JobOutcome> {
        let channels = self.courier.channels(job.lease.tenant, job.receiver.into()).await?;
        Ok(self
            .notify(job, &channels, &Message::plain(Purpose::Confirmation, None, text.into()))
            .await)
    }

    async fn notify(&self, job: &Job, channels: &Channels, message: &Message) -> JobOutcome {
        let (mut may_have_arrived, mut is_worth_a_retry) = (false, false);
        for sent in self.courier.notify(channels, message).await {
            may_have_arrived |= sent.result.as_ref().err().is_none_or(SendError::may_have_arrived);
            is_worth_a_retry |= sent.result.as_ref().is_err_and(SendError::is_safe_to_retry);
            if let Err(error) = sent.result {
                tracing::info!(run = ?message.run, sent.channel, %error, "a notice was not delivered");
            }
        }
        match self.backoff.wait(job.failures, None) {
            Some(after) if is_worth_a_retry && !may_have_arrived => {
                JobOutcome::Retry { after, error: "No channel could be reached.".into() }
            }
            _ => JobOutcome::Done,
        }
    }
}

fn message(notice: &NoticeJob, run: &WaitingRun, redactor: &Redactor, page: &str) -> Message {
    let (purpose, still) =
        if notice.is_reminder { (Purpose::Reminder, " still") } else { (Purpose::Gate, "") };
    let mut text = format!("A run of {} is{still} waiting for you", run.workflow_slug);
    text += &match &notice.label {
        Some(Text(label)) => format!(": {}\n", excerpt(label, MAX_LABEL_CHARS)),
        None => ".\n".into(),
    };
    text += &format!("\nRun: {}", notice.run);
    if let Some(Text(task)) = &run.task {
        text += &format!("\nTask: {}", redactor.text(task));
    }
    if let Some(Text(note)) = run.note.as_ref().filter(|Text(note)| !note.is_empty()) {
        text += &format!("\nThe agent's note: {}", redactor.text(note));
    }
    // An approval's label has the link to its own page.
    if !run.awaits_approval {
        text += &format!("\n\n{page}");
    }
    Message::plain(purpose, Some(notice.run), text)
}
