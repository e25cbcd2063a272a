//! A tenant's key: it signs the chain, and makes the digests of payloads.

use clew_protocol::TenantId;
use ring::{
    hmac,
    signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey},
};

use crate::{Bytes, Hash, Signature};

/// Ed25519.
pub type PublicKey = Bytes<32>;

pub struct ChainKey {
    pub(crate) tenant: TenantId,
    signing: Ed25519KeyPair,
    digesting: hmac::Key,
}

impl ChainKey {
    /// `secret` is random, and all that has to be kept.
    pub fn derive(tenant: TenantId, secret: &[u8; 32]) -> Option<Self> {
        let root = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let seed = hmac::sign(&root, b"signing");
        Some(Self {
            tenant,
            signing: Ed25519KeyPair::from_seed_unchecked(seed.as_ref()).ok()?,
            digesting: hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&root, b"payload").as_ref()),
        })
    }

    pub fn public_key(&self) -> PublicKey {
        Bytes::copied(self.signing.public_key())
    }

    /// With a plain hash, a reader of an export could confirm a guess at a short answer.
    pub fn digest(&self, payload: &[u8]) -> Hash {
        Bytes::copied(hmac::sign(&self.digesting, payload))
    }

    pub(crate) fn sign(&self, statement: &str) -> Signature {
        Bytes::copied(self.signing.sign(statement.as_bytes()))
    }
}

pub(crate) fn is_signed(statement: &str, signature: Signature, by: PublicKey) -> bool {
    UnparsedPublicKey::new(&ED25519, by.0).verify(statement.as_bytes(), &signature.0).is_ok()
}
