//! A process that cannot decrypt what is stored does not start. It would look well, and yet seal no
//! audit record and send no webhook.

use anyhow::{Result, bail};
use clew_runtime::Settings;
use clew_store::Store;

use crate::Keyring;

pub(crate) async fn check(settings: &Settings, keyring: &Keyring, store: &Store) -> Result<()> {
    let mut stored = store.count_secrets_by_key().await?;
    stored.retain(|id, _| keyring.ids().all(|known| known != id));
    if stored.is_empty() {
        return Ok(());
    }
    let count: i64 = stored.values().sum();
    let ids = stored.keys().cloned().collect::<Vec<_>>().join(",");
    if stored.keys().any(|id| !settings.lost_key_ids.contains(id)) {
        bail!(
            "the encryption key with the id {ids} is missing, and the database has {count} secrets \
             under it. Put it back: in CLEW_ENCRYPTION_KEYS, or for `clew up` in the file \
             `encryption-key` of its data folder. If it is lost for good, start with \
             CLEW_LOST_KEY_IDS={ids}. Channels, webhooks and credentials must then be set again, \
             and the audit histories that it signed can be listed, but not sealed or exported"
        );
    }
    tracing::warn!(ids, count, "secrets under a lost encryption key cannot be used");
    Ok(())
}
