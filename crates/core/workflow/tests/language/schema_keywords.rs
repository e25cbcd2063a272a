use clew_workflow::Sandbox;
use serde_json::{Value, json};

use crate::support::{Flow, Run, With, ask, ask_with, assert_mentions, flow};

#[track_caller]
fn assert_refused(run: &mut Run, answer: Value, reason: &str) {
    assert_mentions(&run.refuse(answer).errors.join("\n"), reason);
}

#[test]
fn items_have_unique_ids_and_refer_only_backwards() {
    let keyword =
        json!({"xOrderedUniqueReferences": {"idProperty": "id", "referencesProperty": "after"}});
    let mut run = flow([ask("plan", json!({"steps": keyword}))]).start();
    assert_refused(
        &mut run,
        json!({"steps": [{"id": "a"}, {"id": "a"}]}),
        "steps: item 1 needs its own id",
    );
    assert_refused(&mut run, json!({"steps": [{"id": "a", "after": ["a"]}]}), "only earlier items");
    assert_refused(
        &mut run,
        json!({"steps": [{"id": "a", "after": ["b"]}, {"id": "b"}]}),
        "only earlier items",
    );
    assert!(
        run.answer(json!({"steps": [{"id": "a"}, {"id": "b", "after": ["a"]}]})).is_completed()
    );
}

#[test]
fn items_are_unique_unless_two_mean_the_same() {
    let set = || flow([ask("ask", json!({"set": {"uniqueItems": true}}))]).start();
    let repeated = [
        json!([1, 2, 1.0]),
        json!([0, -0.0]),
        json!([10_000_000_000_000_000_000_u64, 1e19]),
        json!([{"a": 1, "b": [2]}, null, {"b": [2.0], "a": 1}]),
    ];
    for items in repeated {
        assert_refused(&mut set(), json!({"set": items}), "must not repeat an item");
    }
    let distinct =
        json!([1, "1", [1], [[1]], {"a": 1}, {"b": 1}, 1.5, null, u64::MAX, u64::MAX - 1]);
    assert!(set().answer(json!({"set": distinct})).is_completed());
}

#[test]
fn an_error_describes_the_part_that_it_is_about() {
    let row = json!({"items": [{}], "additionalItems": false, "minItems": 1});
    let table = json!({"additionalProperties": {"type": "array", "items": row}});
    let mut run = flow([ask("ask", json!({"table": table}))]).start();
    for (table, reason) in [
        (json!({"7": {}}), "must be of type array, and is an object"),
        (json!({"007": "", "7": []}), "table.007: must be of type array, and is a string"),
        (json!({"": true}), "must be of type array, and is a boolean"),
        (json!({"a/b": [[1], [1, 2, 3]]}), "[1]: may have at most 1 items, and has 3"),
    ] {
        assert_refused(&mut run, json!({"table": table}), reason);
    }
}

#[test]
fn of_very_many_errors_only_the_first_are_made_and_all_are_true() {
    let (texts, has_one) =
        (json!({"items": {"type": "string"}}), json!({"contains": {"const": 1}}));
    let answer = json!({"many": vec![0; 1_000], "sound": [0, 1]});
    let mut run = flow([ask("ask", json!({"many": texts, "sound": has_one}))]).start();
    let errors = run.refuse(answer.clone()).errors;
    assert_eq!(errors.len(), 21);
    assert!(errors[19].starts_with("many[19]: must be of type string"), "{errors:?}");

    let either = json!({"anyOf": [texts, {"type": "null"}]});
    let mut run = flow([ask("ask", json!({"many": either, "sound": has_one}))]).start();
    let errors = run.refuse(answer).errors;
    assert_eq!(errors, ["many: must fit one of the schema's alternatives, and fits none."]);
    assert_refused(&mut run, json!({"many": null, "sound": [0]}), "sound");
    assert!(run.answer(json!({"many": ["a"], "sound": [0, 1]})).is_completed());
}

#[test]
fn a_path_is_its_base_plus_a_suffix() {
    let keyword = json!({"baseContextProperty": "dir", "properties": {"log": "/run.log"}});
    let schema = json!({"properties": {"log": {}}, "xContextPathSuffixes": keyword});
    let mut run = flow([ask_with("ask", schema)]).text("dir", "out/{{executionId}}/").start();
    let path = format!("out/{}/run.log", Sandbox::EXECUTION_ID);
    assert_refused(&mut run, json!({"log": "run.log"}), &path);
    assert!(run.answer(json!({"log": path})).is_completed());
}

#[test]
fn a_new_plan_keeps_what_is_done() {
    let schema = json!({"properties": {"steps": {}}, "xPreservePlanPrefix": {}});
    let data = json!({"steps": [{"a": 1, "b": 2}, "two"], "current_step": 1});
    let mut run = flow([ask_with("replan", schema).then("replan")]).initial(data).start();
    assert_refused(&mut run, json!({"steps": ["other", "two"]}), "first 1 items");
    assert_refused(&mut run, json!({"steps": []}), "first 1 items");
    run.answer(json!({})).answer(json!({"steps": [{"b": 2.0, "a": 1}, "new"]}));
}

#[test]
fn a_repair_keeps_the_evidence_below_its_boundary() {
    let fields =
        json!({"final_repair_reach": {}, "repair_from": {}, "steps": {}, "evidence_ledger": {}});
    let schema = json!({"properties": fields, "xEvidenceBoundary": {}});
    let record = |id, status| json!({"item_id": id, "status": status});
    let [a, b] = ["a", "b"].map(|id| record(id, "verified"));
    let flow = flow([ask_with("repair", schema)])
        .initial(json!({"steps": [{"id": "a"}, {"id": "b"}], "evidence_ledger": [a, b]}));
    let repair = |reach, from, ledger| {
        json!({
            "final_repair_reach": reach,
            "repair_from": from,
            "evidence_ledger": ledger,
        })
    };

    let mut run = flow.start();
    assert_refused(&mut run, repair("plan", 3, json!([])), "from 0 to 2");
    assert_refused(&mut run, repair("plan", 1, json!([a, b])), "needs 1 records");
    assert_refused(&mut run, repair("plan", 1, json!([b])), "evidence_ledger[0].item_id");
    assert_refused(
        &mut run,
        repair("task", 1, json!([record("a", "edited")])),
        "evidence_ledger: must keep",
    );
    assert_refused(&mut run, repair("work", 1, json!([a, record("b", "open")])), "verified");
    let rewritten = json!({"steps": [{"id": "a", "new": true}]});
    assert_refused(&mut run, repair("plan", 1, json!([a])).with(rewritten), "steps: must keep");
    for answer in [
        repair("plan", 1, json!([a])),
        repair("work", 1, json!([a, b])),
        repair("none", 9, json!([])),
    ] {
        assert!(flow.start().answer(answer).is_completed());
    }
}

#[test]
fn a_keyword_with_bad_settings_is_a_load_error() {
    for schema in [
        json!({"xContextPathSuffixes": {}}),
        json!({"properties": {"a": {"xOrderedUniqueReferences": 1}}}),
    ] {
        assert_eq!(flow([ask_with("ask", schema)]).errors(), ["invalid-schema"]);
    }
}

fn review(rule: Value) -> Flow {
    let list_of = |field: &str| json!({"items": {"type": "object", "properties": {field: {}}}});
    let fields = json!({"results": list_of("check"), "waived": {}});
    let plan = ask("plan", json!({"checks": {}, "groups": list_of("checks")}));
    flow([plan, ask_with("review", json!({"properties": fields, "xCovers": rule})).then("review")])
        .global("unused", json!({"type": "string"}))
        .current()
}

fn results(checks: &[&str]) -> Value {
    json!({"results": Value::from_iter(checks.iter().map(|check| json!({"check": check})))})
}

#[test]
fn an_answer_covers_each_item_by_its_words_or_its_number() {
    let mut run = review(json!({"each": "plan.checks", "by": ["results.check"]})).start();
    run.answer(json!({"checks": ["It builds", "It\r\n  starts ", "It builds"]}));
    for given in [
        &["It builds"][..],
        &["It builds", "It builds"],
        &["It builds", "#1 again"],
        &["It builds", "It ends", "#0", "#3", "#21", "#99999999999999999999999"],
    ] {
        let errors = run.refuse(results(given)).errors;
        assert_eq!(errors.len(), 1, "{given:?}");
        assert_mentions(&errors[0], "results.check: none is \"It starts\".");
        assert_mentions(&errors[0], "\"#2\"");
    }
    assert_eq!(run.refuse(json!({})).errors.len(), 2);
    run.answer(results(&["It starts", "Something else", " It builds"]));
    run.answer(results(&["#2: starts", "#1"]));
}

#[test]
fn coverage_goes_through_lists_and_takes_any_of_its_paths() {
    let rule = json!({"each": "plan.groups.checks", "by": ["results.check", "waived"]});
    let mut run = review(rule).start();
    run.answer(json!({"groups": [{"checks": ["a", "#1"]}, {}, {"checks": [7]}]}));
    // A text that is an item names no other by its number.
    assert_refused(&mut run, results(&["#1", "7"]), "none is \"a\"");
    assert_refused(&mut run, results(&["a", "#1"]), "none is \"7\"");
    run.answer(results(&["a", "#1"]).with(json!({"waived": [7]})));
}

#[test]
fn coverage_of_what_cannot_be_there_is_an_error() {
    for (each, by, code) in [
        ("plans.checks", json!(["results.check"]), "unknown-variable"),
        ("plan.check", json!(["results.check"]), "no-such-field"),
        ("plan.groups.check", json!(["results.check"]), "no-such-field"),
        ("plan.checks", json!(["waived", "result.check"]), "no-such-field"),
        ("plan.checks", json!(["results.checks"]), "no-such-field"),
        ("plan.checks", json!([]), "invalid-schema"),
        ("plan.checks", json!(vec!["waived"; 9]), "invalid-schema"),
    ] {
        let fault = review(json!({"each": each, "by": by})).only_error();
        assert_eq!(fault.code, code, "{each} {by}");
        assert_mentions(&fault.pointer, "/inputSchema/xCovers");
    }
}
