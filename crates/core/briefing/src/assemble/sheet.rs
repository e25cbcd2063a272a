//! Writing one layer's sections, and the record of each.

use std::sync::Arc;

use clew_protocol::{BlockRecord, BlockState, Layer, Manifest, Section};

use crate::{Redactor, Texts, text::sha256, texts::Resolved};

pub(super) struct Sheet<'a> {
    layer: Layer,
    pub(super) texts: Texts<'a>,
    pub(super) redactor: &'a Redactor,
    sections: Vec<Section>,
    pub(super) records: Vec<Arc<BlockRecord>>,
    pub(super) nudges: Vec<String>,
    pub(super) warnings: Vec<String>,
    /// Those that another redactor has made in its text.
    pub(super) redactions: usize,
}

/// A block's title and standing text, before its data is known.
pub(super) struct Opening {
    id: &'static str,
    resolved: Resolved,
    text: String,
}

impl Opening {
    pub(super) fn len(&self) -> usize {
        self.text.len()
    }
}

pub(super) fn record(
    id: &str,
    source: &str,
    state: BlockState,
    why: String,
    sent: &str,
) -> BlockRecord {
    let sha256 = (!sent.is_empty()).then(|| sha256(sent));
    BlockRecord {
        id: id.into(),
        source: source.into(),
        version: None,
        sha256,
        bytes: sent.len(),
        state,
        why,
    }
}

/// The text as a paragraph of its own, or nothing.
pub(super) fn paragraph(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\n\n{text}") }
}

impl<'a> Sheet<'a> {
    pub(super) fn new(layer: Layer, texts: Texts<'a>, redactor: &'a Redactor) -> Self {
        let (sections, records, nudges, warnings) = Default::default();
        Self { layer, texts, redactor, sections, records, nudges, warnings, redactions: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.sections.iter().map(|section| section.text.len()).sum()
    }

    pub(super) fn record_task(&mut self, task: &str) {
        let why = "the ids, directive, criteria, schema and reminder".into();
        self.records.push(record("task", "workflow", BlockState::Full, why, task).into());
    }

    /// `None` if the block is switched off.
    pub(super) fn open(&mut self, id: &'static str, title: &str) -> Option<Opening> {
        let resolved = self.resolve(id);
        if resolved.is_off {
            self.note(id, &resolved, "");
            return None;
        }
        Some(Opening { id, text: format!("\n\n## {title}{}", paragraph(&resolved.text)), resolved })
    }

    /// `data` opens with its own blank line.
    pub(super) fn close(&mut self, Opening { id, resolved, text }: Opening, data: &str) {
        let text = text + data;
        self.note(id, &resolved, &text);
        self.sections.push(Section { id: id.into(), layer: self.layer, text });
    }

    /// For `pieces` that have records of their own. The block's covers only what opens it.
    pub(super) fn close_over(&mut self, opening: Opening, pieces: &str) {
        self.close(opening, "");
        self.sections.last_mut().into_iter().for_each(|section| section.text.push_str(pieces));
    }

    /// A block that is only its standing text.
    pub(super) fn fixed_text(&mut self, id: &'static str, title: &str) {
        if let Some(opening) = self.open(id, title).filter(|it| !it.resolved.text.is_empty()) {
            self.close(opening, "");
        }
    }

    /// A block that is left out when it has no data.
    pub(super) fn data(&mut self, id: &'static str, title: &str, data: &str) {
        if !data.is_empty()
            && let Some(opening) = self.open(id, title)
        {
            self.close(opening, &paragraph(data));
        }
    }

    /// A block that is left out when it has no data, unless somebody has written in it.
    pub(super) fn data_or_override(&mut self, id: &'static str, title: &str, data: &str) {
        match data.is_empty() && self.texts.resolve(id).is_overridden() {
            true => self.fixed_text(id, title),
            false => self.data(id, title, data),
        }
    }

    /// A block whose data is sent even if its text is switched off.
    pub(super) fn insist(&mut self, id: &'static str, title: &str, data: &str) {
        let resolved = self.resolve(id);
        let text = format!("\n\n## {title}{}", paragraph(&resolved.text));
        self.close(
            Opening { id, resolved: Resolved { is_off: false, ..resolved }, text },
            &paragraph(data),
        );
    }

    /// The text of a block that goes within another, such as a role's method.
    pub(super) fn member(&mut self, id: &str) -> String {
        let resolved = self.resolve(id);
        if resolved.is_off || !resolved.text.is_empty() {
            self.note(id, &resolved, &resolved.text);
        }
        resolved.text
    }

    pub(super) fn finish(self, sections: &mut Vec<Section>, manifest: &mut Manifest) {
        sections.extend(self.sections);
        manifest.blocks.extend(self.records);
        manifest.nudges.extend(self.nudges);
        manifest.warnings.extend(self.warnings);
        manifest.redactions += self.redactions;
    }

    fn resolve(&self, id: &str) -> Resolved {
        let mut resolved = self.texts.resolve(id);
        if resolved.is_overridden() {
            self.redactor.in_place(&mut resolved.text);
        }
        resolved
    }

    fn note(&mut self, id: &str, resolved: &Resolved, sent: &str) {
        let (state, why) = match resolved.appended_by.as_slice() {
            _ if resolved.is_off => (BlockState::Off, "switched off".into()),
            [] => (BlockState::Full, "fixed".into()),
            levels => (BlockState::Full, format!("fixed, extended by {}", levels.join(", "))),
        };
        let version = resolved.version;
        let record = BlockRecord { version, ..record(id, resolved.source, state, why, sent) };
        self.records.push(record.into());
    }
}
