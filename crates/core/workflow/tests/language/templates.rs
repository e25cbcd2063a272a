use clew_workflow::{FailureKind, Playbook, Sandbox};
use serde_json::json;

use crate::support::{Run, UNDEFINED, flow, note, render, say};

#[test]
fn values_print_as_javascript_prints_them() {
    let data = json!({
        "n": [4.0, 0.25, 1e21, -0.0, 12345678901234567890_u64],
        "list": ["red", 7, [true], null],
    });
    assert_eq!(render("{{n}}", data.clone()), "[4,0.25,1e+21,0,12345678901234567890]");
    assert_eq!(render("{{list}}", data), format!("[red,7,[true],{UNDEFINED}]"));
}

#[test]
fn an_object_lists_integer_keys_first_and_does_not_escape() {
    let data = json!({"o": {"b": "say \"x\"", "10": 1, "a": ["p", "q"], "2": 2, "02": 3}});
    assert_eq!(render("{{o}}", data), r#"{"2":2,"10":1,"b":"say "x"","a":[p,q],"02":3}"#);
}

#[test]
fn printing_stops_below_ten_levels() {
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
    assert_eq!(render("{{v}}", json!({"v": nested(10)})), nested(10).to_string());
    assert_eq!(
        render("{{v}}", json!({"v": nested(11)})),
        nested(11).to_string().replace('1', "[Circular]")
    );
}

#[test]
fn paths_take_fields_indexes_and_length() {
    let data = json!({
        "my-plan": {"rows": [["a", "b"], ["c"]]},
        "i": 1,
        "digits": "1",
        "half": 0.5,
        "s": "abc",
    });
    let template = "{{my-plan.rows[0][i]}} {{my-plan.rows[digits][0]}} {{my-plan.rows.length}}";
    assert_eq!(render(template, data.clone()), "b c 2");
    for missing in
        ["{{nothing}}", "{{s.length}}", "{{s[0]}}", "{{my-plan.rows[2]}}", "{{my-plan.rows[half]}}"]
    {
        assert_eq!(render(missing, data.clone()), UNDEFINED, "{missing}");
    }
}

#[test]
fn what_is_not_a_tag_stays_as_written() {
    let text = r#"{{ x }} {{a[{i}]}} {{note:a-{b}}} }} {"a":{"b":1}} {{a.b-c}} {{@index}} {{#if a[0]}} \ {{"#;
    assert_eq!(render(text, json!({"x": 1})), text);
    assert_eq!(render("{{{x}}}", json!({"x": 1})), "{1}");
}

#[test]
fn a_backslash_escapes_a_tag() {
    assert_eq!(render(r"\{{x}} \\{{x}} {{x}}", json!({"x": 1})), r"{{x}} \{{x}} 1");
}

#[test]
fn no_and_false_are_false_but_only_when_exact() {
    let branch = |value| {
        render("{{#if v}}y{{else}}n{{/if}}{{#unless v}}N{{else}}Y{{/unless}}", json!({"v": value}))
    };
    for value in json!([null, false, 0, "", [], {}, "no", "false"]).as_array().unwrap() {
        assert_eq!(branch(value), "nN", "{value}");
    }
    for value in [json!("0"), json!("No"), json!([0]), json!(-1)] {
        assert_eq!(render("{{#if v}}y{{/if}}", json!({"v": value})), "y");
    }
}

#[test]
fn eq_compares_values_as_text() {
    let data = json!({"n": 3, "list": ["a", ["b", null]], "o": {}});
    let template = "{{#eq n '3'}}1{{/eq}}{{#eq list \"a,b,\"}}2{{/eq}}{{#eq o '[object Object]'}}3{{/eq}}\
                    {{#eq absent ''}}4{{/eq}}{{#neq n '3'}}x{{else}}5{{/neq}}";
    assert_eq!(render(template, data), "12345");
}

#[test]
fn each_gives_the_item_its_index_and_its_fields() {
    let data = json!({
        "name": "outer",
        "sep": ";",
        "rows": [{"name": "a", "size": {"w": 1}}, {"size": {"w": 2}}],
    });
    assert_eq!(
        render("{{#each rows}}{{@index}}{{name}}{{this.size.w}}{{sep}}{{/each}}", data.clone()),
        "0a1;1outer2;"
    );
    assert_eq!(render("<{{#each name}}x{{/each}}>", data), "<>");
}

#[test]
fn each_else_belongs_to_the_innermost_block() {
    let template = "{{#if a}}{{#eq b 'x'}}1{{else}}2{{/eq}}{{/if}}";
    assert_eq!(render(template, json!({"a": true, "b": "y"})), "2");
    assert_eq!(render(template, json!({"a": false, "b": "y"})), "");
}

#[test]
fn a_nested_each_has_its_own_this_and_eq_sees_item_fields() {
    let data = json!({"rows": [{"kind": "k", "cells": [1, 2]}, {"kind": "z", "cells": [3]}]});
    let template = "{{#each rows}}{{#eq kind 'k'}}*{{/eq}}{{#each this.cells}}{{kind}}{{this}}{{/each}} {{/each}}";
    assert_eq!(render(template, data), "*k1k2 z3 ");
}

#[test]
fn a_malformed_block_stays_literal_and_spares_later_ones() {
    let rendered = render("{{/if}} {{#unless a}}{{else}} {{#if a}}{{a}}{{/if}}", json!({"a": 1}));
    assert_eq!(rendered, "{{/if}} {{#unless a}}{{else}} 1");
}

#[test]
fn system_names_outrank_variables() {
    let id = Sandbox::EXECUTION_ID;
    let rendered = render("{{executionId}} {{userId}} {{runUrl}}", json!({"executionId": "mine"}));
    assert_eq!(rendered, format!("{id} user https://clew.example/runs/{id}"));
}

#[test]
fn the_whole_context_can_be_printed() {
    assert_eq!(
        render("{{context.variables}}", json!({"a": "x"})),
        r#"{"a":"x","start":{"a":"x"}}"#
    );
}

#[test]
fn a_note_is_inserted_verbatim_under_a_computed_key() {
    let flow = flow([say("show", "{{note:draft-{{topic}}}} {{note:other}} {{note:{{spaced}}}}")]);
    let sandbox = flow.initial(json!({"topic": "tea", "spaced": "a b"})).sandbox();
    let run = Run::start(sandbox.with_note(note("draft-tea", "$& $1 {{topic}}", &[])));
    assert_eq!(run.directive(), "$& $1 {{topic}} [NOTE NOT FOUND: other] {{note:a b}}");
}

#[test]
fn only_ones_own_playbook_is_rendered() {
    let flow = flow([say("show", "{{playbook:mine}}, {{playbook:@ada/hers}}, {{playbook:gone}}")])
        .text("x", "1");
    let playbook = |own| Playbook { text: "{{x}}{{note:n}}".into(), own };
    let sandbox = flow
        .sandbox()
        .with_playbook("mine", playbook(true))
        .with_playbook("@ada/hers", playbook(false));

    let run = Run::start(sandbox.with_note(note("n", "!", &[])));

    assert_eq!(run.directive(), "1!, {{x}}{{note:n}}, [PLAYBOOK NOT AVAILABLE: gone]");
    let [failure] = run.last.failures.as_slice() else { panic!("{:?}", run.last.failures) };
    assert_eq!((&*failure.node_id, failure.kind), ("show", FailureKind::Degradation));
}

#[test]
fn a_workflow_lists_the_playbooks_that_it_names_outright() {
    let flow = flow([say("show", "{{playbook:b}}{{playbook:x-{{y}}}}{{playbook:b}}")])
        .text("y", "{{playbook:a}}");
    assert_eq!(flow.compile().playbook_references(), ["a", "b"]);
}

#[test]
fn the_older_format_keeps_its_own_user_id_and_run_url() {
    let flow = flow([say("show", "{{userId}} {{#each rows}}{{userId}}{{/each}} {{runUrl}}")])
        .initial(json!({"userId": "ada", "rows": [{"userId": 7}]}))
        .global("runUrl", json!({"type": "string", "parameter": true}));
    assert_eq!(flow.start().directive(), format!("ada 7 {UNDEFINED}"));
    assert_eq!(flow.warnings(), [""; 0]);

    let flow = flow.current();
    assert!(flow.start().directive().starts_with("user user http"));
    assert_eq!(flow.warnings(), ["system-name"]);
}

#[test]
fn an_items_field_hides_a_variable_from_a_bare_tag_only() {
    let data = json!({
        "review": {"verdict": "pass"}, "tags": ["outer"],
        "rows": [{"review": true, "tags": ["inner"], "owner": {"name": "Ada"}}],
    });
    let body = "{{review}} {{review.verdict}} {{tags[0]}} {{this.tags[0]}} {{owner.name}}";
    assert_eq!(
        render(&["{{#each rows}}", body, "{{/each}}"].concat(), data),
        "true pass outer inner Ada"
    );
}
