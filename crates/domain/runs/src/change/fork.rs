//! A new run, from where an old one once stood.

use std::sync::Arc;

use clew_library::Reference;
use clew_protocol::{
    Actor, Code, EntryKind, ExecutionId, Intervened, InterventionOutcome, Placement, Problem,
    Result, RunAccess, StartAttemptId, VersionId, to_store,
};
use clew_runtime::offload;
use clew_store::{Again, AnnotationChange, HoldChanges, PreparedStart, Routing, RunWrite};
use clew_workflow::{NoteUse, RunState, Transplanted};

use super::{
    EARLIER_PROTECTED,
    replay::{Forked, Replay},
    unconfirmed,
};
use crate::{
    Engine,
    briefing::inherit,
    holds::{Handover, Onward},
    hosted::place,
    load::Loaded,
    run::Head,
};

impl Engine {
    /// The new run belongs to the owner of the old one, and presents again the step that the
    /// history entry `step` answered. If that is a parallel node, only the branches `again` may run.
    pub(crate) async fn fork(
        self: &Arc<Self>,
        access: RunAccess,
        step: i64,
        confirmed: &[String],
        again: Option<Again>,
    ) -> Result<Option<Intervened>> {
        let Loaded { summary, state: latest, head } = self.load(access).await?;
        if head.branch().is_some() && self.may_have_shown_notes(access).await? {
            return Err(Problem::invalid(
                "This branch may hold notes, which only its parent's workflow shows how to keep \
                 private. Fork its parent, or run the branch again from there.",
            ));
        }
        let (owner, source) = (access.for_owner(), access.run);
        if step > summary.row_version {
            let message =
                format!("`step`: the run's history ends at entry {}.", summary.row_version);
            return Err(Problem::invalid(message));
        }
        let Replay { state, has_passed_a_lock, shown_with, .. } =
            self.rebuild(access, step, (latest.pins(), 0)).await?;
        let notes = self.recall(owner, shown_with, NoteUse::Shown).await?;
        if state.is_complete() {
            return Err(Problem::invalid("The run had ended by then. Choose an earlier `step`."));
        }
        let version: VersionId = state.program().version_id.parse().map_err(Problem::internal)?;
        let Transplanted { mut state, mut objections } = offload(|| state.forked()).await?;
        objections.extend(has_passed_a_lock.then(|| "It begins beyond a lock.".to_owned()));

        let mut tenant = self.store.tenant(owner.tenant).await?;
        let workflow =
            self.library.locate(&mut tenant, owner, &Reference::Id(summary.workflow)).await?;
        if tenant.is_withdrawn(version).await? {
            let message = "An administrator has withdrawn the version that the run was on then.";
            return Err(Problem::new(Code::VersionWithdrawn, message));
        }
        let spend_limit = tenant.limit_over(source).await?;
        let is_earlier = tenant.is_superseded_and_protected(version).await?;
        drop(tenant);
        if self.is_in_withdrawn_subgraph(owner.tenant, &state).await? {
            let message = "An administrator has withdrawn the subgraph that the run was in then.";
            return Err(Problem::new(Code::VersionWithdrawn, message));
        }
        objections.extend(is_earlier.then(|| EARLIER_PROTECTED.to_owned()));
        objections.extend(self.weaker_than_today(owner, &state, workflow.version).await?);
        if let Some(held_back) = unconfirmed(source, &objections, confirmed) {
            return Ok(Some(held_back));
        }

        let Routing { home, priority, .. } = summary.routing.unwrap_or_default();
        self.check_pools(access, home).await?;
        self.quota.admit(&self.store, owner.tenant).await?;
        let run = ExecutionId::generate();
        inherit(&mut state, run, &latest)?;
        let id = StartAttemptId::for_run(run);
        let request = to_store(&Forked { from_execution_id: source, step, confirmed: objections })?;
        let access = RunAccess { run, ..access };
        let mut write = RunWrite::new(access, 0, EntryKind::Fork);
        write.entry.attempt_id = Some(id.uuid());
        write.entry.input = Some(request);
        summary.note.into_iter().for_each(|note| write.set_note(&note.0));
        let routing =
            place(&mut write, Placement { pool: home, priority: Some(priority), spend_limit });
        let start = PreparedStart {
            run,
            workflow: workflow.id,
            version,
            parent: None,
            request: b"{}".into(),
        };
        self.store.prepare_start(owner, id, start, None).await?;

        let head = Head { routing, ..Head::default() };
        let holds = HoldChanges { again: again.map(Box::new), ..HoldChanges::default() };
        // Without its former owners, a transfer and a fork would make somebody else the starter.
        let annotation = Some(AnnotationChange::ForkOf(source));
        let handover = Handover {
            access,
            head,
            write,
            state,
            holds,
            onward: Onward::Quietly,
            notes,
            annotation,
        };
        Ok(self
            .hand_over(handover)
            .await?
            .map(|_| Intervened::new(run, InterventionOutcome::Forked)))
    }

    /// Starting anew would meet all of today's gates, and so must a fork.
    async fn weaker_than_today(
        &self,
        owner: Actor,
        state: &RunState,
        current: VersionId,
    ) -> Result<Vec<String>> {
        let mut pairs =
            vec![(current, state.program().version_id.parse().map_err(Problem::internal)?)];
        for (graph_id, pinned) in state.pins().subgraphs() {
            match self.current_program(owner, state.program(), graph_id).await {
                Ok(today) => {
                    let [today, pinned] = [&*today.version_id, pinned]
                        .map(|it| it.parse().map_err(Problem::internal));
                    pairs.push((today?, pinned?));
                }
                Err(Problem { code: Code::WorkflowNotFound | Code::VersionWithdrawn, .. }) => {}
                Err(problem) => return Err(problem),
            }
        }
        let mut found = Vec::new();
        for (today, then) in pairs.into_iter().filter(|(today, then)| today != then) {
            let then = self.library.program(owner.tenant, then).await?.workflow;
            found.extend(self.library.weakenings_between(owner, today, then).await?);
        }
        Ok(found)
    }
}
