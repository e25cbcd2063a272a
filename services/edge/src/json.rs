//! Reading callers' JSON, which may be nested without end, hold millions of values, or be wrapped in a string.

use std::fmt;

use clew_json::{Bounds, Json, Node, ReadError, mend_surrogates};
use clew_protocol::{Code, Problem, Result, excerpt};
use clew_runtime::MAX_JSON_VALUES;
use serde::{
    Serialize,
    de::{DeserializeOwned, Deserializer, IgnoredAny},
};
use serde_json::Value;

pub const MAX_DEPTH: usize = 64;

/// Parses strict JSON that nests at most `depth` deep, and whose numbers can be kept. Half an emoji
/// becomes U+FFFD.
pub fn parse(text: &str, depth: usize) -> Result<Json> {
    let text = &*mend_surrogates(text);
    check_numbers(text)?;
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = read(&mut parser, text, depth)?.and_then(|value| parser.end().map(|()| value));
    value.map_err(|error| Problem::invalid(format!("The JSON cannot be read: {error}.")))
}

/// The value that a model meant when it sent `text` in place of one: JSON, JSON encoded twice, or
/// JSON in a Markdown fence, or with single quotes, bare keys or raw line breaks. `None` if it is
/// just text.
pub fn decode(text: &str) -> Result<Option<Json>> {
    let once = decode_once(text)?;
    let twice = once.as_ref().and_then(|it| it.node().as_str()).map(decode_once).transpose()?;
    Ok(twice.flatten().or(once))
}

/// What a variable's value may have been meant as, if it is text.
pub fn decoded(value: &Value) -> Option<Value> {
    Some(decode(value.as_str()?).ok()??.node().to_value())
}

fn decode_once(text: &str) -> Result<Option<Json>> {
    let text = unfenced(text).unwrap_or(text);
    match parse(text, MAX_DEPTH) {
        Ok(value) => return Ok(Some(value)),
        Err(problem) if problem.code == Code::LimitExceeded => return Err(problem),
        Err(_) if !text.trim_start().starts_with(['{', '[']) => return Ok(None),
        Err(_) if text.trim_end().ends_with(['}', ']']) => check_numbers(text)?,
        Err(_) => {}
    }
    if has_stray_backslash(text) {
        return Ok(None);
    }
    let text = mend_surrogates(text);
    match read_loosely(&text)? {
        None if text.contains(['\n', '\r']) => read_loosely(&escape_line_breaks(&text)),
        value => Ok(value),
    }
}

/// JSON5 would drop it, and then read the `\b` of `C:\Users\bob` as a backspace. Which of such a
/// text's backslashes are escapes cannot be known.
fn has_stray_backslash(text: &str) -> bool {
    let mut chars = text.chars();
    while chars.any(|c| c == '\\') {
        if !chars.next().is_some_and(|next| r#""'\/bfnrtu"#.contains(next)) {
            return true;
        }
    }
    false
}

fn read_loosely(text: &str) -> Result<Option<Json>> {
    // The parser's own entry point would recurse without a limit.
    let value = read(&mut json5::Deserializer::from_str(text), text, MAX_DEPTH)?.ok();
    // Known now to be shallow, it is read again for anything after its end.
    Ok(value.filter(|_| json5::from_str::<IgnoredAny>(text).is_ok()))
}

/// The object or array in a fence that is the whole text, and names JSON or no language.
fn unfenced(text: &str) -> Option<&str> {
    let inside = text.trim().strip_prefix("```")?.strip_suffix("```")?.trim_matches('`');
    let (language, code) = inside.split_at(inside.find(['{', '['])?);
    let is_json = ["", "json", "json5", "jsonc"].map(|it| it.eq_ignore_ascii_case(language.trim()));
    is_json.contains(&true).then_some(code)
}

/// With an escape for each line break that stands within quotes.
fn escape_line_breaks(text: &str) -> String {
    let (mut escaped, mut quote, mut is_escaped) = (String::with_capacity(text.len()), None, false);
    for c in text.chars() {
        match (c, quote) {
            _ if is_escaped => {}
            ('"' | '\'', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            ('\n' | '\r', Some(_)) => {
                escaped.push_str(if c == '\n' { r"\n" } else { r"\r" });
                continue;
            }
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        escaped.push(c);
    }
    escaped
}

/// The outer error is a limit, and the inner one the parser's.
fn read<'de, D: Deserializer<'de>>(
    source: D,
    text: &str,
    depth: usize,
) -> Result<Result<Json, D::Error>> {
    match Json::read(source, text.len(), Bounds { depth, values: MAX_JSON_VALUES }) {
        Ok(value) => Ok(Ok(value)),
        Err(ReadError::Malformed(error)) => Ok(Err(error)),
        Err(ReadError::TooDeep) => Err(nested_too_deep()),
        Err(ReadError::TooManyValues) => Err(too_many_values()),
    }
}

/// Gives a value its type, or says which field of it is wrong. `name` is what the caller calls it.
pub fn typed<T: DeserializeOwned>(name: &str, value: impl Into<Json>) -> Result<T> {
    serde_path_to_error::deserialize(value.into().node()).map_err(|error| misfit(name, &error))
}

/// A whole body. serde would also take an array, as the values of a struct's fields in order.
pub fn object<T: DeserializeOwned>(body: Json) -> Result<T> {
    match body.node() {
        Node::Object(_) => typed("", body),
        _ => Err(Problem::invalid("The request must be a JSON object.")),
    }
}

pub fn misfit(name: &str, error: &serde_path_to_error::Error<impl fmt::Display>) -> Problem {
    let field = match (name, error.path().to_string().as_str()) {
        ("", ".") => "The request".into(),
        (whole, ".") | ("", whole) => format!("`{whole}`"),
        (_, path) if path.starts_with('[') => format!("`{name}{path}`"),
        (_, path) => format!("`{name}.{path}`"),
    };
    let reason = excerpt(error.inner().to_string().trim_end_matches('.'), 400).to_string();
    Problem::invalid(format!("{} is not valid: {reason}.", excerpt(&field, 200)))
}

fn check_numbers(text: &str) -> Result<()> {
    clew_document::check_numbers(text).map_err(|number| Problem::invalid(number.to_string()))
}

fn nested_too_deep() -> Problem {
    let message =
        format!("The JSON is nested too deep: the limit is {MAX_DEPTH} levels. Flatten it.");
    Problem::new(Code::LimitExceeded, message)
}

fn too_many_values() -> Problem {
    let message = format!(
        "The JSON has too many values: the limit is {MAX_JSON_VALUES}, counting each number, text, \
         array and object. Keep bulk data in a file, and send its path."
    );
    Problem::new(Code::LimitExceeded, message)
}

/// How every answer about a workflow opens.
#[derive(Serialize)]
pub struct Success<T> {
    success: bool,
    #[serde(flatten)]
    answer: T,
}

impl<T> Success<T> {
    pub fn of(answer: T) -> Self {
        Self { success: true, answer }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_string_is_decoded_however_a_model_spelled_it() {
        let meant = json!({"note": "it's {a: 1}", "n": 2});
        let spellings = [
            meant.to_string(),
            json!(meant.to_string()).to_string(),
            r#"{note: "it's {a: 1}", n: 2}"#.into(),
            r"{'note': 'it\'s {a: 1}', 'n': 2,}".into(),
            format!("```json\n{meant:#}\n```\n"),
            format!("````\r\n{meant}\r\n````"),
            json!(format!("```JSON {meant}```")).to_string(),
        ];
        for text in spellings {
            assert_eq!(decode(&text), Ok(Some((&meant).into())), "{text}");
        }
    }

    #[test]
    fn a_raw_line_break_and_half_an_emoji_are_taken() {
        let meant = json!({"a": "it's \"one\"\r\n\ttwo\\", "b": "\n\u{fffd}"});
        let text = "{\n\"a\": \"it's \\\"one\\\"\r\n\ttwo\\\\\",\n'b': '\n\\ud83c'}";
        assert_eq!(decode(text), Ok(Some(meant.into())));
        assert_eq!(parse(r#"["\udf5e!"]"#, 1), Ok(json!(["\u{fffd}!"]).into()));
    }

    #[test]
    fn a_backslash_is_never_dropped() {
        for text in [r#"{"a": "\d+"}"#, r"{a: 'C:\Users\bob'}", "{a: 'one\\\ntwo'}", r"['\x41']"] {
            assert_eq!(decode(text), Ok(None), "{text}");
        }
        assert_eq!(decode(r"{a: '\\d\n'}"), Ok(Some(json!({"a": "\\d\n"}).into())));
    }

    #[test]
    fn prose_stays_text() {
        for text in ["```python\n[1]\n```", "```\n[1]\n```\nor\n```\n[2]\n```", "```", "[it's\n]"] {
            assert_eq!(decode(text), Ok(None), "{text}");
        }
        for text in ["done", "[x] tests pass", "{a: 1} and more", "{a: NaN}", "'quoted'"] {
            assert_eq!(decode(text), Ok(None), "{text}");
        }
    }

    #[test]
    fn a_number_in_a_string_is_exact_or_refused() {
        let ids = json!({"ids": [u64::MAX, i64::MIN]});
        assert_eq!(
            decode("{ids: [18446744073709551615, -9223372036854775808]}"),
            Ok(Some(ids.into()))
        );
        for text in [r#"{"id": 18446744073709551616}"#, "{id: 1e999}", r#""{\"id\": 1e999}""#] {
            assert!(decode(text).unwrap_err().message.contains("`id`"), "{text}");
        }
        assert_eq!(decode("18446744073709551616"), Ok(None), "alone, it is text");
    }

    #[test]
    fn depth_is_limited_in_every_spelling() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(&nested(MAX_DEPTH), MAX_DEPTH).is_ok());
        assert_eq!(parse(&nested(MAX_DEPTH + 1), MAX_DEPTH), Err(nested_too_deep()));
        assert_eq!(decode(&nested(100_000)), Err(nested_too_deep()));
        assert_eq!(decode(&"{a:".repeat(100_000)), Err(nested_too_deep()));
    }

    #[test]
    fn values_are_limited_in_every_spelling_and_commas_in_text_are_not() {
        let zeros = |count| format!("[{}0]", "0,".repeat(count - 1));
        assert!(parse(&zeros(MAX_JSON_VALUES - 1), MAX_DEPTH).is_ok());
        let too_many = zeros(MAX_JSON_VALUES);
        assert_eq!(parse(&too_many, MAX_DEPTH), Err(too_many_values()));
        assert_eq!(decode(&format!("{{a: {too_many}}}")), Err(too_many_values()));
        assert!(parse(&json!({"csv": too_many}).to_string(), MAX_DEPTH).is_ok());
    }

    #[test]
    fn what_could_not_be_read_back_is_refused() {
        let text = json!({"$serde_json::private::RawValue": "{"}).to_string();
        assert!(serde_json::from_str::<Value>(&text).is_err());
        assert!(parse(&text, MAX_DEPTH).unwrap_err().message.contains("reserved"));
    }

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            any::<String>().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((any::<String>(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_value_survives_being_sent_as_a_string(value in any_json()) {
            let value = json!([value]);
            prop_assert_eq!(decode(&value.to_string()), Ok(Some((&value).into())));
            prop_assert_eq!(decode(&format!("```json\n{value:#}\n```")), Ok(Some(value.into())));
        }

        #[test]
        fn any_text_survives_with_its_line_breaks_raw(lines in prop::collection::vec("[a\"'\\\\{/ ]*", 2..4)) {
            let quoted = lines.iter().map(|line| line.replace('\\', r"\\").replace('"', "\\\""));
            let text = format!("[\"{}\"]", Vec::from_iter(quoted).join("\n"));
            prop_assert_eq!(decode(&text), Ok(Some(json!([lines.join("\n")]).into())));
        }
    }
}
