//! What an agent keeps between runs: a thread's notes, and the person's profile.

use clew_protocol::{Code, MemoryOperation, MemoryTarget, MemoryVerb, Problem, Result};

use crate::{Redactor, injection::any_sign, text::one_line};

const MAX_OPERATIONS: usize = 50;
const MAX_TEXT_CHARS: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub notes: Vec<String>,
    pub profile: Vec<String>,
    /// Each rises with every write.
    pub notes_revision: i64,
    pub profile_revision: i64,
    pub is_withheld: bool,
}

impl Memory {
    /// For a hosted agent, which neither reads nor keeps a person's memory.
    pub fn withheld() -> Self {
        Self { is_withheld: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.notes.is_empty() && self.profile.is_empty()
    }

    pub fn revisions(&self) -> (i64, i64) {
        (self.notes_revision, self.profile_revision)
    }

    /// In characters.
    pub fn cap(target: MemoryTarget) -> usize {
        match target {
            MemoryTarget::Memory => 2_200,
            MemoryTarget::User => 1_375,
        }
    }

    pub fn used(entries: &[String]) -> usize {
        entries.iter().map(|entry| entry.chars().count()).sum()
    }
}

/// The entries after all of the operations. Only the result has to fit, so one call can make room
/// and use it. A refusal lists the entries as they still are.
pub fn revise(
    target: MemoryTarget,
    before: &[String],
    operations: &[MemoryOperation],
    redactor: &Redactor,
) -> Result<Vec<String>> {
    let refuse = |code, why: String| {
        let now = if before.is_empty() { "It is empty." } else { "It holds these entries:" };
        Problem::new(code, format!("{why} Nothing was changed. {now}"))
            .with_details(before.to_vec())
    };
    if !(1..=MAX_OPERATIONS).contains(&operations.len()) {
        return Err(refuse(
            Code::InvalidInput,
            format!("Send 1 to {MAX_OPERATIONS} `operations`."),
        ));
    }
    let mut entries = before.to_vec();
    for (at, operation) in operations.iter().enumerate() {
        apply(&mut entries, operation, redactor)
            .map_err(|why| refuse(Code::InvalidInput, format!("`operations[{at}]`: {why}.")))?;
    }
    let (used, cap) = (Memory::used(&entries), Memory::cap(target));
    if used > cap {
        let why = format!(
            "That would make {used} characters, and the limit is {cap}. Shorten or remove entries \
             in the same call."
        );
        return Err(refuse(Code::LimitExceeded, why));
    }
    Ok(entries)
}

fn apply(
    entries: &mut Vec<String>,
    MemoryOperation { op, text, old }: &MemoryOperation,
    redactor: &Redactor,
) -> Result<(), String> {
    let mut at = entries.len();
    if *op != MemoryVerb::Add {
        at = find(entries, &one_line(old.as_deref().unwrap_or_default(), MAX_TEXT_CHARS))?;
        entries.remove(at);
    }
    if *op != MemoryVerb::Remove {
        let text = text.as_deref().unwrap_or_default();
        if text.chars().nth(MAX_TEXT_CHARS).is_some() {
            return Err("`text` is far past the limit. Keep one short fact in each entry".into());
        }
        let text = one_line(&redactor.text(text), usize::MAX);
        match any_sign(&text) {
            _ if text.is_empty() => return Err("`text` is missing".into()),
            Some(sign) => return Err(format!("`text` {sign}. Save a fact, not an order")),
            None if entries.contains(&text) => {}
            None => entries.insert(at, text),
        }
    }
    Ok(())
}

fn find(entries: &[String], old: &str) -> Result<usize, String> {
    let mut holding = entries.iter().enumerate().filter(|(_, entry)| entry.contains(old));
    match (entries.iter().position(|entry| entry == old), holding.next(), holding.next()) {
        _ if old.is_empty() => Err("`old` is missing. Quote a part of the entry".into()),
        (Some(at), ..) | (None, Some((at, _)), None) => Ok(at),
        (None, None, _) => Err("no entry holds `old`".into()),
        _ => Err("several entries hold `old`. Quote more of the one that you mean".into()),
    }
}
