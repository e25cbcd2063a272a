//! Schemas of each draft, and as Pydantic and Zod lay them out.

use clew_workflow::{Verdict, Wanted, validate};
use serde_json::{Value, json};

use crate::support::{Flow, With, ask, ask_with, assert_mentions, compare, flow, say};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";
const DRAFT_2019: &str = "https://json-schema.org/draft/2019-09/schema#";
const DRAFT_2020: &str = "https://json-schema.org/draft/2020-12/schema";

fn asking(schema: Value) -> Flow {
    flow([ask_with("ask", schema)])
}

/// `refused` has each answer with the one error that it must get.
#[track_caller]
fn assert_checks(flow: &Flow, accepted: &[Value], refused: &[(Value, &str)]) {
    assert_eq!(flow.errors(), [""; 0]);
    for answer in accepted {
        assert_eq!(flow.start().try_answer(answer.clone()), Ok(&Verdict::Accepted), "{answer}");
    }
    for (answer, error) in refused {
        assert_eq!(flow.start().refuse(answer.clone()).errors, [*error], "{answer}");
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

fn strict(properties: Value, required: &[&str]) -> Value {
    object(properties, required).with(json!({"additionalProperties": false}))
}

fn of_type(name: &str) -> Value {
    json!({"type": name})
}

fn to(name: &str) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

/// With no `$schema`, as Pydantic has it.
fn parcel() -> Value {
    let fields = json!({
        "size": to("Size").with(json!({"description": "How large"})),
        "sender": to("Party"),
        "courier": {"anyOf": [to("Party"), of_type("null")], "default": null},
        "weight": {"anyOf": [of_type("integer"), of_type("null")]},
        "spot": {"type": "array", "prefixItems": [of_type("number"), of_type("string")]},
        "route": {"oneOf": [to("Air"), to("Sea")], "discriminator": {"propertyName": "by"}},
        "code": to("Code").with(json!({"maxLength": 3})),
    });
    object(fields, &["size"]).with(json!({"$defs": {
        "Size": {"type": "string", "enum": ["s", "l"]},
        "Code": of_type("string"),
        "Party": object(json!({"name": of_type("string")}), &["name"]),
        "Air": object(json!({"by": {"const": "air"}, "flight": of_type("string")}), &["by", "flight"]),
        "Sea": object(json!({"by": {"const": "sea"}, "ship": of_type("string")}), &["by", "ship"]),
    }}))
}

#[test]
fn a_schema_that_names_no_draft_has_every_keyword_and_says_what_is_wrong() {
    let flow = asking(parcel());
    assert_eq!(flow.warnings(), [""; 0]);
    let with = |fields| json!({"size": "s"}).with(fields);
    let whole = json!({
        "sender": {"name": "a"}, "courier": null, "weight": 2, "spot": [1.5, "n"], "code": "abc",
        "route": {"by": "sea", "ship": "b"},
    });
    let refused = [
        (json!({"spot": [1, 2]}), "spot[1]: must be of type string, and is a number."),
        (json!({"code": "abcd"}), "code: may have at most 3 characters, and has 4."),
        (
            json!({"sender": {"name": "a", "x": 1}}),
            "sender.x: is not an expected field. Remove it.",
        ),
        (json!({"courier": {}}), "courier.name: is required. Add it."),
        (json!({"weight": "2"}), "weight: must be of type integer or null, and is a string."),
        (json!({"route": {"by": "air"}}), "route.flight: is required. Add it."),
        (json!({"route": {"by": "bus"}}), r#"route.by: must be one of ["air","sea"]."#),
        (json!({"route": {}}), "route.by: is required. Add it."),
    ];
    assert_checks(&flow, &[with(whole)], &refused.map(|(fields, error)| (with(fields), error)));

    let expected = flow.start().refuse(json!({})).expected;
    assert_eq!(expected[0], r#"size (string, required, one of ["s","l"]): How large"#);
    assert_eq!(expected[2], "courier (object or null, optional)");
    let (name, size) = Wanted::fields(&parcel()).unwrap().remove(0);
    assert_eq!((name.as_str(), size.choices), ("size", Some(vec![json!("s"), json!("l")])));
}

#[test]
fn the_later_keywords_hold_unless_draft_7_is_declared() {
    let schema = |draft: &str| {
        let fields = json!({
            "lid": {"allOf": [object(json!({"hinged": of_type("boolean")}), &[])], "unevaluatedProperties": false},
            "marks": {"contains": {"const": "x"}, "minContains": 2},
            "code": to("Code").with(json!({"minLength": 2})),
            "from": {}, "until": {},
        });
        let more = json!({"$schema": draft, "dependentRequired": {"until": ["from"]}, "$defs": {"Code": {}}});
        asking(object(fields, &[]).with(more))
    };
    let refused = [
        (json!({"lid": {"x": 1}}), "lid.x: is not an expected field. Remove it."),
        (json!({"lid": {"hinged": 1}}), "lid.hinged: must be of type boolean, and is a number."),
        (json!({"until": 1}), "from: is required. Add it."),
        (json!({"code": "a"}), "code: needs at least 2 characters, and has 1."),
    ];
    for draft in [DRAFT_2019, DRAFT_2020] {
        let good = json!({"lid": {"hinged": true}, "marks": ["x", "x"], "from": 1, "until": 2});
        assert_checks(&schema(draft), &[good], &refused);
        schema(draft).start().refuse(json!({"marks": ["x"]}));
        assert_eq!(schema(draft).warnings(), [""; 0]);
    }
    let lax = json!({"lid": {"x": 1}, "marks": ["x"], "until": 1, "code": "a"});
    assert_checks(&schema(DRAFT_7), &[lax], &[]);
    assert_eq!(schema(DRAFT_7).warnings(), ["unknown-keyword"; 4]);
}

#[test]
fn a_tuple_and_an_exclusive_bound_hold_in_each_spelling() {
    let parts = json!([{"minimum": 0, "exclusiveMinimum": true}, of_type("string")]);
    let old = json!({"items": parts, "additionalItems": false});
    let new = json!({"prefixItems": parts, "items": false});
    for (draft, pair) in
        [(DRAFT_7, &old), (DRAFT_2019, &old), (DRAFT_2020, &old), (DRAFT_2020, &new)]
    {
        let schema = object(json!({"pair": pair}), &[]).with(json!({"$schema": draft}));
        let refused = [
            (json!({"pair": [0, "a"]}), "pair[0]: must be greater than 0."),
            (json!({"pair": [1, "a", 2]}), "pair: may have at most 2 items, and has 3."),
        ];
        assert_checks(&asking(schema), &[json!({"pair": [1, "a"]})], &refused);
    }
}

#[test]
fn every_local_way_to_refer_finds_its_target() {
    let count = || of_type("integer");
    let named = |keyword: &str, name: &str| count().with(json!({keyword: name}));
    for (reference, rest) in [
        (json!({"$ref": "#/definitions/n"}), json!({"definitions": {"n": count()}})),
        (to("a~1b~0c%25d%C3%A9"), json!({"$defs": {"a/b~c%dé": count()}})),
        (to("two words"), json!({"$defs": {"two words": count()}})),
        (to("pair/items/1"), json!({"$defs": {"pair": {"items": [{}, count()]}}})),
        (json!({"$ref": "#/components/n"}), json!({"components": {"n": count()}})),
        (json!({"$ref": "#n"}), json!({"$defs": {"x": named("$anchor", "n")}})),
        (
            json!({"$ref": "#n"}),
            json!({"$schema": DRAFT_7, "definitions": {"x": named("$id", "#n")}}),
        ),
        (json!({"$dynamicRef": "#n"}), json!({"$defs": {"x": named("$dynamicAnchor", "n")}})),
        (json!({"$ref": "Count"}), json!({"$defs": {"x": named("$id", "Count")}})),
        (
            json!({"$ref": "https://shop.example/order#/$defs/n"}),
            json!({"$id": "https://shop.example/order", "$defs": {"n": count()}}),
        ),
        (
            to("inner"),
            json!({"$defs": {
                "n": of_type("string"),
                "inner": to("n").with(json!({"$id": "inner.json", "$defs": {"n": count()}})),
            }}),
        ),
    ] {
        let flow = asking(object(json!({"n": reference}), &[]).with(rest));
        let refused = [(json!({"n": "1"}), "n: must be of type integer, and is a string.")];
        assert_checks(&flow, &[json!({"n": 1})], &refused);
    }
}

#[test]
fn a_root_reference_is_shown_as_its_target_and_takes_globals() {
    let order = strict(json!({"count": of_type("integer")}), &["count"]);
    let schema = to("Order").with(json!({"$defs": {"Order": order}}));
    let flow = asking(schema.clone());
    assert_eq!(flow.start().task().input_schema.as_ref().unwrap().value, order);
    let refused = [
        (json!({"count": "x"}), "count: must be of type integer, and is a string."),
        (json!({"count": 1, "x": 1}), "x: is not an expected field. Remove it."),
    ];
    assert_checks(&flow, &[json!({"count": 1})], &refused);

    let more = json!({"globalInputs": ["name"], "required": ["name"]});
    let mut run = asking(schema.with(more)).text("name", "").start();
    assert_eq!(run.refuse(json!({})).errors.len(), 2);
    assert_eq!(run.answer(json!({"count": 1, "name": "a"})).variables()["name"], "a");

    let number = asking(to("N").with(json!({"$defs": {"N": of_type("number")}})));
    assert_eq!(number.start().answer(json!("8")).variables()["ask"], 8);
}

#[test]
fn only_the_top_of_a_tree_has_an_outcome() {
    let tree = |child| strict(json!({"parts": {"type": "array", "items": child}}), &[]);
    for schema in [
        to("Tree").with(json!({"$defs": {"Tree": tree(to("Tree"))}})),
        tree(json!({"$ref": "#"})),
        tree(json!({"$recursiveRef": "#"})).with(json!({"$recursiveAnchor": true})),
    ] {
        let node = ask_with("ask", schema)
            .with(json!({"outcomes": ["redo"], "connections": {"redo": "ask"}}));
        let refused = [
            (json!({"parts": []}), "outcome: is required. Add it."),
            (
                json!({"outcome": "ok", "parts": [{"parts": [1]}]}),
                "parts[0].parts[0]: must be of type object, and is a number.",
            ),
        ];
        let accepted = [json!({"outcome": "ok", "parts": [{"parts": [{}]}]})];
        assert_checks(&flow([node]).current(), &accepted, &refused);
    }
}

#[test]
fn a_root_may_leave_its_fields_to_its_parts() {
    let card = strict(json!({"by": {"const": "card"}, "last4": of_type("string")}), &["by"]);
    let cash = strict(json!({"by": {"const": "cash"}}), &["by"]);
    let union =
        json!({"oneOf": [to("Card"), cash], "$defs": {"Card": card}, "globalInputs": ["name"]});
    let flow = asking(union).text("name", "");
    let refused = [
        (json!({"by": "cash", "last4": "1"}), "last4: is not an expected field. Remove it."),
        (json!({"by": "cash", "name": 1}), "name: must be of type string, and is a number."),
    ];
    assert_checks(&flow, &[json!({"by": "card", "last4": "1", "name": "a"})], &refused);
    let expected = flow.start().refuse(json!({})).expected;
    assert!(expected.iter().any(|line| line.contains(r#"one of ["cash","card"]"#)), "{expected:?}");

    let (a, b) = (object(json!({"a": {}}), &["a"]), object(json!({"b": {}}), &["b"]));
    for both in [json!({"allOf": [a, b]}), a.clone().with(to("B")).with(json!({"$defs": {"B": b}}))]
    {
        let refused = [
            (json!({"a": 1}), "b: is required. Add it."),
            (json!({"a": 1, "b": 2, "c": 3}), "c: is not an expected field. Remove it."),
        ];
        assert_checks(&asking(both), &[json!({"a": 1, "b": 2})], &refused);
    }
}

#[test]
fn a_definition_is_closed_where_it_stands_alone_and_open_where_it_is_extended() {
    let more = json!({"properties": {"b": {}}, "type": "object"});
    let fields = json!({"alone": to("A"), "joined": {"allOf": [to("A"), more]}, "beside": to("A").with(more)});
    let schema = object(fields, &[]).with(json!({"$defs": {"A": object(json!({"a": {}}), &[])}}));
    let both = json!({"a": 1, "b": 2});
    let refused = [(json!({"alone": both}), "alone.b: is not an expected field. Remove it.")];
    assert_checks(&asking(schema), &[json!({"joined": both, "beside": both})], &refused);
}

#[test]
fn a_global_keeps_its_own_references_and_draft_in_an_answer() {
    let list = json!({"type": "array", "prefixItems": [to("Item")], "$defs": {"Item": of_type("integer")}});
    let own =
        json!({"$schema": DRAFT_7, "globalInputs": ["list"], "$defs": {"Item": of_type("string")}});
    let flow = asking(object(json!({"item": to("Item")}), &[]).with(own)).global("list", list);
    let refused = [(json!({"list": ["a"]}), "list[0]: must be of type integer, and is a string.")];
    assert_checks(&flow, &[json!({"item": "a", "list": [1]})], &refused);
    let flow = flow.set("/variableRegistry/list/default", json!(["a"])).current();
    assert_eq!(flow.errors(), ["value-breaks-schema"]);
}

#[test]
fn paths_and_literals_are_checked_through_references() {
    let codes = |path: &str, literal: Value| {
        let root = to("Parcel")
            .with(json!({"$defs": parcel()["$defs"].clone().with(json!({"Parcel": parcel()}))}));
        let case = json!({"when": compare(path, "eq", literal), "output": "same"});
        let routing = json!({"cases": [case], "connections": {"same": "end"}});
        let report =
            validate(&flow([ask_with("ask", root), say("next", "").with(routing)]).current().0);
        Vec::from_iter(report.errors.iter().map(|fault| fault.code))
    };
    for path in ["ask.size", "ask.sender.name", "ask.courier.anything", "ask.route.ship"] {
        assert_eq!(codes(path, json!("s")), [""; 0], "{path}");
    }
    for path in ["ask.sise", "ask.sender.nmae"] {
        assert_eq!(codes(path, json!("s")), ["no-such-field"], "{path}");
    }
    for path in ["ask.size", "ask.weight"] {
        assert_eq!(codes(path, json!("m")), ["never-equal"], "{path}");
    }
}

#[test]
fn a_fault_points_into_the_definition_that_has_it() {
    for (broken, keyword) in [(of_type("text"), "type"), (to("Gone"), "$ref")] {
        let schema = to("A").with(json!({"$defs": {"A": object(json!({"a": broken}), &[])}}));
        let place = format!("/nodes/1/inputSchema/$defs/A/properties/a/{keyword}");
        assert_eq!(asking(schema).only_error().pointer, place);
    }
    for circle in
        [json!({"$ref": "#"}), to("A").with(json!({"$defs": {"A": to("B"), "B": to("A")}}))]
    {
        assert_mentions(&asking(circle).only_error().message, "circle");
    }
}

#[test]
fn leftovers_that_double_the_work_at_each_level_are_not_looked_for() {
    let wrap = |inner, _| json!({"allOf": [inner], "unevaluatedProperties": false});
    let nested = (0..26).fold(json!({"properties": {"x": {}}}), wrap);
    let errors = flow([ask("ask", json!({"a": nested}))]).start().refuse(json!({"a": {}})).errors;
    assert_mentions(&errors[0], "limit of what its schema can check");
}
