//! Who may move a run from outside, and on what proof.
//!
//! An engine carries out any intervention that it is sent. Each is sent from here, by a use case
//! that has demanded a person's sign-in, a verified CI token, or the run's ownership.

mod approvals;
mod attestation;
mod change;
mod confirmations;
mod sources;

use clew_delivery::Courier;
use clew_library::Library;
use clew_privacy::Privacy;
use clew_protocol::{
    Actor, Command, ExecutionId, Intervened, Intervention, Problem, Reply, Request,
};
use clew_runtime::Settings;
use clew_store::Store;
use clew_transport::EngineClient;
use tower::ServiceExt;

pub use approvals::{Approval, EarlierVersion};
pub use attestation::Attestation;
pub use change::{ForkReport, MigrationReport, MigrationRequest};
pub use clew_store::{CiProvider, EndpointRow, IssuerRow, PendingApproval, Visit};
pub use confirmations::{Change, Confirmation};
pub use sources::{Credential, Sources};

use crate::attestation::KeySets;

#[derive(Clone)]
pub struct Gates {
    store: Store,
    library: Library,
    courier: Courier,
    engine: EngineClient,
    privacy: Privacy,
    key_sets: KeySets,
    public_url: String,
}

impl Gates {
    pub fn open(
        settings: &Settings,
        store: Store,
        library: Library,
        courier: Courier,
        engine: EngineClient,
        privacy: Privacy,
    ) -> anyhow::Result<Self> {
        let public_url = settings.public_url()?.to_string();
        Ok(Self { store, library, courier, engine, privacy, key_sets: KeySets::new(), public_url })
    }

    async fn ask(&self, by: Actor, command: Command) -> Result<Reply, Problem> {
        self.engine.clone().oneshot(Request::new(by, command)).await
    }

    async fn intervene(
        &self,
        by: Actor,
        run: ExecutionId,
        intervention: Intervention,
    ) -> Result<Intervened, Problem> {
        match self.ask(by, Command::Intervene { run, intervention: intervention.into() }).await? {
            Reply::Intervened(done) => Ok(done),
            _ => Err(another_reply()),
        }
    }
}

fn another_reply() -> Problem {
    Problem::internal("the engine answered another command")
}

fn stored<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(json).map_err(Problem::internal)
}
