//! One input or item of knowledge, as it is shown whole, clipped or listed.

use std::sync::Arc;

use clew_protocol::{BlockRecord, BlockState};

use super::sheet::record;
use crate::{
    Entry, Redactor, View,
    fill::fill,
    select::{Choice, Reason},
    text::{fence_for, head, one_line},
};

pub(super) const NO_ROOM: &str = "the budget had no room";
const MAX_FILES_NAMED: usize = 20;
/// A clipped piece shows at least this much of its text.
const LEAST_BODY: usize = 40;

#[derive(Debug)]
pub(super) struct Piece {
    label: Arc<Label>,
    /// Why it is there.
    why: String,
    body: Body,
}

#[derive(Debug)]
enum Body {
    /// It has no secret.
    Of(Arc<Entry>),
    Redacted(String),
}

/// A piece that is only listed.
#[derive(Debug)]
pub(super) struct Mention {
    label: Arc<Label>,
    pub(super) record: Arc<BlockRecord>,
    /// Those that count only if it is named.
    pub(super) redactions: usize,
}

/// Groups of pieces, each within its own room.
#[derive(Debug, Default)]
pub(super) struct Written {
    pub(super) text: String,
    pub(super) records: Vec<Arc<BlockRecord>>,
    pub(super) left_out: Vec<Mention>,
}

/// All that is written around a piece's body. An item's is the same in every step.
#[derive(Debug)]
pub(crate) struct Label {
    reference: String,
    source: &'static str,
    version: Option<i64>,
    /// How an item fits.
    fit: String,
    before: String,
    after: String,
    /// In a list.
    line: String,
}

impl Label {
    fn new(reference: String, title: &str, body: &str) -> Self {
        Self {
            before: format!("\n\n### {title} `{reference}`\n\n"),
            line: format!("\n- `{reference}`: {title}, {} bytes", body.len()),
            reference,
            source: "run",
            version: None,
            fit: String::new(),
            after: String::new(),
        }
    }

    /// `title` and `body` are the entry's, redacted.
    fn of(entry: &Entry, title: &str, body: &str) -> Self {
        let kind = match entry.item.is_required {
            true => "REQUIRED standard".into(),
            false => entry.kind.to_string(),
        };
        let files: Vec<_> = entry.files.iter().take(MAX_FILES_NAMED).map(String::as_str).collect();
        let after = match files.is_empty() {
            true => String::new(),
            false => format!(
                "\n\nIts files, to read as `{}/FILE`: {}",
                entry.reference(),
                files.join(", ")
            ),
        };
        let axes: Vec<_> = entry.item.axes.declared().collect();
        let fit = match axes.is_empty() {
            true => "applies always".into(),
            false => format!("fits by {}", axes.join(", ")),
        };
        Self {
            source: entry.home.source(),
            version: Some(entry.version.into()),
            fit,
            after,
            ..Self::new(entry.reference(), &format!("{} ({kind})", one_line(title, 120)), body)
        }
    }
}

impl Piece {
    /// A step's result, which is fenced as the data that it is.
    pub(super) fn result(
        reference: String,
        title: String,
        why: &str,
        version: Option<i64>,
        body: String,
    ) -> Self {
        let (fence, bare) = (fence_for(&body), Label::new(reference, &title, &body));
        let (before, after) = (format!("{}{fence}\n", bare.before), format!("\n{fence}"));
        let label = Arc::new(Label { version, before, after, ..bare });
        Self { label, why: why.into(), body: Body::Redacted(body) }
    }

    pub(super) fn knowledge(choice: &Choice<'_>, view: View<'_>, redactor: &Redactor) -> Self {
        let Choice { shelved, reason } = *choice;
        let (entry, item) = (&shelved.entry, &shelved.entry.item);
        let (label, body) = match view.shelf.has_secret(shelved) {
            true => {
                let (title, body) = (redactor.text(&item.title), redactor.text(&item.body));
                (Arc::new(Label::of(entry, &title, &body)), Body::Redacted(body.into()))
            }
            false => {
                let label = || Arc::new(Label::of(entry, &item.title, &item.body));
                (Arc::clone(shelved.label.get_or_init(label)), Body::Of(Arc::clone(entry)))
            }
        };
        let why = match reason {
            Reason::Fits => label.fit.clone(),
            Reason::Named => "named by the node".into(),
            Reason::Ranked => format!("{}, ranked by the task's words", label.fit),
            Reason::RequiredBy(skill) => format!("wanted by {}", skill.reference()),
        };
        Self { label, why, body }
    }

    fn body(&self) -> &str {
        match &self.body {
            Body::Of(entry) => &entry.item.body,
            Body::Redacted(text) => text,
        }
    }

    fn len(&self) -> usize {
        self.label.before.len() + self.body().len() + self.label.after.len()
    }

    /// Adds to `text` what fits in `share` bytes. `None` if too little of it would be left.
    fn write(&self, share: usize, text: &mut String) -> Option<Arc<BlockRecord>> {
        let (Label { before, after, .. }, body, begins) = (&*self.label, self.body(), text.len());
        if self.len() <= share {
            text.extend([&**before, body, after]);
            return Some(self.record(BlockState::Full, "", text.get(begins..)?));
        }
        let marker = |at: usize| format!("\n[Cut. Read on from offset {at} of {}.]", body.len());
        let room = share.checked_sub(before.len() + after.len() + marker(body.len()).len());
        let start = head(body, room.filter(|room| *room >= LEAST_BODY)?);
        text.extend([&**before, start, after, &marker(start.len())]);
        let remark = format!("its share was {share} bytes");
        Some(self.record(BlockState::Clipped, &remark, text.get(begins..)?))
    }

    pub(super) fn line(&self) -> &str {
        &self.label.line
    }

    pub(super) fn mention(&self, remark: &str) -> Mention {
        let record = self.record(BlockState::Listed, remark, "");
        Mention { label: Arc::clone(&self.label), record, redactions: 0 }
    }

    fn record(&self, state: BlockState, remark: &str, sent: &str) -> Arc<BlockRecord> {
        let Label { reference, source, version, .. } = &*self.label;
        let why = [&*self.why, if remark.is_empty() { "" } else { "; " }, remark].concat();
        Arc::new(BlockRecord { version: *version, ..record(reference, source, state, why, sent) })
    }
}

pub(super) fn size(pieces: &[Piece]) -> usize {
    pieces.iter().map(Piece::len).sum()
}

impl Mention {
    pub(super) fn line(&self) -> &str {
        &self.label.line
    }
}

impl Written {
    pub(super) fn of<'p>(groups: impl IntoIterator<Item = (&'p [Piece], usize)>) -> Self {
        let shares = groups.into_iter().flat_map(|(pieces, room)| {
            pieces.iter().zip(fill(&pieces.iter().map(Piece::len).collect::<Vec<_>>(), room))
        });
        let shares: Vec<_> = shares.collect();
        let text = String::with_capacity(shares.iter().map(|(_, share)| share).sum());
        let mut written = Self { text, ..Self::default() };
        for (piece, share) in shares {
            match piece.write(share, &mut written.text) {
                Some(record) => written.records.push(record),
                None => written.left_out.push(piece.mention(NO_ROOM)),
            }
        }
        written
    }
}
