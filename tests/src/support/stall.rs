//! Holds calls in the middle of their work, for as long as a test needs them there.

use sqlx::{Connection, PgConnection};

use super::eventually;

pub struct Stall(PgConnection);

impl Stall {
    /// From now on, whatever reads or writes a run waits.
    pub async fn runs(mut superuser: PgConnection) -> Self {
        sqlx::raw_sql("begin; lock table executions").execute(&mut superuser).await.unwrap();
        Self(superuser)
    }

    /// From now on, whatever writes one of the present runs waits.
    pub async fn writes(mut superuser: PgConnection) -> Self {
        let lock = "begin; select from executions for update";
        sqlx::raw_sql(lock).execute(&mut superuser).await.unwrap();
        Self(superuser)
    }

    /// From now on, whatever adds up a person's notes waits.
    pub async fn notes(mut superuser: PgConnection) -> Self {
        sqlx::raw_sql("begin; lock table note_totals").execute(&mut superuser).await.unwrap();
        Self(superuser)
    }

    /// From now on, a claim in a pool with `maxActive` waits before it looks for an offer.
    pub async fn claims(mut superuser: PgConnection) -> Self {
        let lock = "begin; select from pools for no key update";
        sqlx::raw_sql(lock).execute(&mut superuser).await.unwrap();
        Self(superuser)
    }

    pub async fn has_caught_a_call(&mut self) {
        self.has_caught(1).await;
    }

    pub async fn has_caught(&mut self, statements: i64) {
        let waiting = "select count(*) from pg_locks where not granted";
        eventually("calls wait for the database", async || {
            let count: i64 = sqlx::query_scalar(waiting).fetch_one(&mut self.0).await.unwrap();
            (count >= statements).then_some(())
        })
        .await;
    }

    pub async fn end(self) {
        self.0.close().await.unwrap();
    }
}
