//! The subgraph versions and playbook texts that a run keeps for its whole life.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Playbook, Reply, Request};
use crate::definition::Workflow;

/// `None` is what was looked for and was not there.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pins {
    /// The version that each `graphId` means.
    pub(crate) subgraphs: BTreeMap<String, Option<Arc<str>>>,
    pub(crate) playbooks: BTreeMap<String, Option<Playbook>>,
}

impl Pins {
    pub fn subgraph(&self, graph_id: &str) -> Option<&Arc<str>> {
        self.subgraphs.get(graph_id)?.as_ref()
    }

    /// Each `graphId` with its version.
    pub fn subgraphs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.subgraphs.iter().filter_map(|(id, version)| Some((&**id, &**version.as_ref()?)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.subgraphs.is_empty() && self.playbooks.is_empty()
    }

    pub(super) fn size(&self) -> usize {
        self.playbooks.values().flatten().map(|playbook| playbook.text.len()).sum()
    }

    /// The reply that these pins give to a request. For a subgraph that they have, there is none:
    /// the request is made to name its version.
    pub(super) fn settle(&self, request: &mut Request) -> Option<Reply> {
        match request {
            Request::Playbook { reference, .. } => {
                self.playbooks.get(reference).cloned().map(Reply::Playbook)
            }
            Request::Subgraph { graph_id, version_id } => {
                version_id.clone_from(self.subgraphs.get(graph_id)?);
                version_id.is_none().then(|| Reply::Subgraph(Err(String::new())))
            }
            _ => None,
        }
    }

    pub(super) fn has(&self, request: &Request) -> bool {
        match request {
            Request::Subgraph { graph_id, .. } => self.subgraphs.contains_key(graph_id),
            Request::Playbook { reference, .. } => self.playbooks.contains_key(reference),
            _ => true,
        }
    }
}

pub(super) fn subgraph(graph_id: &str) -> Request {
    Request::Subgraph { graph_id: graph_id.to_owned(), version_id: None }
}

pub(super) fn playbook(reference: &str) -> Request {
    Request::Playbook { reference: reference.to_owned(), only_if_unchanged: false }
}

/// What a workflow names outright.
pub(super) fn named_by(workflow: &Workflow) -> impl Iterator<Item = Request> {
    let playbooks = workflow.playbook_references().iter().map(|it| playbook(it));
    workflow.subgraph_ids().map(subgraph).chain(playbooks)
}
