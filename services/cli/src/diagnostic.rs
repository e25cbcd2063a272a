//! A fault in a file, printed as `file:line:column` with the source around it.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
};

use clew_document::Position;
use clew_rest::printable;
use serde_json::{Value, json};

/// A directive is one long line of JSON, so only this much is shown on each side of a fault.
const CONTEXT_CHARS: usize = 40;
const MAX_MARKED_CHARS: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Severity {
    Error,
    Warning,
}

impl Severity {
    fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Diagnostic {
    pub(crate) severity: Severity,
    path: PathBuf,
    code: &'static str,
    message: String,
    fix: String,
    excerpt: Option<Box<Excerpt>>,
}

#[derive(Debug)]
struct Excerpt {
    line: usize,
    /// In characters, as editors count.
    column: usize,
    before: String,
    marked: String,
    after: String,
}

impl Diagnostic {
    pub(crate) fn error(
        path: &Path,
        code: &'static str,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        let (message, fix) = (message.into(), fix.into());
        Self { severity: Severity::Error, path: path.to_owned(), code, message, fix, excerpt: None }
    }

    pub(crate) fn with_severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Points at a range of bytes in the file's text.
    pub(crate) fn at(self, text: &str, bytes: Range<usize>) -> Self {
        let start = text.floor_char_boundary(bytes.start);
        let (head, tail) = text.split_at(start);
        let before = head.rsplit('\n').next().unwrap_or_default();
        let rest = tail.lines().next().unwrap_or_default();
        let marked = first_chars(rest, MAX_MARKED_CHARS);
        let (marked, after) =
            rest.split_at(marked.floor_char_boundary(bytes.end.saturating_sub(start)));

        let Position { line, column } = Position::of(text, start);
        let hidden = first_chars(before, column.saturating_sub(CONTEXT_CHARS + 1));
        let shown_after = first_chars(after, CONTEXT_CHARS);
        let shown_before = before.split_at(hidden.len()).1;
        let excerpt = Excerpt {
            line,
            column,
            before: format!("{}{shown_before}", if hidden.trim().is_empty() { "" } else { "…" }),
            marked: marked.to_owned(),
            after: format!(
                "{shown_after}{}",
                if shown_after.len() < after.len() { "…" } else { "" }
            ),
        };
        Self { excerpt: Some(Box::new(excerpt)), ..self }
    }

    /// Keeps the place, and leaves out the source if `is_private` says so of its line.
    pub(crate) fn hiding(mut self, is_private: impl Fn(usize) -> bool) -> Self {
        if let Some(excerpt) = self.excerpt.as_mut().filter(|excerpt| is_private(excerpt.line)) {
            [excerpt.before, excerpt.marked, excerpt.after] = ["".into(), "…".into(), "".into()];
        }
        self
    }

    pub(crate) fn to_json(&self) -> Value {
        let (line, column) = self.position().unzip();
        let Self { code, message, fix, .. } = self;
        json!({
            "severity": self.severity.name(),
            "code": code,
            "line": line,
            "column": column,
            "message": message,
            "fix": fix,
        })
    }

    /// The line and the column, if it points into the file.
    pub(crate) fn position(&self) -> Option<(usize, usize)> {
        self.excerpt.as_ref().map(|excerpt| (excerpt.line, excerpt.column))
    }
}

fn first_chars(text: &str, count: usize) -> &str {
    text.char_indices().nth(count).map_or(text, |(end, _)| text.split_at(end).0)
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some((line, column)) = self.position() {
            write!(f, ":{line}:{column}")?;
        }
        writeln!(f, ": {}[{}]: {}", self.severity.name(), self.code, printable(&self.message))?;
        if let Some(Excerpt { line, before, marked, after, .. }) = self.excerpt.as_deref() {
            writeln!(f, "{line:>6} | {}", printable(&format!("{before}{marked}{after}")))?;
            let indent = " ".repeat(before.chars().count());
            writeln!(f, "       | {indent}{}", "^".repeat(marked.chars().count().max(1)))?;
        }
        writeln!(f, "   fix: {}", printable(&self.fix))
    }
}

impl std::error::Error for Diagnostic {}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(text: &str, marked: &str) -> String {
        let start = text.find(marked).unwrap();
        let diagnostic = Diagnostic::error(Path::new("a.json"), "code", "Wrong.", "Mend it.");
        diagnostic.at(text, start..start + marked.len()).to_string()
    }

    #[test]
    fn columns_count_characters_and_lines_may_end_in_crlf() {
        let expected = "a.json:2:5: error[code]: Wrong.
     2 | шаг bad,
       |     ^^^
   fix: Mend it.
";
        assert_eq!(at("{\r\nшаг bad,\r\n}", "bad"), expected);
    }

    #[test]
    fn a_long_line_is_cut_around_the_fault() {
        let shown = at(&format!("{0}bad{0}", "x".repeat(5_000)), "bad");
        assert!(shown.starts_with("a.json:1:5001: "), "{shown}");
        assert!(shown.contains(&format!("| …{0}bad{0}…\n", "x".repeat(CONTEXT_CHARS))), "{shown}");
    }
}
