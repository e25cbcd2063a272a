//! What agents report that they have used, and the limits on that.

use std::{fmt, str::FromStr};

use chrono::NaiveDate;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Problem, Result, excerpt};

/// US dollars. They are counted in millionths, so that sums are exact.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[serde(try_from = "f64", into = "f64")]
#[schema(value_type = f64)]
pub struct Usd(i64);

impl Usd {
    const PARTS: f64 = 1e6;
    const MOST: f64 = 1e6;

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl TryFrom<f64> for Usd {
    type Error = Problem;

    fn try_from(dollars: f64) -> Result<Self> {
        match (0.0..=Self::MOST).contains(&dollars) {
            true => Ok(Self((dollars * Self::PARTS).round() as i64)),
            false => Err(Problem::invalid(format!(
                "An amount of dollars must be from 0 to 1,000,000, and {dollars} is not."
            ))),
        }
    }
}

impl FromStr for Usd {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let unfit = |_| {
            let text = excerpt(text, 40);
            Problem::invalid(format!("'{text}' is no amount of dollars. Write one as 2.50."))
        };
        text.trim().trim_start_matches('$').parse::<f64>().map_err(unfit)?.try_into()
    }
}

impl From<Usd> for f64 {
    fn from(usd: Usd) -> Self {
        usd.0 as f64 / Usd::PARTS
    }
}

/// With cents, and any further digits that it has.
impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 % 10_000 {
            0 => write!(f, "{:.2}", f64::from(*self)),
            _ => write!(f, "{}", f64::from(*self)),
        }
    }
}

/// A length of time, such as `90s`, `45m`, `2h` or `3d`. A bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
#[serde(try_from = "serde_json::Value", into = "String")]
#[schema(value_type = String, examples("2h"))]
pub struct TimeLimit(i32);

impl TimeLimit {
    const UNITS: [(&str, i32); 4] = [("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)];

    pub fn seconds(self) -> i32 {
        self.0
    }
}

impl FromStr for TimeLimit {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let with_unit = |(name, seconds)| Some((text.strip_suffix(name)?, seconds));
        let (count, unit) = Self::UNITS.into_iter().find_map(with_unit).unwrap_or((text, 1));
        let seconds = count.trim().parse().ok().and_then(|count| unit.checked_mul(count));
        seconds.filter(|seconds| *seconds > 0).map(Self).ok_or_else(|| {
            Problem::invalid(format!(
                "'{}' is no duration. Write one as \"90s\", \"45m\", \"2h\" or \"3d\".",
                excerpt(text, 40)
            ))
        })
    }
}

impl TryFrom<serde_json::Value> for TimeLimit {
    type Error = Problem;

    fn try_from(value: serde_json::Value) -> Result<Self> {
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse)
    }
}

impl fmt::Display for TimeLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = Self::UNITS.into_iter().find(|(_, seconds)| self.0 % seconds == 0);
        whole.into_iter().try_for_each(|(name, seconds)| write!(f, "{}{name}", self.0 / seconds))
    }
}

impl From<TimeLimit> for String {
    fn from(limit: TimeLimit) -> Self {
        limit.to_string()
    }
}

/// At any of these, a run is parked until a person raises it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "spend_limit"))]
#[serde(deny_unknown_fields)]
pub struct SpendLimit {
    /// Input and output together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd: Option<Usd>,
    /// Since the run started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<TimeLimit>,
}

impl SpendLimit {
    pub fn check(self) -> Result<()> {
        check_above_zero("spendLimit.tokens", self.tokens)?;
        check_above_zero("spendLimit.usd", self.usd)
    }
}

impl fmt::Display for SpendLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.tokens.map(|most| format!("{most} tokens")),
            self.usd.map(|most| format!("${most}")),
            self.duration.map(String::from),
        ];
        let text = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        f.write_str(if text.is_empty() { "none" } else { &text })
    }
}

pub fn check_above_zero<T: Default + Ord>(field: &str, limit: Option<T>) -> Result<()> {
    match limit.is_some_and(|limit| limit <= T::default()) {
        true => Err(Problem::invalid(format!(
            "`{field}` must be more than 0. For no such limit, leave it out."
        ))),
        false => Ok(()),
    }
}

/// A sum of reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    pub calls: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    /// Null if it is unknown: nothing was reported, or a report had no cost.
    pub usd: Option<Usd>,
    /// Of the reports that had a cost.
    pub usd_at_least: Usd,
}

impl Spend {
    pub fn tokens(self) -> i64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// For people.
    pub fn cost(self) -> String {
        match self.usd {
            Some(usd) => format!("${usd}"),
            None if self == Self::default() => "none reported".into(),
            None if self.usd_at_least == Usd::default() => "unknown".into(),
            None => format!("unknown, at least ${}", self.usd_at_least),
        }
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self == Self::default() {
            true => f.write_str("none reported"),
            false => write!(f, "{} tokens, cost {}", self.tokens(), self.cost()),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SpendGrouping {
    #[default]
    Day,
    Workflow,
    Pool,
    Member,
    Model,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct SpendQuery {
    #[serde(default)]
    #[param(inline)]
    pub group_by: SpendGrouping,
    /// The first day, in UTC. Without one, the 30th before `to`.
    pub from: Option<NaiveDate>,
    /// The last day. Without one, today.
    pub to: Option<NaiveDate>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SpendGroup {
    /// The day, the workflow, the pool, the member or the model. Null for work outside any pool.
    pub key: Option<String>,
    #[serde(flatten)]
    pub spend: Spend,
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn dollars_add_up_exactly() {
        let usd = |text: &str| text.parse::<Usd>().unwrap();
        assert_eq!(usd("0.7").plus(usd(" $0.10")), usd("0.8"));
        assert_eq!([usd("3").to_string(), usd("0.0042").to_string()], ["3.00", "0.0042"]);
        for text in ["-1", "1,5", "NaN", "inf", "", "1e7"] {
            assert!(text.parse::<Usd>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_duration_is_shown_in_its_largest_unit() {
        for (given, shown) in [(json!("90s"), "90s"), (json!("120m"), "2h"), (json!(60), "1m")] {
            assert_eq!(from_value::<TimeLimit>(given).unwrap().to_string(), shown);
        }
        for given in [json!("0m"), json!("-2h"), json!("1.5h"), json!("99999999d"), json!(true)] {
            assert!(from_value::<TimeLimit>(given.clone()).is_err(), "{given}");
        }
    }
}
