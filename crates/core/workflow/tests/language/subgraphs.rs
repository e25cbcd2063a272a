use clew_workflow::{Abort, Launch, Limit, Sandbox};
use serde_json::{Value, json};

use crate::support::{
    Flow, Run, UNDEFINED, With, ask, assert_mentions, compute, flow, say, teleport,
};

fn call(inputs: Value, outputs: Value) -> Value {
    json!({
        "id": "call",
        "type": "subgraph",
        "graphId": "child",
        "inputMapping": inputs,
        "outputMapping": outputs,
    })
}

fn plain_call() -> Value {
    call(json!({}), json!({}))
}

fn family(parent: &Flow, child: &Flow) -> Sandbox {
    parent.sandbox().with_subgraph("child", child.compile())
}

#[test]
fn a_child_sees_only_its_inputs_which_beat_defaults_and_lose_to_initial_data() {
    let parent = flow([call(
        json!({"rows[1].x": "a", "v": "b", "absent": "c", "guide": "guide"}),
        json!({}),
    )])
    .initial(json!({"rows": [0, {"x": "input"}], "v": "input", "guide": "{{a}}"}));
    let child = flow([say("show", "{{a}} {{b}} {{c}} {{v}} {{guide}} {{task}}")])
        .text("a", "default")
        .text("c", "default");
    let launch = Launch { task: Some("job".into()), ..Launch::default() };
    let run = Run::launch(family(&parent, &child.initial(json!({"b": "initial"}))), launch);
    assert_eq!(run.directive(), format!("input initial default {UNDEFINED} {{{{a}}}} job"));
}

#[test]
fn a_child_has_its_own_execution_id_and_its_state_stays_outside_the_context() {
    let run = Run::start(family(&flow([plain_call()]), &flow([say("show", "{{executionId}}")])));
    let open = &run.last.state.node_states()["call"]["subgraphs"][0];
    assert_ne!(run.directive(), Sandbox::EXECUTION_ID);
    assert_eq!((&open["executionId"], &open["nodeId"]), (&json!(run.directive()), &json!("show")));
    assert_eq!(run.variables(), json!({"start": {}}));
}

#[test]
fn outputs_come_from_the_childs_whole_context() {
    let outputs = json!({
        "ask.n": "new.deep.n",
        "n": "list[1]",
        "absent": "gone",
        "n[0]": "kept",
        "end": "final",
        "m": "kept[0]",
    });
    let parent = flow([call(json!({}), outputs), say("wait", ""), say("after", "")])
        .text("gone", "x")
        .text("kept", "x");
    let child =
        flow([ask("ask", json!({"n": {}, "m": {}}))]).set("/nodes/2/finalOutput", json!(["m"]));
    let mut run = Run::start(family(&parent.initial(json!({"list": [0]})), &child));

    let variables = run.answer(json!({"n": 5, "m": 6})).answer(json!({})).variables();

    let expected = json!({
        "kept": "x",
        "list": [0, 5],
        "start": {"list": [0]},
        "new": {"deep": {"n": 5}},
        "final": {"m": 6},
        "wait": {},
    });
    assert_eq!(variables, expected);
}

#[test]
fn a_failure_in_a_child_takes_the_callers_error_route() {
    let child = flow([compute("calc", &["x = 1 / 0"])]);
    let parent = flow([
        plain_call().on_error("sorry"),
        say("fine", ""),
        say("sorry", "{{call.subgraphError}}"),
    ]);
    let run = Run::start(family(&parent, &child));
    assert_mentions(run.directive(), "division by zero");
    assert!(run.last.state.node_states().is_empty());

    assert_mentions(parent.start().directive(), "\"child\" cannot run");
    assert_eq!(Run::start(family(&flow([plain_call()]), &child)).node(), "calc");
}

#[test]
fn indexing_a_non_array_fails_an_input() {
    let parent = flow([call(json!({"text[0]": "a"}), json!({}))]).text("text", "x");
    assert_mentions(Run::start(family(&parent, &flow([]))).blocked(), "not an array");
}

#[test]
fn a_teleport_is_the_parents_and_discards_the_child() {
    let parent = flow([plain_call().then("end"), teleport("redo").then("call")]);
    let child = flow([say("first", ""), say("second", "").then("end"), teleport("inner")]);
    let mut run = Run::start(family(&parent, &child));
    assert_eq!(run.answer(json!({})).node(), "second");

    assert!(run.teleport("inner").is_err());
    run.teleport("redo").unwrap();
    assert!(run.last.state.node_states().is_empty());
    assert_eq!(run.answer(json!({})).node(), "first");
}

#[test]
fn subgraphs_nest_a_hundred_deep() {
    let recursive = flow([say("wait", ""), plain_call()]);
    let mut run = Run::start(family(&recursive, &recursive));
    for _ in 0..100 {
        run.answer(json!({}));
    }
    assert_eq!(run.try_answer(json!({})), Err(Abort::Limit(Limit::SubgraphDepth)));
}

#[test]
fn an_output_cannot_build_a_value_too_deep_to_store() {
    let start = |levels| {
        let parent = flow([
            call(json!({}), json!({"x": format!("root{}", ".a".repeat(levels))})),
            say("wait", ""),
        ]);
        family(&parent, &flow([]).initial(json!({"x": 1})))
    };
    assert!(Run::start(start(64)).answer(json!({})).is_completed());
    for levels in [65, 100_000] {
        assert_eq!(
            start(levels).start(Launch::default()).unwrap_err(),
            Abort::Limit(Limit::JsonDepth)
        );
    }
}
