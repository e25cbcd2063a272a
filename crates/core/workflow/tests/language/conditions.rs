use serde_json::{Value, json};

use crate::support::{Run, compare, flow, say};

fn check(condition: Value, data: Value) -> Run {
    let node = json!({
        "id": "check",
        "type": "condition",
        "condition": condition,
        "connections": {"true": "end"},
    });
    flow([node, say("no", "")]).initial(data).start()
}

fn holds(left: Value, operator: &str, right: Value) -> bool {
    check(compare("v", operator, right), json!({"v": left})).is_completed()
}

#[test]
fn equality_is_strict() {
    assert!(holds(json!(2), "eq", json!(2.0)));
    assert!(holds(json!(1), "neq", json!("1")));
    assert!(holds(json!([1]), "neq", json!([1])));
    assert!(holds(json!([1]), "eq", json!({"contextPath": "v"})));
    assert!(holds(json!("{{v}}"), "eq", json!("{{v}}")));
}

#[test]
fn absent_differs_from_null() {
    let holds = |condition| check(condition, json!({"nil": null, "zero": 0})).is_completed();
    assert!(!holds(compare("absent", "eq", json!(null))));
    assert!(holds(compare("nil", "eq", json!(null))));
    assert!(holds(compare("absent", "eq", json!({"contextPath": "other"}))));
    assert!(
        !holds(compare("absent", "gte", json!(0))) && !holds(compare("absent", "lt", json!(0)))
    );
    let exists = |path| holds(json!({"operator": "exists", "value": {"contextPath": path}}));
    assert_eq!([exists("absent"), exists("nil"), exists("zero")], [false, false, true]);
}

#[test]
fn ordering_turns_both_sides_into_numbers() {
    let numbers = json!([
        [null, 0],
        [false, 0],
        [" ", 0],
        [[], 0],
        [true, 1],
        [" 1e1 ", 10],
        ["0x1f", 31],
        [[5], 5],
        [".5", 0.5]
    ]);
    for pair in numbers.as_array().unwrap() {
        let holds = |operator| holds(pair[0].clone(), operator, pair[1].clone());
        assert_eq!(["gte", "lte", "gt", "lt"].map(holds), [true, true, false, false], "{pair}");
    }
    for not_a_number in json!(["inf", "1px", [1, 2], [true], {}]).as_array().unwrap() {
        assert!(
            !holds(not_a_number.clone(), "gte", json!(0))
                && !holds(not_a_number.clone(), "lt", json!(0))
        );
    }
}

#[test]
fn contains_looks_in_strings_and_arrays() {
    assert!(holds(json!("a needle"), "contains", json!("need")));
    assert!(!holds(json!("a needle"), "contains", json!("Need")));
    assert!(holds(json!([1, "2"]), "contains", json!("2")));
    assert!(!holds(json!([1, "2"]), "contains", json!(2)));
    assert!(!holds(json!("12"), "contains", json!(1)));
}

#[test]
fn paths_take_numbers_brackets_and_the_length_of_a_string() {
    let data = json!({"rows": [{"the name": "😀a"}], "i": 0});
    for path in ["rows.0.the name.length", "rows[0].the name.length", "rows[i].the name.length"] {
        assert!(check(compare(path, "eq", json!(3)), data.clone()).is_completed(), "{path}");
    }
}

#[test]
fn and_or_and_not_stop_early_and_record_what_they_read() {
    let [a, b, c] = ["a", "b", "c"].map(|name| compare(name, "eq", json!(1)));
    let any = json!({"operator": "or", "conditions": [{"operator": "not", "condition": a}, b, c]});
    let run =
        check(json!({"operator": "and", "conditions": [any]}), json!({"a": 1, "b": 1, "c": 1}));
    assert_eq!(run.variables()["check"]["conditionResult"], true);
    assert_eq!(run.variables()["check"]["evaluatedValues"], json!({"a": 1, "b": 1}));
}

#[test]
fn the_first_true_case_picks_the_output_after_the_expressions_ran() {
    let route = json!({
        "id": "route", "type": "condition", "expressions": ["n = n * 2"],
        "cases": [
            {"when": compare("n", "gt", json!(9)), "output": "big"},
            {"when": compare("n", "gt", json!(3)), "output": "fair"},
        ],
        "connections": {"big": "end", "fair": "end"},
    });
    let result =
        |n| flow([route.clone()]).initial(json!({"n": n})).start().variables()["route"].clone();
    assert_eq!(result(5), json!({"output": "big", "matchedCase": 0, "evaluatedValues": {"n": 10}}));
    assert_eq!(result(2), json!({"output": "fair", "matchedCase": 1, "evaluatedValues": {"n": 4}}));
    assert_eq!(
        result(1),
        json!({"output": "default", "matchedCase": -1, "evaluatedValues": {"n": 2}})
    );
}
