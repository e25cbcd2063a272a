//! The random secrets of cookies, links, codes and refresh tokens.

use hkdf::Hkdf;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const BYTES: usize = 32;

/// It is spelt as 64 hex digits. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, derive_more::Debug)]
#[debug("Ticket(..)")]
pub struct Ticket([u8; BYTES]);

impl Ticket {
    pub fn generate() -> Self {
        Self(rand::random())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; BYTES];
        hex::decode_to_slice(text, &mut bytes).ok().map(|()| Self(bytes))
    }

    pub fn expose(&self) -> String {
        hex::encode(self.0)
    }

    /// What is stored in its place.
    pub fn hash(&self) -> [u8; 32] {
        Sha256::digest(self.0).into()
    }

    /// Another ticket, which takes both this one and `context` to work out, and gives neither away.
    #[must_use]
    pub fn derive(&self, context: impl AsRef<[u8]>) -> Self {
        Self(Hkdf::<Sha256>::extract(Some(context.as_ref()), &self.0).0.into())
    }

    pub fn is_spelt(&self, text: &str) -> bool {
        Self::parse(text).is_some_and(|other| self.0.ct_eq(&other.0).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_ticket_follows_from_its_source_and_its_context() {
        let ticket = Ticket::generate();
        let derived = ticket.derive("form").expose();
        assert!(Ticket::parse(&ticket.expose()).unwrap().derive("form").is_spelt(&derived));
        assert!(!ticket.derive("nonce").is_spelt(&derived));
        assert!(!Ticket::generate().derive("form").is_spelt(&derived));
        assert!(!ticket.is_spelt(&ticket.expose()[..62]));
        assert_eq!(format!("{ticket:?}"), "Ticket(..)");
    }
}
