//! Moving secrets to the newest key, so that older ones can be dropped.

use clew_protocol::{Result, TenantId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Courier;

const SECRETS_PER_COMMIT: i64 = 100;

#[derive(Debug, Serialize, ToSchema)]
pub struct KeyUse {
    pub id: String,
    /// In this process's `CLEW_ENCRYPTION_KEYS`, from 1. `None` if it is not there.
    pub position: Option<usize>,
    pub secrets: i64,
}

impl Courier {
    /// The keys that this process has, then any others that secrets are stored under.
    pub async fn key_use(&self) -> Result<Vec<KeyUse>> {
        let mut counts = self.store.count_secrets_by_key().await?;
        let known = self.keyring.ids().zip(1..).map(|(id, position)| KeyUse {
            id: id.into(),
            position: Some(position),
            secrets: counts.remove(id).unwrap_or(0),
        });
        let mut keys: Vec<_> = known.collect();
        keys.extend(counts.into_iter().map(|(id, secrets)| KeyUse { id, position: None, secrets }));
        Ok(keys)
    }

    /// Encrypts again whatever is under an older key. Any number of processes may do so at once.
    pub async fn reencrypt_secrets(&self) -> Result<()> {
        let older: Vec<String> = self.keyring.ids().skip(1).map(String::from).collect();
        if older.is_empty() {
            return Ok(());
        }
        for tenant in self.store.tenants_using_keys(&older).await? {
            let mut after = String::new();
            while let Some(last) = self.reencrypt_some(tenant, &older, &after).await? {
                after = last;
            }
        }
        Ok(())
    }

    /// Goes by name, so that a secret which does not open is passed over. Returns the last name.
    async fn reencrypt_some(
        &self,
        id: TenantId,
        older: &[String],
        after: &str,
    ) -> Result<Option<String>> {
        let mut tenant = self.store.tenant(id).await?;
        let mut batch = tenant.lock_secrets(older, after, SECRETS_PER_COMMIT).await?;
        for sealed in &batch {
            if let Ok(secret) = self.keyring.open(id, sealed) {
                tenant.put_secret(&self.keyring.seal(id, sealed.name.clone(), &secret)?).await?;
            }
        }
        tenant.commit().await?;
        Ok(batch.pop().map(|last| last.name))
    }
}
