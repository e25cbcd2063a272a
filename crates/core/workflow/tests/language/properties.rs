//! Laws that hold for generated input. The seed is fixed, so a failure repeats.

use clew_workflow::{Focus, Launch, Next, RunState, Sandbox, Workflow, validate};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::{Flow, With, ask, compare, compute, flow, render, say, teleport};

#[rustfmt::skip]
const TEMPLATE_PIECES: &[&str] = &[
    "{{", "}}", "{", "}", "\\", "a", ".b", "[0]", "[a]", " ", "ж😀", "'", "{{a}}", "{{this}}",
    "{{@index}}", "{{#if a}}", "{{/if}}", "{{#each a}}", "{{/each}}", "{{#eq a 'x'}}", "{{/eq}}",
    "{{else}}", "{{note:", "{{playbook:", "{{#if ",
];
const EXPRESSION_PIECES: &[&str] =
    &["a", "=", "+", "-", "*", "/", "(", ")", "1", ".", "0", "'", "[", "]", "{}", " ", "true", "ж"];

fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

/// A sum of products, as text and as its value.
fn arithmetic() -> impl Strategy<Value = (String, f64)> {
    (1..99_u8).prop_map(|n| (n.to_string(), f64::from(n))).prop_recursive(3, 20, 3, |atom| {
        (atom.clone(), atom.clone(), atom, 1..9_u8).prop_map(|((a, x), (b, y), (c, z), n)| {
            (format!("({a} - {b}*{c} / {n} + {n})"), x - y * z / f64::from(n) + f64::from(n))
        })
    })
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        soup(TEMPLATE_PIECES).prop_map(Value::from),
        (0..1_500_usize).prop_map(|length| "x".repeat(length).into()),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        let fields = vec((select(&["z", "1", "a", "\0"]), inner.clone()), 0..3);
        prop_oneof![vec(inner, 0..3).prop_map(Value::from), fields.prop_map(Value::from_iter)]
    })
}

const FIELDS: &[&str] = &["a", "b", "c", "d", "e", "f", "g", "h", "x_prompt"];

fn asking(id: &str) -> Value {
    let fields: Value = FIELDS.iter().map(|name| (*name, json!({}))).collect();
    ask(id, fields).with(json!({"directive": "{{x_prompt}} {{context.variables}}"}))
}

/// A loop through answers, a fragment, a subgraph and a condition, with a teleport back into it.
fn looping() -> Flow {
    let call = json!({
        "id": "call",
        "type": "subgraph",
        "graphId": "child",
        "inputMapping": {"a": "b"},
        "outputMapping": {"c": "c", "d": "e.f"},
    });
    let check = json!({
        "id": "check",
        "type": "condition",
        "condition": compare("a", "eq", json!(true)),
        "connections": {"true": "two", "false": "one"},
    });
    let nodes = [
        asking("one"),
        compute("set", &["x_prompt = '<{{b}}>'"]),
        asking("two"),
        call,
        check,
        teleport("redo").then("one"),
    ];
    flow(nodes).initial(json!({"c": 1}))
}

fn pointers(value: &Value, pointer: String) -> Vec<String> {
    let below: Vec<_> = match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .flat_map(|(i, item)| pointers(item, format!("{pointer}/{i}")))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, field)| pointers(field, format!("{pointer}/{key}")))
            .collect(),
        _ => Vec::new(),
    };
    below.into_iter().chain([pointer]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_renders_and_its_faults_point_into_it(text in soup(TEMPLATE_PIECES)) {
        let flow = flow([say("show", &text)]).initial(json!({"a": [{"b": 1}, 2]}));
        prop_assert!(matches!(flow.start().last.next, Next::Task(_)));
        for fault in validate(&flow.0).errors {
            prop_assert!(matches!(fault.focus, Focus::Text(bytes) if text.get(bytes.clone()).is_some()));
        }
    }

    #[test]
    fn escaping_every_tag_gives_the_text_back(text in soup(TEMPLATE_PIECES)) {
        prop_assert_eq!(render(&text.replace("{{", "\\{{"), json!({})), text);
    }

    #[test]
    fn an_answer_is_printed_as_it_was_sent(text in soup(TEMPLATE_PIECES)) {
        let mut run = flow([asking("ask"), say("show", "{{x_prompt}}")]).start();
        prop_assert_eq!(run.answer(json!({"x_prompt": text})).directive(), text);
    }

    #[test]
    fn arithmetic_agrees_with_doubles((text, value) in arithmetic()) {
        let run = flow([compute("calc", &[&format!("x = {text}")])]).start();
        prop_assert_eq!(run.variables()["x"].as_f64(), Some(value));
    }

    #[test]
    fn an_expression_that_the_validator_refuses_never_runs(text in soup(EXPRESSION_PIECES)) {
        let flow = flow([compute("calc", &[&text])]).initial(json!({"a": 1}));
        let has_run = flow.start().is_completed();
        prop_assert!(flow.errors().is_empty() || !has_run);
    }

    #[test]
    fn a_damaged_definition_is_refused_or_runs(place: Index, value in any_json()) {
        let mut flow = looping();
        let pointers = pointers(&flow.0, String::new());
        *flow.0.pointer_mut(place.get::<String>(&pointers)).unwrap() = value;
        let is_valid = validate(&flow.0).is_valid();
        let has_started = Workflow::compile(&flow.0).is_ok() && flow.sandbox().start(Launch::default()).is_ok();
        prop_assert!(has_started || !is_valid);
    }

    #[test]
    fn a_run_is_the_same_whether_or_not_it_is_stored(
        steps in vec((vec((select(FIELDS), any_json()), 0..5), 0..12_u8), 0..16),
    ) {
        let mut sandbox = looping().sandbox().with_subgraph("child", flow([asking("inner")]).compile());
        let mut sandboxes = [sandbox.clone(), sandbox.clone()];
        let start = sandbox.start(Launch::default()).unwrap().state;
        let (mut kept, mut stored) = (start.clone(), start);
        for (fields, die) in steps {
            stored = sandboxes[1].store(stored).unwrap();
            let step = |sandbox: &mut Sandbox, state| match die {
                0 => sandbox.teleport(state, "redo").unwrap(),
                _ => sandbox.answer(state, Value::from_iter(fields.clone())).unwrap(),
            };
            let (a, b) = (step(&mut sandboxes[0], kept), step(&mut sandboxes[1], stored));
            prop_assert_eq!((&a.next, &a.verdict, a.state.size()), (&b.next, &b.verdict, b.state.size()));
            (kept, stored) = (a.state, b.state);
            let as_text = |state: &RunState| json!([state.variables(), state.node_states()]).to_string();
            prop_assert_eq!(as_text(&kept), as_text(&stored));
        }
    }
}
