//! Compiled workflows. A version never changes, so its entry is never stale.

use std::sync::Arc;

use clew_protocol::{Result, TenantId, VersionId, WorkflowId};
use clew_runtime::offload;
use clew_store::TenantTx;
use clew_workflow::Program;

use crate::{Library, compiled::compile};

impl Library {
    /// The caller must hold no transaction, since this may need a connection of its own.
    pub async fn program(&self, tenant: TenantId, version: VersionId) -> Result<Program> {
        if let Some(program) = self.programs.0.get(&version) {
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
    ) -> Result<Program> {
        match self.programs.0.get(&version) {
            Some(program) => Ok(program),
            None => self.compile_and_keep(version, tenant.definition(version).await?).await,
        }
    }

    async fn compile_and_keep(
        &self,
        version: VersionId,
        (workflow_id, source): (WorkflowId, Vec<u8>),
    ) -> Result<Program> {
        let weight = source.len();
        let program = Program {
            workflow_id: workflow_id.to_string().into(),
            version_id: version.to_string().into(),
            workflow: Arc::new(offload(move || compile(&source)).await??),
        };
        self.programs.0.insert_weighing(version, program.clone(), weight);
        Ok(program)
    }
}
