//! What a past step was given, and what a step would be given.

use clew_briefing::Log;
use clew_library::Reference;
use clew_protocol::{
    Actor, AttemptId, Code, EntryOutcome, ExecutionId, InspectStep, OpenAttempt, Presentation,
    Preview, PreviewRequest, PreviewStep, Problem, Result, RunAccess, StepRecord, Timestamp,
    excerpt, stored,
};
use clew_runtime::offload;
use clew_workflow::{Launch, RunState, Turn};

use super::Briefing;
use crate::{
    Engine,
    receipt::{self, Receipt},
    run::Head,
};

const FULL_TEXT_MILLIS: i64 = 7 * 24 * 60 * 60 * 1000;

impl Engine {
    pub async fn step_record(
        &self,
        access: RunAccess,
        InspectStep { step, governs }: InspectStep,
    ) -> Result<Box<StepRecord>> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        tenant
            .is_live(access.owner, access.run)
            .await?
            .ok_or_else(|| Problem::run_not_found(access.run))?;
        let row = tenant.delivery(access.run, step).await?.ok_or_else(|| {
            let message = "That entry of the run's history presented no step. See its `history`.";
            Problem::new(Code::NotFound, message)
        })?;
        let Receipt { presentation, provenance, .. } =
            receipt::read_one(&mut tenant, access.run, row.sequence).await?;
        drop(tenant);

        let is_recent = Timestamp::now().epoch_millis() - row.at.epoch_millis() < FULL_TEXT_MILLIS;
        let mut text = None;
        if governs && is_recent {
            let (_, shelf) = self.knowledge.current_shelf(access.for_owner()).await?;
            if shelf.policy().log() == Log::Full {
                let redactor = shelf.redactor(&super::random_key());
                text = Some(
                    offload(move || redactor.text(&presentation.to_string()).into_owned()).await?,
                );
            }
        }
        Ok(Box::new(StepRecord {
            step: row.sequence,
            node_id: row.node_id,
            at: row.at,
            answered_in: row.answered_in,
            manifest: provenance.and_then(|provenance| provenance.manifest),
            reads: row.reads.iter().map(stored).collect::<Result<_, _>>()?,
            text,
        }))
    }

    /// As the first step of a run that is started now. Nothing is stored.
    pub async fn preview(
        &self,
        actor: Actor,
        PreviewStep(request, audience): PreviewStep,
    ) -> Result<Box<Preview>> {
        let PreviewRequest { workflow_id, node_id, task, scope, variables, context } = *request;
        let context = self.admit_context(actor, context).await?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let located =
            self.library.locate(&mut tenant, actor, &Reference::parse(&workflow_id)?).await?;
        let generation = tenant.knowledge_state(actor.user).await?.generation;
        drop(tenant);
        let program = self.library.program(actor.tenant, located.runnable()?.version).await?;
        let state = RunState::for_preview(
            program,
            Launch { task, parameters: variables, ..Launch::default() },
            &node_id,
        );
        let state = state.ok_or_else(|| {
            let node = excerpt(&node_id, 100);
            Problem::invalid(format!(
                "`nodeId`: the workflow has no task '{node}'. Name a directive."
            ))
        })?;

        let access = RunAccess::own(actor, ExecutionId::generate());
        let mut outcome = self.pretend(access, move |at| Turn::again(state.clone(), at)).await?;
        let said = (&context, scope.as_ref());
        let journal = self.first_journal((actor, &audience), access.run, said, generation).await?;
        let mut briefing = Briefing { uploads: context, ..self.briefing(access, journal).await? };
        let content = self.content((access, &audience), Head::default(), &outcome, b"").await?;
        let (id, errors) = (AttemptId::presented_at(1), Vec::new());
        let open =
            OpenAttempt { id, node_id, outcome: EntryOutcome::Accepted, errors, advice: None };
        let mut shown = Presentation { run: access.run, open: Some(open), content };
        offload(move || {
            let provenance = briefing.furnish(&mut shown, &mut outcome.state, &[], 1)?;
            let manifest = provenance.and_then(|provenance| provenance.manifest);
            Ok(Box::new(Preview { text: shown.to_string(), manifest }))
        })
        .await?
    }
}
