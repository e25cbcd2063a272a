//! Takes a safeguard out of a trial's own database, to show that the checker notices.

use sqlx::AssertSqlSafe;

use crate::support::cluster::Cluster;

/// A write then lands on whatever version its run has, and takes the next place in the history.
pub async fn remove_commit_guard(cluster: &Cluster) {
    unguard(cluster, "true").await;
}

/// The same, for joins alone.
pub async fn remove_joins_guard(cluster: &Cluster) {
    unguard(cluster, "(w.entry).kind = 'join'").await;
}

async fn unguard(cluster: &Cluster, which: &str) {
    let current_version = "(select row_version from executions
                            where tenant_id = w.tenant_id and id = w.execution_id)";
    let guard = format!("and (e.row_version = w.read_version or {which})");
    let edits =
        [("and e.row_version = w.read_version", &*guard), ("w.read_version + 1", current_version)];
    rewrite(cluster, "commit_steps", &edits).await;
}

/// A call then stores its result even though its lease has lapsed.
pub async fn remove_fence(cluster: &Cluster) {
    rewrite(cluster, "settle_claim", &[("return found;", "return true;")]).await;
}

/// A step is then stored under a claim whose lease has run out.
pub async fn remove_claims_fence(cluster: &Cluster) {
    rewrite(cluster, "claim_stands", &[("return exists (", "return true or exists (")]).await;
}

/// Each delivery then counts as a new event.
pub async fn remove_events_identity(cluster: &Cluster) {
    rewrite(cluster, "add_firings", &[("f.identity", "uuid_send(f.id)")]).await;
}

/// Edits the function as it is installed, so that all else in it stays what the product has.
async fn rewrite(cluster: &Cluster, function: &str, edits: &[(&str, &str)]) {
    // The services will meet the damage and log errors, which the harness would take for a fault.
    cluster.services().for_each(|service| cluster.set(service, "CLEW_LOG", "off"));

    let mut database = cluster.database().await;
    let read = sqlx::query_scalar("select pg_get_functiondef($1::text::regproc)").bind(function);
    let mut source: String = read.fetch_one(&mut database).await.unwrap();
    for (old, new) in edits {
        assert!(source.contains(old), "{function} no longer has {old:?}:\n{source}");
        source = source.replace(old, new);
    }
    sqlx::raw_sql(AssertSqlSafe(source)).execute(&mut database).await.unwrap();
}
