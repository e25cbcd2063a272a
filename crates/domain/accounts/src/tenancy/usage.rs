//! What a tenant has used, by day.

use chrono::{Datelike, Days, NaiveDate};
use clew_identity::{Operator, Permit, action::ReadAudit};
use clew_protocol::{Problem, Result, Timestamp};
use clew_store::{TenantTx, UsageRow};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::Accounts;

const DEFAULT_DAYS: u64 = 30;
const MAX_DAYS: i64 = 366;
/// Weighing reads every row, which is quick for a tenant that stores up to this much.
const QUICKLY_WEIGHED_BYTES: u64 = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weigh {
    Always,
    IfQuick,
}

#[derive(Default, Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// The first day, in UTC. By default the period has 30 days, and it may have 366.
    from: Option<NaiveDate>,
    /// The last day. By default it is today.
    to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Usage {
    /// Oldest first.
    pub days: Vec<UsageDay>,
    pub storage: Storage,
}

/// What the tenant stores now, whatever the period.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    pub stored_bytes: u64,
    /// Its quota, past which new work is refused. 0 is no limit.
    pub limit_bytes: u64,
    /// Whether the size is the worker's last figure, as only [`Weigh::IfQuick`] allows.
    #[serde(skip)]
    pub is_recorded: bool,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UsageDay {
    pub day: NaiveDate,
    /// Those that were started.
    pub runs: i64,
    /// Answers to steps, whether they fitted their schema or not. A repeated call is not counted.
    pub steps: i64,
    /// At the day's end.
    pub stored_bytes: i64,
}

impl Accounts {
    pub async fn usage(&self, by: &Operator, name: &str, period: &Period) -> Result<Usage> {
        Usage::of(self.enter(by, name).await?.0, period, Weigh::Always).await
    }

    /// For those who oversee the tenant from inside.
    pub async fn own_usage(&self, by: &Permit<ReadAudit>, weigh: Weigh) -> Result<Usage> {
        Usage::of(self.store.tenant(by.actor().tenant).await?, &Period::default(), weigh).await
    }
}

impl Usage {
    async fn of(mut tenant: TenantTx, period: &Period, weigh: Weigh) -> Result<Self> {
        let (first, last) = period.days(Timestamp::now().day())?;
        let day = |UsageRow { day, runs, steps, stored_bytes }| UsageDay {
            day,
            runs,
            steps,
            stored_bytes,
        };
        let days: Vec<_> = tenant.usage(first, last).await?.into_iter().map(day).collect();
        let limit_bytes = tenant.fresh_quotas().await?.stored_bytes;
        let recorded = days.last().and_then(|day| day.stored_bytes.try_into().ok()).unwrap_or(0);
        let is_recorded = weigh == Weigh::IfQuick && recorded > QUICKLY_WEIGHED_BYTES;
        let stored_bytes = if is_recorded { recorded } else { tenant.stored_bytes().await? };
        Ok(Self { days, storage: Storage { stored_bytes, limit_bytes, is_recorded } })
    }
}

impl Period {
    fn days(&self, today: NaiveDate) -> Result<(NaiveDate, NaiveDate)> {
        if self.from.iter().chain(&self.to).any(|day| !(1000..=9999).contains(&day.year())) {
            return Err(Problem::invalid("`from` and `to` are dates such as 2026-12-31."));
        }
        let last = self.to.unwrap_or(today);
        let first = self.from.unwrap_or_else(|| last - Days::new(DEFAULT_DAYS - 1));
        if (0..MAX_DAYS).contains(&(last - first).num_days()) {
            return Ok((first, last));
        }
        Err(Problem::invalid(format!(
            "A period has 1 to {MAX_DAYS} days, and {first} to {last} has not. Change `from` or `to`."
        )))
    }
}
