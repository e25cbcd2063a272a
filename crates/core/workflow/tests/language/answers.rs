use serde_json::json;

use crate::support::{With, ask, ask_with, assert_mentions, compare, flow, say};

#[test]
fn the_shown_schema_gains_its_globals_and_a_type() {
    let schema = json!({
        "properties": {"ok": {"type": "boolean"}},
        "required": ["ok"],
        "globalInputs": ["name"],
    });
    let run = flow([ask_with("ask", schema)]).text("name", "{{x}}").start();
    let shown = run.task().input_schema.as_ref().unwrap();
    let name = json!({"description": "A global", "type": "string", "default": "{{x}}"});
    let expected = json!({
        "properties": {"ok": {"type": "boolean"}, "name": name},
        "required": ["ok"],
        "type": "object",
    });
    assert_eq!(*shown.text, serde_json::to_string(&expected).unwrap());
}

#[test]
fn a_schema_is_shown_whenever_there_is_one() {
    let mut run = flow([ask_with("ask", json!({})), say("bare", "")]).start();
    assert_eq!(run.task().input_schema.as_ref().unwrap().value, json!({"type": "object"}));
    assert_eq!(run.answer(json!(null)).task().input_schema, None);

    let refusal = run.refuse(json!({"anything": 1}));
    assert_mentions(&refusal.errors[0], "must be empty");
    assert!(refusal.expected.is_empty());
    assert!(run.answer(json!({})).is_completed());
}

#[test]
fn a_refusal_lists_every_error_stores_nothing_and_repeats_the_task() {
    let schema = json!({"type": "object", "required": ["title", "size"], "properties": {
        "title": {"type": "string", "description": "A heading"},
        "size": {"enum": ["s", "l"]},
        "rows": {
            "type": "array",
            "items": {"type": "object", "properties": {"n": {"type": "integer"}}},
        },
    }});
    let mut run = flow([ask_with("ask", schema).with(json!({"maxRetries": 1}))]).start();
    let (task, variables) = (run.task().clone(), run.variables());

    for _ in 0..3 {
        let mut refusal =
            run.refuse(json!({"size": "m", "rows": [{"n": 2.0}, {"n": "2", "x": 1}], "extra": 1}));
        refusal.errors.sort();
        assert_eq!(
            refusal.errors,
            [
                "extra: is not an expected field. Remove it.",
                "rows[1].n: must be of type integer, and is a string.",
                "rows[1].x: is not an expected field. Remove it.",
                r#"size: must be one of ["s","l"]."#,
                "title: is required. Add it.",
            ]
        );
        assert_eq!(refusal.expected[0], "title (string, required): A heading");
        assert_eq!(refusal.expected[2], "rows (array, optional)");
        assert_eq!((run.task(), run.variables()), (&task, variables.clone()));
    }
}

#[test]
fn objects_are_closed_only_through_properties_and_items() {
    let listed = json!({"type": "object", "properties": {}});
    let fields =
        json!({"free": {"type": "object"}, "combined": {"allOf": [listed]}, "listed": listed});
    let mut run = flow([ask("ask", fields)]).start();
    assert_mentions(&run.refuse(json!({"listed": {"x": 1}})).errors[0], "listed.x");
    assert!(run.answer(json!({"free": {"x": 1}, "combined": {"x": 1}})).is_completed());
}

#[test]
fn an_undeclared_key_is_an_ordinary_refusal_even_if_the_schema_allows_it() {
    let mut run =
        flow([ask_with("ask", json!({"properties": {}, "additionalProperties": true}))]).start();
    assert_eq!(run.refuse(json!({"x": 1})).errors, ["x: is not an expected field. Remove it."]);
}

#[test]
fn draft_7_applies_without_formats_and_with_lookahead() {
    let fields = json!({
        "mail": {
            "type": "string",
            "format": "email",
            "contentEncoding": "base64",
            "contentMediaType": "application/json",
        },
        "path": {"pattern": r"^(?!.*\.\.)\w"}, "two": {"maxLength": 2}, "n": {"default": 1},
        "same": {"const": {"a": 1, "b": 2}}, "set": {"uniqueItems": true},
    });
    let mut run = flow([ask("ask", fields)]).start();
    assert_mentions(&run.refuse(json!({"path": "a/../b"})).errors[0], "must match");
    assert_mentions(&run.refuse(json!({"path": "ж"})).errors[0], "must match");
    assert_mentions(
        &run.refuse(json!({"set": [{"a": 1, "b": 2}, {"b": 2, "a": 1}]})).errors[0],
        "repeat",
    );
    let answer = json!({"mail": "no!", "path": "a/b", "two": "😀😀", "same": {"b": 2.0, "a": 1}});
    assert_eq!(run.answer(answer.clone()).variables()["ask"], answer);
}

#[test]
fn a_bare_value_is_tried_as_it_is_and_then_wrapped() {
    let nodes = [
        ask_with("raw", json!({"type": "string"})),
        ask("wrapped", json!({"value": {"type": "number"}})),
    ];
    let mut run = flow(nodes).start();
    assert_eq!(run.refuse(json!(1)).expected, ["input (string, required)"]);
    assert_eq!(run.answer(json!("plain")).variables()["raw"], "plain");
    assert_mentions(&run.refuse(json!("x")).errors[0], "value: must be of type number");
    assert_mentions(&run.refuse(json!([1])).errors[0], "input: must be of type object");
    assert_eq!(run.answer(json!(3)).variables()["wrapped"], json!({"value": 3}));
}

#[test]
fn answers_merge_into_the_entry_and_replace_their_globals() {
    let ask = ask_with("ask", json!({"properties": {"a": {}, "b": {}}, "globalInputs": ["name"]}))
        .then("ask");
    let mut run = flow([ask]).text("name", "nobody").start();
    run.answer(json!({"b": {"x": 1}, "name": "Ада\u{0}😀"})).answer(json!({"a": 1, "b": {"y": 2}}));

    assert_eq!(run.variables()["ask"].to_string(), r#"{"b":{"y":2},"name":"Ада\u0000😀","a":1}"#);
    assert_eq!(run.variables()["name"], "Ада\u{0}😀");
    assert_eq!(run.variables().get("a"), None);
}

#[test]
fn a_global_wins_over_the_node_that_shares_its_name() {
    let flow = flow([ask_with("plan", json!({"globalInputs": ["plan"]}))]).text("plan", "");
    assert_eq!(flow.start().answer(json!({"plan": "go"})).variables()["plan"], "go");
    assert_eq!(flow.warnings(), ["id-shadows-global"]);
}

#[test]
fn the_execution_note_comes_only_from_an_accepted_answer() {
    let fields = json!({"execution_note": {"type": "string"}, "n": {"type": "number"}});
    let mut run =
        flow([ask("ask", fields).with(json!({"directive": "{{execution_note}}"})).then("ask")])
            .start();
    run.refuse(json!({"execution_note": "early", "n": "x"}));
    assert_eq!(run.last.execution_note, None);
    assert_eq!(run.answer(json!({"execution_note": "ж".repeat(501)})).last.execution_note, None);
    assert_eq!(
        run.answer(json!({"execution_note": "ж".repeat(500)})).last.execution_note,
        Some("ж".repeat(500))
    );
    assert_eq!(run.directive(), "ж".repeat(500));
}

#[test]
fn a_directive_routes_on_its_answer_and_its_assignments() {
    let when = json!({
        "operator": "and",
        "conditions": [compare("total", "gt", json!(5)), compare("n", "lt", json!(9))],
    });
    let ask = ask("ask", json!({"n": {}})).with(json!({
        "expressions": ["total = total + n + ask.n"],
        "cases": [{"when": when, "output": "enough"}],
        "connections": {"success": "ask", "enough": "end"},
    }));
    let flow = flow([ask]).global("total", json!({"type": "number", "default": 0})).current();
    assert_eq!(flow.warnings(), [""; 0]);
    let mut run = flow.start();
    assert_eq!(run.answer(json!({"n": 2})).node(), "ask");
    assert!(run.answer(json!({"n": 1})).is_completed());
    assert_eq!(run.variables()["total"], 6);
}

#[test]
fn a_failed_expression_refuses_the_answer_unless_there_is_an_error_route() {
    let ask = ask("ask", json!({"n": {}, "execution_note": {}}))
        .with(json!({"expressions": ["a = 1", "b = 1 / n"]}));
    let answer = json!({"n": 0, "execution_note": "hi"});

    let mut run = flow([ask.clone()]).start();
    assert_mentions(&run.refuse(answer.clone()).errors[0], "division by zero");
    assert_eq!((run.variables(), &run.last.execution_note), (json!({"start": {}}), &None));

    let mut run = flow([ask.on_error("sorry"), say("fine", ""), say("sorry", "")]).start();
    assert_eq!(run.answer(answer).node(), "sorry");
    assert_eq!((&run.variables()["ask"]["n"], run.variables().get("a")), (&json!(0), None));
}

#[test]
fn a_number_or_boolean_sent_as_text_is_decoded_where_no_text_fits() {
    let stored = |schema, input| {
        flow([ask_with("ask", schema)]).start().answer(json!(input)).variables()["ask"].clone()
    };
    let value = |kind| json!({"properties": {"value": {"type": kind}}});
    assert_eq!(stored(json!({"type": "number"}), "8"), json!(8));
    assert_eq!(stored(value(json!("number")), "0.5"), json!({"value": 0.5}));
    assert_eq!(stored(value(json!("boolean")), "true"), json!({"value": true}));
    assert_eq!(stored(value(json!(["number", "string"])), "8"), json!({"value": "8"}));

    let mut run = flow([ask("ask", json!({"value": {"type": "number", "maximum": 5}}))]).start();
    assert_eq!(run.refuse(json!("8")).errors, ["value: must be at most 5."]);
    run.refuse(json!({"value": "4"}));
}

#[test]
fn nullable_adds_null_and_a_dictionary_at_the_root_draws_a_warning() {
    let fields = json!({"a": {"type": "string", "nullable": true}, "b": {"type": "string"}});
    assert!(flow([ask("ask", fields.clone())]).warnings().is_empty());
    let mut run = flow([ask("ask", fields), say("next", "Taken")]).start();
    assert_eq!(run.refuse(json!({"a": null, "b": null})).errors.len(), 1);
    assert_eq!(run.answer(json!({"a": null, "b": "x"})).task().directive, "Taken");

    let dictionary = json!({"type": "object", "additionalProperties": {"type": "number"}});
    assert_eq!(flow([ask_with("ask", dictionary)]).warnings(), ["root-dictionary"]);
}

#[test]
fn text_that_was_meant_as_json_is_told_why_it_is_not() {
    let mut run = flow([ask("ask", json!({"text": {"type": "string"}}))]).start();
    for (text, cause) in [
        (r#"{"text": "\d+"}"#, "invalid escape at line 1 column 12"),
        ("Here it is: {\"text\": \"a\"}", "other text around it"),
    ] {
        assert_mentions(run.refuse(json!(text)).errors.last().unwrap(), cause);
    }
}
