//! Answering a step, once, however often the call is made.

use std::sync::Arc;

use clew_json::Json;
use clew_protocol::{
    EntryKind, ExecutionId, Presentation, Problem, Result, RunAccess, Step, to_store,
};
use clew_runtime::{AttemptOutcome, METRICS, Tries, is_large, offload_if_large};
use clew_store::{AuditKind, PastAttempt, RunRow, RunWrite};
use clew_workflow::{GatedSubgraphs, Terms, Turn};

use crate::{
    Engine,
    attempt_lock::LockEnd,
    briefing::has_journal,
    fingerprint::{fingerprint, is_rounded_fingerprint},
    hosted::has_lost_claim,
    pin_lock::Key,
    receipt::KeptTexts,
    refusals::{conflict, contended, locked, stale},
    run::{Head, Run},
    turn::Call,
};

/// What the history keeps of the answer to a lock node.
const REDACTED_PIN: &str = r#"{"pin":"[redacted]"}"#;

/// A step, with what makes it the same call as another.
struct Submission {
    step: Step,
    fingerprint: Vec<u8>,
}

impl Submission {
    fn new(step: Step) -> Arc<Self> {
        Arc::new(Self { fingerprint: fingerprint(&step), step })
    }

    /// The text that the input was decoded from, if that is what the step takes.
    async fn input(&self, run: &Arc<Run>) -> Result<Json> {
        let Step { input, input_text, .. } = &self.step;
        let Some(text) = input_text.clone() else { return Ok(input.clone()) };
        // The first to ask links the whole schema.
        let bytes = if run.state.has_costly_schemas() { usize::MAX } else { 0 };
        let (run, input) = (Arc::clone(run), input.clone());
        offload_if_large(bytes, move || if run.state.takes_text(&input) { text } else { input })
            .await
    }
}

impl Engine {
    pub async fn step(
        self: &Arc<Self>,
        access: RunAccess,
        step: Step,
    ) -> Result<Box<Presentation>> {
        let attempt = Some(step.attempt);
        let submission = offload_if_large(step.input.footprint(), || Submission::new(step)).await?;

        // Only success is taken from the cache, since the commit's guard has confirmed it. Any
        // other result is decided again below, on what the database has now.
        if let Some(run) = self.runs.get(access).filter(|run| run.head.attempt == attempt)
            && let Ok(Some(answer)) = self.submit(access, run, &submission, None).await
        {
            return Ok(answer);
        }
        // Boxed, so that a warm step's future need not have room for all of this.
        Box::pin(self.step_afresh(access, &submission)).await
    }

    async fn step_afresh(
        self: &Arc<Self>,
        mut access: RunAccess,
        submission: &Arc<Submission>,
    ) -> Result<Box<Presentation>> {
        let (id, attempt) = (access.run, submission.step.attempt);
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let mut tenant = self.store.tenant(access.tenant()).await?;
            if access.claim.is_some() {
                // The run may have been handed over since it was claimed.
                access.owner = tenant.run_owner(id).await?.unwrap_or(access.owner);
            }
            let row = tenant
                .run(access.owner, id)
                .await?
                .ok_or_else(|| Problem::step_run_not_found(id))?;
            let is_lost = has_lost_claim(&mut tenant, access).await?;
            if row.attempt != Some(attempt) {
                let past = tenant.past_attempt(id, attempt).await?;
                drop(tenant);
                if let Some(PastAttempt::Answered { by, was_claimed, .. }) = past
                    && by != access.by.credential
                    && (was_claimed || access.claim.is_some())
                {
                    // Another's receipt would tell this caller that the step was theirs.
                    return Err(if is_lost { Problem::claim_lost() } else { conflict(id) });
                }
                return match answered_in(id, past, submission).await {
                    Ok(entry) => {
                        let receipt = self.receipt(access, entry).await?;
                        self.tally(access, AuditKind::StepAttempt, None);
                        METRICS.attempt(AttemptOutcome::Replayed);
                        Ok(receipt.replay())
                    }
                    Err(_) if is_lost => Err(Problem::claim_lost()),
                    Err(refusal) => Err(self.with_stale_nudge(access, row.attempt, refusal).await),
                };
            }
            drop(tenant);
            if row.is_attempt_locked {
                let fingerprint = Some(&*submission.fingerprint);
                match self.await_attempt_lock(access, attempt.uuid(), fingerprint).await? {
                    LockEnd::Settled => continue,
                    LockEnd::OutcomeUnknown => return Err(Problem::outcome_unknown(id)),
                }
            }
            if is_lost {
                return Err(Problem::claim_lost());
            }
            if row.is_withdrawn {
                return Err(stale(id, "This run's workflow version has been withdrawn."));
            }
            if let Some(answer) = self.submit_to_stored(access, row, submission).await? {
                return Ok(answer);
            }
        }
        Err(contended())
    }

    async fn submit_to_stored(
        self: &Arc<Self>,
        access: RunAccess,
        row: RunRow,
        submission: &Arc<Submission>,
    ) -> Result<Option<Box<Presentation>>> {
        let Step { teleport_to, input, .. } = &submission.step;
        let shut = if row.is_locked { self.shut_lock(access).await? } else { None };
        if shut.as_ref().is_some_and(|lock| lock.node_id.is_none() || teleport_to.is_some()) {
            return Err(locked(access.run));
        }
        let (head, state) = (Head::of(&row), self.restore(access.tenant(), row).await?);
        let key = match state.is_on_lock() {
            true => Some(self.key(access, shut, input.node()).await?),
            false => None,
        };
        let run = Arc::new(Run { head, state, kept: KeptTexts::default() });
        self.submit(access, run, submission, key).await
    }

    /// `None` if the run has to be read again.
    async fn submit(
        self: &Arc<Self>,
        access: RunAccess,
        run: Arc<Run>,
        submission: &Arc<Submission>,
        key: Option<Key>,
    ) -> Result<Option<Box<Presentation>>> {
        let (head, step) = (run.head, &submission.step);
        if run.state.is_in_subgraph()
            && Box::pin(self.is_in_withdrawn_subgraph(access.tenant(), &run.state)).await?
        {
            let why = "The version of the subgraph that this run is in has been withdrawn.";
            return Err(stale(access.run, why));
        }
        self.check_answerer(access, head, &run.state).await?;
        let kind = if step.teleport_to.is_some() { EntryKind::Teleport } else { EntryKind::Step };
        let mut write = RunWrite::new(access, head.row_version, kind);
        write.use_up(Some(step.attempt));
        write.entry.fingerprint = Some(submission.fingerprint.clone());
        write.entry.node_id = Some(run.state.node_id().into());
        let mut input = match kind == EntryKind::Step && key.is_none() {
            true => Some(submission.input(&run).await?),
            false => None,
        };
        let (mut journal, mut terms) = (None, None);
        if has_journal(&run.state) {
            let screened = Box::pin(self.screen(access, &run.state, input)).await?;
            (journal, input, terms) = (Some(screened.journal), screened.input, screened.terms);
        }
        write.entry.terms =
            terms.iter().find(|it| **it != Terms::default()).map(to_store).transpose()?;
        write.entry.input = match input.clone() {
            Some(input) => {
                Some(offload_if_large(input.footprint(), move || input.to_bytes()).await?)
            }
            None => (kind == EntryKind::Step).then(|| REDACTED_PIN.into()),
        };

        let mut gated = GatedSubgraphs::new();
        if kind == EntryKind::Teleport {
            gated = Box::pin(self.gated_subgraphs(access.for_owner(), &run.state, None)).await?;
        }
        let is_heavy = is_large(step.input.footprint())
            || run.state.has_costly_schemas()
            || kind == EntryKind::Teleport;
        let (verdict, pin_lock) = key.map_or((None, None), |key| (Some(key.verdict), key.change));
        let (kept, audience, target) =
            (run.kept.clone(), step.audience.clone(), step.teleport_to.clone());
        let open = move |at| match (&target, &verdict, run.state.clone()) {
            (Some(target), _, state) => Turn::teleport(state, target, gated.clone(), at),
            (None, Some(verdict), state) => Turn::unlock(state, verdict.clone(), at),
            (None, None, state) => Turn::answer(state, input.clone().unwrap_or_default(), at)
                .under(terms.clone().unwrap_or_default()),
        };
        let call = Call::new(access, head, write, open);
        self.take_turn(Call { audience, kept, journal, pin_lock, is_heavy, ..call }).await
    }
}

/// For a call whose attempt is not the one that the run waits on: the entry that has its receipt.
async fn answered_in(
    run: ExecutionId,
    past: Option<PastAttempt>,
    submission: &Arc<Submission>,
) -> Result<i64> {
    match past.ok_or_else(|| Problem::step_attempt_invalid(run))? {
        PastAttempt::Answered { fingerprint, answered_in, .. } => {
            let again = Arc::clone(submission);
            let is_same = move || {
                fingerprint == again.fingerprint
                    || is_rounded_fingerprint(&fingerprint, &again.step)
            };
            let is_same = offload_if_large(submission.step.input.footprint(), is_same).await?;
            is_same.then_some(answered_in).ok_or_else(|| conflict(run))
        }
        PastAttempt::Superseded => {
            Err(stale(run, "The run has ended or moved on since this step was presented."))
        }
    }
}
