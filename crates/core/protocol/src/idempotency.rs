//! The header `Idempotency-Key`, by which a repeated call finds what the first one did.

use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{Actor, Problem, Result, id::uuid_from_hash};

const MAX_BYTES: usize = 255;

/// Only its digest is kept.
#[derive(Clone, Copy, Debug)]
pub struct IdempotencyKey([u8; 32]);

impl IdempotencyKey {
    pub fn new(key: &[u8]) -> Result<Self> {
        if !(1..=MAX_BYTES).contains(&key.len()) {
            return Err(Problem::invalid(format!(
                "`Idempotency-Key` must have 1 to {MAX_BYTES} bytes. Send a new UUID for each new call."
            )));
        }
        Ok(Self(Sha256::digest(key).into()))
    }

    pub fn digest(&self) -> &[u8] {
        &self.0
    }

    /// Each member has keys of their own.
    pub fn id_for(self, member: Actor) -> Uuid {
        uuid_from_hash(
            &Sha256::new().chain_update(member.user.uuid()).chain_update(self.0).finalize(),
        )
    }
}
