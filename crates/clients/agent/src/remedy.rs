//! What to do about a request to the model that failed. Pure.

use std::{sync::LazyLock, time::Duration};

use anyhow::anyhow;
use clew_protocol::excerpt;
use regex::Regex;
use serde_json::{Map, Value};

/// Not every server or model has these, and a request means much the same without them.
const OPTIONAL: [&str; 2] = ["reasoning_effort", "response_format"];
/// The fields of a reply that hold its thinking. Some servers demand them back, and some refuse them.
pub(crate) const REASONING: [&str; 2] = ["reasoning_content", "reasoning_details"];

/// No two servers say alike that a conversation is too long.
static OVERFLOW: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let room = "context[ _-]?(?:length|window|size|limit)";
    let wordings = [
        &format!("{room}[ _](?:is |was |has been )?exceeded"),
        &format!("(?:exceed(?:s|ed)?|(?:greater|longer|larger) than)[^.]{{0,40}}{room}"),
        "maximum (?:context|prompt|model|input) length|context[ _]?overflow|reduce the length of the messages",
        "(?:prompt|input|conversation)(?: is|_is)?[ _]too[ _](?:long|large)|request_too_large",
        "(?:input|prompt) (?:token count|tokens|length)[^.]{0,30} exceeds?|range of input length",
        "exceeded model token limit|max_new_tokens` must be <=",
    ];
    Regex::new(&format!("(?i){}", wordings.join("|"))).ok()
});

#[derive(Debug, PartialEq)]
pub(crate) enum Remedy {
    Retry(Option<Duration>),
    /// A parameter, or a field of the messages.
    Without(&'static str),
    Shorten,
    None,
}

/// Takes a parameter out of a request, or a field out of its messages.
pub(crate) fn leave_out(request: &mut Map<String, Value>, name: &str) {
    request.shift_remove(name);
    let messages = request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
    messages.filter_map(Value::as_object_mut).for_each(|message| drop(message.shift_remove(name)));
}

fn has(request: &Map<String, Value>, name: &str) -> bool {
    let mut messages = request.get("messages").and_then(Value::as_array).into_iter().flatten();
    request.contains_key(name) || messages.any(|message| message.get(name).is_some())
}

pub(crate) fn remedy(
    status: u16,
    answer: &str,
    asked: Option<Duration>,
    sent: &Map<String, Value>,
) -> Remedy {
    match status {
        // It comes as a 429 too, and no waiting mends it.
        _ if answer.contains("insufficient_quota") => Remedy::None,
        // A limit on tokens a minute is worded much like an overflow, and passes.
        429 => Remedy::Retry(asked),
        413 => Remedy::Shorten,
        _ if OVERFLOW.as_ref().is_some_and(|it| it.is_match(answer)) => Remedy::Shorten,
        408 | 500.. => Remedy::Retry(asked),
        400 | 422 => {
            let mut names = OPTIONAL.into_iter().chain(REASONING);
            let named = names.find(|name| answer.contains(name) && has(sent, name));
            // A server that cannot use a schema rarely names the parameter.
            let schema = Some("response_format").filter(|name| sent.contains_key(*name));
            named.or(schema).map_or(Remedy::None, Remedy::Without)
        }
        _ => Remedy::None,
    }
}

/// Why an answer with status 200 is no reply. Once a model has begun, its server can only say so in
/// the body. Whatever text came before that must not be taken for finished work.
pub(crate) fn breakdown(
    answer: &str,
    asked: Option<Duration>,
    sent: &Map<String, Value>,
) -> Option<(anyhow::Error, Remedy)> {
    let completion = match serde_json::from_str(answer) {
        Ok(Value::Array(items)) => items.into_iter().next()?,
        Ok(completion) => completion,
        // It is blank, or ends too soon.
        Err(error) if error.is_eof() => Value::Null,
        Err(_) => return None,
    };
    let reason = completion.pointer("/choices/0/finish_reason").and_then(Value::as_str);
    if reason == Some("content_filter") {
        return Some((anyhow!("the model's reply was stopped by a content filter"), Remedy::None));
    }
    let says_something = |error: &&Value| match error {
        Value::Object(fields) => fields.values().any(|value| !value.is_null()),
        other => other.as_str().is_some_and(|text| !text.is_empty()),
    };
    let errors = ["/error", "/choices/0/error"].into_iter().filter_map(|at| completion.pointer(at));
    let whole = Some(&completion).filter(|it| it.get("object").is_some_and(|it| it == "error"));
    let error = errors.chain(whole).find(says_something);
    let has_no_choice =
        completion.is_null() || completion.get("choices").is_some_and(|it| it.get(0).is_none());
    if error.is_none() && reason != Some("error") && !has_no_choice {
        return None;
    }
    let status = ["code", "status"].into_iter().find_map(|name| {
        let status: u16 = error?.get(name)?.to_string().trim_matches('"').parse().ok()?;
        (400..600).contains(&status).then_some(status)
    });
    let said = error.map_or("it gave no reason".into(), Value::to_string);
    let remedy = remedy(status.unwrap_or(502), &said, asked, sent);
    Some((anyhow!("the model broke off: {}", excerpt(&said, 500)), remedy))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_may_pass_is_tried_again() {
        let sent = Map::from_iter([
            ("reasoning_effort".into(), "low".into()),
            ("messages".into(), json!([{"reasoning_content": "Hm."}])),
        ]);
        for (status, answer, expected) in [
            (429, "rate_limit_exceeded", Remedy::Retry(None)),
            (429, "Your input tokens exceed the rate of 30,000 a minute", Remedy::Retry(None)),
            (503, "", Remedy::Retry(None)),
            (504, "context deadline exceeded", Remedy::Retry(None)),
            (429, "insufficient_quota", Remedy::None),
            (401, "invalid_api_key", Remedy::None),
            (413, "", Remedy::Shorten),
            (400, "Unsupported parameter: 'reasoning_effort'", Remedy::Without("reasoning_effort")),
            (400, "Unknown field reasoning_content", Remedy::Without("reasoning_content")),
            (400, "response_format and reasoning_details, which were not sent", Remedy::None),
        ] {
            assert_eq!(remedy(status, answer, None, &sent), expected, "{answer}");
        }
    }

    #[test]
    fn an_overflow_is_known_in_each_servers_words() {
        for answer in [
            "context_length_exceeded",
            "exceed_context_size_error",
            "This model's maximum context length is 4096 tokens",
            "Prompt is too long: 5000 tokens > 4096 maximum",
            "Input is too long for requested model",
            "Your input exceeds the context window of this model",
            "The input token count (5000) exceeds the maximum number of tokens allowed (4096)",
            "This model's maximum prompt length is 4096",
            "Please reduce the length of the messages",
            "the request exceeds the available context size",
            "The input (5000 tokens) is longer than the model's context length",
            "ContextWindowExceededError: context window exceeded",
        ] {
            for status in [400, 500] {
                assert_eq!(remedy(status, answer, None, &Map::new()), Remedy::Shorten, "{answer}");
            }
        }
    }

    #[test]
    fn an_error_inside_a_200_counts_as_its_own_status() {
        let again = || Some(Remedy::Retry(None));
        for (answer, expected) in [
            (r#"{"error": {"code": 503}}"#, again()),
            (r#"{"error": "Overloaded"}"#, again()),
            (r#"{"choices": []}"#, again()),
            (r#"{"choices": [{"mess"#, again()),
            ("\n \n", again()),
            (r#"{"error": {"code": "401"}}"#, Some(Remedy::None)),
            (r#"[{"error": {"code": 403}}]"#, Some(Remedy::None)),
            (r#"{"object": "error", "message": "prompt too long"}"#, Some(Remedy::Shorten)),
            (r#"{"error": {}, "choices": [{"message": {"content": "DONE"}}]}"#, None),
            ("<html>", None),
        ] {
            assert_eq!(breakdown(answer, None, &Map::new()).map(|it| it.1), expected, "{answer}");
        }
    }
}
