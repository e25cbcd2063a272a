//! Times as the API shows them.

use chrono::{DateTime, NaiveDate, SecondsFormat, Utc};
use derive_more::{Display, From};
use serde::{Deserialize, Serialize, Serializer};
use utoipa::ToSchema;

/// A moment, written in ISO 8601 UTC with milliseconds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, ToSchema, Display, From,
)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[serde(transparent)]
#[display("{}", _0.to_rfc3339_opts(SecondsFormat::Millis, true))]
pub struct Timestamp(DateTime<Utc>);

impl Timestamp {
    pub fn now() -> Self {
        Self(Utc::now())
    }

    /// In UTC.
    pub fn day(self) -> NaiveDate {
        self.0.date_naive()
    }

    pub fn from_epoch_millis(millis: i64) -> Option<Self> {
        DateTime::from_timestamp_millis(millis).map(Self)
    }

    pub fn epoch_millis(self) -> i64 {
        self.0.timestamp_millis()
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
