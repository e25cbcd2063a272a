//! Takes secrets and its owner's notes out of one run's texts and values.

use std::collections::BTreeSet;

use clew_briefing::Redactor;
use serde_json::{Map, Value};

use crate::Withheld;

const PRIVATE_NOTE: &str = "[A private note]";
const MAYBE_NOTE: &str = "[It may hold a private note]";
/// A word that is longer is no secret which the cut could have kept from being recognized.
const MAX_CUT_WORD_CHARS: usize = 512;

#[derive(Debug)]
pub struct Screen {
    redactor: Redactor,
    withheld: Withheld,
}

impl Screen {
    pub(crate) fn new(redactor: Redactor, withheld: Withheld) -> Self {
        Self { redactor, withheld }
    }

    pub fn text(&self, text: &str) -> String {
        self.redactor.text(text).into_owned()
    }

    /// The start of a longer text. Its last word goes too, since it may be the start of a secret.
    pub fn cut_text(&self, text: &str) -> String {
        let is_in_word = |(_, c): &(usize, char)| !c.is_whitespace() && *c != '"';
        let word = text.char_indices().rev().take(MAX_CUT_WORD_CHARS).take_while(is_in_word);
        self.text(word.last().and_then(|(start, _)| text.get(..start)).unwrap_or(text))
    }

    pub fn value(&self, mut value: Value) -> Value {
        // What a branch is started with is its parent's, and not something that a caller has sent.
        if let Some(start) = value.as_object_mut().filter(|it| it.contains_key("lineage")) {
            self.hide_copies(start);
            let given = start.get_mut("variables").and_then(Value::as_object_mut);
            given.into_iter().for_each(|variables| self.hide_copies(variables));
        }
        strip(&mut value);
        self.redactor.value(value)
    }

    /// A run's variables, without those that a note may have been copied to.
    pub fn variables(&self, mut variables: Map<String, Value>) -> Value {
        self.hide_copies(&mut variables);
        self.value(variables.into())
    }

    fn hide_copies(&self, variables: &mut Map<String, Value>) {
        let copies = variables.iter_mut().filter(|(name, _)| self.withheld.hides_variable(name));
        copies.for_each(|(_, value)| *value = MAYBE_NOTE.into());
    }

    /// The variable with its notes taken out and its secrets left in, if it has any note.
    pub fn without_notes(&self, name: &str, value: Value) -> Option<Value> {
        let mut stripped =
            if self.withheld.hides_variable(name) { MAYBE_NOTE.into() } else { value.clone() };
        strip_notes(&mut stripped);
        (stripped != value).then_some(stripped)
    }

    /// Whether the run has followed too many versions to tell which variables may hold a note.
    pub fn hides_everything(&self) -> bool {
        matches!(self.withheld, Withheld::All)
    }

    /// Whether any step of the run may have given its agent a note or a playbook.
    pub fn may_have_shown_notes(&self) -> bool {
        self.withheld.hides_anything()
    }

    /// What stands in for the text that this node rendered, if that may quote its owner's notes or
    /// playbooks, or lead to their files.
    pub fn stand_in(&self, node: &str) -> Option<String> {
        self.withheld.stand_in(node).map(|text| self.text(&text))
    }
}

/// A note, as a `read-note` node puts it into the context.
fn is_note(fields: &Map<String, Value>) -> bool {
    ["key", "value", "tags", "version", "updatedAt"].iter().all(|name| fields.contains_key(*name))
}

pub(crate) fn gather_notes(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(fields) if is_note(fields) => {
            found.extend(fields.get("value").and_then(Value::as_str).map(String::from));
        }
        Value::Object(fields) => fields.values().for_each(|field| gather_notes(field, found)),
        Value::Array(items) => items.iter().for_each(|item| gather_notes(item, found)),
        _ => {}
    }
}

fn strip_notes(value: &mut Value) {
    match value {
        Value::Object(fields) if is_note(fields) => *value = PRIVATE_NOTE.into(),
        Value::Object(fields) => fields.values_mut().for_each(strip_notes),
        Value::Array(items) => items.iter_mut().for_each(strip_notes),
        _ => {}
    }
}

fn strip(value: &mut Value) {
    match value {
        Value::Object(fields) if is_note(fields) => *value = PRIVATE_NOTE.into(),
        Value::Object(fields) => {
            // An approval's subject has a page of its own, and its hash would confirm a guess.
            if fields.shift_remove("subjectHash").is_some() {
                fields.shift_remove("subject");
            }
            fields.values_mut().for_each(strip);
        }
        Value::Array(items) => items.iter_mut().for_each(strip),
        _ => {}
    }
}
