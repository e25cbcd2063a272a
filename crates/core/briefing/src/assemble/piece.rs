//! One input or item of knowledge, as it is shown whole, clipped or listed.

use std::borrow::Cow;

use clew_protocol::{BlockRecord, BlockState};

use super::sheet::record;
use crate::{
    Entry, Redactor, View,
    select::{Choice, Reason},
    text::{fence_for, head, one_line},
};

const MAX_FILES_NAMED: usize = 20;
/// A clipped piece shows at least this much of its text.
const LEAST_BODY: usize = 40;

#[derive(Clone, Debug)]
pub(super) struct Piece<'a> {
    label: Cow<'a, Label>,
    /// `None` for a result.
    reason: Option<Reason<'a>>,
    /// Redacted.
    body: Cow<'a, str>,
}

/// All that is written around a piece's body. An item's is the same in every step.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    reference: String,
    source: &'static str,
    version: Option<i64>,
    /// Why it is there or, of an item, how it fits.
    why: String,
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
            why: String::new(),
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
        let why = match axes.is_empty() {
            true => "applies always".into(),
            false => format!("fits by {}", axes.join(", ")),
        };
        Self {
            source: entry.home.source(),
            version: Some(entry.version.into()),
            why,
            after,
            ..Self::new(entry.reference(), &format!("{} ({kind})", one_line(title, 120)), body)
        }
    }
}

impl<'a> Piece<'a> {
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
        let label = Label { version, why: why.into(), before, after, ..bare };
        Self { label: Cow::Owned(label), reason: None, body: body.into() }
    }

    pub(super) fn knowledge(choice: &Choice<'a>, view: View<'_>, redactor: &Redactor) -> Self {
        let Choice { shelved, reason } = *choice;
        let (entry, item) = (&*shelved.entry, &shelved.entry.item);
        let body = view.shelf.quote(shelved, &item.body, redactor);
        let label = match view.shelf.has_secret(shelved) {
            true => Cow::Owned(Label::of(entry, &redactor.text(&item.title), &body)),
            false => Cow::Borrowed(
                &**shelved.label.get_or_init(|| Box::new(Label::of(entry, &item.title, &body))),
            ),
        };
        Self { label, reason: Some(reason), body }
    }

    pub(super) fn len(&self) -> usize {
        self.label.before.len() + self.body.len() + self.label.after.len()
    }

    /// Adds to `text` what fits in `share` bytes. `None` if too little of it would be left.
    pub(super) fn write(&self, share: usize, text: &mut String) -> Option<BlockRecord> {
        let (Label { before, after, .. }, body, begins) = (&*self.label, &*self.body, text.len());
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

    pub(super) fn record(&self, state: BlockState, remark: &str, sent: &str) -> BlockRecord {
        let Label { reference, source, version, why, .. } = &*self.label;
        let wanted_by;
        let [why, more] = match self.reason {
            None | Some(Reason::Fits) => [&**why, ""],
            Some(Reason::Named) => ["named by the node", ""],
            Some(Reason::Ranked) => [&**why, ", ranked by the task's words"],
            Some(Reason::RequiredBy(skill)) => {
                wanted_by = skill.reference();
                ["wanted by ", &wanted_by]
            }
        };
        let why = [why, more, if remark.is_empty() { "" } else { "; " }, remark].concat();
        BlockRecord { version: *version, ..record(reference, source, state, why, sent) }
    }
}
