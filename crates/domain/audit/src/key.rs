//! Each tenant's chain key. It is one of the tenant's secrets, so the database holds it only
//! encrypted, and it moves to a new encryption key with the others.

use clew_chain::{Bytes, ChainKey};
use clew_delivery::generate_key;
use clew_protocol::{Code, Problem, Result, TenantId};
use clew_store::Sealed;

use crate::Audit;

const SECRET_NAME: &str = "audit/chain";

impl Audit {
    /// Without an encryption key there is nowhere to keep a chain key.
    pub fn can_seal(&self) -> bool {
        self.keyring.ids().next().is_some()
    }

    /// Made at first use.
    pub(crate) async fn key(&self, id: TenantId) -> Result<ChainKey> {
        let mut tenant = self.store.tenant(id).await?;
        // Before the secret is read: whoever sealed a batch had stored the key by then.
        let has_seals = tenant.last_batch().await? > 0;
        if let Some(sealed) = tenant.secret(SECRET_NAME).await? {
            return self.open_key(id, &sealed);
        }
        if has_seals {
            return Err(unusable("has been deleted. Restore it from a backup of the database"));
        }
        tenant.add_secret(&self.keyring.seal(id, SECRET_NAME.into(), &generate_key())?).await?;
        let first = tenant.secret(SECRET_NAME).await?;
        tenant.commit().await?;
        self.open_key(id, &first.ok_or_else(|| Problem::internal("a chain key was not stored"))?)
    }

    fn open_key(&self, tenant: TenantId, sealed: &Sealed) -> Result<ChainKey> {
        let secret = self.keyring.open(tenant, sealed).ok();
        let secret = secret.and_then(|digits| digits.expose().parse::<Bytes<32>>().ok());
        secret.and_then(|secret| ChainKey::derive(tenant, &secret.0)).ok_or_else(|| {
            unusable(
                "cannot be decrypted. The operator must put its key back in CLEW_ENCRYPTION_KEYS",
            )
        })
    }
}

fn unusable(why: &str) -> Problem {
    Problem::new(Code::NotConfigured, format!("The key of this audit history {why}."))
}
