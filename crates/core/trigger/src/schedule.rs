//! When a schedule is due.
//!
//! A time of day that the clocks skip is due as the gap ends, and one that they repeat is due the first
//! time. A schedule for every hour names no time of day, and keeps its pace through both.

use std::iter::successors;

use chrono::DateTime;
use clew_protocol::{Problem, Result, Timestamp, excerpt};
use croner::{
    Cron,
    parser::{CronParser, Year},
};
use jiff::{
    SignedDuration, ZonedDateTime, civil,
    tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase},
};
use serde_json::{Value, json};

/// How many missed times are listed one by one.
const MAX_MISSED: usize = 100;
const MAX_CRON_BYTES: usize = 500;

#[derive(Debug, PartialEq)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
    is_hourly: bool,
}

/// The times of a schedule that have come.
#[derive(Debug, PartialEq, Eq)]
pub struct Due {
    /// The first of those before `latest`.
    pub missed: Vec<Timestamp>,
    /// Whether more were missed than these.
    pub has_gap: bool,
    pub latest: Timestamp,
}

pub(crate) fn cron(text: &str) -> Result<Cron> {
    let unfit = |cause: &str| {
        Problem::invalid(format!(
            "'{}' is no schedule: {}. Write minute, hour, day, month and weekday, as in \
             \"0 3 * * MON-FRI\", with seconds before them if you need those.",
            excerpt(text, 60),
            cause.trim_end_matches('.'),
        ))
    };
    let fields = text.split_whitespace().count();
    if text.len() > MAX_CRON_BYTES {
        return Err(unfit("it is too long"));
    } else if !(5..=6).contains(&fields) && !text.trim().starts_with('@') {
        return Err(unfit(&format!("it needs 5 or 6 fields, and has {fields}")));
    }
    let parser = CronParser::builder().year(Year::Disallowed).build();
    let cron = parser.parse(text).map_err(|error| unfit(&error.to_string()))?;
    let any_time =
        cron.find_next_occurrence(&civil::DateTime::constant(2000, 1, 1, 0, 0, 0, 0), true);
    any_time.map(|_| cron).map_err(|_| unfit("no month has such a day"))
}

pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    let zone = TimeZoneDatabase::bundled().get(name.trim()).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        Problem::invalid(format!(
            "'{}' is no time zone. Name one as \"Europe/Berlin\", \"America/New_York\" or \"UTC\".",
            excerpt(name, 60)
        ))
    })
}

impl Schedule {
    pub(crate) fn new(cron: Cron, zone: TimeZone) -> Self {
        let is_hourly = (0..24).all(|hour| cron.pattern.hour_match(hour).unwrap_or_default());
        Self { cron, zone, is_hourly }
    }

    /// Its times after this one, in order.
    pub fn after(&self, time: Timestamp) -> impl Iterator<Item = Timestamp> {
        let first = instant(time).and_then(|time| self.next(time));
        successors(first, |time| self.next(*time)).filter_map(timestamp)
    }

    /// `first` is the earliest time that has not fired, and is no later than `now`.
    pub fn due(&self, first: Timestamp, now: Timestamp) -> Due {
        let until_now = |from| self.after(from).take_while(move |time| *time <= now);
        let mut missed: Vec<_> =
            [first].into_iter().chain(until_now(first).take(MAX_MISSED)).collect();
        let listed = missed.pop().unwrap_or(first);
        if until_now(listed).next().is_none() {
            return Due { missed, has_gap: false, latest: listed };
        }
        // The latest is sought in ever longer stretches before now, so a long outage costs little.
        let stretches = (0..32).filter_map(|power| {
            timestamp(instant(now)?.checked_sub(SignedDuration::from_secs(1 << power)).ok()?)
        });
        let latest = stretches.into_iter().find_map(|from| until_now(from).last());
        Due { missed, has_gap: true, latest: latest.unwrap_or(listed) }
    }

    fn next(&self, after: jiff::Timestamp) -> Option<jiff::Timestamp> {
        if self.is_hourly {
            let next = self.cron.find_next_occurrence(&self.zoned(after), false);
            return next.ok().map(|time| time.timestamp());
        }
        let on_the_clock = self.cron.iter_after(self.zone.to_datetime(after));
        on_the_clock.filter_map(|time| self.first_reaching(time)).find(|time| *time > after)
    }

    /// When the zone's clocks first show this time, or a later one.
    fn first_reaching(&self, time: civil::DateTime) -> Option<jiff::Timestamp> {
        let candidates = self.zone.to_ambiguous_timestamp(time);
        let is_skipped = matches!(candidates.offset(), AmbiguousOffset::Gap { .. });
        let earlier = candidates.earlier().ok()?;
        match is_skipped {
            true => self.zone.following(earlier).next().map(|change| change.timestamp()),
            false => Some(earlier),
        }
    }

    fn zoned(&self, time: jiff::Timestamp) -> ZonedDateTime {
        time.to_zoned_datetime(self.zone.clone())
    }

    fn format(&self, time: Timestamp, format: &str) -> String {
        instant(time).map(|time| self.zoned(time).strftime(format).to_string()).unwrap_or_default()
    }

    pub fn describe(&self) -> String {
        let zone = self.zone.iana_name().unwrap_or("UTC");
        format!("{} ({zone})", self.cron.describe().trim_end_matches('.'))
    }

    /// As in "Friday, 1 January 2027, 03:00 CET".
    pub fn in_words(&self, time: Timestamp) -> String {
        let seconds = if time.epoch_millis() % 60_000 == 0 { "" } else { ":%S" };
        self.format(time, &format!("%A, %-d %B %Y, %H:%M{seconds} %Z"))
    }

    /// What templates read as `event`, in the schedule's zone.
    pub(crate) fn payload(&self, time: Timestamp) -> Value {
        json!({
            "time": self.format(time, "%Y-%m-%dT%H:%M:%S%:z"),
            "date": self.format(time, "%Y-%m-%d"),
            "weekday": self.format(time, "%A"),
        })
    }
}

/// In whole seconds, as all due times are.
fn instant(time: Timestamp) -> Option<jiff::Timestamp> {
    jiff::Timestamp::from_second(time.epoch_millis().div_euclid(1000)).ok()
}

fn timestamp(time: jiff::Timestamp) -> Option<Timestamp> {
    DateTime::from_timestamp(time.as_second(), 0).map(Into::into)
}
