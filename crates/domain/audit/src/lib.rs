//! Reading, exporting and sealing a tenant's audit history.
//!
//! Records are written elsewhere: in the commit of the change that they describe, or by
//! [`Audit::tally`] for a call that changes nothing.

mod chain_export;
mod check;
mod export;
mod filter;
mod key;
mod list;
mod progress;
mod record;
mod retention;
mod seal;
mod sheet;

use std::sync::Arc;

use clew_delivery::Keyring;
use clew_identity::{Operator, Permit, action::ReadAudit};
use clew_protocol::{Actor, Code, Result, TenantId};
use clew_runtime::{Room, Settings};
use clew_store::{Initiator, Occurrence, Store};
use futures_util::stream::BoxStream;
use tokio::sync::Semaphore;

pub use clew_store::AuditCheckRow;

pub use self::{check::Soundness, export::Format, filter::Filter, list::Listed, record::Record};

/// Of which one tenant gets half.
const MAX_EXPORTS: u32 = 16;
/// However many exports there are, they leave the rest of the pool to calls.
const EXPORT_CONNECTIONS: usize = 2;

/// A file, in the pieces in which it is made. None is read before the one before it was taken.
pub type Download = BoxStream<'static, Result<Vec<u8>>>;

#[derive(Clone)]
pub struct Audit {
    store: Store,
    keyring: Arc<Keyring>,
    exports: Room,
    export_connections: Arc<Semaphore>,
}

impl Audit {
    pub fn open(settings: &Settings, store: Store) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            keyring: Arc::new(Keyring::parse(settings.encryption_keys.as_ref())?),
            exports: Room::new(MAX_EXPORTS),
            export_connections: Arc::new(Semaphore::new(EXPORT_CONNECTIONS)),
        })
    }

    /// Records a call that changed nothing.
    pub fn tally(&self, by: Actor, occurrence: Occurrence) {
        match occurrence.refusal {
            // The server's own trouble is no refusal.
            Some(Code::Overloaded | Code::Unavailable | Code::Internal) => {}
            // The engine records it, together with the guess that it used up.
            Some(Code::WrongPin) => {}
            _ => self.store.tally(by, occurrence),
        }
    }
}

/// Proof that the caller may read one tenant's audit history.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    tenant: TenantId,
    by: Initiator,
}

impl Reader {
    pub fn member(permit: &Permit<ReadAudit>) -> Self {
        Self { tenant: permit.actor().tenant, by: Initiator::Member(permit.actor()) }
    }

    pub fn operator(operator: &Operator, tenant: TenantId) -> Self {
        Self { tenant, by: operator.initiator() }
    }
}
