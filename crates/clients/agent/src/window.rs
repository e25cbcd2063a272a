//! Learning how many tokens a model's context holds. Pure.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;
use serde_json::{Map, Value};

use crate::responses::ITEMS;

pub(crate) const BYTES_PER_TOKEN: f64 = 3.5;
/// No work fits in less, so a smaller figure means something else.
const SMALLEST: u32 = 2_000;
/// Where lists of models have it, each in its server's way.
const FIELDS: [&str; 6] = [
    "/context_length",
    "/context_window",
    "/max_context_length",
    "/max_model_len",
    "/max_input_tokens",
    "/meta/n_ctx",
];

/// A refusal names what was sent too, so only the words around a figure tell which is the limit.
static STATED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let before =
        "context (?:length|window|size)|(?:prompt|model|allowed input) length|limit|allowed|n_ctx";
    let figure = r"(\d{1,3}(?:,\d{3})+|\d{4,})";
    Regex::new(&format!(r#"(?i)(?:{before})(?: is| of only| of)?[ ":(]+{figure}|{figure} maximum"#))
        .ok()
});

/// From the answer to `GET /models`.
pub(crate) fn listed(list: &Value) -> HashMap<String, u32> {
    let entry = |model: &Value| {
        let figures = FIELDS.iter().filter_map(|at| model.pointer(at)?.as_u64()?.try_into().ok());
        let window = figures.filter(|it| *it >= SMALLEST).min()?;
        Some((model.get("id")?.as_str()?.into(), window))
    };
    list.get("data").unwrap_or(list).as_array().into_iter().flatten().filter_map(entry).collect()
}

/// From the answer to Ollama's `GET /api/ps`, which has only the models that are loaded.
pub(crate) fn loaded(running: &Value, model: &str) -> Option<u32> {
    let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
    let is_it =
        |it: &&Value| it.get("name").and_then(Value::as_str).map(untagged) == Some(untagged(model));
    let found = running.get("models")?.as_array()?.iter().find(is_it)?;
    found.get("context_length")?.as_u64()?.try_into().ok().filter(|window| *window > 0)
}

pub(crate) fn stated_in(refusal: &str) -> Option<u32> {
    let found = STATED.as_ref()?.captures(refusal)?;
    found.get(1).or(found.get(2))?.as_str().replace(',', "").parse().ok()
}

/// Whatever a refusal states, the window is no larger than the request that did not fit.
pub(crate) fn after_refusal(stated: Option<u32>, request: &Map<String, Value>) -> u32 {
    let messages = request.get("messages").and_then(Value::as_array);
    let sent = (messages.map_or(0, |it| bytes_of(it)) as f64 / BYTES_PER_TOKEN) as u32;
    stated.map_or(sent, |stated| stated.min(sent)).max(SMALLEST)
}

/// A count that errs high, for a server that would not say that a request is too long. Figures
/// and hashes take a token for each sign, so the usual bytes for a token will not do.
pub(crate) fn most_tokens_of(request: &Map<String, Value>) -> usize {
    static PIECE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"[A-Z]?[a-z]{1,6}|\\.|[{}\[\]":,]{1,3}|\S"#).ok());
    let parts = ["messages", "tools"].into_iter().filter_map(|it| request.get(it)?.as_array());
    let texts = parts.flatten().map(|part| part.get(ITEMS).unwrap_or(part).to_string());
    texts.map(|text| PIECE.as_ref().map_or(text.len(), |it| it.find_iter(&text).count())).sum()
}

pub(crate) fn bytes_of(messages: &[Value]) -> usize {
    messages.iter().map(|message| message.get(ITEMS).unwrap_or(message).to_string().len()).sum()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_gives_its_limit_and_not_what_was_sent() {
        for refusal in [
            "maximum context length is 8192 tokens. However, you requested 9000 tokens",
            "prompt is too long: 9000 tokens > 8192 maximum",
            "The input token count (9000) exceeds the maximum number of tokens allowed (8192)",
            "Prompt contains 9000 tokens, too large for model with 8192 maximum context length",
            "The input (9000 tokens) is longer than the model's context length (8192 tokens)",
            "Input length 9,000 exceeds the maximum allowed input length of 8,192 tokens",
            "Input tokens exceed the configured limit of 8192 tokens. Yours were 9000",
            "Request too large on tokens per min (TPM): Limit 8192, Requested 9000",
            "the model is loaded with context length of only 8192 tokens",
            r#"{"n_prompt_tokens":9000,"n_ctx":8192}"#,
        ] {
            assert_eq!(stated_in(refusal), Some(8_192), "{refusal}");
        }
        assert_eq!(stated_in("Your 9000 tokens exceed the context window of this model"), None);
    }

    #[test]
    fn figures_count_for_more_than_words_of_their_length() {
        let count = |text: &str| {
            most_tokens_of(json!({"messages": [text.repeat(100)]}).as_object().unwrap())
        };
        assert_eq!([count("the long road "), count("12.50;2026-12 ")], [302, 1_302]);
    }

    #[test]
    fn a_loaded_model_is_found_with_or_without_its_default_tag() {
        let running = json!({"models": [
            {"name": "coder:30b", "context_length": 32_768},
            {"name": "coder:latest", "context_length": 4_096},
        ]});
        let windows =
            ["coder:30b", "Coder", "coder:latest", "other"].map(|it| loaded(&running, it));
        assert_eq!(windows, [Some(32_768), Some(4_096), Some(4_096), None]);
    }

    #[test]
    fn a_list_gives_the_windows_that_it_has() {
        let models = json!([
            {"id": "hosted", "context_length": 1_000_000, "max_input_tokens": 900_000},
            {"id": "local", "meta": {"n_ctx": 4096, "n_ctx_train": 131_072}},
            {"id": "silent", "context_window": null, "max_model_len": 0},
        ]);
        let expected = HashMap::from([("hosted".into(), 900_000), ("local".into(), 4_096)]);
        assert_eq!(listed(&models), expected);
        assert_eq!(listed(&json!({"data": models})), expected);
        assert_eq!(listed(&json!({"error": "No such page"})), HashMap::new());
    }
}
