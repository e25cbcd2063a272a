//! Front matter that was written for other agents, which load a file whatever is wrong with that.

use serde_json::Value;

use super::front_matter::{self, Fields};

/// What could be read of a file. A field that is no YAML is there as its text.
#[derive(Debug)]
pub(crate) struct Loose<'a> {
    pub(super) fields: Fields,
    pub(super) body: &'a str,
    /// No line ended the front matter, so its first blank line did.
    pub(super) is_unclosed: bool,
}

impl<'a> Loose<'a> {
    pub(crate) fn read(text: &'a str) -> Self {
        let (text, _) = front_matter::from_its_start(text);
        let (yaml, body, is_unclosed) = match front_matter::block(text) {
            Ok(None) => ("", text, false),
            Ok(Some((_, yaml, body))) => (yaml, body, false),
            Err(_) => {
                let rest = text.trim_start().trim_start_matches('-').trim_start();
                match rest.split_once("\n\n").filter(|_| field_at(rest).is_some()) {
                    Some((yaml, body)) => (yaml, body, true),
                    None => (rest, rest, true),
                }
            }
        };
        let yaml = yaml.replace('\u{a0}', " ");
        let fields = front_matter::yaml_fields(&yaml).unwrap_or_else(|_| one_by_one(&yaml));
        Self { fields, body: body.trim(), is_unclosed }
    }

    pub(crate) fn has_fields(&self) -> bool {
        !self.fields.0.is_empty()
    }

    /// A field in words, whatever YAML has made of them. Empty if it is missing.
    pub(crate) fn prose(&self, key: &str) -> String {
        self.fields.0.get(key).map(prose).unwrap_or_default()
    }

    /// `None` if the field is no list of texts.
    pub(crate) fn list(&self, key: &str) -> Option<Vec<String>> {
        self.fields.list(&[key]).ok()
    }
}

fn prose(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::Null => Vec::new(),
        Value::String(text) => vec![text.trim().into()],
        Value::Array(items) => items.iter().map(prose).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| format!("{key}: {}", prose(value))).collect()
        }
        other => vec![other.to_string()],
    };
    parts.join(", ")
}

/// The key and the rest, if a field begins here.
fn field_at(text: &str) -> Option<(&str, &str)> {
    let (key, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_-/".contains(c))?);
    Some((key, rest.strip_prefix(':')?)).filter(|_| !key.is_empty() && !rest.starts_with("://"))
}

/// So that a fault in one field costs no other. Of two with one key, the last counts.
fn one_by_one(yaml: &str) -> Fields {
    let lines: Vec<_> = yaml.lines().collect();
    let mut fields = Fields::default();
    for lines in lines.chunk_by(|_, next| field_at(next).is_none()) {
        let written = lines.join("\n");
        let Some((key, rest)) = field_at(&written) else { continue };
        let value = |yaml: &str| front_matter::yaml_fields(yaml).ok()?.0.remove(key);
        let value = value(&written)
            .or_else(|| value(&front_matter::quote_prose(&written)))
            .unwrap_or_else(|| as_text(rest).into());
        fields.0.insert(key.into(), value);
    }
    fields
}

fn as_text(value: &str) -> String {
    let lines = value.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let lines = lines.filter(|line| !matches!(*line, "" | ">" | ">-" | "|" | "|-"));
    let text = lines.collect::<Vec<_>>().join(" ");
    let unquoted = ['"', '\''].iter().find_map(|it| text.strip_prefix(*it)?.strip_suffix(*it));
    unquoted.unwrap_or(&text).to_owned()
}
