//! Chores that come round: at start, and then every few minutes. Each may be cut off at any point.

use std::{collections::VecDeque, fmt::Display, time::Duration};

use clew_store::{AuditKind, Initiator, Store, StoreError};

use crate::Worker;

pub(crate) const PERIOD: Duration = Duration::from_secs(10 * 60);
const ROWS_PER_COMMIT: i32 = 5000;
const ARTIFACTS_PER_COMMIT: i64 = 50;

/// Each chore keeps its own time, so that a long or failing one delays no other.
pub(crate) async fn run(Worker { store, courier, .. }: &Worker) {
    tokio::join!(
        repeat("create partitions", || store.create_history_partitions()),
        repeat("drop partitions", || store.drop_empty_history_partition()),
        repeat("delete start attempts", || store.delete_expired_start_attempts()),
        repeat("delete sign-ins", || store.delete_expired_sign_ins()),
        repeat("delete grants", || store.delete_expired_grants()),
        repeat("delete dead letters", || delete_old_dead_letters(store)),
        repeat("delete firings", || delete_old_firings(store)),
        repeat("delete links", || store.delete_expired_links()),
        repeat("delete parts of pushes", || store.delete_expired_knowledge_parts()),
        repeat("delete artifacts", || delete_expired_artifacts(store)),
        repeat("re-encrypt secrets", || courier.reencrypt_secrets()),
    );
}

async fn repeat<E: Display, F: Future<Output = Result<(), E>>>(chore: &str, work: impl Fn() -> F) {
    loop {
        if let Err(error) = work().await {
            tracing::warn!(chore, %error, "upkeep failed, and will be tried again");
        }
        tokio::time::sleep(PERIOD).await;
    }
}

async fn delete_old_dead_letters(store: &Store) -> Result<(), StoreError> {
    while store.delete_old_dead_letters(ROWS_PER_COMMIT).await? {}
    Ok(())
}

async fn delete_old_firings(store: &Store) -> Result<(), StoreError> {
    while store.delete_old_firings(ROWS_PER_COMMIT).await? {}
    Ok(())
}

async fn delete_expired_artifacts(store: &Store) -> Result<(), StoreError> {
    let mut tenants = VecDeque::from(store.tenants_with_expired_artifacts().await?);
    while let Some(id) = tenants.pop_front() {
        let mut tenant = store.tenant(id).await?;
        let deleted = tenant.delete_expired_artifacts(ARTIFACTS_PER_COMMIT).await?;
        for artifact in &deleted {
            tenant.audit(Initiator::System, AuditKind::ArtifactDelete, artifact.uuid()).await?;
        }
        tenant.commit().await?;
        tenants.extend((!deleted.is_empty()).then_some(id));
    }
    Ok(())
}
