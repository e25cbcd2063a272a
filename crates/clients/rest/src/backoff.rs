//! Whether to try a call again, and waiting before that.

use std::time::Duration;

use anyhow::Result;
use clew_protocol::Code;
use reqwest::header::HeaderMap;

use crate::{Refusal, refusal_code};

const FIRST_SECONDS: f64 = 0.5;
const LONGEST_SECONDS: f64 = 60.;

/// Makes a call that is safe to repeat, until its answer is final or the tries are used up.
pub async fn repeat<T, F>(max_tries: u32, call: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let mut tries = 0;
    loop {
        tries += 1;
        match call().await {
            Err(error) if is_passing(&error) && tries < max_tries => {
                pause(tries, error.downcast_ref().and_then(|it: &Refusal| it.retry_after)).await;
            }
            answer => return answer,
        }
    }
}

/// Whether the same call to Clew may succeed later.
pub fn is_passing(error: &anyhow::Error) -> bool {
    error.is::<reqwest::Error>()
        || error.downcast_ref().is_some_and(|it: &Refusal| matches!(it.status, 429 | 502..=504))
        || refusal_code(error) == Some(Code::AttemptProcessing)
}

/// As long as the server has asked, or else twice as long each time.
pub async fn pause(tries_so_far: u32, asked: Option<Duration>) {
    let doubled = FIRST_SECONDS * 2_f64.powf(f64::from(tries_so_far) - 1.);
    let jittered = doubled.min(LONGEST_SECONDS) * rand::random_range(0.75..1.);
    let seconds = asked.map_or(jittered, |asked| asked.as_secs_f64().min(LONGEST_SECONDS));
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

pub fn asked_in(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|millis| millis / 1e3).or(number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}
