//! Passwords, hashed with Argon2id.

use std::ops::RangeInclusive;

use argon2::{Algorithm, Argon2, Params, Version};
use clew_protocol::{Problem, Result};
use clew_runtime::offload;
use unicode_normalization::UnicodeNormalization;

const CHARS: RangeInclusive<usize> = 8..=1024;
// OWASP's advice. They are spelt out because stored hashes depend on them: other costs would have
// to be tried beside these, not in their place.
const MEMORY_KIB: u32 = 19 * 1024;
const PASSES: u32 = 2;
const LANES: u32 = 1;

/// Neither this nor its hash has a `Debug`.
pub struct Password(String);

pub struct PasswordHash(pub [u8; 32]);

/// One for each person, whatever their tenants.
#[derive(Clone, Debug)]
pub struct Salt(pub Vec<u8>);

impl Salt {
    pub fn generate() -> Self {
        Self(rand::random::<[u8; 16]>().into())
    }
}

impl Password {
    pub fn chosen(text: &str) -> Result<Self> {
        if CHARS.contains(&text.chars().count()) {
            return Ok(Self::tried(text));
        }
        let (least, most) = (CHARS.start(), CHARS.end());
        Err(Problem::invalid(format!("The password must be {least} to {most} characters long.")))
    }

    /// Keyboards differ in how they spell the same letter, so it is normalized.
    pub fn tried(text: &str) -> Self {
        Self(text.nfkc().collect())
    }

    pub async fn hash(self, salt: Salt) -> Result<PasswordHash> {
        offload(move || self.hash_now(&salt)).await?.map_err(Problem::internal)
    }

    fn hash_now(&self, salt: &Salt) -> argon2::Result<PasswordHash> {
        let costs = Params::new(MEMORY_KIB, PASSES, LANES, None)?;
        let mut hash = [0; 32];
        Argon2::new(Algorithm::Argon2id, Version::V0x13, costs).hash_password_into(
            self.0.as_bytes(),
            &salt.0,
            &mut hash,
        )?;
        Ok(PasswordHash(hash))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value is that of the reference implementation.
    #[test]
    fn stored_hashes_keep_their_meaning_however_the_password_is_spelt() {
        for spelling in ["caf\u{e9} au lait", "cafe\u{301} au lait"] {
            let hash = Password::tried(spelling).hash_now(&Salt(b"0123456789abcdef".into()));
            assert_eq!(
                hex::encode(hash.unwrap().0),
                "f70dac828b50b978af3e1517d94c5d191202222a29cc5ce309a2a36fbc630dc2"
            );
        }
    }
}
