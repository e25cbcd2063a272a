//! The promises of a pool. Pure.

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use uuid::Uuid;

use super::evidence::{Claim, Evidence};
use crate::faults::{
    check::{Breach, Violation},
    plan::LEASE,
};

/// The workflow's steps.
const STEPS: usize = 4;

pub fn check(evidence: &Evidence) -> Vec<Violation> {
    let rules = [
        steps_are_accepted_once_and_under_a_live_claim,
        claims_take_turns,
        runs_end_or_are_parked,
        agents_end_with_their_claims,
    ];
    rules.iter().flat_map(|rule| rule(evidence)).collect()
}

impl Claim {
    /// From then on it may not answer.
    fn end(&self) -> SystemTime {
        self.ended_at.map_or(self.expires_at, |ended| ended.min(self.expires_at))
    }
}

fn claims_by_id(evidence: &Evidence) -> HashMap<Uuid, &Claim> {
    evidence.claims.iter().map(|claim| (claim.id, claim)).collect()
}

fn steps_are_accepted_once_and_under_a_live_claim(evidence: &Evidence) -> Vec<Violation> {
    let (claims, mut answered, mut violations) =
        (claims_by_id(evidence), HashSet::new(), Vec::new());
    for answer in &evidence.answers {
        if !answered.insert((answer.run, &answer.node)) {
            violations.push(Breach::AppliedTwice.in_run(answer.run, &answer.node));
        }
        let claim = claims.get(&answer.claim).filter(|claim| claim.run == answer.run);
        if claim.is_none_or(|claim| answer.at > claim.end()) {
            violations
                .push(Breach::Unfenced.in_run(answer.run, format!("{answer:?} of {claim:?}")));
        }
    }
    violations
}

fn claims_take_turns(evidence: &Evidence) -> Vec<Violation> {
    let mut latest = HashMap::new();
    let overlaps = evidence.claims.iter().filter_map(|claim| {
        let earlier = latest.insert(claim.run, claim).filter(|it| it.end() > claim.claimed_at)?;
        Some(Breach::ClaimedTwice.in_run(claim.run, format!("{earlier:?} and {claim:?}")))
    });
    overlaps.collect()
}

fn runs_end_or_are_parked(evidence: &Evidence) -> Vec<Violation> {
    let is_lost = |id: &&Uuid| evidence.runs.iter().all(|run| run.id != **id);
    let lost =
        evidence.started.iter().filter(is_lost).map(|id| Breach::Lost.in_run(*id, "its start"));
    let unsound = evidence.runs.iter().filter_map(|run| {
        let answers = evidence.answers.iter().filter(|answer| answer.run == run.id).count();
        let breach = match run {
            run if run.has_ended => (answers < STEPS).then_some(Breach::WrongState)?,
            run if run.is_parked => return None,
            run if run.has_a_way_on => Breach::Stuck,
            _ => Breach::OfferLost,
        };
        Some(breach.in_run(run.id, format!("after {answers} answers")))
    });
    lost.chain(unsound).collect()
}

/// A claim that has ended with its own answer lingers, and its agent may, for as long as it is renewed.
fn agents_end_with_their_claims(evidence: &Evidence) -> Vec<Violation> {
    let claims = claims_by_id(evidence);
    let outliving = evidence.agents.iter().filter_map(|agent| {
        let claim = claims[&agent.claim];
        let lingers = matches!(claim.ending.as_deref(), Some("completed" | "waiting" | "passed"));
        let limit = if lingers { claim.expires_at } else { claim.end() } + LEASE;
        let has_outlived = agent.ended_at.is_none_or(|ended| ended > limit);
        has_outlived.then(|| Breach::Outlived.in_run(claim.run, format!("{agent:?} of {claim:?}")))
    });
    outliving.collect()
}

#[test]
fn each_way_of_spoiling_a_sound_run_is_found() {
    use super::evidence::{Agent, Answer, Run};

    fn at(leases: u32) -> SystemTime {
        SystemTime::UNIX_EPOCH + LEASE * leases
    }
    let (run, lapsed, last) = (Uuid::max(), Uuid::from_u128(1), Uuid::from_u128(2));
    let claim = |id, from, ending: &str| Claim {
        id,
        run,
        claimed_at: at(from),
        expires_at: at(from + 2),
        ended_at: Some(at(from + 3)),
        ending: Some(ending.into()),
    };
    let answer = |node: usize| Answer { run, node: node.to_string(), claim: last, at: at(5) };
    let sound = Evidence {
        started: vec![run],
        runs: vec![Run { id: run, has_ended: true, is_parked: false, has_a_way_on: false }],
        claims: vec![claim(lapsed, 0, "lapsed"), claim(last, 4, "completed")],
        answers: (0..STEPS).map(answer).collect(),
        agents: vec![Agent { claim: lapsed, ended_at: Some(at(3)) }],
    };
    assert_eq!(check(&sound), []);
    type Spoil = fn(&mut Evidence);
    let spoilers: [(Breach, Spoil); 10] = [
        (Breach::AppliedTwice, |it| it.answers.push(it.answers[0].clone())),
        (Breach::Unfenced, |it| it.answers[0].claim = it.claims[0].id),
        (Breach::Unfenced, |it| it.answers[0].claim = Uuid::nil()),
        (Breach::ClaimedTwice, |it| it.claims[1].claimed_at = at(1)),
        (Breach::Lost, |it| it.runs.clear()),
        (Breach::WrongState, |it| it.answers.truncate(1)),
        (Breach::OfferLost, |it| it.runs[0].has_ended = false),
        (Breach::Stuck, |it| (it.runs[0].has_ended, it.runs[0].has_a_way_on) = (false, true)),
        (Breach::Outlived, |it| it.agents[0].ended_at = Some(at(4))),
        (Breach::Outlived, |it| it.agents[0].ended_at = None),
    ];
    for (breach, spoil) in spoilers {
        let mut evidence = sound.clone();
        spoil(&mut evidence);
        assert_eq!(Vec::from_iter(check(&evidence).iter().map(|it| it.breach)), [breach]);
    }
}
