//! The right to one upload or download, without a credential.

use clew_protocol::{Actor, Code, Problem, Result, WorkflowId};
use clew_store::TenantTx;

/// Proof that a request has shown a live ticket. The change that it allows uses it up, in the same
/// commit, so a refused file can be corrected and sent again.
#[derive(Debug)]
pub struct Ticket {
    pub(crate) actor: Actor,
    pub(crate) hash: [u8; 32],
    pub(crate) workflow: Option<WorkflowId>,
    pub(crate) picture: Option<String>,
}

impl Ticket {
    /// Its maker, at the address of whoever has shown it.
    pub fn actor(&self) -> Actor {
        self.actor
    }

    /// As SVG.
    pub fn into_picture(self) -> Result<String> {
        self.picture.ok_or_else(gone)
    }

    pub(crate) async fn use_up(&self, tenant: &mut TenantTx) -> Result<()> {
        tenant.use_ticket(&self.hash).await?.then_some(()).ok_or_else(gone)
    }
}

pub(crate) fn gone() -> Problem {
    Problem::new(Code::NotFound, "This URL is unknown, used or expired. Get a new one.")
}
