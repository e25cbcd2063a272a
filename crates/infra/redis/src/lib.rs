//! All of Clew's Redis: attempt locks, wake-ups and rate limits.
//!
//! Nothing here must last, and nothing here decides. Without Redis, waiting falls back to polling
//! and limits to each process, so no call of this crate fails for the lack of it.

mod attempt_lock;
mod link;
mod offers;
mod rate_limit;
mod wake_ups;

use clew_runtime::Settings;

pub use attempt_lock::AttemptLock;
pub use offers::Herald;
pub use rate_limit::{Limited, RateLimiter};

use crate::link::Link;

#[derive(Clone)]
pub struct Redis {
    link: Link,
}

impl Redis {
    /// Returns at once. It connects, and reconnects, in the background.
    pub fn open(settings: &Settings) -> anyhow::Result<Self> {
        let link = match &settings.redis_url {
            Some(url) => Link::open(url, settings.redis_ca_file.as_deref())?,
            None => Link::absent(),
        };
        Ok(Self { link })
    }

    /// Connects once, as a service would, to say why that fails.
    pub async fn check(settings: &Settings) -> anyhow::Result<()> {
        let Some(url) = &settings.redis_url else { return Ok(()) };
        link::try_once(url, settings.redis_ca_file.as_deref()).await
    }
}
