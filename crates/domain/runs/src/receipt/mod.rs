//! A receipt: the [`Content`] of what a call was answered, as JSON in its history row.
//!
//! Most of a step is the same as in other runs: its node's words, a schema, the knowledge. So it is
//! compressed against a [dictionary](dictionaries) of those. If much is left, the run's own
//! [repeats] are taken out too.

mod dictionaries;
mod repeats;
mod text_form;

use std::{
    collections::{BTreeSet, HashMap},
    io, mem,
};

use clew_protocol::{
    Advice, Aside, Content, ExecutionId, LoggedError, Manifest, OpenAttempt, Presentation, Problem,
    Result, stored,
};
use clew_runtime::offload_if_large;
use clew_store::{Dictionary, NewEntry, ReceiptRow, TenantTx, Unpacked};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::repeats::{add_sources, resolve};
pub(crate) use self::{
    dictionaries::{Borrowed, Dictionaries},
    repeats::KeptTexts,
    text_form::start_refusal,
};

/// Searching a shorter receipt for repeats would gain too little.
const SEARCHED_FROM_BYTES: usize = 1024;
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
    /// Its [`knowledge_key`](clew_briefing::Assembly::knowledge_key), which chooses a dictionary.
    #[serde(skip)]
    pub(crate) knowledge_key: Option<u64>,
}

pub(crate) struct Receipt {
    pub(crate) presentation: Box<Presentation>,
    pub(crate) provenance: Option<Provenance>,
    /// What the call was answered in place of the step.
    aside: Option<Aside>,
}

/// Fills in the entry `sequence`. If that is not committed, drop `kept` too.
pub(crate) fn write(
    (entry, sequence): (&mut NewEntry, i64),
    content: &Content,
    provenance: Option<&Provenance>,
    dictionary: Option<&Dictionary>,
    kept: &mut KeptTexts,
) -> Result<()> {
    let pack = |json: Vec<u8>, with: fn(&Dictionary, &[u8]) -> io::Result<Vec<u8>>| match dictionary
    {
        Some(dictionary) => with(dictionary, &json).map_err(Problem::internal),
        None => Ok(json),
    };
    let mut receipt = pack(to_json(content)?, Dictionary::pack_receipt)?;
    if receipt.len() >= SEARCHED_FROM_BYTES {
        receipt = pack(kept.receipt(content, sequence)?, Dictionary::pack_receipt)?;
    }
    entry.receipt = Some(receipt);
    if let Some(provenance) = provenance {
        entry.provenance = Some(pack(to_json(provenance)?, Dictionary::pack_provenance)?);
    }
    Ok(())
}

/// The same bytes as serde_json writes, of which the dictionaries are made.
fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    sonic_rs::to_vec(value).map_err(Problem::internal)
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
    rows.iter_mut().for_each(|row| add_sources(&mut row.json, &mut wanted));
    let mut sources = HashMap::new();
    if !wanted.is_empty() {
        let (more, size) = parse(tenant.receipts(run, &Vec::from_iter(wanted)).await?).await?;
        sources.extend(more.into_iter().map(|it| (it.row.sequence, it.json)));
        bytes += size * rows.len();
    }
    offload_if_large(bytes, move || {
        let resolved = |it: Parsed| Some(Parsed { json: resolve(it.json, &sources)?, ..it });
        let whole = rows.into_iter().filter_map(resolved);
        whole.map(|it| Ok((it.row.sequence, Receipt::of(run, it)?))).collect()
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

struct Parsed {
    row: ReceiptRow,
    /// Null for a receipt that is text.
    json: Value,
    provenance: Option<Vec<u8>>,
}

impl Parsed {
    fn new(mut row: ReceiptRow) -> Result<Self> {
        if row.trailer_start.is_some() {
            return Ok(Self { provenance: row.packed.provenance.clone(), row, json: Value::Null });
        }
        let packed = mem::take(&mut row.packed);
        let Unpacked { receipt, provenance } = packed.unpack().map_err(Problem::internal)?;
        Ok(Self { row, json: stored(receipt)?, provenance })
    }
}

/// Also returns their size in all.
async fn parse(rows: Vec<ReceiptRow>) -> Result<(Vec<Parsed>, usize)> {
    let bytes = rows.iter().map(|row| row.packed.bytes()).sum();
    let parse = move || rows.into_iter().map(Parsed::new).collect::<Result<_>>();
    Ok((offload_if_large(bytes, parse).await??, bytes))
}

impl Receipt {
    /// For a run's first, which points to no other.
    pub(crate) async fn first(run: ExecutionId, row: ReceiptRow) -> Result<Self> {
        offload_if_large(row.packed.bytes(), move || Self::of(run, Parsed::new(row)?)).await?
    }

    fn of(run: ExecutionId, Parsed { row, json, provenance }: Parsed) -> Result<Self> {
        let mut content: Content = match json {
            Value::Null => text_form::content(&row)?,
            json => serde_json::from_value(json).map_err(Problem::internal)?,
        };
        let provenance: Option<Provenance> = provenance.map(stored).transpose()?;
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
