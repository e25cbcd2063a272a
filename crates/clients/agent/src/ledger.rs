//! Noticing that the model is going round in circles. Pure.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::call::Call;

const READS_BEFORE_NUDGE: u32 = 12;
const MAX_READS: u32 = 24;
const EMPTY_AGAIN: &str = "Nothing was found, as before. Use other words, or go on without it.";
const UNCHANGED: &str = "You have read this, and it has not changed. Use that copy.";
const ONLY_READING: &str =
    "You have only been reading. Get the one thing that is missing, then act or say DONE.";

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    empty_searches: HashSet<String>,
    /// A digest of each page that the model still has.
    pages: HashMap<String, [u8; 32]>,
    reads_in_a_row: u32,
}

impl Ledger {
    /// What the model is told of this call.
    pub(crate) fn review(&mut self, call: &Call, result: String) -> String {
        self.reads_in_a_row = match call {
            Call::Context(_) => self.reads_in_a_row,
            call if call.only_reads() => self.reads_in_a_row + 1,
            _ => 0,
        };
        let told = match call {
            Call::Search { pattern, path } if result.is_empty() => {
                let words = pattern.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
                let is_new = self.empty_searches.insert(format!("{path:?} {words}"));
                if is_new { "Nothing was found." } else { EMPTY_AGAIN }.into()
            }
            Call::ReadFile { path, line } if result.starts_with(|c: char| c.is_ascii_digit()) => {
                let (page, digest) =
                    (format!("{} {path}", line.unwrap_or(1)), Sha256::digest(&result).into());
                // Whoever asks a third time gets the text.
                if self.pages.remove(&page) == Some(digest) {
                    UNCHANGED.into()
                } else {
                    self.pages.insert(page, digest);
                    result
                }
            }
            _ if result.is_empty() => "There is none.".into(),
            _ => result,
        };
        let is_due = call.only_reads() && self.reads_in_a_row == READS_BEFORE_NUDGE;
        if is_due { format!("{told}\n\n{ONLY_READING}") } else { told }
    }

    pub(crate) fn has_only_read_for_too_long(&self) -> bool {
        self.reads_in_a_row >= MAX_READS
    }

    /// Once results have been trimmed, the model may no longer have what it read.
    pub(crate) fn forget_pages(&mut self) {
        self.pages.clear();
    }
}
