//! The steps that were accepted, and how long they took.

use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;

pub struct Tally {
    latency_micros: Histogram<u64>,
    pub largest_answer_bytes: usize,
}

impl Tally {
    pub fn new() -> Result<Self> {
        Ok(Self { latency_micros: Histogram::new(3)?, largest_answer_bytes: 0 })
    }

    pub fn steps(&self) -> u64 {
        self.latency_micros.len()
    }

    pub fn per_second(&self, over: Duration) -> f64 {
        self.steps() as f64 / over.as_secs_f64()
    }

    pub fn millis_at(&self, quantile: f64) -> f64 {
        self.latency_micros.value_at_quantile(quantile) as f64 / 1000.0
    }

    pub fn record(&mut self, latency: Duration, answer_bytes: usize) -> Result<()> {
        self.largest_answer_bytes = self.largest_answer_bytes.max(answer_bytes);
        Ok(self.latency_micros.record(latency.as_micros().try_into()?)?)
    }
}
