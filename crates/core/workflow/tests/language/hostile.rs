//! Input that is built to hurt ends in a quick, clear error.

use clew_workflow::{Abort, Launch, Limit, Playbook, Verdict};
use serde_json::{Map, Value, json};

use crate::support::{
    Flow, Run, With, ask, ask_with, assert_mentions, compare, compute, flow, say,
};

const MANY: usize = 100_000;

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| Value::Array(vec![inner]))
}

/// Runs `node` `passes` times, and then ends.
fn repeated(node: Value, passes: usize) -> Flow {
    let again = json!({
        "id": "again", "type": "condition", "expressions": ["n = n + 1"],
        "cases": [{"when": compare("n", "lt", json!(passes)), "output": "more"}],
        "connections": {"more": node["id"]},
    });
    flow([node, again]).global("n", json!({"type": "number", "default": 0}))
}

#[test]
fn a_loop_of_automatic_nodes_ends_at_the_limit() {
    assert!(repeated(compute("work", &["x = 1"]), 4_999).start().is_completed());
    let abort = repeated(compute("work", &["x = 1"]), 5_000).abort();
    assert_eq!(abort, Abort::Limit(Limit::AutomaticNodes));
    assert_mentions(&abort.to_string(), "10000 automatic nodes");
}

#[test]
fn a_loop_that_copies_a_large_value_ends_early() {
    let flow = repeated(compute("work", &["copy = big"]), 4_000).text("big", &"x".repeat(2 << 20));
    assert_eq!(flow.abort(), Abort::Limit(Limit::Operations));
}

#[test]
fn a_condition_that_records_itself_cannot_nest_without_end() {
    let check = json!({"id": "check", "type": "condition", "connections": {"true": "again"},
                       "condition": {"operator": "exists", "value": {"contextPath": "check"}}});
    assert_eq!(repeated(check, 1_000).abort(), Abort::Limit(Limit::JsonDepth));
}

#[test]
fn rendering_is_bounded_in_size() {
    let flow = flow([say("show", "{{half}}{{half}}")]);
    assert_eq!(
        flow.clone().text("half", &"x".repeat(500_000)).start().directive().len(),
        1_000_000
    );
    assert_eq!(flow.text("half", &"x".repeat(600_000)).abort(), Abort::Limit(Limit::RenderedBytes));
}

#[test]
fn rendering_that_prints_nothing_is_bounded_too() {
    let loops = format!("{}{}", "{{#each a}}".repeat(8), "{{/each}}".repeat(8));
    assert_eq!(
        flow([say("show", &loops)]).initial(json!({"a": vec![0; 100]})).abort(),
        Abort::Limit(Limit::Operations)
    );

    let fan_out = (0..9).fold(flow([say("show", "{{f0}}")]).text("f9", ""), |flow, n| {
        flow.text(&format!("f{n}"), &format!("{{{{f{}}}}}", n + 1).repeat(50))
    });
    assert_eq!(fan_out.abort(), Abort::Limit(Limit::Operations));
}

#[test]
fn the_deepest_blocks_in_the_deepest_playbooks_fit_the_stack() {
    let text =
        format!("{}{{{{playbook:deep}}}}{}", "{{#if userId}}".repeat(63), "{{/if}}".repeat(63));
    let sandbox = flow([say("show", &text)])
        .sandbox()
        .with_playbook("deep", Playbook { text: text.clone(), own: true });
    assert_eq!(Run::start(sandbox).directive(), text);
}

#[test]
fn one_step_reads_a_bounded_number_of_notes() {
    let flow = flow([say("show", "{{#each a}}{{note:n{{@index}}}}{{/each}}")])
        .initial(json!({"a": vec![0; 5_000]}));
    assert_eq!(flow.sandbox().start(Launch::default()).unwrap_err(), Abort::Limit(Limit::Lookups));
}

#[test]
fn deep_syntax_is_refused_by_every_parser() {
    for expression in ["(".repeat(MANY), "a=".repeat(MANY)] {
        assert_mentions(
            &flow([compute("calc", &[&expression])]).only_error().message,
            "limit of 64",
        );
    }
    for template in ["{{#if a}}".repeat(MANY), "{{note:".repeat(MANY) + "}}"] {
        assert_mentions(&flow([say("show", &template)]).only_error().message, "limit of 64");
    }
    assert_eq!(flow([]).initial(json!({"a": nested(100)})).errors(), ["too-deep"]);
}

#[test]
fn long_syntax_takes_no_stack() {
    let run = flow([compute("calc", &[&format!("x = 0{}", " + 1".repeat(MANY))])]).start();
    assert_eq!(run.variables()["x"], MANY);
    assert_eq!(flow([say("show", &"{".repeat(MANY))]).errors(), ["unclosed-tag"]);
    assert_eq!(flow([say("show", &"{{else}}".repeat(MANY))]).errors().len(), 1_000);
}

#[test]
fn an_answer_may_be_64_levels_deep_and_no_more() {
    let mut run = flow([ask("ask", json!({"a": {}})).then("ask")]).start();
    run.answer(json!({"a": nested(63)}));
    assert_eq!(run.try_answer(json!({"a": nested(64)})), Err(Abort::Limit(Limit::JsonDepth)));
}

#[test]
fn the_context_is_bounded_and_a_full_one_can_still_end() {
    let mut run =
        flow([ask("a", json!({"x": {}})), ask("b", json!({"x": {}}))]).text("unused", "").start();
    let answer = json!({"x": "x".repeat(6 << 20)});
    assert_eq!(
        run.answer(answer.clone()).try_answer(answer),
        Err(Abort::Limit(Limit::ContextBytes))
    );
    assert!(run.answer(json!({})).is_completed());
}

#[test]
fn a_refusal_stays_short_however_wrong_the_answer() {
    let mut run = flow([ask("ask", json!({"list": {"items": {"type": "string"}}}))]).start();
    let keys: Map<_, _> = (0..MANY).map(|n| (format!("key-{n}"), json!(1))).collect();
    let long_key = Value::from_iter([("k".repeat(MANY), 1)]);
    for answer in
        [json!({"list": vec![1; 1_000]}), json!({"list": vec![1; MANY]}), keys.into(), long_key]
    {
        assert!(run.refuse(answer).errors.concat().len() < 2_000);
    }
}

#[test]
fn a_pattern_stops_at_its_backtracking_limit() {
    let mut run = flow([ask("ask", json!({"s": {"pattern": r"^(a|a(?=a)|aa)+\1b$"}}))]).start();
    assert_mentions(
        &run.refuse(json!({"s": "a".repeat(200) + "cb"})).errors[0],
        "backtracking limit",
    );
}

#[test]
fn a_reference_never_leaves_its_schema() {
    for reference in
        ["https://schemas.example/a.json", "file:///no/such/schema.json", "other.json", "#/nowhere"]
    {
        let fault = flow([ask("ask", json!({"a": {"$ref": reference}}))]).only_error();
        assert_mentions(&fault.message, "does not point into this schema");
    }
}

#[test]
fn a_reference_may_recurse_into_a_value_but_not_on_the_spot() {
    let circle = json!({"allOf": [{"$ref": "#"}]});
    assert_mentions(&flow([ask_with("ask", circle)]).only_error().message, "circle");

    let tree = json!({
        "anyOf": [
            {"type": "string"},
            {"type": "array", "items": {"allOf": [{"$ref": "#/definitions/tree"}]}},
        ],
    });
    let schema =
        json!({"properties": {"a": {"$ref": "#/definitions/tree"}}, "definitions": {"tree": tree}});
    let mut run = flow([ask_with("ask", schema)]).start();
    assert_mentions(&run.refuse(json!({"a": nested(63)})).errors[0], "a[0][0][0]");
    assert!(run.answer(json!({"a": [["x"], "y"]})).is_completed());
}

/// A schema whose definitions each refer to the next in the way that `link` says.
fn chain(length: usize, link: impl Fn(Value) -> Value) -> Flow {
    let to = |n: usize| json!({"$ref": format!("#/definitions/d{n}")});
    let mut definitions: Map<_, _> =
        (0..length).map(|n| (format!("d{n}"), link(to(n + 1)))).collect();
    definitions.insert(format!("d{length}"), json!({"type": "string"}));
    flow([ask_with("ask", json!({"properties": {"a": to(0)}, "definitions": definitions}))])
}

#[test]
fn long_chains_of_references_take_no_stack() {
    assert_eq!(chain(1_000, |next| next).errors(), ["invalid-schema"]);
    let mut run = chain(3_000, |next| json!({"items": next})).start();
    assert!(run.answer(json!({"a": nested(63)})).is_completed());
}

#[test]
fn references_that_double_at_each_link_cost_little() {
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let mut run = chain(60, |next| json!({keyword: [next, next]})).start();
        assert_mentions(&run.refuse(json!({"a": 1})).errors[0], "does not fit its schema");
        assert_eq!(run.try_answer(json!({"a": "x"})) == Ok(&Verdict::Accepted), keyword != "oneOf");
    }
}

#[test]
fn a_check_that_would_take_too_long_is_not_begun() {
    let mut run = flow([ask("ask", json!({"a": {"items": {"pattern": "^(?=a)"}}}))]).start();
    assert_mentions(
        &run.refuse(json!({"a": vec!["a"; 3_000]})).errors[0],
        "limit of what its schema can check",
    );
    assert!(run.answer(json!({"a": vec!["a"; 2_000]})).is_completed());
}

#[test]
fn patterns_that_would_fill_the_memory_are_not_compiled() {
    let with_pattern = |pattern| flow([ask("ask", json!({"a": {"pattern": pattern}}))]);
    assert_eq!(with_pattern(r"([\](]{1,500}x){500}").errors(), ["too-large"]);
    assert_eq!(with_pattern(r"^[a-z]{1,500}-\d{500}$").errors(), [""; 0]);
}
