use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

#[track_caller]
fn value(bytes: impl AsRef<[u8]>) -> Value {
    Document::read(bytes.as_ref(), None).unwrap_or_else(|error| panic!("{error}")).to_value()
}

/// The code, and the line.
#[track_caller]
fn flaw(bytes: impl AsRef<[u8]>) -> (&'static str, usize) {
    let Unreadable { text, flaw } = Document::read(bytes.as_ref(), None).unwrap_err();
    (flaw.code, Position::of(&text, flaw.bytes.start).line)
}

fn underlined(text: &str, pointer: &str, focus: Focus) -> String {
    let bytes = Document::read(text.as_bytes(), None).unwrap().find(pointer, &focus);
    format!("{}@{}", &text[bytes.clone()], Position::of(text, bytes.start).line)
}

#[test]
fn however_a_file_was_saved_it_has_the_same_value() {
    let meant = json!({"text": "шаг 🧶\n// two\n", "list": [1, 2.5]});
    let json = "// One\n{\"text\": \"шаг 🧶\\n// two\\n\", /* and */\n\"list\": [1, 2.5,],\n}";
    let yaml = "# One\n---\ntext: |\n  шаг 🧶\n  // two\nlist: [1, 2.5,] # and\n---\n";
    for text in [json, yaml] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
        let saved: [Vec<u8>; 5] = [
            text.into(),
            text.replace('\n', "\r").into(),
            windows.clone().into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        saved.iter().for_each(|bytes| assert_eq!(value(bytes), meant));
    }
}

#[test]
fn a_connection_keeps_its_name_in_yaml() {
    let node = "nodes:
      - cases: [{output: true, when: true}, {output: no}, {output: 1.10}]
        connections: {true: on, no: off, on: yes, null: y, 1.10: n}";
    let meant = json!({
        "cases": [{"output": "true", "when": true}, {"output": "no"}, {"output": "1.10"}],
        "connections": {"true": "on", "no": "off", "on": "yes", "null": "y", "1.10": "n"},
    });
    assert_eq!(value(node)["nodes"][0], meant);
}

#[test]
fn plain_values_follow_the_core_schema() {
    let read =
        value("a: [~, True, +1, -0.5, .5, 1e3, 0x1f, 0o17, 1_000, 1:30, 1.0.0, inf, !!str 1]");
    let meant =
        json!([null, true, 1, -0.5, 0.5, 1e3, 31, 15, "1_000", "1:30", "1.0.0", "inf", "1"]);
    assert_eq!(read["a"], meant);
    assert_eq!(value("a: &x [1]\nb: *x\nc:"), json!({"a": [1], "b": [1], "c": null}));
}

#[test]
fn what_could_be_read_in_two_ways_is_refused_with_its_line() {
    let cases = [
        ("{\"a\": 1,\n\"\\u0061\": 2}", "duplicate-key"),
        ("true: 1\n'true': 2", "duplicate-key"),
        ("a: 1\nb: 010", "ambiguous-value"),
        ("a: 1\nb: Close issue #12 today", "ambiguous-value"),
        ("a: 1\nb: .inf", "invalid-number"),
        ("[1,\n1e999]", "invalid-number"),
        ("a: 1\nb: {{task}}", "invalid-yaml"),
        ("a: 1\nb: {{task}} now", "invalid-yaml"),
        ("# A\na:\u{a0}1\nb: 2", "invalid-yaml"),
        ("a: 1\nb: !important thing", "unsupported-yaml"),
        ("a: &x {b: 1}\nc: {<<: *x}", "unsupported-yaml"),
        ("a: &x\n  - *x", "unsupported-yaml"),
        ("a: 1\n--- 2", "unsupported-yaml"),
        ("[1,\n2 3]", "invalid-json"),
        ("{}\n{}", "invalid-json"),
        ("a: 1\n$serde_json::private::RawValue: 2", "reserved-key"),
    ];
    for (text, code) in cases {
        assert_eq!(flaw(text), (code, 2), "{text}");
    }
    assert_eq!(flaw(b"a: 1\nb: caf\xe9"), ("bad-encoding", 2));
    assert_eq!(flaw(b"{\0}\0"), ("bad-encoding", 1));
    assert_eq!(flaw("# Nothing\n"), ("empty-file", 1));
}

#[test]
fn depth_and_aliases_are_bounded() {
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(value(nested(64)).is_array() && value(format!("a: {}", nested(63))).is_object());
    let through_an_alias = format!("a: &x {}\nb: [*x]", nested(63));
    for deep in [nested(65), nested(100_000), "- ".repeat(100_000), through_an_alias] {
        assert_eq!(flaw(deep).0, "too-deep");
    }
    let level = |n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
    let bomb = format!("a0: &a0 lol\n{}", (1..30).map(level).collect::<String>());
    assert_eq!(flaw(bomb).0, "too-large");
}

#[test]
fn a_pointer_leads_to_its_value_or_its_key() {
    let json = r#" {"a/b": [1, {"c": true}]}"#;
    assert_eq!(underlined(json, "/a~1b/1/c", Focus::Value), "true@1");
    assert_eq!(underlined(json, "/a~1b", Focus::Key), r#""a/b"@1"#);
    assert_eq!(underlined(json, "/a~1b/1/missing", Focus::Key), r#"{"c": true}@1"#);
    assert_eq!(underlined("я: ю\nb:\n  - c: шаг", "/b/0/c", Focus::Value), "шаг@3");
}

#[test]
fn a_place_in_a_string_is_found_past_its_escapes_and_indentation() {
    let last_typo =
        |decoded: &str| decoded.rfind("typo").map(|at| Focus::Text(at..at + 4)).unwrap();
    let json = r#"{"a": "\n\u0416\ud83d\ude00ж\\ {{typo}}"}"#;
    assert_eq!(underlined(json, "/a", last_typo("\nЖ😀ж\\ {{typo}}")), "typo@1");
    let yaml = "a: |\n  ж typo\n  {{typo}}\n";
    assert_eq!(underlined(yaml, "/a", last_typo("ж typo\n{{typo}}\n")), "typo@3");
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop_oneof![any::<String>(), "(no|a|я|1|[-:#|{'\" \n\t\r\u{85}\u{a0}]){0,8}"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read_back(meant in any_json()) {
        for syntax in [Syntax::Json, Syntax::Yaml] {
            let read = Document::read(syntax.write(&meant).as_bytes(), Some(syntax)).unwrap();
            prop_assert_eq!(read.to_value().to_string(), meant.to_string());
        }
    }
}

const COMMENTED: &str = "# Ours
slug: review # Never rename it
visibility: public
nodes:
  # It comes first.
  - {id: a, text: 'No #comment'}
  # It may go.
  - id: b
  - id: c
    text: | # Two lines
      One # and
      two
    # Where to
    next: a
# The end
";

#[test]
fn a_rewritten_file_keeps_its_layout_if_only_scalars_change() {
    let file = Document::read(COMMENTED.as_bytes(), None).unwrap();
    let mut changed = file.to_value();
    assert_eq!(file.rewritten(&changed), COMMENTED);
    changed["visibility"] = json!("private");
    assert_eq!(file.rewritten(&changed), COMMENTED.replace("public", "private"));
}

#[test]
fn comments_move_with_what_they_stand_at() {
    let file = Document::read(COMMENTED.as_bytes(), None).unwrap();
    let mut changed = file.to_value();
    changed["nodes"] = json!([{"id": "new"}, changed["nodes"][2], changed["nodes"][0]]);
    let expected = "# Ours
slug: review  # Never rename it
visibility: public
nodes:
  - id: new
  - id: c
    text: |  # Two lines
      One # and
      two
    # Where to
    next: a
  # It comes first.
  - id: a
    text: \"No #comment\"
# The end
";
    assert_eq!(file.rewritten(&changed), expected);

    let json = "// Ours\n{\"a\": \"//\", /* one */\n// Two\n\"b\": 2}";
    let file = Document::read(json.as_bytes(), None).unwrap();
    assert_eq!(
        file.rewritten(&json!({"b": 2, "a": "//"})),
        "// Ours\n{\n  // Two\n  \"b\": 2,\n  \"a\": \"//\"  /* one */\n}\n"
    );
}

#[test]
fn an_integer_is_exact_or_is_refused_by_name() {
    for form in ["ids: [N]", r#"{"ids": [N]}"#] {
        let read = |number| Document::read(form.replace('N', number).as_bytes(), None);
        assert_eq!(read("18446744073709551615").unwrap().to_value(), json!({"ids": [u64::MAX]}));
        for number in ["18446744073709551616", "1e999"] {
            assert!(read(number).unwrap_err().flaw.message.contains("`ids`"), "{number}");
        }
    }
    let front_matter = Document::read_front_matter(b"id: 18446744073709551616").unwrap();
    assert_eq!(front_matter.to_value(), json!({"id": "18446744073709551616"}));
}
