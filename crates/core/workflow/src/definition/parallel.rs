//! The node that runs other workflows side by side, each as a run of its own.

use std::time::Duration;

use super::Mapping;
use crate::{fault::Located, path::Path};

/// The output of a parallel node that has lost more branches than it tolerates.
pub(crate) const FAILED: &str = "failed";

#[derive(Debug)]
pub(crate) struct Parallel {
    /// `None` if its branches have names.
    pub(crate) list: Option<List>,
    /// One for a list, and else one for each name.
    pub(crate) callees: Vec<Callee>,
    pub(crate) max_active: u32,
    pub(crate) tolerate: u32,
    pub(crate) expires_after: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct List {
    pub(crate) items: Located<Path>,
    /// The variable in which a branch gets its item.
    pub(crate) variable: Located<String>,
}

/// What a branch runs. It has the node's own mappings and pool too.
#[derive(Debug)]
pub(crate) struct Callee {
    pub(crate) name: Option<String>,
    pub(crate) graph_id: Located<String>,
    pub(crate) inputs: Vec<Mapping>,
    pub(crate) pool: Option<String>,
}

impl Parallel {
    /// All that it reads of its run's variables, but for the task.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let inputs = self.callees.iter().flat_map(|callee| &callee.inputs).map(|it| &it.from);
        self.list.iter().map(|list| &list.items.item).chain(inputs)
    }

    pub(crate) fn callee(&self, branch: usize) -> Option<&Callee> {
        self.callees.get(if self.list.is_some() { 0 } else { branch })
    }
}
