//! What a command prints: JSON for scripts, or lines for people.

use std::io::{self, Write};

use clew_protocol::DisplayStatus;
use clew_rest::printable;
use serde::Serialize;
use serde_json::{Value, json};

/// One long cell must not push all the other rows apart.
const MAX_PADDING: usize = 80;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    pub(crate) is_json: bool,
}

impl Output {
    /// Prints `value` as one line of JSON, or else `text`.
    pub(crate) fn show(self, value: &impl Serialize, text: impl AsRef<str>) -> io::Result<()> {
        let mut out = io::stdout().lock();
        match self.is_json {
            true => writeln!(out, "{}", serde_json::to_string(value)?),
            false => {
                text.as_ref().lines().try_for_each(|line| writeln!(out, "{}", printable(line)))
            }
        }
    }

    /// Prints `items` as a JSON array, or else one `row` for each.
    pub(crate) fn table<T: Serialize, const N: usize>(
        self,
        items: &[T],
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> io::Result<()> {
        let rows = [headings.map(String::from)].into_iter().chain(items.iter().map(row));
        self.show(&items, align(rows.map(|row| row.map(|cell| printable(&cell))).collect()))
    }
}

fn align<const N: usize>(rows: Vec<[String; N]>) -> String {
    let mut widths = [0; N];
    for row in &rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = cell.chars().count().clamp(*width, MAX_PADDING);
        }
    }
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        format!("{}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A line for each fact that there is, after its name.
pub(crate) fn facts<'a>(all: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    all.into_iter().filter_map(|(name, fact)| Some(format!("{name:11}{}\n", fact?))).collect()
}

/// One field of an object, for a table.
pub(crate) fn cell(object: &Value, field: &str) -> String {
    match object.get(field) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
    }
}

pub(crate) fn word(status: DisplayStatus) -> String {
    json!(status).as_str().unwrap_or_default().into()
}

/// What follows "The run", for one that has ended.
pub(crate) fn how_it_ended(status: DisplayStatus) -> String {
    match status {
        DisplayStatus::Failed => "has failed".into(),
        status => format!("is {}", word(status)),
    }
}

/// `1 step`, `2 steps`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_as_wide_as_their_longest_cell() {
        let rows = [["ID", "NOTE"], ["первый", ""], ["2", "done"]];
        let table = align(rows.map(|row| row.map(String::from)).into());
        assert_eq!(table, "ID      NOTE\nпервый\n2       done\n");
    }
}
