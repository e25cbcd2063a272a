//! The list of all that a step leaves out. What it has no room to name, it counts.

use std::sync::Arc;

use clew_protocol::BlockState;

use super::{
    piece::Mention,
    sheet::{Opening, Sheet, record},
};

const MAX_BYTES: usize = 4_000;

pub(super) struct Listing {
    /// `None` if the block is switched off.
    opening: Option<Opening>,
    /// Of all that could be left out.
    count: usize,
}

fn rest(count: usize) -> String {
    format!("\n- {count} more: read `index:step`.")
}

/// As many as a list can name, and the first that it cannot.
pub(super) fn first(mut mentions: impl Iterator<Item = Mention>) -> Vec<Mention> {
    let (mut first, mut bytes) = (Vec::new(), 0);
    while bytes <= MAX_BYTES
        && let Some(mention) = mentions.next()
    {
        bytes += mention.line().len();
        first.push(mention);
    }
    first
}

impl Listing {
    pub(super) fn open(sheet: &mut Sheet<'_>, count: usize) -> Self {
        Self { opening: sheet.open("on_request", "On request"), count }
    }

    /// What it takes when it names nothing.
    pub(super) fn least(&self) -> usize {
        self.opening.as_ref().map_or(0, |opening| opening.len() + 1 + rest(self.count).len())
    }

    /// The bytes to set aside for naming things, out of `room`, if all of `lines` were needed.
    pub(super) fn reserve<'a>(
        &self,
        room: Option<usize>,
        lines: impl Iterator<Item = &'a str>,
    ) -> usize {
        // Past the budget anyway, the list is all that the agent gets.
        let Some(room) = room else { return MAX_BYTES };
        let most = MAX_BYTES.min(room).min((room / 4).max(MAX_BYTES / 8));
        most.min(lines.map(str::len).sum()) * usize::from(self.opening.is_some())
    }

    /// `left_out` are the first of `count`.
    pub(super) fn write<'a>(
        self,
        sheet: &mut Sheet<'_>,
        left_out: impl Iterator<Item = &'a Mention>,
        count: usize,
        room: usize,
    ) {
        let Some(opening) = self.opening.filter(|_| count > 0) else { return };
        let (mut lines, mut named) = (String::from("\n"), 0);
        for mention in left_out {
            if lines.len() + mention.line().len() > room + 1 {
                break;
            }
            sheet.records.push(Arc::clone(&mention.record));
            sheet.redactions += mention.redactions;
            lines += mention.line();
            named += 1;
        }
        if named < count {
            let why = format!("{} more, for which the list had no room", count - named);
            sheet.records.push(record("index:step", "run", BlockState::Listed, why, "").into());
            lines += &rest(count - named);
        }
        sheet.close(opening, &lines);
    }
}
