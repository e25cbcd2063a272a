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
use clew_runs::Runs;
use clew_runtime::Settings;
use clew_store::Store;

pub use approvals::{Approval, EarlierVersion};
pub use attestation::Attestation;
pub use change::{ForkReport, MigrationReport, MigrationRequest};
pub use clew_store::{CiProvider, EndpointRow, IssuerRow, PendingApproval, Visit};
pub use confirmations::{Answer, Change, Confirmation};
pub use sources::{Credential, SourceKind, Sources};

use crate::attestation::KeySets;

#[derive(Clone)]
pub struct Gates {
    store: Store,
    library: Library,
    courier: Courier,
    runs: Runs,
    key_sets: KeySets,
    public_url: String,
}

impl Gates {
    pub fn open(
        settings: &Settings,
        store: Store,
        library: Library,
        courier: Courier,
        runs: Runs,
    ) -> anyhow::Result<Self> {
        let public_url = settings.public_url()?.to_string();
        Ok(Self { store, library, courier, runs, key_sets: KeySets::new(), public_url })
    }
}
