//! The list of all that a step leaves out. What it has no room to name, it counts.

use clew_protocol::BlockState;

use super::{
    piece::Piece,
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

impl Listing {
    pub(super) fn open(sheet: &mut Sheet<'_>, count: usize) -> Self {
        Self { opening: sheet.open("on_request", "On request"), count }
    }

    /// What it takes when it names nothing.
    pub(super) fn least(&self) -> usize {
        self.opening.as_ref().map_or(0, |opening| opening.len() + 1 + rest(self.count).len())
    }

    /// The bytes to set aside for naming things, out of `room`, if all of these were left out.
    pub(super) fn reserve<'a>(
        &self,
        room: Option<usize>,
        all: impl Iterator<Item = Piece<'a>>,
    ) -> usize {
        // Past the budget anyway, the list is all that the agent gets.
        let Some(room) = room else { return MAX_BYTES };
        let most = MAX_BYTES.min(room).min((room / 4).max(MAX_BYTES / 8));
        let mut totals = all.scan(0, |total, piece| {
            *total += piece.line().len();
            Some(*total)
        });
        let all_named = totals.try_fold(0, |_, total| (total <= most).then_some(total));
        all_named.unwrap_or(most) * usize::from(self.opening.is_some())
    }

    /// `left_out` has `count` pieces, each with the reason why it is not shown.
    pub(super) fn write<'a>(
        self,
        sheet: &mut Sheet<'_>,
        left_out: impl Iterator<Item = (Piece<'a>, &'static str)>,
        count: usize,
        room: usize,
    ) {
        let Some(opening) = self.opening.filter(|_| count > 0) else { return };
        let (mut lines, mut named) = (String::from("\n"), 0);
        for (piece, reason) in left_out {
            let line = piece.line();
            if lines.len() + line.len() > room + 1 {
                break;
            }
            sheet.records.push(piece.record(BlockState::Listed, reason, ""));
            lines += line;
            named += 1;
        }
        if named < count {
            let why = format!("{} more, for which the list had no room", count - named);
            sheet.records.push(record("index:step", "run", BlockState::Listed, why, ""));
            lines += &rest(count - named);
        }
        sheet.close(opening, &lines);
    }
}
