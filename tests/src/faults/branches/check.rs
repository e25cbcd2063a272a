//! The promises of parallel branches. Pure.

use serde_json::{Value, json};

use super::{
    ITEMS, MAX_ACTIVE,
    evidence::{Branch, Evidence, Parent},
};
use crate::faults::check::{Breach, Violation};

pub fn check(evidence: &Evidence) -> Vec<Violation> {
    let judge = |it: &Parent| Some(breach_in(it)?.in_run(it.id, format!("{it:?}")));
    evidence.parents.iter().filter_map(judge).collect()
}

fn breach_in(parent: &Parent) -> Option<Breach> {
    let Parent { status, joins, branches, .. } = parent;
    let runs_of = |item| branches.iter().filter(move |it| it.item == item).count();
    let live_at = |time| {
        branches
            .iter()
            .filter(|it| it.began <= time && it.ended.is_none_or(|end| end > time))
            .count()
    };
    Some(match () {
        _ if (0..ITEMS).any(|item| runs_of(item) > 1) => Breach::BranchStartedTwice,
        _ if joins.len() + usize::from(status == "stopped") > 1 => Breach::JoinedTwice,
        _ if !parent.has_ended() => Breach::Stuck,
        _ if branches.iter().any(|it| it.ended.is_none()) => Breach::BranchOutlived,
        _ if joins.iter().any(|(at, _)| live_at(*at) > 0) => Breach::BranchOutlived,
        _ if branches.iter().any(|it| live_at(it.began) > MAX_ACTIVE) => Breach::TooManyBranches,
        _ if status != "stopped" && !is_joined_rightly(parent) => Breach::WrongJoin,
        _ => return None,
    })
}

fn is_joined_rightly(parent: &Parent) -> bool {
    let Parent { branches, deadline, result, .. } = parent;
    let expected = |item: usize| match branches.iter().find(|it| it.item == item) {
        Some(Branch { id, status, .. }) if status == "completed" => {
            json!([id, status, item.to_string()])
        }
        Some(Branch { id, status, .. }) => json!([id, status, null]),
        None => json!([null, "stopped", null]),
    };
    let told = result["output"]["fan"]["results"].as_array().into_iter().flatten();
    let told =
        told.map(|it| json!([it["executionId"], it["status"], it["output"]["work"]["text"]]));
    let is_in_time =
        |it: &Branch| it.status == "completed" && deadline.is_none_or(|at| it.ended <= Some(at));
    let is_right_way = match parent.ended_as("passed") {
        true => {
            result["endNodeId"] == "end"
                && branches.iter().filter(|it| is_in_time(it)).count() == ITEMS
        }
        false => {
            result["endNodeId"] == "lost"
                && parent.joins.iter().all(|(at, _)| deadline.is_some_and(|it| *at >= it))
        }
    };
    is_right_way && Value::from_iter(told) == Value::from_iter((0..ITEMS).map(expected))
}

#[test]
fn each_planted_breach_is_found() {
    let branch = |item: usize| Branch {
        id: uuid::Uuid::from_u128(item as u128),
        item,
        status: "completed".into(),
        began: item as f64,
        ended: Some(item as f64 + 0.5),
    };
    let branches = Vec::from_iter((0..ITEMS).map(branch));
    let results = Value::from_iter(branches.iter().map(|it| {
        json!({"executionId": it.id, "status": it.status, "output": {"work": {"text": it.item.to_string()}}})
    }));
    let sound = Parent {
        status: "completed".into(),
        joins: vec![(10.0, "passed".into())],
        result: json!({"endNodeId": "end", "output": {"fan": {"results": results}}}),
        branches,
        ..Parent::default()
    };
    assert_eq!(breach_in(&sound), None);
    let plants: [(fn(&mut Parent), _); 10] = [
        (|it| it.branches[1].item = 0, Breach::BranchStartedTwice),
        (|it| it.joins.push(it.joins[0].clone()), Breach::JoinedTwice),
        (|it| it.status = "stopped".into(), Breach::JoinedTwice),
        (|it| it.status = "waiting-agent".into(), Breach::Stuck),
        (|it| it.branches[2].ended = None, Breach::BranchOutlived),
        (|it| it.branches[2].ended = Some(11.0), Breach::BranchOutlived),
        (|it| it.branches.iter_mut().for_each(|it| it.began = 0.0), Breach::TooManyBranches),
        (
            |it| it.result["output"]["fan"]["results"].as_array_mut().unwrap().swap(0, 1),
            Breach::WrongJoin,
        ),
        (|it| it.deadline = Some(5.0), Breach::WrongJoin),
        (|it| it.joins[0].1 = "expired".into(), Breach::WrongJoin),
    ];
    for (plant, breach) in plants {
        let mut parent = sound.clone();
        plant(&mut parent);
        assert_eq!(breach_in(&parent), Some(breach));
    }
}
