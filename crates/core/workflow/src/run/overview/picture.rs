//! An overview drawn as a column of blocks. It is SVG, so that the reader's own fonts show any
//! script.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Serialize;

use crate::{definition::Attachment, template::Escape, text::clip};

const WIDTH: usize = 720;
const HEADING_HEIGHT: usize = 64;
const ROW_HEIGHT: usize = 72;

/// Its texts are whole until it is drawn, so that a host can still find a secret in them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Picture {
    pub(super) title: String,
    pub(super) rows: Vec<Row>,
    pub(super) ending: Option<&'static str>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Row {
    pub(super) status: BlockStatus,
    pub(super) label: String,
    pub(super) summary: String,
    /// How many items of its list are done, and how many there are.
    pub(super) count: Option<(usize, usize)>,
}

impl Picture {
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let rows = self.rows.iter_mut().flat_map(|row| [&mut row.label, &mut row.summary]);
        rows.chain([&mut self.title])
    }

    /// For a run whose work did not succeed. Having been in a block is then no sign that it is done.
    pub fn cut_short(&mut self, how: &'static str) {
        self.ending = Some(how);
    }

    pub fn svg(&self) -> String {
        let height = HEADING_HEIGHT + ROW_HEIGHT * self.rows.len() + 12;
        let ending = self.ending.map(|how| format!("{how}: ")).unwrap_or_default();
        let title = text(&(ending + &self.title), 55);
        let rows = self.rows.iter().enumerate();
        let rows: String = rows.map(|it| row(it, self.ending.is_some())).collect();
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif">
<rect width="100%" height="100%" fill="white"/>
<text x="24" y="40" font-size="20" font-weight="bold">{title}</text>
{rows}</svg>
"#
        )
    }

    pub fn draw(&self) -> Attachment {
        Attachment {
            // Chats take only raster formats as photos.
            is_image: false,
            base64: BASE64_STANDARD.encode(self.svg()),
            filename: "progress.svg".to_owned(),
            mime_type: "image/svg+xml".to_owned(),
        }
    }
}

fn row((index, block): (usize, &Row), is_cut_short: bool) -> String {
    let (mark, fill, line) = match block.status {
        BlockStatus::Done if is_cut_short => ("•", "#e8eaed", "#3c4043"),
        BlockStatus::Done => ("✓", "#e6f4ea", "#1e7e34"),
        BlockStatus::Current => ("→", "#e8f0fe", "#1a56db"),
        BlockStatus::Pending => ("○", "#f8f9fa", "#80868b"),
    };
    let count = block.count.map(|(done, total)| format!(" ({done} of {total})"));
    let (label, count) = (text(&block.label, 55), count.unwrap_or_default());
    let summary = text(&block.summary, 80);
    let (top, width) = (HEADING_HEIGHT + ROW_HEIGHT * index, WIDTH - 48);
    format!(
        r#"<g transform="translate(24 {top})">
<rect width="{width}" height="60" rx="8" fill="{fill}" stroke="{line}"/>
<text x="16" y="38" font-size="20" fill="{line}">{mark}</text>
<text x="48" y="26" font-size="15" font-weight="bold">{label}{count}</text>
<text x="48" y="46" font-size="13">{summary}</text>
</g>
"#
    )
}

/// One line that XML can hold.
fn text(text: &str, max_chars: usize) -> String {
    let is_unfit = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    Escape::Html.apply(&clip(text, max_chars).replace(is_unfit, " ")).into_owned()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BlockStatus {
    Done,
    Current,
    Pending,
}
