//! What the database holds of the pool's runs, and what the witness saw of their agents.

use std::time::{Duration, SystemTime};

use sqlx::{PgConnection, Row, postgres::PgRow};
use uuid::Uuid;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The runs whose start was acknowledged.
    pub started: Vec<Uuid>,
    pub runs: Vec<Run>,
    /// Oldest first.
    pub claims: Vec<Claim>,
    pub answers: Vec<Answer>,
    pub agents: Vec<Agent>,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub id: Uuid,
    pub has_ended: bool,
    pub is_parked: bool,
    /// Whether it has an offer, an open claim or a timer.
    pub has_a_way_on: bool,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub id: Uuid,
    pub run: Uuid,
    pub claimed_at: SystemTime,
    pub expires_at: SystemTime,
    pub ended_at: Option<SystemTime>,
    pub ending: Option<String>,
}

/// One that was accepted.
#[derive(Clone, Debug)]
pub struct Answer {
    pub run: Uuid,
    pub node: String,
    pub claim: Uuid,
    pub at: SystemTime,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub claim: Uuid,
    /// When the last of its processes had gone.
    pub ended_at: Option<SystemTime>,
}

impl Evidence {
    pub async fn read(database: &mut PgConnection) -> Self {
        let mut rows =
            async |query: &'static str| sqlx::query(query).fetch_all(&mut *database).await.unwrap();
        let time = |row: &PgRow, name| {
            let seconds: Option<f64> = row.get(name);
            seconds.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs_f64(seconds))
        };
        let runs = "
            select id, completed_at is not null as has_ended, (routing).parked is not null as is_parked,
                   exists (select from offers where execution_id = e.id)
                   or exists (select from pool_claims where execution_id = e.id and is_open)
                   or exists (select from holds where execution_id = e.id and result is null) as way_on
            from executions e where tenant_id = (select tenant_id from pools)";
        let run = |row: &PgRow| Run {
            id: row.get("id"),
            has_ended: row.get("has_ended"),
            is_parked: row.get("is_parked"),
            has_a_way_on: row.get("way_on"),
        };
        let answers = "
            select execution_id, node_id, credential_id, date_part('epoch', at) as at from history
            where tenant_id = (select tenant_id from pools) and kind = 'step' and outcome = 'accepted'";
        let answer = |row: &PgRow| Answer {
            run: row.get("execution_id"),
            node: row.get("node_id"),
            claim: row.get("credential_id"),
            at: time(row, "at").unwrap(),
        };
        let claims = "
            select id, execution_id, ending, date_part('epoch', claimed_at) as claimed,
                   date_part('epoch', expires_at) as expires, date_part('epoch', ended_at) as ended
            from pool_claims order by claimed_at";
        let claim = |row: &PgRow| Claim {
            id: row.get("id"),
            run: row.get("execution_id"),
            claimed_at: time(row, "claimed").unwrap(),
            expires_at: time(row, "expires").unwrap(),
            ended_at: time(row, "ended"),
            ending: row.get("ending"),
        };
        Self {
            runs: rows(runs).await.iter().map(run).collect(),
            answers: rows(answers).await.iter().map(answer).collect(),
            claims: rows(claims).await.iter().map(claim).collect(),
            ..Self::default()
        }
    }

    pub fn is_at_rest(&self) -> bool {
        self.runs.iter().all(|run| run.has_ended || run.is_parked)
            && self.agents.iter().all(|agent| agent.ended_at.is_some())
    }

    /// Its size, for the report.
    pub fn counts(&self) -> [(&'static str, usize); 6] {
        let lapsed = self.claims.iter().filter(|it| it.ending.as_deref() == Some("lapsed"));
        [
            ("runs in the pool", self.runs.len()),
            ("of them parked", self.runs.iter().filter(|run| run.is_parked).count()),
            ("claims", self.claims.len()),
            ("of them lapsed", lapsed.count()),
            ("steps stored under a claim", self.answers.len()),
            ("agents' process trees", self.agents.len()),
        ]
    }
}
