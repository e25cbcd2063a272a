//! What the database holds of the runs that fanned out. It reads the runs, and not the fan-outs' own rows.

use serde_json::Value;
use sqlx::{PgConnection, Row, postgres::PgRow};
use uuid::Uuid;

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub parents: Vec<Parent>,
}

/// Times are in seconds.
#[derive(Clone, Debug, Default)]
pub struct Parent {
    pub id: Uuid,
    pub status: String,
    /// When it went on from its node, and how.
    pub joins: Vec<(f64, String)>,
    pub deadline: Option<f64>,
    /// Oldest first.
    pub branches: Vec<Branch>,
    /// As the API gives it, if it has joined.
    pub result: Value,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub id: Uuid,
    /// What its start gave it.
    pub item: usize,
    pub status: String,
    pub began: f64,
    pub ended: Option<f64>,
}

impl Evidence {
    pub async fn read(database: &mut PgConnection, started: &[Uuid]) -> Self {
        let mut rows = async |query: &'static str| {
            sqlx::query(query).bind(started).fetch_all(&mut *database).await.unwrap()
        };
        let parents = "
            select id, status, (
                select date_part('epoch', expires_at) from holds
                where (tenant_id, execution_id) = (e.tenant_id, e.id)
            ) as deadline
            from runs e where id = any ($1)";
        let joins = "
            select execution_id as parent_id, date_part('epoch', at) as at,
                   convert_from(input, 'UTF8')::json ->> 'result' as result
            from history where execution_id = any ($1) and kind = 'join'";
        let branches = "
            select parent_id, id, status, date_part('epoch', created_at) as began,
                   date_part('epoch', completed_at) as ended, (
                select (convert_from(input, 'UTF8')::json #>> '{variables,item}')::integer from history
                where (tenant_id, execution_id, sequence) = (e.tenant_id, e.id, 1)
            ) as item
            from runs e where parent_id = any ($1) order by created_at";
        let (parents, joins, branches) =
            (rows(parents).await, rows(joins).await, rows(branches).await);
        let branch = |row: &PgRow| Branch {
            id: row.get("id"),
            item: row.get::<i32, _>("item") as usize,
            status: row.get("status"),
            began: row.get("began"),
            ended: row.get("ended"),
        };
        let parent = |row: &PgRow| {
            let id = row.get("id");
            let is_own = |it: &&PgRow| it.get::<Uuid, _>("parent_id") == id;
            Parent {
                id,
                status: row.get("status"),
                joins: joins
                    .iter()
                    .filter(is_own)
                    .map(|it| (it.get("at"), it.get("result")))
                    .collect(),
                deadline: row.get("deadline"),
                branches: branches.iter().filter(is_own).map(branch).collect(),
                result: Value::Null,
            }
        };
        Self { parents: parents.iter().map(parent).collect() }
    }

    pub fn is_at_rest(&self) -> bool {
        self.parents
            .iter()
            .all(|it| it.has_ended() && it.branches.iter().all(|it| it.ended.is_some()))
    }

    /// Its size, and how the races came out, for the report.
    pub fn counts(&self) -> [(&'static str, usize); 5] {
        let count =
            |is_one: fn(&Parent) -> bool| self.parents.iter().filter(|it| is_one(it)).count();
        [
            ("runs that fanned out", self.parents.len()),
            ("their branches", self.parents.iter().map(|it| it.branches.len()).sum()),
            (
                "runs that joined just in time",
                count(|it| it.deadline.is_some() && it.ended_as("passed")),
            ),
            ("runs that expired", count(|it| it.ended_as("expired"))),
            ("runs that were stopped first", count(|it| it.status == "stopped")),
        ]
    }
}

impl Parent {
    pub fn has_ended(&self) -> bool {
        self.status != "waiting-agent"
    }

    pub fn ended_as(&self, result: &str) -> bool {
        self.joins.iter().any(|(_, it)| it == result)
    }
}
