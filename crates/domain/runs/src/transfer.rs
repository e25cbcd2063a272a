//! Giving a live run to another member. The work goes with it, and its owner's notes and memory do not.

use clew_protocol::{
    Code, EntryKind, Problem, Result, Role, RunAccess, RunTransferred, TransferRun, to_store,
};
use clew_runtime::offload;
use clew_store::{
    Alongside, AnnotationChange, MemberStatus, OwnerChange, RunningBranch, TenantTx, Visit,
};
use clew_workflow::{RunState, Turn};
use serde_json::json;

use crate::{
    Engine,
    amend::{amendment, store_state},
    briefing::{journal_of, keep_journal},
    load::Loaded,
    refusals::{check_idle, retry},
    turn::{Call, Taken},
};

impl Engine {
    pub async fn transfer(
        &self,
        access: RunAccess,
        TransferRun(member): TransferRun,
    ) -> Result<RunTransferred> {
        // Its inputs are its parent's, and its output will be.
        if let Some(branch) = self.summary(access).await?.routing.and_then(|routing| routing.branch)
        {
            return Err(Problem::invalid(format!(
                "This run is a branch, and goes with its parent. Hand over {}.",
                branch.parent
            )));
        }
        self.give_with_branches(access, &member).await
    }

    async fn give_with_branches(&self, access: RunAccess, member: &str) -> Result<RunTransferred> {
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let to =
            tenant.find_member(member).await?.ok_or_else(|| Problem::member_not_found(member))?;
        let to = tenant.member(to).await?;
        // It may have been this same call that made it theirs.
        let is_theirs = tenant.run_owner(access.run).await? == Some(to.id);
        drop(tenant);
        if to.status != MemberStatus::Active || to.role == Role::Auditor {
            let handle = &to.handle;
            let message =
                format!("'{handle}' can have no run. Name an active member who is no auditor.");
            return Err(Problem::invalid(message));
        }
        let withheld = match is_theirs {
            true => Vec::new(),
            false => {
                retry(|| self.give(access, RunAccess { owner: to.id, ..access }, &to.handle))
                    .await?
            }
        };
        Box::pin(self.give_branches(access, member)).await?;
        Ok(RunTransferred { execution_id: access.run, owner_handle: to.handle, withheld })
    }

    /// The live ones. Those that start later are the new owner's anyway.
    async fn give_branches(&self, parent: RunAccess, member: &str) -> Result<()> {
        let mut tenant = self.store.tenant(parent.tenant()).await?;
        let Some(fan_out) = tenant.fan_out(parent.run, None).await? else { return Ok(()) };
        let at = Visit { run: parent.run, number: fan_out.summary.visit };
        let branches = tenant.running_branches(at).await?;
        drop(tenant);
        for RunningBranch { execution_id: run, owner_id: owner } in branches {
            match self.give_with_branches(RunAccess { run, owner, ..parent }, member).await {
                Ok(_) | Err(Problem { code: Code::ExecutionFinished, .. }) => {}
                Err(problem) => return Err(problem),
            }
        }
        Ok(())
    }

    /// A task is presented afresh, for the new owner. Returns the variables that lost a note, or
    /// `None` if the run has to be read again.
    async fn give(
        &self,
        old: RunAccess,
        new: RunAccess,
        handle: &str,
    ) -> Result<Option<Vec<String>>> {
        let Loaded { summary: run, head, state } = self.load(old).await?;
        check_idle(&run)?;
        let (mut state, withheld) = self.without_notes(old, state).await?;
        if state.annex().is_some() {
            let mut journal = journal_of(&state, old.run)?;
            journal.change_owner();
            keep_journal(&mut state, &journal)?;
        }
        let input = json!({"from": run.owner_handle, "to": handle, "withheld": withheld});
        let alongside = |private_before| {
            let change = OwnerChange { by: old.by, from: old.owner, to: new.owner, private_before };
            Alongside { annotation: Some(AnnotationChange::Owner(change)), ..Alongside::default() }
        };
        self.runs.forget(old);
        // An attempt whose outcome is unknown must stay as it is, until somebody recovers the run.
        let is_stored = if state.is_on_task() && run.lock_state.is_none() {
            let write =
                head.superseded(new, EntryKind::Transfer, state.node_id(), to_store(&input)?);
            let open = move |at| Turn::again(state.clone(), at);
            let outcome = self.pretend(new, open.clone()).await?;
            let call = Call::new(new, head, write, open);
            let taken = self.commit_turn(call, outcome, alongside(head.row_version + 1)).await?;
            // The cache is for runs that a step may take on at once, and this one may be locked.
            self.runs.forget(new);
            matches!(taken, Taken::Presented(_))
        } else {
            let mut write = amendment(new, &run, EntryKind::Transfer, Some(&input));
            store_state(&mut write, &mut state);
            let presented_in = run.attempt.map_or(0, |attempt| attempt.sequence());
            self.amend(new, write, &alongside(presented_in)).await?
        };
        if is_stored {
            self.redis.wake_waiters(old.run).await;
        }
        Ok(is_stored.then_some(withheld))
    }

    /// Whoever gives away a run of their own gives its notes with it.
    async fn without_notes(
        &self,
        access: RunAccess,
        mut state: RunState,
    ) -> Result<(RunState, Vec<String>)> {
        let Some(screen) = self.screen_for(access, &state).await? else {
            return Ok((state, Vec::new()));
        };
        if state.awaits_branches() && screen.may_have_shown_notes() {
            let message = "The run's branches may hold its owner's private notes, so it can go to nobody \
                           else until they have ended.";
            return Err(Problem::invalid(message));
        }
        let is_firm = screen.hides_everything()
            || state.programs().any(|program| program.workflow.has_gates())
            || !self.gated_subgraphs(access.for_owner(), &state, None).await?.is_empty();
        offload(move || {
            let withheld = state.withhold(|name, value| screen.without_notes(name, value));
            if state.keeps_notes_for_a_gate() || (is_firm && !withheld.is_empty()) {
                let message = "The run holds its owner's private notes, and a gate may depend on them, so \
                               it can go to nobody else. Stop it, and have the other member start anew.";
                return Err(Problem::new(Code::GateInTheWay, message));
            }
            Ok((state, withheld))
        })
        .await?
    }
}

/// The first history entry whose presentation the caller may read. Those who oversee get them all,
/// through a screen. The owner and a claim have no screen, and so get none that was a former owner's.
pub(crate) async fn first_shown(tenant: &mut TenantTx, access: RunAccess) -> Result<i64> {
    Ok(if access.is_own() || access.claim.is_some() {
        tenant.private_before(access.run).await?
    } else {
        0
    })
}
