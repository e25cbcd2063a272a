//! Triggers: saving them, taking their events and due times, and carrying out their firings.
//!
//! A firing is stored first, under what identifies its event or its time, so there is one of each.
//! Carrying it out is safe to repeat, so whoever has its lease may do that.

mod carry_out;
mod firing;
mod obstacles;
mod receive;
mod rounds;
mod save;
mod show;
mod trial;

use std::time::Duration;

use clew_delivery::Courier;
use clew_library::Library;
use clew_protocol::{Code, Problem, Result, TriggerName, stored};
use clew_runs::Runs;
use clew_runtime::{Room, Settings};
use clew_store::{LeaseTerms, Store, TriggerRow};
use clew_trigger::Saved;

use self::receive::Hooks;
pub use self::{
    receive::{Hook, MAX_DELIVERY_BYTES, Receipt},
    show::FiringQuery,
};

/// A firing is in hand for a moment, and one that a crash has dropped should not wait long.
const LONGEST_LEASE: Duration = Duration::from_secs(10);
const MAX_FIRINGS_IN_HAND: u32 = 4_096;

pub struct Triggers {
    store: Store,
    library: Library,
    courier: Courier,
    runs: Runs,
    public_url: String,
    terms: LeaseTerms,
    hooks: Hooks,
    /// Has a firing's heavy work count against its tenant.
    room: Room,
}

impl Triggers {
    pub fn open(
        settings: &Settings,
        store: Store,
        library: Library,
        courier: Courier,
        runs: Runs,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            store,
            library,
            courier,
            runs,
            public_url: settings.public_url()?.to_string(),
            terms: LeaseTerms {
                lease: settings.lease.min(LONGEST_LEASE),
                has_rate_limits: settings.quotas().credential_calls_per_minute > 0,
            },
            hooks: Hooks::new(),
            room: Room::new(MAX_FIRINGS_IN_HAND),
        })
    }
}

fn read_stored(row: &TriggerRow) -> Result<Saved> {
    let (saved, report) = clew_trigger::read(&stored(&row.settings)?);
    saved.ok_or_else(|| Problem::internal(report))
}

fn not_found(name: &TriggerName) -> Problem {
    let message =
        format!("There is no trigger '{name}'. `clew trigger list` shows those that exist.");
    Problem::new(Code::NotFound, message)
}
