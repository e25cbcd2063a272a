//! Edits to JSON and TOML that leave the rest of the text as it is, comments and layout too.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clew_document::JSON_DIALECT;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

const BOM: &str = "\u{feff}";
/// Unicode keeps this character out of files, for a program's own use.
const MASK: &str = "\u{fdd0}";

#[derive(Clone, Copy)]
pub(super) enum Format {
    Json,
    Toml,
}

pub(super) struct Edit {
    path: Vec<String>,
    change: Change,
}

enum Change {
    Set(Value),
    Append(Value),
    Remove,
}

pub(super) struct Edited {
    pub(super) text: String,
    pub(super) value: Value,
    /// The path of each key that has gone.
    pub(super) removed: Vec<String>,
}

impl Edit {
    /// `None` removes what is there.
    pub(super) fn at(path: &[&str], value: Option<Value>) -> Self {
        Self::new(path, value.map_or(Change::Remove, Change::Set))
    }

    pub(super) fn append(path: &[&str], item: Value) -> Self {
        Self::new(path, Change::Append(item))
    }

    fn new(path: &[&str], change: Change) -> Self {
        Self { path: path.iter().map(|&key| key.into()).collect(), change }
    }

    fn is_needed(&self, document: &Value) -> bool {
        let found = self.path.iter().try_fold(document, |value, key| value.get(key));
        match &self.change {
            Change::Set(value) => found != Some(value),
            Change::Append(item) => {
                !found.and_then(Value::as_array).is_some_and(|it| it.contains(item))
            }
            Change::Remove => found.is_some(),
        }
    }
}

impl Format {
    /// Makes the edits that `plan` asks for, given the text's value.
    pub(super) fn edit(self, text: &str, plan: impl Fn(&Value) -> Vec<Edit>) -> Result<Edited> {
        let (bom, text) = text.split_at(if text.starts_with(BOM) { BOM.len() } else { 0 });
        let masked = matches!(self, Self::Json).then(|| mask_half_characters(text)).flatten();
        let text = masked.as_deref().unwrap_or(text);
        let found = self.value(text)?;
        let edits = Vec::from_iter(plan(&found).into_iter().filter(|edit| edit.is_needed(&found)));
        let edited = match self {
            _ if edits.is_empty() => text.into(),
            Self::Json => edit_json(text, &edits)?,
            Self::Toml => edit_toml(text, &edits)?,
        };
        // An edit goes to the first of two equal keys, and the agent would read the second.
        let value = self.value(&edited)?;
        if let Some(edit) = edits.iter().chain(&plan(&value)).find(|edit| edit.is_needed(&value)) {
            bail!("`{}`, or a key above it, is there twice", edit.path.join("."));
        }
        let edited = if masked.is_some() { edited.replace(MASK, "\\") } else { edited };
        let removals = edits.iter().filter(|edit| matches!(edit.change, Change::Remove));
        let removed = removals.map(|edit| edit.path.join(".")).collect();
        Ok(Edited { text: format!("{bom}{edited}"), value, removed })
    }

    /// An error has the place of the fault but not its line, which may hold a secret.
    fn value(self, text: &str) -> Result<Value> {
        match self {
            Self::Json => {
                let value = CstRootNode::parse(text, &JSON_DIALECT)?.to_serde_value();
                ensure!(value.as_ref().is_none_or(Value::is_object), "it holds no JSON object");
                Ok(value.unwrap_or_default())
            }
            Self::Toml => toml::from_str(text).map_err(|error| {
                let before = error.span().and_then(|span| text.get(..span.start));
                let line = before.unwrap_or_default().matches('\n').count() + 1;
                anyhow!("{} on line {line}", error.message())
            }),
        }
    }
}

/// JavaScript writes half an emoji as `\ud83d`, which the parser refuses. This puts [`MASK`] for
/// the backslash of each such escape, unless that could not be undone.
fn mask_half_characters(json: &str) -> Option<String> {
    let (mended, mut masked, mut from) = (clew_json::mend_surrogates(json), String::new(), 0);
    for (at, escape) in mended.match_indices(r"\uFFFD") {
        if !json.get(at..)?.starts_with(escape) {
            masked.extend([json.get(from..at)?, MASK]);
            from = at + 1;
        }
    }
    masked.push_str(json.get(from..)?);
    (!json.contains(MASK)).then_some(masked)
}

fn edit_json(text: &str, edits: &[Edit]) -> Result<String> {
    let root = CstRootNode::parse(text, &JSON_DIALECT)?;
    for Edit { path, change } in edits {
        let Some((key, parents)) = path.split_last() else { continue };
        let mut object = root.object_value_or_set();
        for parent in parents {
            let child = object.object_value_or_create(parent);
            object = child.with_context(|| format!("`{parent}` must be an object"))?;
        }
        match (change, object.get(key)) {
            (Change::Set(value), Some(property)) => property.set_value(json_input(value)),
            (Change::Set(value), None) => drop(object.append(key, json_input(value))),
            (Change::Append(item), _) => {
                let array = object.array_value_or_create(key);
                array.with_context(|| format!("`{key}` must be a list"))?.append(json_input(item));
            }
            (Change::Remove, property) => property.into_iter().for_each(|it| it.remove()),
        }
    }
    Ok(root.to_string())
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(truth) => CstInputValue::Bool(*truth),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), json_input(value))).collect(),
        ),
    }
}

fn edit_toml(text: &str, edits: &[Edit]) -> Result<String> {
    let mut document: DocumentMut = text.parse()?;
    for Edit { path, change } in edits {
        let Some((key, parents)) = path.split_last() else { continue };
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for parent in parents {
            if !table.contains_key(parent) {
                let mut child = Table::new();
                child.set_implicit(true);
                table.insert(parent, Item::Table(child));
            }
            let child = table.get_mut(parent).and_then(Item::as_table_like_mut);
            table = child.with_context(|| format!("`{parent}` must be a table"))?;
        }
        let mut value: toml_edit::Value = match change {
            Change::Set(Value::String(text)) => text.into(),
            Change::Set(Value::Number(number)) => number.to_string().parse()?,
            Change::Set(_) | Change::Append(_) => bail!("`{key}` takes only a text or a number"),
            Change::Remove => {
                table.remove(key);
                continue;
            }
        };
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                value.decor_mut().clone_from(old.decor());
                *old = value;
            }
            None => drop(table.insert(key, value.into())),
        }
    }
    // The editor ends every line with a line feed alone.
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}
