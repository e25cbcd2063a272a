//! The promises of triggers. Pure.

use std::collections::HashMap;

use uuid::Uuid;

use super::{
    SCHEDULES,
    evidence::{Evidence, Firing, Run},
};
use crate::faults::check::{Breach, Violation};

pub fn check(evidence: &Evidence) -> Vec<Violation> {
    let rules = [each_cause_has_one_firing, each_run_has_one_firing, runs_with_one_key_take_turns];
    rules.iter().flat_map(|rule| rule(evidence)).collect()
}

impl Evidence {
    fn of<'a>(&'a self, trigger: &'a str) -> impl Iterator<Item = &'a Firing> {
        self.firings.iter().filter(move |firing| firing.trigger == trigger)
    }
}

fn each_cause_has_one_firing(evidence: &Evidence) -> Vec<Violation> {
    let events = [("open", &["started"][..]), ("close", &["signalled"])];
    let events = events.map(|(name, outcomes)| (name, outcomes, 0..evidence.pairs as i64));
    let schedules = SCHEDULES.map(|name| {
        let times = || evidence.of(name).map(|firing| firing.cause);
        (
            name,
            &["started", "skipped"][..],
            times().min().unwrap_or(0)..times().max().map_or(0, |last| last + 1),
        )
    });
    let mut violations = Vec::new();
    for (name, outcomes, causes) in events.into_iter().chain(schedules) {
        let mut by_cause = HashMap::<_, Vec<_>>::new();
        evidence.of(name).for_each(|firing| by_cause.entry(firing.cause).or_default().push(firing));
        for cause in causes {
            let firings = by_cause.remove(&cause).unwrap_or_default();
            let breach = match firings[..] {
                [only] if outcomes.contains(&&*only.outcome) => continue,
                [] | [_] => Breach::FiringLost,
                _ => Breach::FiredTwice,
            };
            violations.push(breach.in_run(Uuid::nil(), format!("{name} at {cause}: {firings:?}")));
        }
    }
    violations
}

fn each_run_has_one_firing(evidence: &Evidence) -> Vec<Violation> {
    let mut counts = HashMap::<_, i64>::new();
    evidence.firings.iter().for_each(|it| *counts.entry((it.run, &*it.outcome)).or_default() += 1);
    let count = |run: &Run, outcome| counts.get(&(Some(run.id), outcome)).copied().unwrap_or(0);
    let judge = |run: &Run| match run.ended {
        _ if count(run, "started") != 1 || count(run, "signalled") != run.signals => {
            Some(Breach::FiredTwice)
        }
        None => Some(Breach::Stuck),
        Some(_) => None,
    };
    evidence
        .runs
        .iter()
        .filter_map(|run| Some(judge(run)?.in_run(run.id, format!("{run:?}"))))
        .collect()
}

fn runs_with_one_key_take_turns(evidence: &Evidence) -> Vec<Violation> {
    let own: Vec<_> = evidence.of("alone").filter_map(|firing| firing.run).collect();
    let runs: Vec<_> = evidence.runs.iter().filter(|run| own.contains(&run.id)).collect();
    let overlapping = runs.windows(2).filter(|it| it[0].ended.is_none_or(|end| end > it[1].began));
    overlapping.map(|pair| Breach::KeyShared.in_run(pair[1].id, format!("{pair:?}"))).collect()
}

#[test]
fn each_planted_breach_is_found() {
    let firing = |trigger: &str, cause, outcome: &str, run: Option<u128>| Firing {
        trigger: trigger.into(),
        cause,
        outcome: outcome.into(),
        run: run.map(Uuid::from_u128),
    };
    let run = |id, began, signals| Run {
        id: Uuid::from_u128(id),
        began,
        ended: Some(began + 1.0),
        signals,
    };
    let sound = Evidence {
        pairs: 1,
        firings: vec![
            firing("open", 0, "started", Some(1)),
            firing("close", 0, "signalled", Some(1)),
            firing("alone", 10, "started", Some(2)),
            firing("alone", 11, "skipped", None),
            firing("alone", 12, "started", Some(3)),
        ],
        runs: vec![run(1, 0.0, 1), run(2, 10.0, 0), run(3, 12.0, 0)],
    };
    assert_eq!(check(&sound), []);
    let plants: [(fn(&mut Evidence), _); 7] = [
        (|it| it.pairs = 2, Breach::FiringLost),
        (|it| drop(it.firings.remove(3)), Breach::FiringLost),
        (|it| it.firings[3].outcome = "failed".into(), Breach::FiringLost),
        (|it| it.firings.push(it.firings[3].clone()), Breach::FiredTwice),
        (|it| it.runs.push(Run { id: Uuid::max(), ..it.runs[1].clone() }), Breach::FiredTwice),
        (|it| it.runs[0].signals = 2, Breach::FiredTwice),
        (|it| it.runs[1].ended = Some(13.0), Breach::KeyShared),
    ];
    for (plant, breach) in plants {
        let mut evidence = sound.clone();
        plant(&mut evidence);
        assert_eq!(check(&evidence).first().map(|it| it.breach), Some(breach));
    }
}
