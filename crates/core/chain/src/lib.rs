//! The signed hash chain over a tenant's audit records. Pure: no I/O, clock or randomness.
//!
//! A record is a line of JSON, known by its hash. A [`Seal`] signs the set of one batch's hashes
//! and the seal before it. Retention leaves the hashes of what it takes in a signed [`Removal`], so
//! the set stays whole. `docs/audit.md` specifies the format, for verifiers other than this one.

mod bytes;
mod flaw;
mod key;
mod line;
mod seal;
#[cfg(test)]
mod tests;
mod verify;

pub use bytes::{Bytes, Hash, Signature};
pub use flaw::{Failure, Flaw};
pub use key::{ChainKey, PublicKey};
pub use line::Line;
pub use seal::{Checkpoint, Header, Removal, Seal};
pub use verify::{Report, Trust, Verifier};
