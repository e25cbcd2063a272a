//! A schema's patterns mean what they mean in ECMAScript.

use serde_json::json;

use crate::support::{ask, assert_mentions, flow};

#[test]
fn patterns_match_as_in_ecmascript() {
    for (pattern, fits, breaks) in [
        (r"^a[^]b$", "a\nb", "ab"),
        (r"^a[]?$", "a", "a]"),
        (r"^(?!\s)[^]+$", "a\n", " a"),
        (r"\bcat\b", "éécat", "scat"),
        (r"\Bcat", "scat", "écat"),
        (r"^[\b]$", "\u{8}", "b"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[.-\d]+$", ".-1", "/"),
        (r"^[+--a-]+$", "+,-a", "."),
        (r"^[^^\]]$", "a", "]"),
        (r"^[\x41-\x43-z]+$", "B-z", "D"),
        (r"^{{.{1,2}}}$", "{{ab}}", "{{abc}}"),
        (r"^a{,2}]$", "a{,2}]", "aa]"),
        (r"^\<a\>$", "<a>", "a"),
        (r"^\«\p{L}{2}\u{BB}$", "«да»", "«д»"),
        (r"^\uD83D\uDE00{2}$", "😀😀", "😀"),
        (r"^[\uD83D\uDE00-\uD83D\uDE4F]$", "😎", "a"),
        (r"^[^\uD800-\uDFFF\u0000-\u001f]+$", "a😀", "a\n"),
        (r"^[\u0400-\uDBFF\uDC00-\uFFFF]$", "я", "a"),
    ] {
        let flow = flow([ask("ask", json!({"v": {"pattern": pattern}}))]);
        assert_eq!(flow.errors(), [""; 0], "{pattern}");
        let mut run = flow.start();
        let errors = run.refuse(json!({"v": breaks})).errors;
        assert_eq!(errors, [format!("v: must match the pattern {pattern}.")]);
        run.answer(json!({"v": fits}));
    }
}

#[test]
fn patterns_are_read_wherever_a_schema_stands_and_nowhere_else() {
    let fields = json!({
        "enum": {"items": {"anyOf": [{"pattern": "^[^]$"}]}},
        "map": {"patternProperties": {"^[^]$": {"type": "number"}}},
        "rule": {"const": {"pattern": "[^]"}},
    });
    let mut run = flow([ask("ask", fields)]).start();
    run.refuse(json!({"enum": ["ab"]}));
    run.refuse(json!({"map": {"a": "text"}}));
    run.answer(json!({"enum": ["a"], "map": {"a": 1}, "rule": {"pattern": "[^]"}}));
}

#[test]
fn a_broken_pattern_is_quoted_as_it_was_written() {
    for pattern in ["[^](", "[a", "[z-a]", "a{2,1}"] {
        let fault = flow([ask("ask", json!({"v": {"pattern": pattern}}))]).only_error();
        assert_mentions(&fault.message, pattern);
    }
}

#[test]
fn a_code_point_in_braces_is_no_repeat() {
    let flow = flow([ask("ask", json!({"v": {"pattern": r"^\u{2028}{0,100}$"}}))]);
    assert_eq!(flow.errors(), [""; 0]);
}

#[test]
fn a_word_is_found_at_the_end_of_a_long_text() {
    let flow = flow([ask("ask", json!({"v": {"pattern": r"\bPASS\b"}}))]);
    flow.start().answer(json!({"v": "some words ".repeat(8_000) + "PASS"}));
}
