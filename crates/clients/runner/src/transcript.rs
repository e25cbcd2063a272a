//! A claim's output on its way to the server: in whole lines, redacted and bounded. Pure.

use std::collections::VecDeque;

use clew_briefing::Redactor;
use clew_protocol::OutputPiece;

const PIECE_BYTES: usize = OutputPiece::MAX_BYTES;
/// What the server keeps. Of more than that, only the end is worth sending.
const WAITING_BYTES: usize = 256 * 1024;
const LINE_BYTES: usize = 16 * 1024;
const LAST_LINES: usize = 10;

/// Makes lines of one stream's bytes.
#[derive(Default)]
pub(crate) struct Lines {
    open: Vec<u8>,
}

impl Lines {
    /// A long line is held to twice its limit, so that a secret across the limit is still found.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut whole = Vec::new();
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.open.extend(part.iter().take(2 * LINE_BYTES - self.open.len()));
            if part.ends_with(b"\n") {
                whole.extend(self.finish());
            }
        }
        whole
    }

    pub(crate) fn finish(&mut self) -> Option<String> {
        let line = Some(std::mem::take(&mut self.open)).filter(|line| !line.is_empty())?;
        Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into())
    }
}

pub(crate) struct Transcript {
    redactor: Redactor,
    is_in_private_key: bool,
    waiting: VecDeque<String>,
    waiting_bytes: usize,
    left_out: usize,
    /// It is sent unchanged until the server has it, since it may have it already.
    piece: String,
    offset: i64,
    last_lines: VecDeque<String>,
}

impl Transcript {
    /// That can be waiting at once, with the one in flight.
    pub(crate) const MOST_PIECES: usize = WAITING_BYTES.div_ceil(PIECE_BYTES - LINE_BYTES) + 1;

    pub(crate) fn new(redactor: Redactor) -> Self {
        let (waiting, piece, last_lines) = Default::default();
        Self {
            redactor,
            is_in_private_key: false,
            waiting,
            waiting_bytes: 0,
            left_out: 0,
            piece,
            offset: 0,
            last_lines,
        }
    }

    pub(crate) fn redacted(&self, text: &str) -> String {
        self.redactor.text(text).into()
    }

    pub(crate) fn add(&mut self, line: &str) {
        // The redactor knows a key by its first line, and here it sees one line at a time.
        if self.is_in_private_key && line.split_whitespace().any(is_of_a_key) {
            return;
        }
        let marks = |word| line.contains(word) && line.contains("PRIVATE KEY");
        self.is_in_private_key = !marks("-----END")
            && (marks("-----BEGIN") || self.is_in_private_key && !line.contains("-----END"));
        let mut line = self.redacted(line);
        if line.len() > LINE_BYTES {
            line.truncate(line.floor_char_boundary(LINE_BYTES));
            line += " [cut]";
        }
        self.last_lines.push_back(line.clone());
        self.last_lines.drain(..self.last_lines.len().saturating_sub(LAST_LINES));
        self.waiting_bytes += line.len() + 1;
        self.waiting.push_back(line);
        while self.waiting_bytes > WAITING_BYTES && self.take_line().is_some() {
            self.left_out += 1;
        }
    }

    fn take_line(&mut self) -> Option<String> {
        self.waiting.pop_front().inspect(|line| self.waiting_bytes -= line.len() + 1)
    }

    /// The next to send.
    pub(crate) fn piece(&mut self) -> Option<OutputPiece> {
        if self.piece.is_empty() {
            if self.left_out > 0 {
                self.piece =
                    format!("[{} lines are left out]\n", std::mem::take(&mut self.left_out));
            }
            while self.waiting.front().is_some_and(|it| self.piece.len() + it.len() < PIECE_BYTES) {
                let line = self.take_line()?;
                self.piece.extend([&line, "\n"]);
            }
        }
        (!self.piece.is_empty())
            .then(|| OutputPiece { offset: self.offset, text: self.piece.clone() })
    }

    pub(crate) fn piece_is_stored(&mut self) {
        self.offset += std::mem::take(&mut self.piece).len() as i64;
    }

    pub(crate) fn last_lines(&self) -> impl Iterator<Item = &str> {
        self.last_lines.iter().map(String::as_str)
    }
}

/// Only base64 is dropped, so that a key which never ends does not swallow all that follows.
fn is_of_a_key(word: &str) -> bool {
    let is_base64 = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    is_base64 && (word.len() >= 16 || word.ends_with('='))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use clew_briefing::Patterns;

    use super::*;

    fn transcript() -> Transcript {
        let patterns = Patterns::new(&["open-sesame".into()], &[]);
        Transcript::new(Redactor::new(Arc::new(patterns), "key"))
    }

    fn sent(transcript: &mut Transcript) -> String {
        let mut all = String::new();
        while let Some(OutputPiece { offset, text }) = transcript.piece() {
            assert!(offset == all.len() as i64 && text.len() <= PIECE_BYTES);
            all += &text;
            transcript.piece_is_stored();
        }
        all
    }

    #[test]
    fn a_secret_is_found_across_writes_lines_and_the_cut() {
        let (mut lines, mut transcript) = (Lines::default(), transcript());
        let long = format!("{}open-sesame{}\n", ".".repeat(LINE_BYTES - 6), "é".repeat(LINE_BYTES));
        let key =
            "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG\nQQ==\n-----END PRIVATE KEY-----\n";
        for write in ["say open-", "sesame\r\n", &long, key, "MIIisNoKeyAnyLongerAtAll\nlast"] {
            lines.push(write.as_bytes()).iter().for_each(|line| transcript.add(line));
        }
        transcript.add(&lines.finish().unwrap());
        let all = sent(&mut transcript);
        assert!(all.starts_with("say [REDACTED:") && all.contains(" [cut]\n"));
        assert!(["open-", "MIIEvQ", "QQ=="].iter().all(|secret| !all.contains(secret)));
        assert!(all.ends_with("MIIisNoKeyAnyLongerAtAll\nlast\n"));
    }

    #[test]
    fn a_flood_keeps_its_end_and_a_piece_in_flight_never_changes() {
        let mut transcript = transcript();
        transcript.add("first");
        assert_eq!(transcript.piece().unwrap().text, "first\n");
        (0..5_000).for_each(|number| transcript.add(&format!("{number:.>99}")));
        assert_eq!(transcript.piece().unwrap().text, "first\n");
        let all = sent(&mut transcript);
        assert!(all.starts_with("first\n[2379 lines are left out]\n") && all.ends_with(".4999\n"));
    }
}
