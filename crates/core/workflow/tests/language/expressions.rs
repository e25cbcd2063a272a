use serde_json::json;

use crate::support::{Run, With, assert_mentions, compute, flow, say};

fn run(expressions: &[&str]) -> Run {
    let data = json!({
        "n": 7,
        "i": 1,
        "digit": "1",
        "list": [10, 20],
        "o": {"a": 1},
        "nil": null,
        "big": 1e308,
    });
    flow([compute("calc", expressions)]).initial(data).start()
}

#[test]
fn arithmetic_follows_precedence_and_each_expression_sees_the_last() {
    let run = run(&[
        "a = 1 + 2 * (3 - 1) - 1 - 1",
        "b = c = n / 2",
        "d = a + list[i] + list[0] + list.length + o.a",
    ]);
    assert_eq!(run.variables()["calc"], json!({"a": 3, "c": 3.5, "b": 3.5, "d": 36}));
    assert_eq!(run.variables()["d"], 36);
}

#[test]
fn every_kind_of_literal_can_be_assigned() {
    let run = run(&[r#"a = "it's \ (""#, "b = true", "c = []", "d = {}", "e = 0.50"]);
    assert_eq!(
        run.variables()["calc"],
        json!({"a": r"it's \ (", "b": true, "c": [], "d": {}, "e": 0.5})
    );
}

#[test]
fn what_cannot_be_computed_fails_the_node() {
    for (expression, reason) in [
        ("x = n / 0", "division by zero"),
        ("x = big * 10", "too large"),
        ("x = digit + 1", "got a string"),
        ("x = absent", "has no value"),
        ("x = nil", "is null"),
        ("x = list", "is an array"),
        ("x = list[2]", "within the array"),
        ("x = list[digit]", "within the array"),
        ("x = o.constructor", "reserved"),
        ("__proto__ = 1", "reserved"),
    ] {
        assert_mentions(run(&[expression]).blocked(), reason);
    }
}

#[test]
fn a_failure_drops_every_assignment_and_keeps_its_details_in_the_node() {
    let calc = compute("calc", &["a = 1", "b = a / 0"]).on_error("sorry");
    let run = flow([calc, say("fine", ""), say("sorry", "")]).start();

    assert_eq!(run.node(), "sorry");
    assert_eq!(run.last.failures[0].node_id, "calc");
    let variables = run.last.state.variables();
    assert_eq!(variables.keys().collect::<Vec<_>>(), ["start", "calc"]);
    assert_eq!(variables["calc"]["expressionFailed"], true);
    assert_eq!(variables["calc"]["failedIndex"], 1);
}

#[test]
fn the_current_format_holds_assignments_to_the_registry() {
    let flow =
        |expression| flow([compute("calc", &[expression])]).global("n", json!({"type": "integer"}));
    assert_mentions(flow("n = 1 / 2").current().start().blocked(), "must be of type integer");
    assert_mentions(flow("m = 1").current().start().blocked(), "not declared");
    assert!(flow("n = 4 / 2").current().start().is_completed());
    assert!(flow("m = 1").start().is_completed());
}

#[test]
fn what_the_grammar_lacks_is_a_load_error() {
    for expression in [
        "x = -1",
        "x = 1e3",
        "x = (1",
        "x = 1)",
        "a == b",
        "a > b",
        "x = 'open",
        "x =",
        "o.a = 1",
        "x = f(1)",
        "",
    ] {
        assert_eq!(
            flow([compute("calc", &[expression])]).errors(),
            ["invalid-expression"],
            "{expression}"
        );
    }
}
