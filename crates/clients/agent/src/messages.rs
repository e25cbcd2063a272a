//! What the model is told of a step, and how its replies are read. Pure.

use clew_document::{UnkeepableNumber, check_numbers};
use clew_protocol::{Layer, PresentedStep, Section};
use serde_json::{Value, value::RawValue};

const SYSTEM: &str = include_str!("../system.md");

fn is_fixed(section: &Section) -> bool {
    section.layer == Layer::Brief || section.id == "role"
}

fn joined<'a>(opening: &'a str, sections: impl Iterator<Item = &'a Section>) -> String {
    let parts = [opening].into_iter().chain(sections.map(|section| &*section.text)).map(str::trim);
    parts.collect::<Vec<_>>().join("\n\n")
}

pub(crate) fn system(step: &PresentedStep) -> String {
    joined(SYSTEM, step.sections.iter().filter(|it| is_fixed(it)))
}

pub(crate) fn task(step: &PresentedStep) -> String {
    let mut task = format!("# Task\n\n{}", step.directive.as_deref().unwrap_or_default());
    if let Some(condition) = &step.completion_condition {
        task += &format!("\n\nIt is done when: {condition}");
    }
    if let Some(schema) = asked_schema(step) {
        task += &format!("\n\nIts result will have to fit this schema: {schema}");
    }
    if !step.errors.is_empty() {
        task += &format!("\n\nAn earlier result was refused:\n{}", step.errors.join("\n"));
    }
    joined(&task, step.sections.iter().filter(|it| !is_fixed(it)))
}

/// What people have said while the step was parked.
pub(crate) fn granted(step: &PresentedStep) -> String {
    joined("A person has let you go on.", step.sections.iter().filter(|it| it.id == "decisions"))
}

pub(crate) fn diff_field(step: &PresentedStep) -> Option<&str> {
    step.advice.as_ref()?.diff_field.as_deref()
}

/// Without the field for the diff, which is taken from the workspace and not from the model.
pub(crate) fn asked_schema(step: &PresentedStep) -> Option<Value> {
    let mut schema = step.input_schema.clone()?;
    if let Some(field) = diff_field(step) {
        schema
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .map(|it| it.shift_remove(field));
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name != field);
        }
    }
    Some(schema)
}

pub(crate) fn says_done(reply: &str) -> bool {
    let mut words = reply.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    match (words.next(), words.next_back(), words.next_back()) {
        (Some(only), None, _) => only.eq_ignore_ascii_case("done"),
        (_, _, Some(before)) if before.eq_ignore_ascii_case("not") => false,
        (first, last, _) => {
            [first, last].contains(&Some("DONE"))
                && first.is_none_or(|it| !it.eq_ignore_ascii_case("not"))
        }
    }
}

/// The JSON in a reply, whatever stands around it. With none, the text, for the server to refuse.
pub(crate) fn document(reply: &str) -> Result<Value, UnkeepableNumber> {
    let reply = reply.rsplit("</think>").next().unwrap_or_default().trim();
    let embedded = || {
        let (_, rest) = reply.split_at(reply.find(['{', '['])?);
        serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
    };
    let json: Option<&RawValue> = serde_json::from_str(reply).ok().or_else(embedded);
    json.map(|json| check_numbers(json.get())).transpose()?;
    Ok(json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_else(|| reply.into()))
}

/// The words of a text that could be paths, each once.
pub(crate) fn paths_in(text: &str) -> Vec<&str> {
    let is_part = |c: char| c.is_alphanumeric() || "/._-@+".contains(c);
    let mut paths = Vec::new();
    for word in text.split(|c| !is_part(c)).map(|word| word.trim_end_matches('.')) {
        if word.contains(['.', '/']) && !paths.contains(&word) {
            paths.push(word);
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn replies_are_read_as_models_write_them() {
        for reply in ["DONE", "Done.", "**DONE**", "I made the change.\n\nDONE", "DONE: it works"] {
            assert!(says_done(reply), "{reply}");
        }
        for reply in ["", "I am not DONE", "NOT DONE", "When that is done, I will test", "UNDONE"] {
            assert!(!says_done(reply), "{reply}");
        }
        for reply in
            [r#"{"a":1}"#, "Here:\n```json\n{\"a\": 1}\n```", r#"<think>{x}</think>{"a":1}"#]
        {
            assert_eq!(document(reply), Ok(json!({"a": 1})), "{reply}");
        }
        assert_eq!(document(r#"{"a": {"b": 1}, "c"#), Ok(json!(r#"{"a": {"b": 1}, "c"#)));
        assert_eq!(document("So: [18446744073709551615]"), Ok(json!([u64::MAX])));
        assert!(document(r#"So: {"id": 18446744073709551616}"#).is_err());
    }
}
