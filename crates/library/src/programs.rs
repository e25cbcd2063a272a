//! Compiled workflows. A version never changes, so its entry is never stale.

use std::sync::Arc;

use clew_protocol::{Problem, TenantId, VersionId, WorkflowId};
use clew_runtime::offload;
use clew_store::TenantTx;
use clew_workflow::{Program, Workflow};
use moka::sync::Cache;

use crate::Library;

/// Counted in bytes of source, of which a compiled workflow takes a few times as many.
const CACHED_SOURCE_BYTES: u64 = 64 * 1024 * 1024;

/// Keyed by version alone: a version id is only ever learnt from a row that the tenant may read.
#[derive(Clone)]
pub(crate) struct Programs(Cache<VersionId, (Program, u32)>);

impl Programs {
    pub(crate) fn new() -> Self {
        let cache = Cache::builder().max_capacity(CACHED_SOURCE_BYTES);
        Self(cache.weigher(|_, &(_, source_bytes)| source_bytes).build())
    }
}

impl Library {
    /// The caller must hold no transaction, since this may need a connection of its own.
    pub async fn program(&self, tenant: TenantId, version: VersionId) -> Result<Program, Problem> {
        if let Some((program, _)) = self.programs.0.get(&version) {
            return Ok(program);
        }
        let definition = self.store.tenant(tenant).await?.definition(version).await?;
        self.compile_and_keep(version, definition).await
    }

    /// For a caller that holds a transaction.
    pub(crate) async fn program_in(
        &self,
        tenant: &mut TenantTx,
        version: VersionId,
    ) -> Result<Program, Problem> {
        match self.programs.0.get(&version) {
            Some((program, _)) => Ok(program),
            None => self.compile_and_keep(version, tenant.definition(version).await?).await,
        }
    }

    async fn compile_and_keep(
        &self,
        version: VersionId,
        (workflow_id, source): (WorkflowId, Vec<u8>),
    ) -> Result<Program, Problem> {
        let weight = u32::try_from(source.len()).unwrap_or(u32::MAX);
        let program = Program {
            workflow_id: workflow_id.to_string().into(),
            version_id: version.to_string().into(),
            workflow: Arc::new(offload(move || compile(&source)).await??),
        };
        self.programs.0.insert(version, (program.clone(), weight));
        Ok(program)
    }
}

/// Compiles a definition that was valid when it was stored.
pub(crate) fn compile(source: &[u8]) -> Result<Workflow, Problem> {
    let definition = serde_json::from_slice(source).map_err(Problem::internal)?;
    Workflow::compile(&definition).map_err(|report| {
        Problem::internal(format_args!("a stored workflow does not compile: {:?}", report.errors))
    })
}
