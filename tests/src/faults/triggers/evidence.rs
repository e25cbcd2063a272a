//! What the database holds of the triggers' firings and runs.

use sqlx::{PgConnection, Row, postgres::PgRow};
use uuid::Uuid;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Events with each number below this were accepted, one by `open` and one by `close`.
    pub pairs: usize,
    /// Oldest first.
    pub firings: Vec<Firing>,
    /// Oldest first.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug)]
pub struct Firing {
    pub trigger: String,
    /// Its event's number, or its due time in seconds.
    pub cause: i64,
    pub outcome: String,
    pub run: Option<Uuid>,
}

/// Times are in seconds.
#[derive(Clone, Debug)]
pub struct Run {
    pub id: Uuid,
    pub began: f64,
    pub ended: Option<f64>,
    pub signals: i64,
}

impl Evidence {
    pub async fn read(database: &mut PgConnection, pairs: usize) -> Self {
        let mut rows =
            async |query: &'static str| sqlx::query(query).fetch_all(&mut *database).await.unwrap();
        let firings = "
            select trigger_name, coalesce(outcome, 'queued') as outcome, execution_id,
                   coalesce(split_part(convert_from(event, 'UTF8'), ' by ', 2)::bigint,
                            extract(epoch from at)::bigint) as cause
            from firings order by at";
        let firing = |row: &PgRow| Firing {
            trigger: row.get("trigger_name"),
            cause: row.get("cause"),
            outcome: row.get("outcome"),
            run: row.get("execution_id"),
        };
        let runs = "
            select id, date_part('epoch', created_at) as began, date_part('epoch', completed_at) as ended,
                   (select count(*) from history
                    where (tenant_id, execution_id, kind) = (e.tenant_id, e.id, 'signal')) as signals
            from executions e where tenant_id in (select tenant_id from triggers) order by created_at";
        let run = |row: &PgRow| Run {
            id: row.get("id"),
            began: row.get("began"),
            ended: row.get("ended"),
            signals: row.get("signals"),
        };
        let firings = rows(firings).await.iter().map(firing).collect();
        Self { pairs, firings, runs: rows(runs).await.iter().map(run).collect() }
    }

    pub fn is_at_rest(&self) -> bool {
        self.firings.iter().all(|firing| firing.outcome != "queued")
            && self.runs.iter().all(|run| run.ended.is_some())
    }

    /// Its size, for the report.
    pub fn counts(&self) -> [(&'static str, usize); 3] {
        let due = self.firings.iter().filter(|it| super::SCHEDULES.contains(&&*it.trigger));
        [
            ("firings", self.firings.len()),
            ("of them due times", due.count()),
            ("runs that they started", self.runs.len()),
        ]
    }
}
