//! The nodes that read and write the run owner's notes.

use std::collections::HashMap;

use clew_json::{Node, js};
use serde_json::{Value, json};

use super::{
    Abort, Note, NoteUse,
    machine::{Machine, Stop},
};
use crate::{
    definition::{NoteFilter, NoteSource, ReadNote, Text, UpsertNote, WriteNote},
    limits::{Limit, MAX_NOTE_BYTES, MAX_NOTE_KEY_CHARS, MAX_NOTE_TAG_CHARS, MAX_NOTE_TAGS},
    path::Path,
    text::{clip, is_key},
};

/// A note that is about to be saved.
struct Draft {
    key: String,
    value: String,
    tags: Vec<String>,
}

/// What a node records of a note that it saved.
struct Receipt {
    key: String,
    version: u32,
    created: bool,
}

impl Machine {
    pub(super) fn read_notes(&mut self, read: &ReadNote) -> Result<(), Stop> {
        let (tag, key_contains) = self.search_terms(&read.filter)?;
        let hits = self.lookups.search(tag, key_contains)?;
        let found = match hits.as_slice() {
            [only] if read.single_mode => json!(only),
            all => json!(all),
        };
        let keys: Vec<_> = hits.iter().map(|note| note.key.clone()).collect();
        keys.iter().for_each(|key| self.lookups.mark(key, NoteUse::Kept));
        Ok(self.write_result(Value::from_iter([(&read.output_variable, found)]))?)
    }

    pub(super) fn write_notes(&mut self, write: &WriteNote) -> Result<(), Stop> {
        let tags = self.tags(&write.tags)?;
        let drafts = match &write.source {
            NoteSource::Single { key, value } => {
                vec![Draft {
                    key: self.renderer().render(key)?,
                    value: self.note_value(value)?,
                    tags,
                }]
            }
            NoteSource::Batch(source) => self.batch(source, &tags)?,
        };
        let receipts: Vec<_> = self.save(drafts)?.iter().map(Receipt::to_json).collect();
        Ok(self.write_result(json!({ "writeNoteResults": receipts }))?)
    }

    pub(super) fn upsert_note(&mut self, upsert: &UpsertNote) -> Result<(), Stop> {
        let hit = match self.search_terms(&upsert.search)? {
            (None, None) => None,
            (tag, key_contains) => {
                self.lookups.search(tag, key_contains)?.first().map(|note| note.key.clone())
            }
        };
        let created = hit.is_none();
        let key = hit.map_or_else(|| self.renderer().render(&upsert.key), Ok)?;
        let draft =
            Draft { key, value: self.note_value(&upsert.value)?, tags: self.tags(&upsert.tags)? };
        for receipt in self.save(vec![draft])? {
            let receipt = Receipt { created, ..receipt }.to_json();
            let names = ["upsertNoteResult"].into_iter().chain(upsert.output_variable.as_deref());
            self.write_result(Value::from_iter(names.map(|name| (name, receipt.clone()))))?;
        }
        Ok(())
    }

    /// The tag and the part of a key to search for. A term that renders empty is no term.
    fn search_terms(
        &mut self,
        filter: &NoteFilter,
    ) -> Result<(Option<String>, Option<String>), Limit> {
        self.budget.charge(self.lookups.written_count())?;
        let mut renderer = self.renderer();
        let mut term = |text: &Option<Text>| -> Result<_, Limit> {
            let term = text.as_ref().map(|text| renderer.render(text)).transpose()?;
            // No tag or key is this long, so the cut term finds as little as the whole.
            Ok(term
                .filter(|term| !term.is_empty())
                .map(|term| clip(&term, MAX_NOTE_KEY_CHARS).into_owned()))
        };
        Ok((term(&filter.tag)?, term(&filter.key_contains)?))
    }

    fn tags(&mut self, tags: &[Text]) -> Result<Vec<String>, Limit> {
        let mut renderer = self.renderer();
        tags.iter().map(|tag| renderer.render(tag)).collect()
    }

    /// A lone tag saves its value as JSON. Any other text is rendered.
    fn note_value(&mut self, text: &Text) -> Result<String, Limit> {
        let scope = self.state.frame().scope(&self.environment);
        match text.sole_path().and_then(|path| path.resolve(&scope).ok()) {
            Some(value) => Ok(to_note_text(value)),
            None => self.renderer().render(text),
        }
    }

    fn batch(&mut self, source: &Path, node_tags: &[String]) -> Result<Vec<Draft>, Stop> {
        let list = source.resolve(&self.state.frame().scope(&self.environment)).ok();
        let Some(list @ Node::Array(items)) = list else {
            return Err(Stop::failed(format!(
                "A batch of notes needs an array, and `{source}` is none."
            )));
        };
        let tag_bytes: usize = node_tags.iter().map(|tag| tag.len() + size_of::<String>()).sum();
        self.budget.operate(js::size(list) + items.len().saturating_mul(tag_bytes))?;
        let draft = |item: Node<'_>| {
            let key = item.get("key")?.as_str().filter(|key| !key.is_empty())?.to_owned();
            let value = to_note_text(item.get("value").filter(|value| !value.is_null())?);
            let own_tags = item.get("tags").and_then(Node::as_array);
            let tags = own_tags
                .map_or_else(|| node_tags.to_vec(), |tags| tags.iter().map(to_note_text).collect());
            Some(Draft { key, value, tags })
        };
        Ok(items.iter().filter_map(draft).collect())
    }

    /// Saves all of the drafts, or none.
    fn save(&mut self, drafts: Vec<Draft>) -> Result<Vec<Receipt>, Stop> {
        for draft in &drafts {
            self.budget.operate(draft.value.len())?;
            check_note(&draft.key, &draft.value, &draft.tags).map_err(Stop::failed)?;
            if self.lookups.is_note_unreadable(&draft.key) {
                let key = &draft.key;
                return Err(Stop::failed(format!("The note \"{key}\" is damaged. Delete it.")));
            }
            // Asks for every note at once, so that the node is repeated only once.
            self.lookups.note(&draft.key).ok();
        }
        let mut usage = self.lookups.usage()?;
        for Draft { key, .. } in &drafts {
            let version = self.lookups.note(key)?.map(|note| note.version);
            if self.lookups.has_read_other_than(key, version) {
                return Err(Stop::Abort(Abort::NoteChanged(key.clone())));
            }
        }
        let used_before = usage.used_bytes;
        let now = self.environment.now_ms;
        let mut notes: Vec<Note> = Vec::new();
        let mut latest = HashMap::new();
        for Draft { key, value, tags } in drafts {
            let in_batch =
                latest.insert(key.clone(), notes.len()).and_then(|index| notes.get(index));
            let earlier = in_batch.or(self.lookups.note(&key)?);
            let freed = earlier.map_or(0, |note| note.value.len());
            usage.used_bytes =
                usage.used_bytes.saturating_sub(freed as u64).saturating_add(value.len() as u64);
            let version = earlier.map_or(1, |note| note.version.saturating_add(1));
            let created_at = earlier.map_or(now, |note| note.created_at);
            notes.push(Note { key, value, tags, version, created_at, updated_at: now });
        }
        if usage.used_bytes > usage.limit_bytes.max(used_before) {
            return Err(Stop::failed(format!(
                "The notes would take {} bytes, and the limit is {}. Delete some notes.",
                usage.used_bytes, usage.limit_bytes
            )));
        }
        // The host stores every version, so each counts as text that the step has produced.
        notes.iter().try_for_each(|note| self.budget.render(note.key.len() + note.value.len()))?;
        self.lookups.record(&notes, usage);
        let receipts = notes.iter().map(Receipt::of).collect();
        self.saved_notes.extend(notes);
        Ok(receipts)
    }
}

/// Says what keeps a note from being saved, whoever saves it.
pub fn check_note(key: &str, value: &str, tags: &[String]) -> Result<(), String> {
    let problem = if !is_key(key) || key.len() > MAX_NOTE_KEY_CHARS {
        format!("a key has 1 to {MAX_NOTE_KEY_CHARS} letters, digits, _ and -")
    } else if value.len() > MAX_NOTE_BYTES {
        format!("it has {} bytes, and the limit is {MAX_NOTE_BYTES}", value.len())
    } else if tags.len() > MAX_NOTE_TAGS {
        format!("it has more than the limit of {MAX_NOTE_TAGS} tags")
    } else if tags.iter().any(|tag| tag.chars().count() > MAX_NOTE_TAG_CHARS || tag.contains('\0'))
    {
        format!("a tag has at most {MAX_NOTE_TAG_CHARS} characters, and no NUL")
    } else {
        return Ok(());
    };
    Err(format!("The note \"{}\" cannot be saved: {problem}.", clip(key, MAX_NOTE_KEY_CHARS)))
}

impl Receipt {
    fn of(note: &Note) -> Self {
        Self { key: note.key.clone(), version: note.version, created: note.version == 1 }
    }

    fn to_json(&self) -> Value {
        json!({"key": self.key, "version": self.version, "created": self.created})
    }
}

fn to_note_text(value: Node<'_>) -> String {
    value.as_str().map_or_else(|| js::stringify(value), str::to_owned)
}
