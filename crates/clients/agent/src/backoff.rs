//! Waiting before another try.

use std::time::Duration;

use reqwest::header::HeaderMap;

const FIRST_SECONDS: f64 = 0.5;
const LONGEST_SECONDS: f64 = 60.;

/// As long as the server has asked, or else twice as long each time.
pub(crate) async fn pause(tries_so_far: u32, asked: Option<Duration>) {
    let doubled = FIRST_SECONDS * 2_f64.powf(f64::from(tries_so_far) - 1.);
    let jittered = doubled.min(LONGEST_SECONDS) * rand::random_range(0.75..1.);
    let seconds = asked.map_or(jittered, |asked| asked.as_secs_f64().min(LONGEST_SECONDS));
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

pub(crate) fn asked_in(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let seconds = number("retry-after-ms").map(|millis| millis / 1e3).or(number("retry-after"))?;
    Duration::try_from_secs_f64(seconds).ok()
}
