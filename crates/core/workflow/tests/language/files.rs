//! Materialize nodes.

use clew_workflow::{Launch, Next, Verdict};
use serde_json::{Value, json};

use crate::support::{With, assert_mentions, flow, note, say};

fn node(base_path: &str, files: Value) -> Value {
    json!({"id": "files", "type": "materialize", "basePath": base_path, "files": files})
}

#[test]
fn a_file_is_its_globals_default_rendered_and_never_the_runs_value() {
    let files =
        json!([{"path": "docs\\my-{{task}}.md", "from": "body"}, {"path": "empty", "content": ""}]);
    let body = json!({"type": "string", "default": "{{task}}: {{note:style}}", "parameter": true});
    let flow = flow([node("it's here", files), say("next", "Next")]).global("body", body);
    let mut sandbox = flow.sandbox().with_note(note("style", "{{plain}}", &[]));
    let parameters = json!({"body": "an agent's"}).as_object().unwrap().clone();
    let first = sandbox
        .start(Launch { task: Some("plan".into()), parameters, ..Launch::default() })
        .unwrap();

    assert_eq!(
        json!(first.bundle),
        json!({"basePath": "it's here", "files": [
            {"path": "docs/my-plan.md", "content": "plan: {{plain}}"},
            {"path": "empty", "content": ""},
        ]})
    );
    let Next::Task(task) = &first.next else { panic!("{:?}", first.next) };
    assert_mentions(&task.directive, "- docs/my-plan.md (15 bytes)\n- empty (0 bytes)");
    assert_mentions(&task.directive, r"| tar -xf - -C 'it'\''s here'");

    let refused = sandbox.answer(first.state, json!({"done": true})).unwrap();
    assert!(matches!(refused.verdict, Verdict::Refused(_)));
    assert_eq!(refused.bundle, first.bundle);
    let next = sandbox.answer(refused.state, json!({})).unwrap();
    assert_eq!((next.state.node_id(), next.bundle), ("next", None));
}

#[test]
fn a_path_that_is_unfit_once_rendered_fails_the_node() {
    let files = json!([{"path": "a/b", "content": ""}, {"path": "{{name}}", "content": ""}]);
    for (name, reason) in [
        ("../up", "not a plain path"),
        ("/etc/hosts", "not a plain path"),
        ("C:\\boot", "not a plain path"),
        ("two\nlines", "not a plain path"),
        ("{{unknown}}", "not a plain path"),
        ("a\\b", "Two files"),
        ("a", "both a file and a folder"),
    ] {
        assert_mentions(
            flow([node("out", files.clone())]).text("name", name).start().blocked(),
            reason,
        );
    }
    let nodes = [
        node("{{name}}", files).on_error("sorry"),
        say("fine", ""),
        say("sorry", "{{files.error}}"),
    ];
    assert_mentions(flow(nodes).text("name", "").start().directive(), "names no folder");
}

#[test]
fn files_have_a_limit_apart_from_the_steps() {
    let copies = |count: usize| {
        let files = (0..count).map(|n| json!({"path": n.to_string(), "from": "body"}));
        flow([node("out", files.collect())]).text("body", &"x".repeat(2 << 20)).start()
    };
    assert_mentions(copies(4).directive(), "- 3 (2097152 bytes)");
    assert_mentions(copies(6).blocked(), "10 MiB");
}
