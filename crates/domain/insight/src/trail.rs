//! The way that one run has gone.

use std::collections::{HashMap, HashSet};

use clew_protocol::Result;

use crate::{Insight, Seen};

/// The nodes that a run has entered, and where it went from each.
#[derive(Debug, Default)]
pub struct Trail(HashMap<String, HashSet<String>>);

impl Trail {
    pub fn has_entered(&self, node: &str) -> bool {
        self.0.contains_key(node)
    }

    pub fn has_taken(&self, from: &str, to: &str) -> bool {
        self.0.get(from).is_some_and(|targets| targets.contains(to))
    }
}

impl Insight {
    pub async fn trail(&self, run: &Seen) -> Result<Trail> {
        let mut trail = Trail::default();
        for nodes in self.store.tenant(run.viewer.tenant).await?.stretches(run.line.id).await? {
            for (index, node) in nodes.iter().enumerate() {
                trail.0.entry(node.clone()).or_default().extend(nodes.get(index + 1).cloned());
            }
        }
        Ok(trail)
    }
}
