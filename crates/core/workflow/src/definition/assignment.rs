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
    /// The pools that its own tasks name, each as often as it is named.
    pub fn pools(&self) -> impl Iterator<Item = &str> {
        self.graph.nodes.iter().filter_map(|node| node.directive()?.assignment.pool.as_deref())
    }
}
