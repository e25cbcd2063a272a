//! Whose a task is.

use super::Workflow;
use crate::fault::Located;

#[derive(Debug, Default)]
pub struct Assignment {
    /// In place of the run's own.
    pub pool: Option<String>,
    pub(crate) not_by: Vec<Located<String>>,
    /// Whether it takes a new claim, and so a new conversation.
    pub fresh_agent: bool,
}

impl Assignment {
    /// Whoever has answered any of these nodes may not answer this one.
    pub fn not_by(&self) -> Vec<String> {
        self.not_by.iter().map(|node| node.item.clone()).collect()
    }
}

impl Workflow {
    /// The pools that its own tasks and branches name, each as often as it is named.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        let nodes = || self.graph.nodes.iter();
        let callees = nodes().filter_map(|node| node.parallel()).flat_map(|it| &it.callees);
        let of_tasks = nodes().filter_map(|node| node.directive()?.assignment.pool.as_deref());
        of_tasks.chain(callees.filter_map(|callee| callee.pool.as_deref()))
    }
}
