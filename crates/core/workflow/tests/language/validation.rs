use clew_workflow::{Focus, Workflow, validate};
use serde_json::{Value, json};

use crate::support::{
    Flow, With, ask, ask_with, assert_mentions, compare, compute, flow, say, teleport,
};

const NONE: [&str; 0] = [];

fn simple() -> Flow {
    flow([say("work", "Work.")]).text("name", "Ada")
}

fn directive(text: &str) -> Flow {
    simple().set("/nodes/1/directive", text.into())
}

#[test]
fn a_fault_has_a_code_a_place_and_a_fix() {
    let fault = simple().set("/nodes/1/connections/success", json!("edn")).only_error();
    let expected = json!({
        "code": "dangling-connection", "pointer": "/nodes/1/connections/success", "nodeId": "work",
        "message": "There is no node \"edn\".",
        "fix": "Did you mean \"end\"? Name an existing node, or add this one.",
    });
    assert_eq!(json!(fault), expected);
}

#[test]
fn all_shape_errors_are_reported_and_stop_the_other_checks() {
    let flow = directive("{{typo}}")
        .without("/metadata/name")
        .set("/nodes/0/connections", json!([]))
        .set("/nodes/2/type", json!("edn"));
    assert_eq!(flow.errors(), ["missing-field", "wrong-type", "unknown-node-type"]);
    assert_eq!(Workflow::compile(&flow.0).unwrap_err(), validate(&flow.0));
    assert_eq!(Flow(json!([])).errors(), ["wrong-type"]);
}

#[test]
fn an_extension_node_is_refused_by_name() {
    assert_mentions(
        &flow([json!({"id": "x", "type": "acme.deploy"})]).only_error().message,
        "\"acme.deploy\" is not installed",
    );
}

#[test]
fn single_values_are_checked() {
    for (pointer, value, code) in [
        ("/metadata/version", json!("1.0"), "invalid-value"),
        ("/metadata/description", json!(" "), "invalid-value"),
        ("/metadata/schemaVersion", json!(2), "invalid-value"),
        ("/slug", json!("My Flow"), "invalid-value"),
        ("/visibility", json!("secret"), "invalid-value"),
        ("/colour", json!("red"), "unknown-field"),
        ("/nodes/1/humanGate", json!({"remindAfter": "soon"}), "invalid-value"),
        ("/nodes/1/connections", json!({}), "missing-connection"),
        ("/nodes/2/connections", json!({"default": "work"}), "end-has-connections"),
        ("/nodes/1/progressNodeId", json!("a"), "progress-missing"),
        ("/variableRegistry/name/type", json!("text"), "invalid-schema"),
        ("/nodes/1/inputSchema", json!({"properties": {"a": {"pattern": "("}}}), "invalid-schema"),
        ("/nodes/1/inputSchema", json!({"globalInputs": ["nmae"]}), "undeclared-global"),
        (
            "/nodes/1/inputSchema",
            json!({"globalInputs": ["name"], "properties": {"name": {}}}),
            "global-in-properties",
        ),
        ("/runtimePolicy", json!({"externalVariableWrites": {"other": {}}}), "undeclared-global"),
        (
            "/runtimePolicy",
            json!({"externalVariableWrites": {"name": {"allowedNodeIds": ["end"]}}}),
            "invalid-write-policy",
        ),
    ] {
        let fault = simple().set(pointer, value).only_error();
        assert_eq!(fault.code, code, "{pointer}");
        assert!(fault.pointer.starts_with(pointer), "{fault:?}");
    }
    assert_eq!(simple().set("/$schema", json!("workflow.schema.json")).warnings(), NONE);
}

#[test]
fn the_graph_has_one_start_an_end_and_unique_ids() {
    let as_directive = |index| {
        simple()
            .set(&format!("/nodes/{index}/type"), json!("expression"))
            .set(&format!("/nodes/{index}/expressions"), json!(["1"]))
    };
    assert_eq!(as_directive(0).errors(), ["no-start"]);
    assert_eq!(
        as_directive(2).set("/nodes/2/connections", json!({"default": "work"})).errors(),
        ["no-end"]
    );
    assert_eq!(flow([json!({"id": "again", "type": "start"})]).errors(), ["multiple-starts"]);
    assert_eq!(flow([say("a", ""), say("a", "")]).errors(), ["duplicate-id"]);
    assert_eq!(flow([teleport("redo")]).errors(), ["connection-to-teleport"]);
    assert_eq!(
        flow([
            say("a", "").then("end"),
            say("b", ""),
            say("c", "").then("end"),
            teleport("t").then("c")
        ])
        .warnings(),
        ["unreachable-node"]
    );
}

#[test]
fn the_older_format_gets_warnings_where_the_current_gets_errors() {
    let flow = flow([say("Step_1", "")])
        .global("n", json!({"type": "number", "default": ""}))
        .initial(json!({"n": null}));
    let codes = ["invalid-id", "value-breaks-schema", "value-breaks-schema"];
    assert_eq!(flow.warnings(), codes);
    assert_eq!(flow.current().errors(), codes);
}

#[test]
fn only_some_node_types_tolerate_unknown_fields() {
    let extra = || json!({"colour": "red"});
    assert_eq!(flow([say("a", "").with(extra())]).warnings(), ["unknown-field"]);
    assert_eq!(flow([compute("a", &["1"]).with(extra())]).errors(), ["unknown-field"]);
}

#[test]
fn retry_fields_load_with_a_warning() {
    let node = say("a", "")
        .with(json!({"maxRetries": 3, "connections": {"maxRetriesExceeded": "nowhere"}}));
    assert_eq!(flow([node]).warnings(), ["retry-field", "retry-field"]);
}

#[test]
fn formats_and_unknown_keywords_load_with_a_warning() {
    let fields = json!({"format": {"type": "string", "format": "made-up"}, "b": {"minLenght": 1}});
    assert_eq!(flow([ask("a", fields)]).warnings(), ["unchecked-format", "unknown-keyword"]);
    assert_eq!(
        flow([ask_with("a", json!({"required": ["b"]}))]).warnings(),
        ["required-undeclared"]
    );
}

#[test]
fn templates_are_checked_with_the_renderers_parser() {
    let fine = r#"\{{typo}} \{{ {"a":{"b":1}} {{ typo }} {{task}} {{work}} {{#each name}}{{field}}{{this}}{{/each}}"#;
    assert_eq!(directive(fine).warnings(), NONE);
    for text in
        ["{{typo}}", "{{typo[0]}}", "{{name[typo]}}", "{{#if typo}}{{/if}}", "{{note:a-{{typo}}}}"]
    {
        assert_eq!(directive(text).errors(), ["unknown-variable"], "{text}");
    }
    for text in [
        "{{#if name}}",
        "{{/if}}",
        "{{else}}",
        "{{#each name}}{{else}}{{/each}}",
        "{{#if name}}{{else}}{{else}}{{/if}}",
    ] {
        assert_eq!(directive(text).errors(), ["malformed-block"], "{text}");
    }
    assert_eq!(directive("{{name}} and {{name").only_error().focus, Focus::Text(13..15));
}

#[test]
fn a_default_may_hold_open_braces_but_no_broken_block() {
    assert_eq!(simple().text("name", "{{ a }} and {{").warnings(), NONE);
    assert_eq!(
        simple().text("name", "{{#if name}}{{typo}}").errors(),
        ["malformed-block", "unknown-variable"]
    );
}

#[test]
fn an_unknown_name_is_only_a_warning_without_a_registry() {
    let flow = flow([ask("ask", json!({"n": {}})), say("show", "{{n}} {{seed}} {{typo}}")])
        .initial(json!({"seed": 1}));
    assert_eq!(flow.warnings(), ["unknown-variable"]);
    assert_mentions(&validate(&flow.text("name", "").0).errors[0].fix, "read it as ask.n");
}

#[test]
fn a_global_that_is_read_needs_a_source() {
    let reading = |entry| directive("{{x}} {{x}}").global("x", entry);
    assert_eq!(reading(json!({"type": "string"})).warnings(), ["never-written"]);
    assert_eq!(reading(json!({"type": "string", "parameter": true})).warnings(), NONE);
}

#[test]
fn conditions_and_cases_are_checked() {
    let case = |when: Value, output: &str| {
        let connections = json!({"connections": {"other": "end"}});
        flow([say("work", "")
            .with(json!({"cases": [{"when": when, "output": output}]}))
            .with(connections)])
        .text("name", "")
    };
    let fine = || compare("name", "eq", json!(null));
    assert_eq!(case(compare("name", "equals", json!(1)), "other").errors(), ["unknown-operator"]);
    assert_eq!(case(json!({"operator": "gt", "left": 1}), "other").errors(), ["missing-operand"]);
    assert_eq!(
        case(json!({"operator": "and", "conditions": []}), "other").errors(),
        ["invalid-value"]
    );
    assert_eq!(case(compare("typo.a", "eq", json!(1)), "other").errors(), ["unknown-variable"]);
    assert_eq!(case(fine(), "error").errors(), ["invalid-case-output"]);
    assert_eq!(case(fine(), "missing").errors(), ["invalid-case-output"]);
    assert_eq!(case(fine(), "success").warnings(), ["redundant-case", "unused-output"]);
}

#[test]
fn subgraph_calls_are_checked() {
    let call = |n| {
        json!({
            "id": format!("call-{n}"),
            "type": "subgraph",
            "graphId": format!("flow-{}", n % 10),
        })
    };
    assert_eq!(flow([call(0)]).set("/id", json!("flow-0")).errors(), ["recursive-subgraph"]);
    assert_eq!(flow((0..11).map(call)).warnings(), ["repeated-subgraph", "many-subgraphs"]);
    let mapping: Value = (0..51).map(|n| (format!("a{n}"), "b")).collect();
    assert_eq!(
        flow([call(0).with(json!({"inputMapping": mapping}))]).warnings(),
        ["large-mapping"]
    );
}

#[test]
fn materialized_files_are_checked() {
    let files = |files: Value| {
        let node = json!({"id": "files", "type": "materialize", "basePath": "out", "files": files});
        flow([node]).text("readme", "Hello").global("blank", json!({"type": "string"}))
    };
    let empty = |path: &str| json!({"path": path, "content": ""});
    assert_eq!(
        files(json!([{"path": "a/{{readme}}.md", "from": "readme"}, empty("b")])).warnings(),
        NONE
    );
    for path in ["/etc/a", "a/../b", r"a\..\b", "a//b", "./a", "C:/a", "a\0"] {
        assert_eq!(files(json!([empty(path)])).errors(), ["invalid-file"], "{path}");
    }
    for list in [
        json!([empty("a/b"), empty(r"a\b")]),
        json!([{"path": "a"}]),
        json!([{"path": "a", "from": "blank"}]),
    ] {
        assert_eq!(files(list).errors(), ["invalid-file"]);
    }
    let many = files((0..101).map(|n| empty(&n.to_string())).collect());
    assert_eq!((many.errors(), many.current().errors()), (vec!["invalid-file"], vec![]));
}

#[test]
fn a_notification_should_speak_to_a_person() {
    let tell =
        |message: &str| json!({"id": "tell", "type": "user-notification", "message": message});
    let details = flow([tell("{{report_path}} {{fix_counter}} {{start}} {{start.title}}")])
        .text("report_path", "");
    assert_eq!(
        details.global("fix_counter", json!({"type": "number", "default": 0})).warnings(),
        ["internal-detail"; 3]
    );
    assert_eq!(
        flow([tell("Ready"), say("sign", "").with(json!({"humanGate": {}}))]).warnings(),
        ["double-notification"]
    );
    assert_eq!(flow([tell(&"x".repeat(4_097))]).errors(), ["invalid-value"]);
}

#[test]
fn size_is_limited() {
    let directives = |count| flow((0..count).map(|n| say(&format!("n{n}"), "")));
    assert_eq!(directives(298).warnings(), ["many-directives"]);
    assert_eq!(directives(299).errors(), ["too-many-nodes"]);
    assert_eq!(simple().text("name", &"x".repeat(5 << 20)).errors(), ["too-large"]);
    let repeating =
        flow((0..20).map(|n| ask_with(&format!("n{n}"), json!({"globalInputs": ["name"]}))));
    assert_eq!(repeating.text("name", &"x".repeat(300_000)).errors(), ["too-large"]);
}

#[test]
fn a_batch_of_notes_takes_a_path_without_braces() {
    let batch = |source: &str| {
        flow([json!({"id": "save", "type": "write-note", "batchMode": true, "source": source})])
    };
    assert_eq!(batch("{{start.items}}").warnings(), ["braced-path"]);
    assert_eq!(batch("start.items").warnings(), NONE);
}

#[test]
fn the_settings_of_an_extra_keyword_are_an_object() {
    for keyword in [
        "xOrderedUniqueReferences",
        "xContextPathSuffixes",
        "xPreservePlanPrefix",
        "xEvidenceBoundary",
        "xCovers",
    ] {
        let fault = flow([ask_with("a", json!({keyword: true}))]).only_error();
        assert_mentions(&fault.message, "expected an object");
    }
}
