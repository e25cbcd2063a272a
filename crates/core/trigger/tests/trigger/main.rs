//! The trigger's format, its schedules, and each provider's deliveries.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod deliveries;
mod format;
mod schedules;
mod senders;

use clew_protocol::Timestamp;
use clew_trigger::{Definition, Event, Order, Verdict};
use proptest::{prelude::ProptestConfig, test_runner::RngSeed};
use serde_json::{Value, json};

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, cases, failure_persistence: None, ..ProptestConfig::default() }
}

fn at(seconds: i64) -> Timestamp {
    chrono::DateTime::from_timestamp(seconds, 0).unwrap().into()
}

/// One that starts a workflow on GitHub's events, but for these fields.
fn trigger(fields: Value) -> Value {
    let usual = json!({"on": {"webhook": "github"}, "workflowId": "fix", "runAs": "bot"});
    [usual, fields]
        .iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(k, v)| (k, v.clone()))
        .collect()
}

fn definition(fields: Value) -> Definition {
    let (saved, report) = clew_trigger::read(&trigger(fields));
    saved.unwrap_or_else(|| panic!("{report}")).definition
}

/// The error has the outcome and the reason.
fn judge(fields: Value, event: Value) -> Result<Order, String> {
    let definition = definition(fields);
    let provider = definition.provider().unwrap();
    match definition.judge(&Event::pasted(provider, event.into(), None)) {
        Verdict::Ordered(order) => Ok(*order),
        Verdict::Filtered(reason) => Err(format!("filtered: {reason}")),
        Verdict::Failed(reason) => Err(format!("failed: {reason}")),
    }
}
