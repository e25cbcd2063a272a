//! Entering a child workflow, and returning from it.

use std::sync::Arc;

use clew_json::{Node, js};

use super::{
    Next,
    machine::{Flow, Machine, Stop},
    state::Frame,
};
use crate::{
    definition::{ERROR, Mapping, Subgraph},
    limits::{Budget, Limit, MAX_JSON_DEPTH, MAX_SUBGRAPH_DEPTH},
    path::{Miss, Path},
    scope::TASK,
    variables::{Datum, Variables},
};

impl Machine {
    pub(super) fn enter_subgraph(&mut self, subgraph: &Subgraph) -> Result<Flow, Stop> {
        if self.state.children.len() >= MAX_SUBGRAPH_DEPTH {
            return Err(Limit::SubgraphDepth.into());
        }
        let id = subgraph.graph_id.as_str();
        let cannot_run =
            |reason: &str| Stop::failed(format!("The subgraph \"{id}\" cannot run: {reason}"));
        let Some(version) = self.state.pins.subgraph(id).cloned() else {
            return self.pin_late(id)?.map(|()| Flow::Stay).map_err(|reason| cannot_run(&reason));
        };
        let child = self.lookups.child(id, Some(version))?.map_err(|reason| cannot_run(&reason))?;
        let workflow = Arc::clone(&child.program.workflow);
        if !workflow.graph.entry.is_start() {
            return Err(cannot_run("it has no start node."));
        }

        let mut frame = Frame::new(child.program, Some(child.execution_id.into()));
        let call = Arc::clone(&self.state.node().id);
        self.state.frame_mut().outdate(&call);
        let parent = self.state.frame();
        if !parent.program.workflow.has_global(TASK) && !workflow.has_global(TASK) {
            frame.context.set(TASK.into(), parent.context.datum(TASK).cloned());
        }
        for Mapping { from, to } in &subgraph.inputs {
            self.budget.operate(from.as_str().len())?;
            match from.resolve(&parent.scope(&self.environment).deciding()) {
                Err(miss @ Miss::NotAnArray) => {
                    return Err(cannot_run(&format!("its input `{from}` {miss}.")));
                }
                Ok(value) if !workflow.graph.entry.initializes(to.root()) => {
                    self.answered.iter_mut().for_each(|names| {
                        let is_new = names.iter().any(|name| **name == *from.root());
                        names.extend(is_new.then(|| to.root().into()));
                    });
                    assign(&mut frame.context, to, Some(value), &mut self.budget)?;
                }
                _ => {}
            }
        }
        self.state.children.push(frame);
        self.state.unmark_defaults();
        self.leave_start()
    }

    /// Completes the run or, in a subgraph, hands its outputs to the parent and goes on there.
    ///
    /// A failed end fails the node that called its subgraph. If no caller has an `error` connection,
    /// it ends the whole run, since trying that node again would change nothing.
    pub(super) fn end(&mut self) -> Result<Flow, Stop> {
        let has_failed = self.state.node().is_failed_end();
        let is_caught = self.state.frames().any(|frame| frame.node.connections.contains_key(ERROR));
        let Some(mut child) = self.state.children.pop_if(|_| is_caught || !has_failed) else {
            return Ok(Flow::Pause(Next::Completed));
        };
        let parent = self.state.children.last_mut().unwrap_or(&mut self.state.root);
        let node = Arc::clone(&parent.node);
        if parent.context.get(&node.id).is_some_and(|entry| entry.get("subgraphError").is_some()) {
            parent.context.set(Arc::clone(&node.id), None);
        }
        if let Some(Subgraph { outputs, .. }) = node.subgraph() {
            if outputs.iter().any(|mapping| *mapping.from.root() == *child.node.id) {
                let entry = child.final_output().map(Datum::inert);
                self.budget.operate(entry.as_ref().map_or(0, |datum| datum.size))?;
                child.context.set(Arc::clone(&child.node.id), entry);
            }
            for Mapping { from, to } in outputs {
                self.budget.operate(from.as_str().len())?;
                self.answered.iter_mut().for_each(|names| names.push(to.root().into()));
                match from.resolve(&child.scope(&self.environment).deciding()) {
                    Err(Miss::NotAnArray) => {}
                    value => assign(&mut parent.context, to, value.ok(), &mut self.budget)?,
                }
            }
        }
        if has_failed {
            let end = &child.node.id;
            return Err(Stop::failed(format!("The subgraph has ended as failed, at \"{end}\".")));
        }
        parent.take_verdict(&child, &self.environment);
        self.follow_main_output()
    }
}

/// Copies a value to a path, or removes what is there. A path that does not fit is skipped.
pub(super) fn assign(
    context: &mut Variables,
    to: &Path,
    value: Option<Node<'_>>,
    budget: &mut Budget,
) -> Result<(), Limit> {
    let room = MAX_JSON_DEPTH.checked_sub(to.depth()).ok_or(Limit::JsonDepth)?;
    if value.is_some_and(|value| js::nests_deeper_than(value, room)) {
        return Err(Limit::JsonDepth);
    }
    let root = context.datum(to.root()).filter(|_| !to.is_bare());
    budget.operate(root.map_or(0, |root| root.size) + value.map_or(0, js::size))?;
    if let Ok(root) = to.assign(root.map(|root| root.node()), value) {
        context.set(to.root().into(), root.map(Datum::inert));
    }
    Ok(())
}
