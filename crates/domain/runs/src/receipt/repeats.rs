//! Texts that a run repeats, such as an input that each of its steps is shown.
//!
//! A long text that an earlier receipt of the run has in the same place is stored as
//! `{"as": SEQUENCE}`. That receipt has the text itself, and never points further.

use std::collections::{BTreeSet, HashMap};

use clew_protocol::{Content, Problem, Result, to_store};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// A shorter text is hardly longer than a pointer.
const SHARED_FROM_BYTES: usize = 64;
const TEXTS_REMEMBERED: usize = 32;

/// A digest of each long text that a run's receipts have lately used, and the entry that has it.
/// It is only cached: an engine without it stores the texts once more.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeptTexts(Vec<([u8; 16], i64)>);

impl KeptTexts {
    /// The receipt for the entry `sequence`. If that is not committed, drop `self` too.
    pub(super) fn receipt(&mut self, content: &Content, sequence: i64) -> Result<Vec<u8>> {
        let mut receipt = serde_json::to_value(content).map_err(Problem::internal)?;
        visit_texts(&mut receipt, &mut String::new(), &mut |place, value| {
            let Some(text) = value.as_str().filter(|text| text.len() >= SHARED_FROM_BYTES) else {
                return;
            };
            let hash = Sha256::new().chain_update(place).chain_update([0]).chain_update(text);
            let digest = hash.finalize().first_chunk().copied().unwrap_or_default();
            let known = self.0.iter().position(|(kept, _)| *kept == digest);
            let kept = known.map_or((digest, sequence), |at| self.0.remove(at));
            self.0.truncate(TEXTS_REMEMBERED - 1);
            self.0.insert(0, kept);
            if known.is_some() {
                *value = json!({"as": kept.1});
            }
        });
        to_store(&receipt)
    }
}

/// Calls `visit` with each text, or pointer to one, and its place as a JSON pointer.
fn visit_texts(value: &mut Value, place: &mut String, visit: &mut impl FnMut(&str, &mut Value)) {
    if value.is_string() || pointed_to(value).is_some() {
        return visit(place, value);
    }
    let parent = place.len();
    let mut enter = |name: &str, child| {
        place.extend(["/", name]);
        visit_texts(child, place, visit);
        place.truncate(parent);
    };
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, it)| enter(name, it)),
        Value::Array(items) => {
            (0_usize..).zip(items).for_each(|(at, it)| enter(&at.to_string(), it))
        }
        _ => {}
    }
}

fn pointed_to(value: &Value) -> Option<i64> {
    value.get("as")?.as_i64()
}

/// Adds the entries that a receipt points to.
pub(super) fn add_sources(receipt: &mut Value, sources: &mut BTreeSet<i64>) {
    visit_texts(receipt, &mut String::new(), &mut |_, value| sources.extend(pointed_to(value)));
}

/// `None` if a source is missing.
pub(super) fn resolve(mut receipt: Value, sources: &HashMap<i64, Value>) -> Option<Value> {
    let mut is_whole = true;
    visit_texts(&mut receipt, &mut String::new(), &mut |place, value| match pointed_to(value)
        .map(|entry| sources.get(&entry)?.pointer(place))
    {
        Some(Some(text)) => value.clone_from(text),
        Some(None) => is_whole = false,
        None => {}
    });
    is_whole.then_some(receipt)
}
