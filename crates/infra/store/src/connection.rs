//! How the store reaches PostgreSQL, directly or through a pooler.
//!
//! A pooler in transaction mode gives each transaction whichever server connection is free, and
//! shares those with other programs. So nothing that matters is set for a connection. Each
//! transaction takes the role `clew_app` for itself, in the round trip that begins it. A statement
//! that runs alone, on the pool, must either call only `SECURITY DEFINER` functions, or select
//! `from set_config('role', 'clew_app', true)`.

use std::time::Duration;

use sqlx::{
    AssertSqlSafe, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::Result;

pub(crate) const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has sat this long is checked before use, in case the server restarted.
const TRUSTED_IDLE: Duration = Duration::from_millis(500);

/// Follows each `begin`. The timeout keeps a process that is paused inside a transaction from
/// holding a run's row.
pub(crate) const AS_APP: &str =
    "set local role clew_app; set local idle_in_transaction_session_timeout = '5s'";

/// Clew's objects are in `public`. A path that leads there already is left alone, since a pooler
/// would hand the change on to its other clients.
const FIND_SCHEMA: &str = "select set_config('search_path', 'public', false)
     where current_schema() is distinct from 'public'";

fn options(url: &str) -> Result<PgConnectOptions> {
    // PgBouncer refuses this start-up parameter, and floats have been exact without it since
    // PostgreSQL 12.
    Ok(url.parse::<PgConnectOptions>()?.extra_float_digits(None))
}

/// A connection of its own, as the role that the URL names.
pub(crate) async fn single(url: &str) -> Result<PgConnection> {
    let mut connection = PgConnection::connect_with(&options(url)?).await?;
    sqlx::raw_sql(FIND_SCHEMA).execute(&mut connection).await?;
    Ok(connection)
}

pub(crate) fn pool(url: &str, connections: u32) -> Result<PgPool> {
    let pool = PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(
                async move { Ok(usage.idle_for < TRUSTED_IDLE || connection.ping().await.is_ok()) },
            )
        })
        .after_connect(|connection, _| {
            // The database may have been restored from a dump since the last connection was made.
            let greeting = AssertSqlSafe(format!("{FIND_SCHEMA}; select enter_audit_epoch()"));
            Box::pin(async move { sqlx::raw_sql(greeting).execute(connection).await.map(drop) })
        });
    Ok(pool.connect_lazy_with(options(url)?))
}
