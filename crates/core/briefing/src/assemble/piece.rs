//! One input or item of knowledge, as it is shown whole, clipped or listed.

use std::borrow::Cow;

use clew_protocol::{BlockRecord, BlockState};

use super::sheet::record;
use crate::{
    Redactor, View,
    select::Choice,
    text::{fence_for, head, one_line},
};

const MAX_FILES_NAMED: usize = 20;
/// A clipped piece shows at least this much of its text.
const LEAST_BODY: usize = 40;

#[derive(Clone, Debug)]
pub(super) struct Piece<'a> {
    pub(super) reference: String,
    pub(super) title: String,
    pub(super) source: &'static str,
    pub(super) version: Option<i64>,
    pub(super) why: String,
    /// Redacted.
    pub(super) body: Cow<'a, str>,
    /// What comes between the heading and the body, and after the body.
    pub(super) before: String,
    pub(super) after: String,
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
        let fence = fence_for(&body);
        let (before, after) = (format!("{fence}\n"), format!("\n{fence}"));
        Self {
            reference,
            title,
            source: "run",
            version,
            why: why.into(),
            body: body.into(),
            before,
            after,
        }
    }

    pub(super) fn knowledge(choice: &Choice<'a>, view: View<'_>, redactor: &Redactor) -> Self {
        let entry = &*choice.shelved.entry;
        let quote = |text: &'a str| view.shelf.quote(choice.shelved, text, redactor);
        let label = match entry.item.is_required {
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
        Self {
            reference: entry.reference(),
            title: format!("{} ({label})", one_line(&quote(&entry.item.title), 120)),
            source: entry.home.source(),
            version: Some(entry.version.into()),
            why: choice.why(),
            body: quote(&entry.item.body),
            before: String::new(),
            after,
        }
    }

    fn heading(&self) -> String {
        format!("\n\n### {} `{}`\n\n{}", self.title, self.reference, self.before)
    }

    pub(super) fn len(&self) -> usize {
        self.heading().len() + self.body.len() + self.after.len()
    }

    /// Its text within `share` bytes. `None` if too little of it would be left.
    pub(super) fn within(&self, share: usize) -> Option<(String, BlockRecord)> {
        let (heading, Self { body, after, .. }) = (self.heading(), self);
        if self.len() <= share {
            let text = format!("{heading}{body}{after}");
            let record = self.record(BlockState::Full, "", &text);
            return Some((text, record));
        }
        let marker = |at: usize| format!("\n[Cut. Read on from offset {at} of {}.]", body.len());
        let room = share.checked_sub(heading.len() + after.len() + marker(body.len()).len());
        let start = head(body, room.filter(|room| *room >= LEAST_BODY)?);
        let text = format!("{heading}{start}{after}{}", marker(start.len()));
        let record =
            self.record(BlockState::Clipped, &format!("; its share was {share} bytes"), &text);
        Some((text, record))
    }

    pub(super) fn line(&self) -> String {
        format!("\n- `{}`: {}, {} bytes", self.reference, self.title, self.body.len())
    }

    pub(super) fn record(&self, state: BlockState, remark: &str, sent: &str) -> BlockRecord {
        let why = format!("{}{remark}", self.why);
        BlockRecord {
            version: self.version,
            ..record(&self.reference, self.source, state, why, sent)
        }
    }
}
