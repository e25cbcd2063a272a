//! Approval, evidence and wait nodes, and the moves that must not get a run round a gate.

use std::sync::Arc;

use clew_workflow::{
    Abort, Ending, Launch, Migration, Outcome, Program, Release, RunState, Sandbox, Signal,
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::support::*;

pub(crate) fn approval(id: &str, approved: &str, returned: &str) -> Value {
    let connections = json!({"approved": approved, "returned": returned});
    json!({"id": id, "type": "approval", "subject": "Ship {{work.text}}?", "connections": connections})
}

fn to(node: Value, next: &str) -> Value {
    node.with(json!({"connections": {"success": next}}))
}

/// `work`, `review`, `ship` and `tidy` are the nodes 1 to 4.
fn shipping(more: impl IntoIterator<Item = Value>) -> Flow {
    let main = [
        ask("work", json!({"text": {"type": "string"}})),
        approval("review", "ship", "work"),
        say("ship", "Ship."),
        to(say("tidy", "Tidy."), "end"),
    ];
    flow(main.into_iter().chain(more))
}

pub(crate) fn ending(result: Ending) -> Release {
    Release::new(result, Value::Null)
}

/// The states at `work`, `review`, `ship` and `tidy`.
fn stages(sandbox: &mut Sandbox) -> [RunState; 4] {
    let work = sandbox.start(Launch::default()).unwrap().state;
    let review = sandbox.answer(work.clone(), json!({"text": "it"})).unwrap().state;
    let ship = sandbox.release(review.clone(), &ending(Ending::Approved)).unwrap().state;
    let tidy = sandbox.answer(ship.clone(), json!({})).unwrap().state;
    [work, review, ship, tidy]
}

fn is_round(result: Result<Outcome, Abort>) -> bool {
    matches!(result, Err(Abort::RoundAGate(_)))
}

#[test]
fn a_teleport_may_go_back_before_a_gate_and_never_round_it() {
    let jumps = [("redo", "work"), ("rush", "ship"), ("quit", "end")];
    let flow = shipping(jumps.map(|(id, next)| to(teleport(id), next)));
    let mut sandbox = flow.sandbox();
    let [work, review, _, tidy] = stages(&mut sandbox);

    assert!(sandbox.teleport(work.clone(), "redo").is_ok());
    assert!(is_round(sandbox.teleport(work.clone(), "rush")));
    assert!(is_round(sandbox.teleport(work.clone(), "quit")));
    assert_eq!(sandbox.teleport(review.clone(), "redo").unwrap_err(), Abort::Held);
    assert_eq!(sandbox.answer(review, json!({"result": "approved"})).unwrap_err(), Abort::Held);

    // A pass holds behind the gate, and is spent by going back.
    assert!(sandbox.teleport(tidy.clone(), "rush").is_ok());
    let back = sandbox.teleport(tidy, "redo").unwrap().state;
    assert!(is_round(sandbox.teleport(back, "rush")));

    let mut sandbox = flow.set("/nodes/2/bypassable", json!(true)).sandbox();
    let [work, review, ..] = stages(&mut sandbox);
    assert!(sandbox.teleport(work, "rush").is_ok() && sandbox.teleport(review, "rush").is_ok());
}

#[test]
fn a_gate_in_a_subgraph_is_not_got_round_from_before_it_or_from_inside() {
    let call = json!({"id": "call", "type": "subgraph", "graphId": "child"});
    let parent = flow([say("first", "First."), to(call, "end"), teleport("quit")]);
    let mut sandbox = parent.sandbox().with_subgraph("child", shipping([]).compile());
    let first = sandbox.start(Launch::default()).unwrap().state;
    let work = sandbox.answer(first.clone(), json!({})).unwrap().state;
    let review = sandbox.answer(work.clone(), json!({})).unwrap().state;
    let ship = sandbox.release(review.clone(), &ending(Ending::Approved)).unwrap().state;

    assert!(is_round(sandbox.teleport(first, "quit")) && is_round(sandbox.teleport(work, "quit")));
    assert_eq!(sandbox.teleport(review, "quit").unwrap_err(), Abort::Held);
    assert!(sandbox.teleport(ship, "quit").is_ok());
}

fn objections(state: &RunState, next: &Flow, nodes: &[(&str, &str)]) -> String {
    let program =
        Program { workflow_id: "w".into(), version_id: "2".into(), workflow: next.compile() };
    let migration = Migration {
        program,
        nodes: nodes.iter().map(|(old, new)| ((*old).into(), (*new).into())).collect(),
        variables: Default::default(),
        gated_subgraphs: Default::default(),
    };
    state.migrated(&migration).unwrap().objections.join(" ")
}

#[test]
fn a_migration_says_what_it_does_to_each_gate() {
    let old = shipping([]);
    let [work, review, ship, _] = stages(&mut old.sandbox());
    let changed = |pointer, value| old.clone().set(pointer, value);

    let reworded = changed("/nodes/1/directive", json!("Work harder."));
    assert!([&work, &review, &ship].iter().all(|it| objections(it, &reworded, &[]).is_empty()));
    let renamed =
        changed("/nodes/2/id", json!("check")).set("/nodes/1/connections/success", json!("check"));
    assert_eq!(objections(&review, &renamed, &[("review", "check")]), "");

    let cases = [
        (&work, renamed, None, "removes"),
        (&work, changed("/nodes/2/bypassable", json!(true)), None, "alters"),
        (&work, changed("/nodes/2/connections/returned", json!("ship")), None, "alters"),
        (&work, changed("/nodes/1/connections/success", json!("ship")), None, "skips"),
        (&work, changed("/nodes/1/connections/success", json!("end")), None, "skips"),
        (&work, old.clone(), Some(("work", "tidy")), "skips"),
    ];
    for (state, next, mapping, harm) in cases {
        let expected = format!("It {harm} the gate \"review\".");
        assert_mentions(&objections(state, &next, mapping.as_slice()), &expected);
    }
    let added = shipping([approval("again", "ship", "work")])
        .set("/nodes/2/connections/approved", json!("again"));
    assert_eq!(objections(&review, &added, &[]), "");
    assert_eq!(objections(&ship, &added, &[]), "It skips the gate \"again\".");
}

#[test]
fn a_mapping_does_not_turn_a_refusal_into_a_pass() {
    let flow = shipping([say("give-up", "Give up.")])
        .set("/nodes/2/connections/returned", json!("give-up"));
    let mut sandbox = flow.sandbox();
    let [_, review, ..] = stages(&mut sandbox);
    let refused = sandbox.release(review, &ending(Ending::Returned)).unwrap().state;
    assert_eq!(objections(&refused, &flow, &[]), "");
    let swap = [("give-up", "tidy"), ("tidy", "give-up")];
    assert_eq!(objections(&refused, &flow, &swap), "It skips the gate \"review\".");
}

#[test]
fn where_a_way_round_exists_a_migration_may_not_change_who_takes_it() {
    let old = shipping([json!({"id": "dropped", "type": "end"})])
        .set(
            "/nodes/1/cases",
            json!([{"when": compare("text", "eq", json!("no")), "output": "drop"}]),
        )
        .set("/nodes/1/connections/drop", json!("dropped"));
    let [work, ..] = stages(&mut old.sandbox());
    assert_eq!(objections(&work, &old.clone().set("/nodes/1/directive", json!("Work.")), &[]), "");
    let widened = old.set("/nodes/1/cases/0/when/operator", json!("neq"));
    assert_eq!(objections(&work, &widened, &[]), "It skips the gate \"review\".");
}

#[test]
fn a_fork_keeps_no_verdict_and_knows_when_it_is_beyond_a_gate() {
    let [work, review, ship, _] = stages(&mut shipping([]).sandbox());
    assert!(work.forked().objections.is_empty() && review.forked().objections.is_empty());
    assert_eq!(ship.variables()["review"]["result"], "approved");
    let fork = ship.forked();
    assert_eq!(fork.objections, ["It begins beyond the gate \"review\"."]);
    assert!(!fork.state.variables().contains_key("review"));
}

#[test]
fn early_signals_are_kept_in_order_through_storage() {
    let wait = |id| json!({"id": id, "type": "wait", "signal": "built"});
    let flow = flow([say("work", "Work."), wait("one"), wait("two"), wait("three")]);
    let mut sandbox = flow.sandbox();
    let mut state = sandbox.start(Launch::default()).unwrap().state;
    let signal = |name: &str, payload: i32| Signal {
        name: name.into(),
        payload: payload.into(),
        outside: None,
    };
    assert_mentions(&state.signal(signal("bilt", 0)).unwrap_err(), "built");
    assert_eq!([1, 2].map(|n| state.signal(signal("built", n))), [Ok(false), Ok(false)]);

    let state = sandbox.store(state).unwrap();
    let mut state = sandbox.answer(state, json!({})).unwrap().state;
    assert_eq!((state.node_id(), &state.variables()["two"]["payload"]), ("three", &json!(2)));
    assert_eq!(state.signal(signal("built", 3)), Ok(true));
}

#[test]
fn the_validator_knows_the_three_types() {
    let plain = shipping([]);
    assert_eq!((plain.errors(), plain.warnings()), (vec![], vec![]));
    let faults = [
        ("/nodes/2/approvers", json!(["role:boss"]), "invalid-value"),
        ("/nodes/2/quorum", json!(0), "invalid-value"),
        ("/nodes/2/expiresAfter", json!("400d"), "invalid-value"),
        ("/nodes/2/subject", json!("{{#if work}}"), "malformed-block"),
        ("/nodes/2/connections", json!({"approved": "ship"}), "missing-connection"),
    ];
    for (pointer, value, code) in faults {
        assert_eq!(plain.clone().set(pointer, value).errors(), [code], "{pointer}");
    }
    let two_of_one =
        plain.clone().set("/nodes/2/approvers", json!(["kim"])).set("/nodes/2/quorum", json!(2));
    assert_eq!(two_of_one.errors(), ["invalid-value"]);
    assert_eq!(flow([json!({"id": "it", "type": "wait"})]).errors(), ["invalid-wait"]);
    let endless = json!({"id": "it", "type": "wait", "signal": "go", "expiresAfter": "1h"});
    assert_eq!(flow([endless]).errors(), ["missing-connection"]);

    let round = plain
        .set(
            "/nodes/1/cases",
            json!([{"when": compare("text", "eq", json!("")), "output": "small"}]),
        )
        .set("/nodes/1/connections/small", json!("tidy"));
    assert_eq!(round.warnings(), ["path-around-gate"]);
    assert!(round.set("/nodes/2/bypassable", json!(true)).warnings().is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Wherever the teleports lead, and in whatever order they are taken.
    #[test]
    fn no_run_is_behind_a_gate_that_has_not_passed_its_last_work(
        targets in prop::array::uniform3(prop::sample::select(&["work", "review", "ship", "tidy", "end", "aside"][..])),
        moves in prop::collection::vec(0..6_usize, 0..24),
    ) {
        let jumps = targets.iter().enumerate().map(|(n, next)| to(teleport(&format!("jump-{n}")), next));
        let workflow = shipping(jumps.chain([to(say("aside", "Think."), "aside")])).compile();
        let mut sandbox = Sandbox::new(Arc::clone(&workflow));
        let (mut state, mut is_approved) = (sandbox.start(Launch::default()).unwrap().state, false);
        for choice in moves {
            let next = match choice {
                0..3 => sandbox.teleport(state.clone(), &format!("jump-{choice}")),
                3 => sandbox.answer(state.clone(), json!({})),
                4 => sandbox.release(state.clone(), &ending(Ending::Returned)),
                _ => sandbox.release(state.clone(), &ending(Ending::Approved)),
            };
            let Ok(next) = next else { continue };
            state = sandbox.store(next.state).unwrap();
            is_approved = choice == 5 || (is_approved && !["work", "review"].contains(&state.node_id()));
            prop_assert!(is_approved || !["ship", "tidy"].contains(&state.node_id()));
        }
    }
}
