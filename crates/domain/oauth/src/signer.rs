//! The keys that sign access tokens.
//!
//! Each process makes a key of its own, publishes the public half in the database, and makes
//! another each day. So no private key is stored, shared or backed up.

use std::sync::Arc;

use clew_identity::{ACCESS_TOKEN_ALGORITHM, ACCESS_TOKEN_TYPE, AccessClaims};
use clew_protocol::{Problem, Result};
use jsonwebtoken::{
    EncodingKey, Header,
    jwk::{Jwk, PublicKeyUse},
};
use p256::{SecretKey, pkcs8::EncodePrivateKey};
use tokio::sync::Mutex;
use uuid::Uuid;

#[derive(Default)]
pub(crate) struct Signer(pub(crate) Mutex<Option<Arc<SigningKey>>>);

pub(crate) struct SigningKey {
    pub(crate) id: String,
    private: EncodingKey,
}

impl SigningKey {
    pub(crate) fn generate() -> anyhow::Result<(Self, Jwk)> {
        let secret = SecretKey::from_slice(&rand::random::<[u8; 32]>())?;
        let private = EncodingKey::from_ec_der(secret.to_pkcs8_der()?.as_bytes());
        let id = Uuid::now_v7().to_string();
        let mut public = Jwk::from_encoding_key(&private, ACCESS_TOKEN_ALGORITHM)?;
        public.common.key_id = Some(id.clone());
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Ok((Self { id, private }, public))
    }

    pub(crate) fn sign(&self, claims: &AccessClaims) -> Result<String> {
        let mut header = Header::new(ACCESS_TOKEN_ALGORITHM);
        header.typ = Some(ACCESS_TOKEN_TYPE.into());
        header.kid = Some(self.id.clone());
        jsonwebtoken::encode(&header, claims, &self.private).map_err(Problem::internal)
    }
}
