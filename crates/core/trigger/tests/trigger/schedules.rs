//! Due times, against a model that walks real time and watches the clock.

use std::collections::BTreeSet;

use clew_protocol::Timestamp;
use clew_trigger::{Definition, Due};
use jiff::{SignedDuration, civil::DateTime, tz::TimeZoneDatabase};
use proptest::{prelude::*, sample::select};
use serde_json::json;

use crate::{at, definition, seeded};

const DAY: i64 = 24 * 60 * 60;
/// With changes of an hour, of half of one and of two, at midnight, and of a whole day.
const ZONES: [&str; 9] = [
    "Europe/Berlin",
    "America/New_York",
    "America/Santiago",
    "America/Nuuk",
    "Australia/Lord_Howe",
    "Antarctica/Troll",
    "Africa/Casablanca",
    "Pacific/Apia",
    "Pacific/Chatham",
];

fn schedule(cron: &str, zone: &str) -> Definition {
    definition(json!({"on": {"cron": cron, "timezone": zone}}))
}

fn times(cron: &str, zone: &str, after: &str, count: usize) -> Vec<String> {
    let (definition, after) = (schedule(cron, zone), serde_json::from_value(json!(after)).unwrap());
    let schedule = definition.schedule().unwrap();
    schedule.after(after).take(count).map(|time| schedule.in_words(time)).collect()
}

#[test]
fn a_skipped_time_is_due_after_the_gap_and_a_repeated_one_once() {
    let spring = times("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z", 2);
    assert_eq!(spring, ["Sunday, 28 March 2027, 03:00 CEST", "Monday, 29 March 2027, 02:30 CEST"]);
    let autumn = times("30 2 * * *", "europe/berlin", "2027-10-30T12:00:00Z", 2);
    assert_eq!(
        autumn,
        ["Sunday, 31 October 2027, 02:30 CEST", "Monday, 1 November 2027, 02:30 CET"]
    );
    let hourly = times("0 * * * *", "Europe/Berlin", "2027-10-30T23:30:00Z", 2);
    assert_eq!(
        hourly,
        ["Sunday, 31 October 2027, 02:00 CEST", "Sunday, 31 October 2027, 02:00 CET"]
    );
}

#[test]
fn seconds_come_first_and_names_are_taken() {
    let after = "2027-01-01T00:00:00.500Z";
    assert_eq!(times("*/20 * * * * *", "UTC", after, 1), ["Friday, 1 January 2027, 00:00:20 UTC"]);
    assert_eq!(times(" 0  9 * * mon ", "UTC", after, 1), ["Monday, 4 January 2027, 09:00 UTC"]);
    assert_eq!(times("0 0 29 FEB *", "UTC", after, 1), ["Tuesday, 29 February 2028, 00:00 UTC"]);
    assert_eq!(times("@daily", "UTC", after, 1), ["Saturday, 2 January 2027, 00:00 UTC"]);
}

#[test]
fn a_year_of_missed_seconds_gives_a_hundred_lines_and_the_latest() {
    let (definition, now) = (schedule("* * * * * *", "Europe/Berlin"), 1_800_000_000);
    let due = definition.schedule().unwrap().due(at(now - 365 * DAY), at(now));
    assert_eq!((due.missed.len(), due.has_gap, due.latest), (100, true, at(now)));
}

#[derive(Debug)]
struct Case {
    zone: &'static str,
    minutes: BTreeSet<i8>,
    /// `None` for every hour.
    hours: Option<BTreeSet<i8>>,
    weekday: Option<i8>,
    /// A change of the zone's clocks, in seconds.
    change: i64,
}

impl Case {
    fn definition(&self) -> Definition {
        let list = |set: &BTreeSet<i8>| Vec::from_iter(set.iter().map(i8::to_string)).join(",");
        let hours = self.hours.as_ref().map_or("*".into(), list);
        let weekday = self.weekday.map_or("*".into(), |day| day.to_string());
        schedule(&format!("{} {hours} * * {weekday}", list(&self.minutes)), self.zone)
    }

    fn names(&self, clock: DateTime) -> bool {
        self.minutes.contains(&clock.minute())
            && self.hours.as_ref().is_none_or(|hours| hours.contains(&clock.hour()))
            && self.weekday.is_none_or(|day| day == clock.weekday().to_sunday_zero_offset())
    }

    /// A time of day is due when the clock first gets to it or past it.
    fn expected(&self) -> Vec<Timestamp> {
        let zone = TimeZoneDatabase::bundled().get(self.zone).unwrap();
        let clock = |time| zone.to_datetime(jiff::Timestamp::from_second(time).unwrap());
        let mut reached = clock(self.change - 2 * DAY);
        let is_due = |time: &i64| {
            let mut is_due = false;
            while reached < clock(*time) {
                reached += SignedDuration::from_mins(1);
                is_due |= self.names(reached);
            }
            if self.hours.is_some() { is_due } else { self.names(clock(*time)) }
        };
        let minutes = (self.change - 2 * DAY + 60..=self.change + 2 * DAY).step_by(60);
        minutes.filter(is_due).map(at).collect()
    }
}

/// Of the clocks in one direction, from the end of 2011, when Apia skipped a day.
fn around_a_change(is_forward: bool) -> impl Strategy<Value = Case> {
    let changes = ZONES.into_iter().flat_map(move |name| {
        let zone = TimeZoneDatabase::bundled().get(name).unwrap();
        let changes = zone.following("2011-12-01T00:00:00Z".parse().unwrap()).take(40);
        let before = |time| zone.to_offset(time - SignedDuration::from_secs(1));
        let wanted = changes.filter(|it| (it.offset() > before(it.timestamp())) == is_forward);
        wanted.map(|it| (name, it.timestamp().as_second())).collect::<Vec<_>>()
    });
    let hour = prop_oneof![3 => select(vec![23, 0, 1, 2, 3]), 1 => 0..24_i8];
    let sets = (
        prop::collection::btree_set(prop_oneof![Just(0), Just(30), 0..60_i8], 1..4),
        prop::option::weighted(0.8, prop::collection::btree_set(hour, 1..4)),
        prop::option::weighted(0.2, select(vec![5, 6, 0])),
    );
    (select(changes.collect::<Vec<_>>()), sets).prop_map(
        |((zone, change), (minutes, hours, weekday))| Case {
            zone,
            minutes,
            hours,
            weekday,
            change,
        },
    )
}

fn check(case: &Case, [first, length]: [i64; 2]) -> Result<(), TestCaseError> {
    let (definition, expected) = (case.definition(), case.expected());
    let (schedule, end) = (definition.schedule().unwrap(), at(case.change + 2 * DAY));
    let after = |time| Vec::from_iter(schedule.after(time).take_while(|time| *time <= end));
    prop_assert_eq!(&after(at(case.change - 2 * DAY)), &expected);

    // From any moment, also within the hour that is repeated, and after an outage of any length.
    let (from, now) = (at(case.change + first), at(case.change + first + length));
    let later: Vec<_> = expected.iter().copied().filter(|time| *time > from).collect();
    prop_assert_eq!(&after(from), &later);
    let come: Vec<_> = later.into_iter().filter(|time| *time <= now).collect();
    if let (Some(first), Some((latest, missed))) = (come.first(), come.split_last()) {
        let listed = missed.iter().copied().take(100).collect();
        let due = Due { missed: listed, has_gap: missed.len() > 100, latest: *latest };
        prop_assert_eq!(schedule.due(*first, now), due);
    }
    Ok(())
}

fn outages() -> impl Strategy<Value = [i64; 2]> {
    (prop_oneof![-7_200..7_200_i64, -DAY..0], prop_oneof![0..7_200_i64, 0..DAY * 15 / 8])
        .prop_map(Into::into)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn each_time_is_due_once_when_the_clocks_go_forward(case in around_a_change(true), outage in outages()) {
        check(&case, outage)?;
    }

    #[test]
    fn each_time_is_due_once_when_the_clocks_go_back(case in around_a_change(false), outage in outages()) {
        check(&case, outage)?;
    }

    #[test]
    fn any_cron_text_is_refused_or_has_times_in_order(cron in "([0-9*/,LW#?+-]{1,4}|[*1-7]|MON)( ([0-9*/,LW#?-]{1,3}|[*1-7]|\\*|é)){4,5}") {
        let (saved, report) = clew_trigger::read(&crate::trigger(json!({"on": {"cron": cron}})));
        match saved {
            None => prop_assert_eq!(&*report.errors[0].pointer, "/on/cron"),
            Some(saved) => {
                let times: Vec<_> = saved.definition.schedule().unwrap().after(at(1_800_000_000)).take(3).collect();
                prop_assert!(times.len() == 3 && times.is_sorted_by(|a, b| a < b));
                prop_assert!(!saved.definition.describe().is_empty());
            }
        }
    }
}
