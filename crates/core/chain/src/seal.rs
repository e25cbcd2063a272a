//! What the key signs.

use clew_protocol::{TenantId, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Bytes, ChainKey, Hash, PublicKey, Signature, key::is_signed};

/// Vouches for one batch of records, and through `previous` for all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Seal {
    /// From 1.
    pub batch: i64,
    pub records: i64,
    #[schema(value_type = String)]
    pub digest: Hash,
    #[schema(value_type = String)]
    pub previous: Hash,
    pub sealed_at: Timestamp,
    #[schema(value_type = String)]
    pub signature: Signature,
}

/// A seal is signed for one of these, and does not pass for the other.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Batch,
    /// Ends an export. It covers the records that have no batch yet, and no seal follows it.
    End,
}

impl Seal {
    pub(crate) fn statement(&self, tenant: TenantId, purpose: Purpose) -> String {
        let Self { batch, records, digest, previous, sealed_at, .. } = self;
        let purpose = match purpose {
            Purpose::Batch => "seal",
            Purpose::End => "end",
        };
        format!("clew-audit-1 {purpose} {tenant} {batch} {records} {digest} {previous} {sealed_at}")
    }

    pub(crate) fn is_signed(&self, chain: Header, purpose: Purpose) -> bool {
        is_signed(&self.statement(chain.tenant_id, purpose), self.signature, chain.public_key)
    }

    /// The `batch` and the `previous` of the seal that follows `last`.
    pub(crate) fn after(last: Option<&Self>, tenant: TenantId) -> (i64, Hash) {
        last.map_or((1, Hash::ZERO), |last| {
            (last.batch.saturating_add(1), Hash::of(last.statement(tenant, Purpose::Batch)))
        })
    }
}

/// Stands in for records of one batch that retention has removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Removal {
    pub batch: i64,
    pub removed_at: Timestamp,
    pub hashes: Vec<Hash>,
    pub signature: Signature,
}

impl Removal {
    fn statement(&self, tenant: TenantId) -> String {
        let (Self { batch, removed_at, .. }, digest) = (self, Hash::of_set(self.hashes.clone()));
        format!("clew-audit-1 removal {tenant} {batch} {digest} {removed_at}")
    }

    pub(crate) fn is_signed(&self, chain: Header) -> bool {
        is_signed(&self.statement(chain.tenant_id), self.signature, chain.public_key)
    }
}

/// The newest seal at some time. Kept where the server cannot reach, it shows later whether the
/// chain has been cut short or written anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub tenant_id: TenantId,
    #[schema(value_type = String)]
    pub public_key: PublicKey,
    pub seal: Seal,
}

impl ChainKey {
    pub fn seal(&self, last: Option<&Seal>, records: Vec<Hash>, at: Timestamp) -> Seal {
        self.seal_for(Purpose::Batch, last, records, at)
    }

    /// The last line of an export, over the records that come after its `last` seal.
    pub fn end(&self, last: Option<&Seal>, records: Vec<Hash>, at: Timestamp) -> Seal {
        self.seal_for(Purpose::End, last, records, at)
    }

    pub fn removal(&self, batch: i64, hashes: Vec<Hash>, at: Timestamp) -> Removal {
        let unsigned = Removal { batch, removed_at: at, hashes, signature: Bytes::ZERO };
        Removal { signature: self.sign(&unsigned.statement(self.tenant)), ..unsigned }
    }

    pub fn checkpoint(&self, seal: Seal) -> Checkpoint {
        Checkpoint { tenant_id: self.tenant, public_key: self.public_key(), seal }
    }

    fn seal_for(
        &self,
        purpose: Purpose,
        last: Option<&Seal>,
        records: Vec<Hash>,
        at: Timestamp,
    ) -> Seal {
        let (batch, previous) = Seal::after(last, self.tenant);
        let unsigned = Seal {
            batch,
            records: count(&records),
            digest: Hash::of_set(records),
            previous,
            sealed_at: at,
            signature: Bytes::ZERO,
        };
        Seal { signature: self.sign(&unsigned.statement(self.tenant, purpose)), ..unsigned }
    }
}

pub(crate) fn count(hashes: &[Hash]) -> i64 {
    hashes.len().try_into().unwrap_or(i64::MAX)
}

pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub version: u32,
    pub tenant_id: TenantId,
    pub public_key: PublicKey,
}
