//! Which key signs, and which are published.

use std::{sync::Arc, time::Duration};

use clew_identity::Operator;
use clew_protocol::{Problem, Result};
use serde_json::{Value, json};

use crate::{AuthorizationServer, signer::SigningKey};

const SIGNING_PERIOD: Duration = Duration::from_secs(24 * 60 * 60);

/// For a token that is signed just as its key retires, and for clocks that disagree.
const MARGIN: Duration = Duration::from_secs(60);

impl AuthorizationServer {
    /// The keys of every gateway.
    pub async fn jwks(&self) -> Result<Value> {
        // Published before its first use, for those who fetch this once.
        self.signing_key().await?;
        let keys = self.store.signing_keys(None).await?;
        let keys: Result<Vec<Value>, _> =
            keys.iter().map(|jwk| serde_json::from_str(jwk)).collect();
        Ok(json!({"keys": keys.map_err(Problem::internal)?}))
    }

    /// Has every gateway take a new key. With `at_once`, the tokens that the old ones signed stop
    /// working too, and clients refresh. Returns the number of old keys.
    pub async fn rotate_signing_keys(&self, by: &Operator, at_once: bool) -> Result<u64> {
        let overlap = if at_once { Duration::ZERO } else { self.overlap() };
        let retired = self.store.retire_signing_keys(overlap).await?;
        // The keys belong to no tenant, so no audit history is theirs.
        tracing::warn!(address = ?by.address(), retired, at_once, "the operator rotated signing keys");
        Ok(retired)
    }

    pub(crate) async fn signing_key(&self) -> Result<Arc<SigningKey>> {
        let held = self.signer.0.lock().await.clone();
        if let Some(key) = &held
            && self.store.may_sign_with(&key.id).await?
        {
            return Ok(Arc::clone(key));
        }
        let mut current = self.signer.0.lock().await;
        // Of the calls that found the key retired, the first replaces it.
        if let Some(key) = &*current
            && held.is_none_or(|held| held.id != key.id)
        {
            return Ok(Arc::clone(key));
        }
        let (key, public) = SigningKey::generate().map_err(Problem::internal)?;
        let public = serde_json::to_string(&public).map_err(Problem::internal)?;
        self.store.publish_signing_key(&key.id, &public, SIGNING_PERIOD, self.overlap()).await?;
        Ok(Arc::clone(current.insert(Arc::new(key))))
    }

    fn overlap(&self) -> Duration {
        self.access_token_lifetime + MARGIN
    }
}
