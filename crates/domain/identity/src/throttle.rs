//! Limits on what can be tried without a credential. They hold across replicas.

use std::{
    fmt::Display,
    net::{IpAddr, Ipv6Addr},
    time::Duration,
};

use clew_protocol::{Code, Problem, Result};
use clew_runtime::Settings;
use clew_store::Store;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// In the plural. It also keeps this limit's counts apart from the others'.
    pub what: &'static str,
    pub tries: i32,
    pub minutes: u64,
}

#[derive(Clone, Debug)]
pub struct Throttle {
    store: Store,
    has_rate_limits: bool,
}

impl Throttle {
    pub fn new(settings: &Settings, store: Store) -> Self {
        Self { store, has_rate_limits: settings.rate_limit_per_minute > 0 }
    }

    /// A rate limit, which the operator can turn off with all the others.
    pub async fn pace(&self, limit: Limit, key: impl Display) -> Result<()> {
        if self.has_rate_limits { self.guard(limit, key).await } else { Ok(()) }
    }

    /// A limit on guesses, which nothing turns off. It counts before the guess is judged, so
    /// guessing in parallel gains nothing.
    pub async fn guard(&self, limit: Limit, key: impl Display) -> Result<()> {
        let window = Duration::from_secs(60 * limit.minutes);
        let count = self.store.count_try(&key_hash(limit, key), window).await?;
        if count.tries <= limit.tries {
            return Ok(());
        }
        let wait = match count.seconds_left.max(1).unsigned_abs().div_ceil(60) {
            1 => "a minute".into(),
            minutes => format!("{minutes} minutes"),
        };
        let message = format!("There have been too many {}. Try again in {wait}.", limit.what);
        Err(Problem::new(Code::RateLimited, message))
    }

    /// Takes back one try that proved right. The others stand, or one password that an
    /// administrator has set would buy guesses at another.
    pub async fn forgive(&self, limit: Limit, key: impl Display) -> Result<()> {
        Ok(self.store.uncount_try(&key_hash(limit, key)).await?)
    }

    /// The key for a caller. Whoever has one IPv6 address has its whole /64.
    pub fn network_of(address: Option<IpAddr>) -> IpAddr {
        match address.unwrap_or(Ipv6Addr::UNSPECIFIED.into()) {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            v4 => v4,
        }
    }
}

fn key_hash(limit: Limit, key: impl Display) -> [u8; 32] {
    Sha256::digest(format!("{}\n{key}", limit.what)).into()
}
