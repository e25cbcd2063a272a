//! Why a file has no value.

use std::ops::Range;

use clew_workflow::limits::MAX_JSON_DEPTH;

use crate::{Position, UnkeepableNumber};

#[derive(Debug, PartialEq, Eq)]
pub struct Flaw {
    /// A stable name for the kind of flaw, in kebab case.
    pub code: &'static str,
    pub message: String,
    pub fix: &'static str,
    pub bytes: Range<usize>,
}

impl Flaw {
    pub(crate) fn new(
        code: &'static str,
        bytes: Range<usize>,
        message: impl Into<String>,
        fix: &'static str,
    ) -> Self {
        Self { code, message: message.into(), fix, bytes }
    }

    pub(crate) fn empty() -> Self {
        Self::new("empty-file", 0..0, "The file is empty.", "Write one object in it.")
    }

    pub(crate) fn too_deep(bytes: Range<usize>) -> Self {
        let message = format!("The file nests deeper than the limit of {MAX_JSON_DEPTH} levels.");
        Self::new("too-deep", bytes, message, "Flatten it.")
    }

    pub(crate) fn unkeepable(bytes: Range<usize>, key: &str) -> Self {
        let message = UnkeepableNumber::at(key).cause();
        Self::new("invalid-number", bytes, message, "Put quotes around it, to keep it as text.")
    }

    pub(crate) fn not_finite(bytes: Range<usize>) -> Self {
        let fix = "Write a finite number, or put quotes around it if it is text.";
        Self::new("invalid-number", bytes, "This number is too large, or is none.", fix)
    }
}

/// A flaw, with the text that it points into.
#[derive(Debug, derive_more::Display)]
#[display("{}: {} Fix: {}", Position::of(text, flaw.bytes.start), flaw.message, flaw.fix)]
pub struct Unreadable {
    pub text: String,
    pub flaw: Flaw,
}

impl std::error::Error for Unreadable {}
