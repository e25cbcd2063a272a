//! Receipts as the release 116eb4e stored them: the text of the answer, with the offsets of its
//! parts. Seals cover those rows, so no migration can rewrite them.
//!
//! The labels here are that release's. They stay as they are when the wording changes.

use clew_protocol::{Ask, Content, Layer, Problem, Result, Section, StartRefusal, Wording, stored};
use clew_store::ReceiptRow;
use serde::Deserialize;

const CRITERIA: &str = "\n\nSuccess criteria: ";
const NO_ANSWER: &str = "Input: none. No answer moves this step.";
const SCHEMA: (&str, &str) = ("Input Schema:\n```json\n", "\n```");
const REFUSED_START: &str = "START_PRECONDITION_CHANGED: ";

/// The part of the row's provenance that says where its sections are.
#[derive(Deserialize)]
struct Sections {
    start: usize,
    /// The id, the layer and the length of each, in order.
    sections: Vec<(String, Layer, usize)>,
}

pub(super) fn content(row: &ReceiptRow) -> Result<Content> {
    let placed = row.packed.provenance.as_deref().map(stored).transpose()?;
    cut(row, placed).ok_or_else(|| Problem::internal("a receipt is in an unknown form"))
}

fn cut(row: &ReceiptRow, placed: Option<Sections>) -> Option<Content> {
    let at = |offset: Option<i32>| usize::try_from(offset?).ok();
    let text = str::from_utf8(&row.packed.receipt).ok()?;
    let (body, trailer) = text.split_at_checked(at(row.trailer_start)?)?;
    let placed = placed.unwrap_or(Sections { start: body.len(), sections: Vec::new() });
    let (opening, mut rest) = body.split_at_checked(placed.start)?;
    let mut sections = Vec::new();
    for (id, layer, length) in placed.sections {
        let text;
        (text, rest) = rest.split_at_checked(length)?;
        sections.push(Section { id, layer, text: text.into() });
    }
    // The verbatim opening has what a failure or an end said, and no field shows that.
    let ask = match (at(row.directive_start).zip(at(row.directive_end)), row.attempt) {
        (Some((start, end)), _) => task(opening.get(start..end)?, opening.get(end..)?)?,
        (None, Some(_)) => Ask::Retry { node: row.node_id.clone()?, failure: String::new() },
        (None, None) => Ask::default(),
    };
    let wording = Wording::Verbatim { opening: opening.into(), trailer: Some(trailer.into()) };
    Some(Content { wording, ask, sections, ..Content::default() })
}

/// The criteria may hold anything, but JSON has no blank line, so the last one comes before the input.
fn task(directive: &str, after: &str) -> Option<Ask> {
    let (criteria, input) = after.strip_prefix(CRITERIA)?.rsplit_once("\n\n")?;
    let (directive, criteria) = (directive.into(), criteria.into());
    let schema = input.strip_prefix(SCHEMA.0).and_then(|rest| rest.strip_suffix(SCHEMA.1));
    Some(match input {
        NO_ANSWER => Ask::Wait { directive, criteria },
        _ => Ask::Answer { directive, criteria, schema: schema.map(Into::into), refused: None },
    })
}

/// From a start attempt's receipt, in either form.
pub(crate) fn start_refusal(receipt: &[u8]) -> Result<StartRefusal> {
    let text = String::from_utf8_lossy(receipt);
    let reason = text.strip_prefix(REFUSED_START).and_then(|rest| rest.rsplit_once("\n\n"));
    let Some((reason, _)) = reason else { return stored(receipt) };
    let wording = Wording::Verbatim { opening: text.to_string(), trailer: None };
    Ok(StartRefusal { wording, reason: reason.into() })
}
