//! Encrypts secrets at rest, with XChaCha20-Poly1305.
//!
//! A ciphertext is bound to its tenant and its name, so it opens in no other row.

use anyhow::Context;
use chacha20poly1305::{
    XChaCha20Poly1305,
    aead::{Aead, KeyInit, Payload},
};
use clew_protocol::{Code, Problem, Result, TenantId};
use clew_runtime::Sensitive;
use clew_store::Sealed;
use sha2::{Digest, Sha256};

use crate::{SendError, error::MISCONFIGURED};

const KEY_BYTES: usize = 32;
const NONCE_BYTES: usize = 24;

/// A new key, as `CLEW_ENCRYPTION_KEYS` spells one.
pub fn generate_key() -> Sensitive {
    hex::encode(rand::random::<[u8; KEY_BYTES]>()).into()
}

/// Newest first.
pub struct Keyring(Vec<Key>);

struct Key {
    /// Stored beside what the key sealed. It tells nothing about the key.
    id: String,
    cipher: XChaCha20Poly1305,
}

impl Key {
    fn parse(digits: &str) -> Option<Self> {
        let mut key = [0; KEY_BYTES];
        hex::decode_to_slice(digits.trim(), &mut key).ok()?;
        let mut id = hex::encode(Sha256::new_with_prefix("key id").chain_update(key).finalize());
        id.truncate(16);
        Some(Self { id, cipher: XChaCha20Poly1305::new(&key.into()) })
    }
}

impl Keyring {
    pub fn parse(keys: Option<&Sensitive>) -> anyhow::Result<Self> {
        let keys = keys.into_iter().flat_map(|keys| keys.expose().split(','));
        let parsed = keys.zip(1..).map(|(digits, place)| {
            Key::parse(digits).with_context(|| {
                format!(
                    "CLEW_ENCRYPTION_KEYS is not valid: key {place} is not 64 hex digits; \
                     `openssl rand -hex 32` makes one"
                )
            })
        });
        parsed.collect::<Result<_, _>>().map(Self)
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|key| key.id.as_str())
    }

    pub fn seal(&self, tenant: TenantId, name: String, secret: &Sensitive) -> Result<Sealed> {
        let key = self.0.first().ok_or_else(|| {
            let message = "This server has no key to encrypt secrets with. Its operator must set \
                           CLEW_ENCRYPTION_KEYS.";
            Problem::new(Code::NotConfigured, message)
        })?;
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: secret.expose().as_bytes(), aad: &binding(tenant, &name) };
        let encrypted = key.cipher.encrypt(&nonce.into(), payload).map_err(Problem::internal)?;
        Ok(Sealed { name, key_id: key.id.clone(), ciphertext: [&nonce, &*encrypted].concat() })
    }

    pub fn open(&self, tenant: TenantId, sealed: &Sealed) -> Result<Sensitive, SendError> {
        let decrypt = |key: &Key| {
            let (nonce, msg) = sealed.ciphertext.split_first_chunk::<NONCE_BYTES>()?;
            let payload = Payload { msg, aad: &binding(tenant, &sealed.name) };
            String::from_utf8(key.cipher.decrypt(nonce.into(), payload).ok()?).ok()
        };
        let secret = self.0.iter().find(|key| key.id == sealed.key_id).and_then(decrypt);
        secret.map(Sensitive::from).ok_or_else(|| {
            tracing::warn!(%tenant, name = sealed.name, key = sealed.key_id, "cannot decrypt");
            let message = "The stored secret cannot be decrypted. The operator must put its key \
                           back in CLEW_ENCRYPTION_KEYS, or the secret must be set again.";
            SendError::new(MISCONFIGURED, message)
        })
    }
}

fn binding(tenant: TenantId, name: &str) -> Vec<u8> {
    [tenant.uuid().as_bytes(), name.as_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keyring(keys: &[&Sensitive]) -> Keyring {
        let list: Vec<_> = keys.iter().map(|key| key.expose()).collect();
        Keyring::parse(Some(&list.join(", ").into())).unwrap()
    }

    fn seal(keyring: &Keyring, tenant: TenantId) -> Sealed {
        keyring.seal(tenant, "mine".into(), &"hunter2".to_owned().into()).unwrap()
    }

    #[test]
    fn a_secret_opens_only_in_its_own_row() {
        let (keyring, tenant) = (keyring(&[&generate_key()]), TenantId::generate());
        let sealed = seal(&keyring, tenant);
        assert_eq!(keyring.open(tenant, &sealed).unwrap().expose(), "hunter2");
        assert_ne!(sealed.ciphertext, seal(&keyring, tenant).ciphertext);

        assert!(keyring.open(TenantId::generate(), &sealed).is_err());
        assert!(keyring.open(tenant, &Sealed { name: "yours".into(), ..sealed.clone() }).is_err());
        assert!(keyring.open(tenant, &Sealed { ciphertext: vec![0; 3], ..sealed }).is_err());
    }

    #[test]
    fn the_first_key_seals_and_any_opens() {
        let (old, new, tenant) = (generate_key(), generate_key(), TenantId::generate());
        let (before, during, after) = (keyring(&[&old]), keyring(&[&new, &old]), keyring(&[&new]));
        assert!(during.open(tenant, &seal(&before, tenant)).is_ok());
        assert!(after.open(tenant, &seal(&during, tenant)).is_ok());
        assert!(after.open(tenant, &seal(&before, tenant)).is_err());
    }

    #[test]
    fn a_missing_or_bad_key_is_named_and_not_quoted() {
        let none = Keyring::parse(None).unwrap();
        let problem = none.seal(TenantId::generate(), "name".into(), &generate_key()).unwrap_err();
        assert!(problem.message.contains("CLEW_ENCRYPTION_KEYS"), "{problem}");

        let keys = format!("{},hunter2", generate_key().expose()).into();
        let error = Keyring::parse(Some(&keys)).err().unwrap().to_string();
        assert!(error.contains("key 2") && !error.contains("hunter2"), "{error}");
    }
}
