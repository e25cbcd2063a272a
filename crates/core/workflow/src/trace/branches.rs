//! The branches of a parallel node, in a trace. They run in turn.

use super::{Difference, Mode, Sandbox, Trace, TraceStep};
use crate::run::{BranchEnd, BranchStatus, Ending, FanOut, Join, RunState};

impl Sandbox {
    /// Also returns the branches' traces, as they were recorded.
    pub(super) fn run_branches(
        &mut self,
        (state, fan_out): (&RunState, &FanOut),
        step: &TraceStep,
        mode: Mode,
    ) -> Result<(Join, Vec<Trace>), Difference> {
        let error = step.input.get("error").and_then(|it| it.as_str()).map(Into::into);
        let (given, needed) = (step.branches.len(), fan_out.items.len());
        if given != needed && error.is_none() {
            return Err(Difference::Branches { given, needed });
        }
        let mut join = state.begin_join(needed, step.result == Some(Ending::Expired), error);
        let mut recorded = Vec::new();
        for (index, trace) in step.branches.iter().enumerate() {
            let (end, trace) = self.run_branch(fan_out, index, trace, mode)?;
            join.add(end);
            recorded.push(trace);
        }
        Ok((join, recorded))
    }

    fn run_branch(
        &mut self,
        FanOut { plan, items, .. }: &FanOut,
        index: usize,
        trace: &Trace,
        mode: Mode,
    ) -> Result<(BranchEnd, Trace), Difference> {
        let unstarted = BranchEnd {
            execution_id: None,
            status: if trace.stopped { BranchStatus::Stopped } else { BranchStatus::Failed },
            output: Some(Default::default()),
            error: trace.error.clone(),
            clearance: None,
        };
        let has_no_run = trace.execution_id.is_none() && trace.steps.is_empty();
        if has_no_run && (trace.stopped || trace.error.is_some()) {
            return Ok((unstarted, trace.clone()));
        }
        let too_many = Difference::Branches { given: index + 1, needed: items.len() };
        let (call, item) = plan.call(index).zip(items.get(index)).ok_or(too_many)?;
        let mut branch = self.for_branch(&call.graph_id, trace.execution_id.clone());
        let finished = Trace { finished: Some(!trace.stopped), ..trace.clone() };
        let played = branch.play(&finished, branch.launch_of(plan, (call, item)), mode);
        let (last, recorded) =
            played.map_err(|mismatch| Difference::InBranch(index, Box::new(mismatch)))?;
        let execution_id = Some(self.take_over_from(branch));
        let status = match last.is_complete() {
            true if last.has_failed() => BranchStatus::Failed,
            true => BranchStatus::Completed,
            false => BranchStatus::Stopped,
        };
        let output = Some(last.output().unwrap_or_default());
        let clearance = last.clearance().filter(|_| last.is_complete());
        let recorded = Trace { stopped: !last.is_complete(), ..recorded };
        Ok((BranchEnd { execution_id, status, output, error: None, clearance }, recorded))
    }
}
