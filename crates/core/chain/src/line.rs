//! The lines of an export: a header, then each batch's records, removals and seal, then the end.

use serde::{Deserialize, Serialize};

use crate::{ChainKey, Header, Removal, Seal, seal::VERSION};

/// The chain does not look into a record `R`. It hashes the line as it is written.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Line<R> {
    Chain(Header),
    Record(R),
    Removal(Removal),
    Seal(Seal),
    End(Seal),
}

impl ChainKey {
    pub fn header(&self) -> Header {
        Header { version: VERSION, tenant_id: self.tenant, public_key: self.public_key() }
    }
}
