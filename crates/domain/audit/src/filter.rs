//! Which records a reader asks for.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use clew_protocol::{Code, Problem, Result, TenantId, Timestamp, excerpt, is_slug};
use clew_store::{AuditFilter, Store};
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;
use uuid::Uuid;

const MAX_NAME_BYTES: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// A kind such as `token:create`, or a whole group such as `token`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// `ok`, the code of a refusal, or `refused` for all but `ok`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<String>,
    /// A member's id or handle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// The id of a token, a grant or a sign-in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<Uuid>,
    /// The id of the run, workflow or other thing that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<Uuid>,
    /// From this time on: RFC 3339, or a date for its midnight in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<String>,
    /// Before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

impl Filter {
    pub(crate) async fn resolve(&self, store: &Store, id: TenantId) -> Result<AuditFilter> {
        let user = match self.user.as_deref().map(|user| (user.parse(), user.to_lowercase())) {
            None => None,
            // Records outlive a membership.
            Some((Ok(user), _)) => Some(user),
            Some((_, handle)) if is_slug(&handle) => {
                let member = store.tenant(id).await?.find_member(&handle).await?;
                Some(member.ok_or_else(no_such_user)?)
            }
            Some(_) => return Err(no_such_user()),
        };
        Ok(AuditFilter {
            kind: self.kind.as_deref().map(|kind| name("kind", kind)).transpose()?,
            outcome: self.outcome.as_deref().map(|it| name("outcome", it)).transpose()?,
            user,
            credential: self.credential.map(Into::into),
            subject: self.subject,
            since: self.since.as_deref().map(|since| time("since", since)).transpose()?,
            until: self.until.as_deref().map(|until| time("until", until)).transpose()?,
        })
    }
}

fn no_such_user() -> Problem {
    Problem::new(Code::NotFound, "`user` is no member's handle. Give a handle or a user id.")
}

fn name(field: &str, text: &str) -> Result<String> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b':');
    if (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_allowed) {
        return Ok(text.to_ascii_lowercase());
    }
    Err(Problem::invalid(format!(
        "`{field}` must be one name of letters, digits, `_` and `:`. '{}' is not.",
        excerpt(text, MAX_NAME_BYTES)
    )))
}

fn time(field: &str, text: &str) -> Result<Timestamp> {
    // In a query string, the plus of an offset that was not escaped arrives as a space.
    let moment = DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_rfc3339(&text.replace(' ', "+")))
        .map(|moment| moment.to_utc())
        .or_else(|_| text.parse().map(|day: NaiveDate| day.and_time(NaiveTime::MIN).and_utc()));
    let moment = moment.ok().filter(|moment| (1000..=9999).contains(&moment.year()));
    moment.map(Into::into).ok_or_else(|| {
        Problem::invalid(format!(
            "`{field}` must be a date such as 2026-12-31, or a time with its zone such as \
             2026-12-31T09:30:00Z. '{}' is neither.",
            excerpt(text, MAX_NAME_BYTES)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_a_zone_or_is_a_date() {
        let read = |text| time("since", text).map(|moment| moment.to_string());
        for text in ["2026-03-01", "2026-03-01T02:00:00+02:00", "2026-03-01T02:00:00 02:00"] {
            assert_eq!(read(text).unwrap(), "2026-03-01T00:00:00.000Z");
        }
        for text in ["2026-03-01T02:00:00", "01/03/2026", "26-03-01", "-9999-01-01", ""] {
            assert!(read(text).unwrap_err().message.starts_with("`since` must be"), "{text}");
        }
    }
}
