//! The YAML that opens a Markdown file, read as people save it.

use clew_document::Document;
use serde_json::{Map, Value};

use crate::glob::Glob;

#[derive(Clone, Debug, Default)]
pub(super) struct Fields(pub(super) Map<String, Value>);

/// After a comment or a heading, a block between rules is front matter only if it has one of these.
const TELLING_KEYS: [&str; 12] = [
    "severity",
    "scope",
    "verification",
    "id",
    "title",
    "name",
    "description",
    "tags",
    "paths",
    "stacks",
    "agents",
    "mode",
];

/// The fields and the text after them. `text` has no byte-order mark, and `\n` ends its lines.
/// Comments may come first, such as a licence.
pub(super) fn split(text: &str) -> Result<(Fields, &str), String> {
    let (text, earlier_lines) = from_its_start(text);
    split_after(text, earlier_lines)
}

/// The text without the comments before its front matter, and how many lines those had.
pub(super) fn from_its_start(text: &str) -> (&str, usize) {
    let rest = after_comments(text);
    let (comments, _) = text.split_at(text.len() - rest.len());
    let mut block = rest.lines().skip(1).take_while(|line| line.trim_end() != "---");
    let tells = |line: &str| TELLING_KEYS.contains(&key_of(line));
    if comments.trim().is_empty() || !is_rule(rest.lines().next()) || !block.any(tells) {
        return (text, 0);
    }
    (rest, comments.matches('\n').count())
}

/// Without its quotes. Empty if the line has no key.
fn key_of(line: &str) -> &str {
    let key = line.split_once(':').map_or("", |(key, _)| key.trim_end());
    key.trim_start_matches('{').trim_matches(['"', '\''])
}

fn is_rule(line: Option<&str>) -> bool {
    line.is_some_and(|line| line.trim_end() == "---")
}

fn after_comments(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let end = match text {
            _ if text.starts_with("<!--") => "-->",
            _ if text.starts_with("/*") => "*/",
            _ if text.starts_with('#') || text.starts_with("//") || text.starts_with("[//]:") => {
                "\n"
            }
            _ => return text,
        };
        let Some((_, rest)) = text.split_once(end) else { return text };
        text = rest;
    }
}

/// Whether the text of a standard has front matter further down, where it has no effect. An example
/// in a fence does not count.
pub(super) fn is_misplaced(body: &str) -> bool {
    let mut open_fence: Option<&str> = None;
    let outside_fences = body.lines().filter(|line| {
        let length = line.len() - line.trim_start_matches(['`', '~']).len();
        let fence = line.get(..length).filter(|fence| fence.len() >= 3);
        open_fence = match (open_fence, fence) {
            (Some(open), Some(fence)) if fence.starts_with(open) => None,
            (open, fence) => open.or(fence),
        };
        open_fence.is_none()
    });
    let mut after_rule = outside_fences.skip_while(|line| !is_rule(Some(line)));
    after_rule.any(|line| matches!(key_of(line), "severity" | "verification"))
}

/// If the text opens with front matter: how many lines come before its YAML, that, and the rest.
pub(super) fn block(text: &str) -> Result<Option<(usize, &str, &str)>, String> {
    let mut lines = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_end(), *end - line.len(), *end))
    });
    let Some(("---", opening, start)) = lines.find(|(line, ..)| !line.is_empty()) else {
        return Ok(None);
    };
    let (_, end, body) = lines
        .find(|(line, ..)| matches!(*line, "---" | "..."))
        .ok_or("the front matter is never closed. End it with a line of ---")?;
    let [before, yaml, body] =
        [0..opening, start..end, body..text.len()].map(|span| text.get(span).unwrap_or_default());
    Ok(Some((before.matches('\n').count() + 1, yaml, body)))
}

/// Takes front matter only from the very start. `earlier_lines` of the file came before `text`.
pub(super) fn split_after(text: &str, earlier_lines: usize) -> Result<(Fields, &str), String> {
    let Some((skipped, yaml, body)) = block(text)? else {
        return Ok((Fields::default(), text.trim()));
    };
    // Blank lines stand in for what came before, so that an error has the file's own line number.
    let yaml = "\n".repeat(skipped + earlier_lines) + yaml;
    // Text that was copied from a web page is often indented with no-break spaces.
    let yaml = yaml.replace('\u{a0}', " ");
    let fields = yaml_fields(&yaml).or_else(|why| yaml_fields(&quote_prose(&yaml)).or(Err(why)))?;
    Ok((fields, body.trim()))
}

pub(super) fn yaml_fields(yaml: &str) -> Result<Fields, String> {
    if yaml.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Ok(Fields::default());
    }
    let document = Document::read_front_matter(yaml.as_bytes());
    match document.map_err(|unreadable| unreadable.to_string())?.to_value() {
        Value::Object(fields) => Ok(Fields(fields)),
        _ => Err("it must open with fields, each as `name: value`".into()),
    }
}

/// YAML refuses `description: Use when: x` and `paths: *.rs`. Other tools take both as text.
pub(super) fn quote_prose(yaml: &str) -> String {
    let quote = |line: &str| {
        let key =
            line.split_once(": ").filter(|(key, _)| !key.trim_start().starts_with(['-', '#']));
        let (lead, value) = match key {
            Some((key, value)) => (format!("{key}: "), value.trim()),
            None => line
                .split_once("- ")
                .filter(|(indent, _)| indent.trim().is_empty())
                .map(|(indent, value)| (format!("{indent}- "), value.trim()))?,
        };
        let has_number = value.split(" #").skip(1).any(|rest| !rest.starts_with(' '));
        let is_prose = key.is_some() && (value.contains(": ") || has_number);
        let is_plain = !value.starts_with(['"', '\'', '[', '{', '|', '>', '#']);
        (is_plain && (is_prose || value.starts_with(['*', '@', '`'])))
            .then(|| format!("{lead}{}\n", Value::from(value)))
    };
    yaml.lines().map(|line| quote(line).unwrap_or_else(|| format!("{line}\n"))).collect()
}

impl Fields {
    fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).filter(|value| !value.is_null())
    }

    /// `None` if it is missing or blank.
    pub(super) fn text(&self, key: &str) -> Result<Option<String>, String> {
        let text = self.get(key).map(|value| scalar(key, value)).transpose()?;
        Ok(text.filter(|text| !text.is_empty()))
    }

    pub(super) fn one_of(&self, key: &str, options: &[&str]) -> Result<Option<String>, String> {
        match self.text(key)?.map(|text| text.to_lowercase()) {
            Some(text) if !options.contains(&text.as_str()) => {
                Err(format!("`{key}` must be one of: {}", options.join(", ")))
            }
            text => Ok(text),
        }
    }

    /// A list, or one text in its place.
    pub(super) fn texts(&self, key: &str) -> Result<Vec<String>, String> {
        let items = match self.get(key) {
            Some(Value::Array(items)) => items.iter().collect(),
            other => Vec::from_iter(other),
        };
        let texts: Result<Vec<_>, _> = items.into_iter().map(|item| scalar(key, item)).collect();
        Ok(texts?.into_iter().filter(|text| !text.is_empty()).collect())
    }

    /// From all of these keys. Commas part the items of a text, except within braces.
    pub(super) fn list(&self, keys: &[&str]) -> Result<Vec<String>, String> {
        let mut items = Vec::new();
        for text in keys.iter().map(|key| self.texts(key)).collect::<Result<Vec<_>, _>>()?.concat()
        {
            let mut depth = 0;
            let parts = text.split(|c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && depth <= 0
            });
            items.extend(parts.map(str::trim).filter(|part| !part.is_empty()).map(String::from));
        }
        match items.len() {
            ..=50 => Ok(items),
            _ => Err(format!("`{}` has more than its limit of 50 items", keys.join("` or `"))),
        }
    }

    pub(super) fn globs(&self, keys: &[&str]) -> Result<Vec<Glob>, String> {
        self.list(keys)?.iter().map(|pattern| Glob::new(pattern)).collect()
    }

    pub(super) fn within(&self, key: &str) -> Result<Self, String> {
        match self.get(key) {
            None => Ok(Self::default()),
            Some(Value::Object(fields)) => Ok(Self(fields.clone())),
            Some(_) => Err(format!("`{key}` must hold fields, each as `name: value`")),
        }
    }

    /// The first field that is none of these.
    pub(super) fn stranger(&self, known: &[&str]) -> Option<String> {
        let name = self.0.keys().find(|key| !known.contains(&key.as_str()))?;
        let name = crate::text::one_line(name, 64);
        Some(format!("`{name}` is not a known field here. These are: {}", known.join(", ")))
    }
}

fn scalar(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("`{key}` must be text. Put quotes around it")),
    }
}
