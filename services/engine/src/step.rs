//! Answering a step, once, however often the call is made.

use std::sync::Arc;

use clew_json::Json;
use clew_protocol::{
    Actor, AttemptState, Audience, Code, EntryKind, ExecutionId, Problem, Recovery, Step,
};
use clew_runtime::{Tries, is_large, offload_if_large};
use clew_store::{AuditKind, PastAttempt, RunRow, RunWrite};
use clew_telemetry::{AttemptOutcome, METRICS};
use clew_workflow::{Environment, GatedSubgraphs, Turn};

use crate::{
    Engine,
    call::Call,
    claim::{Awaited, conflict, outcome_unknown},
    contended,
    context::has_context,
    control::finished,
    fingerprint::{fingerprint, is_rounded_fingerprint},
    lock::{Key, locked},
    presentation,
    record::children,
    run::{Head, Run},
};

/// What the history keeps of the answer to a lock node.
const REDACTED_PIN: &str = r#"{"pin":"[redacted]"}"#;

/// A step, with what makes it the same call as another.
struct Submission {
    step: Step,
    audience: Audience,
    fingerprint: Vec<u8>,
}

impl Submission {
    fn new(step: Step, audience: Audience) -> Arc<Self> {
        Arc::new(Self { fingerprint: fingerprint(&step), step, audience })
    }

    /// The text that the input was decoded from, if that is what the step takes.
    fn input(&self, run: &Run) -> Json {
        let Step { input, input_text, .. } = &self.step;
        input_text.as_ref().filter(|_| run.state.takes_text(input)).unwrap_or(input).clone()
    }

    fn turn(
        &self,
        run: &Run,
        key: Option<&Result<String, String>>,
        gated: &GatedSubgraphs,
        environment: Environment,
    ) -> Turn {
        let state = run.state.clone();
        match (&self.step.teleport_to, key) {
            (Some(target), _) => Turn::teleport(state, target, gated.clone(), environment),
            (None, Some(key)) => Turn::unlock(state, key.clone(), environment),
            (None, None) => Turn::answer(state, self.input(run), environment),
        }
    }
}

impl Engine {
    pub(crate) async fn step(
        self: &Arc<Self>,
        actor: Actor,
        audience: Audience,
        step: Step,
    ) -> Result<String, Problem> {
        let (id, attempt) = (step.run, step.attempt);
        let submission =
            offload_if_large(step.input.footprint(), move || Submission::new(step, audience))
                .await?;

        // Only success is taken from the cache, since the commit's guard has confirmed it. Any
        // other result is decided again below, on what the database has now.
        if let Some(run) = self.runs.get(actor, id).filter(|run| run.head.attempt == Some(attempt))
            && let Ok(Some(answer)) = self.advance(actor, run, &submission, None).await
        {
            return Ok(answer);
        }
        // Boxed, so that a warm step's future need not have room for all of this.
        Box::pin(self.step_afresh(actor, &submission)).await
    }

    async fn step_afresh(
        self: &Arc<Self>,
        actor: Actor,
        submission: &Arc<Submission>,
    ) -> Result<String, Problem> {
        let Submission { step: Step { run: id, attempt, .. }, ref fingerprint, .. } = **submission;
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let mut tenant = self.store.tenant(actor.tenant).await?;
            let row =
                tenant.run(actor.user, id).await?.ok_or_else(|| Problem::step_run_not_found(id))?;
            if row.attempt != Some(attempt) {
                let past = tenant.past_attempt(id, attempt).await?;
                drop(tenant);
                let receipt = match replay(past, submission).await {
                    Ok(receipt) => receipt,
                    Err(refusal) => {
                        return Err(self.with_stale_nudge(actor, (id, row.attempt), refusal).await);
                    }
                };
                self.tally(actor, AuditKind::StepAttempt, id, None);
                METRICS.attempt(AttemptOutcome::Replayed);
                return Ok(receipt);
            }
            drop(tenant);
            if row.is_claimed {
                match self.await_claim(actor, id, attempt.uuid(), Some(fingerprint)).await? {
                    Awaited::Settled => continue,
                    Awaited::OutcomeUnknown => return Err(outcome_unknown(id)),
                }
            }
            if row.is_withdrawn {
                return Err(stale(id, "This run's workflow version has been withdrawn."));
            }
            if let Some(answer) = self.advance_stored(actor, row, submission).await? {
                return Ok(answer);
            }
        }
        Err(contended())
    }

    async fn advance_stored(
        self: &Arc<Self>,
        actor: Actor,
        row: RunRow,
        submission: &Arc<Submission>,
    ) -> Result<Option<String>, Problem> {
        let Step { run: id, ref teleport_to, .. } = submission.step;
        let shut = if row.is_locked { self.shut_lock(actor, id).await? } else { None };
        if shut.as_ref().is_some_and(|lock| lock.node_id.is_none() || teleport_to.is_some()) {
            return Err(locked(id));
        }
        let run = Run { head: Head::of(id, &row), state: self.restore(actor.tenant, row).await? };
        let run = Arc::new(run);
        let key = match run.state.is_on_lock() {
            true => Some(self.key(actor, id, shut, submission.step.input.node()).await?),
            false => None,
        };
        self.advance(actor, run, submission, key).await
    }

    /// `None` if the run has to be read again.
    async fn advance(
        self: &Arc<Self>,
        actor: Actor,
        run: Arc<Run>,
        submission: &Arc<Submission>,
        key: Option<Key>,
    ) -> Result<Option<String>, Problem> {
        let (head, step) = (run.head, &submission.step);
        if run.state.is_in_subgraph()
            && Box::pin(self.is_in_withdrawn_subgraph(actor.tenant, &run.state)).await?
        {
            return Err(stale(
                head.id,
                "The version of the subgraph that this run is in has been withdrawn.",
            ));
        }
        let kind = if step.teleport_to.is_some() { EntryKind::Teleport } else { EntryKind::Step };
        let mut write = RunWrite::new(actor, head.id, head.row_version, kind);
        write.use_up(step.attempt);
        write.fingerprint = Some(submission.fingerprint.clone());
        write.node_id = Some(run.state.node_id().into());
        let mut screened = None;
        if has_context(&run.state) {
            let input = (kind == EntryKind::Step && key.is_none()).then(|| submission.input(&run));
            screened = Box::pin(self.screen(actor, &run, input)).await?;
        }
        write.terms = screened.as_ref().and_then(|screened| screened.stored_terms());
        write.input = match (kind, &key) {
            _ if screened.is_some() => screened.as_mut().map(|it| std::mem::take(&mut it.json)),
            (EntryKind::Teleport, _) => None,
            (_, Some(_)) => Some(REDACTED_PIN.into()),
            (_, None) => {
                let input = submission.input(&run);
                Some(offload_if_large(input.footprint(), move || input.to_bytes()).await?)
            }
        };

        let mut gated = GatedSubgraphs::new();
        if kind == EntryKind::Teleport {
            gated = Box::pin(self.gated_subgraphs(actor, &run.state, None)).await?;
        }
        let is_heavy = is_large(step.input.footprint())
            || run.state.has_costly_schemas()
            || kind == EntryKind::Teleport;
        let (verdict, lock) = key.map_or((None, None), |key| (Some(key.verdict), key.change));
        let (audience, submission) = (submission.audience.clone(), Arc::clone(submission));
        let open = Arc::new(move |environment| match &screened {
            Some(screened) => screened.turn(environment),
            None => submission.turn(&run, verdict.as_ref(), &gated, environment),
        });
        self.conduct(Call { actor, audience, head, write, lock, unstarted: None, open, is_heavy })
            .await
    }

    /// The step that the run waits on, as it was presented. No node runs.
    pub(crate) async fn current_step(
        &self,
        actor: Actor,
        audience: &Audience,
        id: ExecutionId,
    ) -> Result<String, Problem> {
        let run = self.summary(actor, id).await?;
        let attempt = run.attempt.ok_or_else(|| finished(id))?;
        let program = self.library.program(actor.tenant, run.version).await?;
        let has_subgraphs = program.workflow.subgraph_ids().next().is_some();
        let is_withdrawn = run.is_withdrawn
            || (has_subgraphs && self.find(actor.tenant, id).await?.is_in_withdrawn_subgraph);
        match run.claim_state {
            Some(AttemptState::OutcomeUnknown) => return Ok(presentation::outcome_unknown(id)),
            Some(_) => return Ok(presentation::processing(id, attempt)),
            None if is_withdrawn => {
                let message = "An administrator has withdrawn the workflow version that this run is in, \
                               so its step can no longer be answered.";
                return Err(Problem::new(Code::CurrentPresentationStale, message)
                    .recover_by(Recovery::DiagnoseAndRecover(id)));
            }
            None => {}
        }
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let receipt = tenant.presentation(id, attempt).await?;
        let mut around = children(&mut tenant, id).await?;
        drop(tenant);
        self.library.prompts().freshen(actor.tenant).await?;
        around.server_reminder =
            Some(self.library.prompts().reminder(actor.tenant, audience).await?);

        let trailer_start = usize::try_from(receipt.trailer_start).map_err(Problem::internal)?;
        let mut text = String::from(receipt.text);
        text.truncate(text.floor_char_boundary(trailer_start));
        let text = self.refresh(actor, (id, attempt), text, receipt.provenance.as_deref()).await?;
        Ok(presentation::again(text, &program.workflow, &around))
    }
}

/// Answers a call whose attempt is not the one that the run waits on.
async fn replay(
    past: Option<PastAttempt>,
    submission: &Arc<Submission>,
) -> Result<String, Problem> {
    let (run, again) = (submission.step.run, Arc::clone(submission));
    match past {
        None => Err(Problem::step_attempt_invalid(run)),
        Some(PastAttempt::Answered { fingerprint, receipt })
            if fingerprint == again.fingerprint =>
        {
            Ok(receipt)
        }
        Some(PastAttempt::Answered { fingerprint, receipt }) => {
            let is_same = move || is_rounded_fingerprint(&fingerprint, &again.step);
            let is_same = offload_if_large(submission.step.input.footprint(), is_same).await?;
            is_same.then_some(receipt).ok_or_else(|| conflict(run))
        }
        Some(PastAttempt::Superseded) => {
            Err(stale(run, "The run has ended or moved on since this step was presented."))
        }
    }
}

fn stale(run: ExecutionId, why: &str) -> Problem {
    Problem::new(Code::AttemptStale, format!("{why} Nothing was changed."))
        .recover_by(Recovery::ResendOnce(run))
}
