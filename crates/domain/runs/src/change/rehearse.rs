//! Trying a draft on the answers of real runs.
//!
//! Each run is played twice, side by side: on its own version, and on the draft. So only what the draft
//! changes shows as a difference.

use std::sync::Arc;

use clew_protocol::{
    Actor, Code, Difference, DifferenceKind, EntryKind, Problem, Rehearsal, Rehearse, Result,
    RunAccess, excerpt,
};
use clew_runtime::offload;
use clew_workflow::{Next, Outcome, Program, Verdict, Workflow};

use super::replay::{Replay, strays};
use crate::Engine;

const DIFFERENCES_PER_RUN: usize = 20;
const SHOWN_CHARS: usize = 4_000;

impl Engine {
    /// Only the caller's own runs: the answers of others are theirs.
    pub async fn rehearse(
        &self,
        actor: Actor,
        Rehearse { workflow, definition, runs }: Rehearse,
    ) -> Result<Vec<Rehearsal>> {
        let compiled = offload(move || Workflow::compile(&definition)).await?;
        let id: Arc<str> = workflow.to_string().into();
        let draft = Program {
            workflow: Arc::new(compiled.map_err(Problem::internal)?),
            version_id: Arc::clone(&id),
            workflow_id: id,
        };
        let tenant = self.store.tenant(actor.tenant);
        let recent = tenant.await?.recent_runs(actor.user, workflow, runs.into()).await?;
        let mut rehearsals = Vec::new();
        for run in recent {
            let mut it = Rehearsal {
                execution_id: run,
                entries: 0,
                differences: Vec::new(),
                cut_short: None,
            };
            it.cut_short = match self.compare(RunAccess::own(actor, run), &draft, &mut it).await {
                Err(problem) if !is_of_the_run(&problem) => return Err(problem),
                result => result.err().map(|problem| problem.message),
            };
            rehearsals.push(it);
        }
        Ok(rehearsals)
    }

    async fn compare(
        &self,
        access: RunAccess,
        draft: &Program,
        rehearsal: &mut Rehearsal,
    ) -> Result<()> {
        let (program, entries) = self.past(access, i64::MAX).await?;
        let latest = self.load(access).await?.state;
        let [mut real, mut drafted] =
            [program, draft.clone()].map(|it| Replay::new(self, access, it, latest.pins()));
        for entry in &entries {
            let stop =
                |why: &str| Err(Problem::invalid(format!("At entry {}, {why}", entry.sequence)));
            if matches!(entry.kind, EntryKind::Fork | EntryKind::Migrate | EntryKind::Recover) {
                return stop("the run was forked, migrated or recovered.");
            }
            let was = real.play(entry).await?;
            if was.as_ref().is_some_and(|outcome| strays(outcome, entry)) {
                return stop(
                    "a note or a subgraph that has changed since sends the run elsewhere.",
                );
            }
            let difference = match (drafted.play(entry).await, was) {
                (Err(problem), _) if !is_of_the_run(&problem) => return Err(problem),
                (Err(problem), _) => {
                    Some((DifferenceKind::Refusal, "accepted".into(), problem.message))
                }
                (Ok(Some(would_be)), Some(was)) => difference(&was, &would_be),
                _ => None,
            };
            rehearsal.entries += 1;
            let Some((kind, was, would_be)) = difference else { continue };
            let node_id = real.state.node_id().to_owned();
            let has_parted = kind == DifferenceKind::Refusal || drafted.state.node_id() != node_id;
            let [was, would_be] =
                [was, would_be].map(|text| excerpt(&text, SHOWN_CHARS).into_owned());
            let is_new = |old: &Difference| (old.kind, &old.node_id) != (kind, &node_id);
            if has_parted || rehearsal.differences.iter().all(is_new) {
                rehearsal.differences.push(Difference {
                    sequence: entry.sequence,
                    node_id,
                    kind,
                    was,
                    would_be,
                });
            }
            if has_parted {
                return stop("the draft parts from the run, so the later answers do not fit it.");
            }
            if rehearsal.differences.len() == DIFFERENCES_PER_RUN {
                return stop("there are differences enough.");
            }
        }
        Ok(())
    }
}

fn is_of_the_run(problem: &Problem) -> bool {
    !matches!(problem.code, Code::Unavailable | Code::Internal | Code::Overloaded)
}

fn difference(was: &Outcome, would_be: &Outcome) -> Option<(DifferenceKind, String, String)> {
    if let Verdict::Refused(refusal) = &would_be.verdict {
        return Some((DifferenceKind::Refusal, "accepted".into(), refusal.errors.join("\n")));
    }
    let [old, new] = [was, would_be].map(|outcome| outcome.path.join(" → "));
    if old != new {
        return Some((DifferenceKind::Route, old, new));
    }
    let [old, new] = [was, would_be].map(|outcome| match &outcome.next {
        Next::Task(task) => format!("{}\n{}", task.directive, task.completion_condition),
        Next::Blocked(failure) => failure.message.clone(),
        Next::Completed => String::new(),
    });
    (old != new).then_some((DifferenceKind::Directive, old, new))
}
