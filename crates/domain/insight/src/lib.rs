//! What the console shows of runs: lists, diagrams, and figures for a workflow.

mod figures;
mod lists;
mod seen;
mod trail;

use std::sync::Arc;

use clew_diagram::{Graph, Layout};
use clew_privacy::Privacy;
use clew_protocol::{Problem, Result, TenantId, VersionId, stored};
use clew_runtime::{Cache, Expiry, offload};
use clew_store::Store;
use serde_json::Value;

pub use clew_store::{LineFilter, RunLine, RunOwnerRow};

pub use self::{
    figures::{Figures, NodeFigures, Report, Slice},
    seen::Seen,
    trail::Trail,
};

const CACHED_NODES: usize = 20_000;

pub struct Insight {
    store: Store,
    privacy: Privacy,
    /// A version never changes, and its id is only ever learnt from a row that the tenant may read.
    diagrams: Cache<VersionId, Arc<Diagram>>,
}

#[derive(Debug)]
pub struct Diagram {
    pub graph: Graph,
    pub layout: Layout,
}

impl Insight {
    pub fn new(store: Store, privacy: Privacy) -> Self {
        Self { store, privacy, diagrams: Cache::new(CACHED_NODES, Expiry::Never) }
    }

    pub async fn diagram(&self, tenant: TenantId, version: VersionId) -> Result<Arc<Diagram>> {
        if let Some(diagram) = self.diagrams.get(&version) {
            return Ok(diagram);
        }
        let (_, source) = self.store.tenant(tenant).await?.definition(version).await?;
        let draw = move || {
            let graph: Graph = stored(&source)?;
            Ok::<_, Problem>(Arc::new(Diagram { layout: graph.layout(), graph }))
        };
        let diagram = offload(draw).await??;
        self.diagrams.insert_weighing(version, Arc::clone(&diagram), diagram.graph.nodes.len());
        Ok(diagram)
    }

    /// One node as it is written. The caller has checked that the viewer may read the version.
    pub async fn node(
        &self,
        tenant: TenantId,
        version: VersionId,
        id: String,
    ) -> Result<Option<Value>> {
        let (_, source) = self.store.tenant(tenant).await?.definition(version).await?;
        offload(move || {
            let definition: Value = stored(&source)?;
            let mut nodes = definition.get("nodes").and_then(Value::as_array).into_iter().flatten();
            Ok(nodes.find(|node| node.get("id").is_some_and(|it| *it == id)).cloned())
        })
        .await?
    }
}
