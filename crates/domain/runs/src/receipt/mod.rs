//! A receipt: the [`Content`] of what a call was answered, as JSON in its history row.
//!
//! Most of a step is the same as in earlier ones: the reminder, a schema, the knowledge. So a long
//! text that an earlier receipt of the run has in the same place is stored as `{"as": SEQUENCE}`.
//! That receipt has the text itself, and never points further.

mod text_form;

use std::collections::{BTreeSet, HashMap};

use clew_protocol::{
    Advice, Aside, Content, ExecutionId, LoggedError, Manifest, OpenAttempt, Presentation, Problem,
    Result, stored, to_store,
};
use clew_runtime::offload_if_large;
use clew_store::{ReceiptRow, TenantTx};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) use self::text_form::start_refusal;

/// A shorter text is hardly longer than a pointer.
const SHARED_FROM_BYTES: usize = 64;
const TEXTS_REMEMBERED: usize = 32;
/// A receipt may have a megabyte, and most readers need only a part of each.
pub(crate) const READ_AT_ONCE: usize = 16;

/// What a history row keeps beside its receipt, if the step had sections or advice.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Provenance {
    /// The entry whose receipt has the run's brief, which may be this one.
    pub(crate) brief_in: Option<i64>,
    pub(crate) advice: Option<Advice>,
    /// `None` if the tenant keeps no manifests.
    pub(crate) manifest: Option<Manifest>,
}

pub(crate) struct Receipt {
    pub(crate) presentation: Box<Presentation>,
    pub(crate) provenance: Option<Provenance>,
    /// What the call was answered in place of the step.
    aside: Option<Aside>,
}

/// A digest of each long text that a run's receipts have lately used, and the entry that has it.
/// It is only cached: an engine without it stores the texts once more.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeptTexts(Vec<([u8; 16], i64)>);

impl KeptTexts {
    /// The receipt for the entry `sequence`. If that is not committed, drop `self` too.
    pub(crate) fn receipt(&mut self, content: &Content, sequence: i64) -> Result<Vec<u8>> {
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

/// The receipts of those entries that have one. Retention deletes a long run from its start, a part
/// at a time, and a receipt that has lost a text that way is left out too.
pub(crate) async fn read(
    tenant: &mut TenantTx,
    run: ExecutionId,
    entries: &[i64],
) -> Result<HashMap<i64, Receipt>> {
    if entries.is_empty() {
        return Ok(HashMap::new());
    }
    let (mut rows, mut bytes) = parse(tenant.receipts(run, entries).await?).await?;
    let mut wanted = BTreeSet::new();
    for (_, json) in &mut rows {
        visit_texts(json, &mut String::new(), &mut |_, value| wanted.extend(pointed_to(value)));
    }
    let mut sources = HashMap::new();
    if !wanted.is_empty() {
        let (more, size) = parse(tenant.receipts(run, &Vec::from_iter(wanted)).await?).await?;
        sources.extend(more.into_iter().map(|(row, json)| (row.sequence, json)));
        bytes += size * rows.len();
    }
    offload_if_large(bytes, move || {
        let whole =
            rows.into_iter().filter_map(|(row, json)| Some((row, resolve(json, &sources)?)));
        whole.map(|(row, json)| Ok((row.sequence, Receipt::of(run, row, json)?))).collect()
    })
    .await?
}

pub(crate) async fn read_one(
    tenant: &mut TenantTx,
    run: ExecutionId,
    entry: i64,
) -> Result<Receipt> {
    read(tenant, run, &[entry]).await?.remove(&entry).ok_or_else(|| Problem::run_not_found(run))
}

/// Each row with its receipt's JSON, which is null for one that is text, and their size in all.
async fn parse(rows: Vec<ReceiptRow>) -> Result<(Vec<(ReceiptRow, Value)>, usize)> {
    let bytes = rows.iter().map(|row| row.receipt.len()).sum();
    let with_json = |mut row: ReceiptRow| match row.trailer_start {
        None => stored(std::mem::take(&mut row.receipt)).map(|json| (row, json)),
        Some(_) => Ok((row, Value::Null)),
    };
    let parse = move || rows.into_iter().map(with_json).collect::<Result<_, _>>();
    Ok((offload_if_large(bytes, parse).await??, bytes))
}

fn resolve(mut receipt: Value, sources: &HashMap<i64, Value>) -> Option<Value> {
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

impl Receipt {
    /// For a run's first, which points to no other.
    pub(crate) async fn first(run: ExecutionId, row: ReceiptRow) -> Result<Self> {
        let bytes = row.receipt.len();
        offload_if_large(bytes, move || {
            stored(&row.receipt).and_then(|json| Self::of(run, row, json))
        })
        .await?
    }

    fn of(run: ExecutionId, row: ReceiptRow, json: Value) -> Result<Self> {
        let mut content: Content = match json {
            Value::Null => text_form::content(&row)?,
            json => serde_json::from_value(json).map_err(Problem::internal)?,
        };
        let provenance: Option<Provenance> = row.provenance.map(stored).transpose()?;
        let errors = LoggedError::lines(row.errors.as_deref())?;
        let open = row.attempt.zip(row.node_id).map(|(id, node_id)| {
            let advice = provenance.as_ref().and_then(|it| it.advice.clone());
            OpenAttempt { id, node_id, outcome: row.outcome, errors, advice }
        });
        let aside = content.aside.take();
        Ok(Self { presentation: Box::new(Presentation { run, open, content }), provenance, aside })
    }

    /// For a call that is repeated.
    pub(crate) fn replay(mut self) -> Box<Presentation> {
        self.presentation.content.aside = self.aside;
        self.presentation
    }
}

#[cfg(test)]
mod tests;
