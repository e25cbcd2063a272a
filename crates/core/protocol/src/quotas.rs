//! The limits that the operator can change for one tenant.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::{Problem, Result, excerpt};

const KIB: u64 = 1024;
const MIB: u64 = 1024 * KIB;
const GIB: u64 = 1024 * MIB;
const BILLION: u64 = 1_000_000_000;

macro_rules! quotas {
    ($($(#[$doc:meta])* $field:ident $name:literal: $type:ty = $default:expr, $range:expr;)+) => {
        /// What one tenant may use.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        pub struct Quotas {
            $($(#[$doc])* #[serde(rename = $name)] pub $field: $type,)+
        }

        impl Default for Quotas {
            fn default() -> Self {
                Self { $($field: $default,)+ }
            }
        }

        impl Quotas {
            const NAMES: &[&str] = &[$($name),+];

            /// Changes the quota that has this name in the API.
            pub fn set(&mut self, name: &str, value: u64) -> Result<()> {
                match name {
                    $($name => self.$field = within(name, value, $range)?,)+
                    _ => return Err(unknown(name)),
                }
                Ok(())
            }
        }
    };
}

quotas! {
    /// Calls by the whole tenant. 0 is no limit.
    calls_per_minute "callsPerMinute": u32 = 60_000, 0..=BILLION;
    /// Calls by one credential. 0 is no limit.
    credential_calls_per_minute "credentialCallsPerMinute": u32 = 1_000, 0..=BILLION;
    /// Runs that have not ended.
    live_runs "liveRuns": u32 = 100_000, 0..=BILLION;
    /// All that the tenant stores. 0 is no limit.
    stored_bytes "storedBytes": u64 = 50 * GIB, 0..=MIB * GIB;
    /// API tokens of one person or service account.
    tokens_per_user "tokensPerUser": u32 = 25, 1..=1_000;
    /// All of one person's notes.
    note_bytes_per_user "noteBytesPerUser": u64 = MIB, 0..=GIB;
    /// The versions that are kept of one note.
    note_versions "noteVersions": u16 = 50, 1..=1_000;
    /// One artifact.
    artifact_bytes "artifactBytes": u64 = 5 * MIB, 0..=5 * MIB;
    /// All of one person's artifacts.
    artifact_bytes_per_user "artifactBytesPerUser": u64 = 100 * MIB, 0..=100 * GIB;
    /// The artifacts of one person.
    artifacts_per_user "artifactsPerUser": u32 = 50, 0..=100_000;
    /// How long a new artifact is kept.
    artifact_days "artifactDays": u16 = 30, 1..=3_650;
    /// Views of one artifact. 0 is no limit.
    artifact_views_per_minute "artifactViewsPerMinute": u32 = 120, 0..=BILLION;
}

impl Quotas {
    pub fn check_name(name: &str) -> Result<()> {
        if Self::NAMES.contains(&name) { Ok(()) } else { Err(unknown(name)) }
    }
}

fn within<T: TryFrom<u64>>(name: &str, value: u64, range: RangeInclusive<u64>) -> Result<T> {
    T::try_from(value).ok().filter(|_| range.contains(&value)).ok_or_else(|| {
        let (least, most) = range.into_inner();
        Problem::invalid(format!("`{name}` must be from {least} to {most}, not {value}."))
    })
}

fn unknown(name: &str) -> Problem {
    let (name, known) = (excerpt(name, 100), Quotas::NAMES.join(", "));
    Problem::invalid(format!("There is no quota named `{name}`. The quotas are {known}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_can_be_set_under_the_name_that_shows_it() {
        let shown = serde_json::to_value(Quotas::default()).unwrap();
        let mut quotas = Quotas { live_runs: 1, ..Quotas::default() };
        for (name, value) in shown.as_object().unwrap() {
            quotas.set(name, value.as_u64().unwrap()).unwrap();
        }
        assert_eq!(quotas, Quotas::default());
    }

    #[test]
    fn a_refusal_names_the_range_or_the_quotas() {
        let refusal = |name, value| Quotas::default().set(name, value).unwrap_err().message;
        assert!(refusal("tokensPerUser", 0).contains("from 1 to 1000"));
        assert!(refusal("liveRuns", u64::MAX).contains("from 0 to"));
        assert!(refusal("liveruns", 5).contains("liveRuns"));
    }
}
