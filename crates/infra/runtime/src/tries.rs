//! Pacing for a write that may lose to another, and is then decided afresh.

use std::time::Duration;

/// Together, the pauses come to three seconds on average.
const MAX_TRIES: u32 = 20;
const MAX_PAUSE_MILLIS: u64 = 512;

#[derive(Debug, Default)]
pub struct Tries(u32);

impl Tries {
    /// Whether to try (again). A first loss is usually to a duplicate, so the second try comes at
    /// once. Later ones wait a growing, random while, so that rivals spread out.
    pub async fn allow_another(&mut self) -> bool {
        self.0 += 1;
        if (3..=MAX_TRIES).contains(&self.0) {
            let longest = MAX_PAUSE_MILLIS.min(1 << self.0);
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..longest))).await;
        }
        self.0 <= MAX_TRIES
    }
}
