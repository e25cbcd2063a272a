//! Secrets are shown once and stored as hashes.

use sha2::{Digest, Sha256};

pub(crate) const PREFIX: &str = "clew_";
pub(crate) const RANDOM_BYTES: usize = 20;

/// `clew_` and 40 hex digits. It has no `Display`, and its `Debug` hides it.
#[derive(Clone, derive_more::Debug)]
#[debug("Secret(..)")]
pub struct Secret(String);

impl Secret {
    pub fn generate() -> Self {
        Self(format!("{PREFIX}{}", hex::encode(rand::random::<[u8; RANDOM_BYTES]>())))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix(PREFIX)?;
        let is_hex = digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        (is_hex && digits.len() == 2 * RANDOM_BYTES).then(|| Self(text.to_owned()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// With 4 of its 40 digits, which leaves 144 bits unknown.
    pub(crate) fn prefix(&self) -> &str {
        self.0.get(..PREFIX.len() + 4).unwrap_or_default()
    }

    pub(crate) fn hash(&self) -> SecretHash {
        SecretHash::of(&self.0)
    }
}

/// Secrets are compared by their hashes, so the time a comparison takes tells nothing about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SecretHash(pub(crate) [u8; 32]);

impl SecretHash {
    pub(crate) fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_parses_back_and_stays_out_of_debug_output() {
        let secret = Secret::generate();
        assert_eq!(Secret::parse(secret.expose()).unwrap().hash(), secret.hash());
        assert_eq!(format!("{secret:?}"), "Secret(..)");
    }

    #[test]
    fn other_text_is_no_secret() {
        let digits = "0123456789abcdef0123456789abcdef01234567";
        assert!(Secret::parse(&format!("clew_{digits}")).is_some());
        for text in
            [digits.into(), format!("clew_{digits}0"), format!("clew_{}", digits.to_uppercase())]
        {
            assert!(Secret::parse(&text).is_none(), "{text}");
        }
    }
}
