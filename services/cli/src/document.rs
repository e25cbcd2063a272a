//! An author's file, read from disk, and the faults that point into it.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use clew_document::{Syntax, Unreadable};
use clew_workflow::{Focus, limits::MAX_DEFINITION_BYTES};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::diagnostic::Diagnostic;

/// Far more than any valid file takes, however it is indented.
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug)]
pub(crate) struct Document {
    path: PathBuf,
    source: clew_document::Document,
    value: Value,
}

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self, Diagnostic> {
        let source = clew_document::Document::read(&read_bytes(path)?, Syntax::of_path(path));
        let source = source.map_err(|error| unreadable(path, error))?;
        Ok(Self { path: path.to_owned(), value: source.to_value(), source })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The text to upload and its media type. JSON with no comments loses only its white space by
    /// being sent on one line, which it is if that could take it past the limit of a request.
    pub(crate) fn upload(&self) -> (String, &'static str) {
        let text = self.source.text();
        match self.source.syntax() {
            Syntax::Yaml => (text.into(), "application/yaml"),
            Syntax::Json if text.len() > MAX_DEFINITION_BYTES && self.source.is_plain_json() => {
                (self.value.to_string(), "application/json")
            }
            Syntax::Json => (text.into(), "application/json"),
        }
    }

    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    pub(crate) fn deserialize<T: DeserializeOwned>(&self, fix: &str) -> Result<T, Diagnostic> {
        serde_path_to_error::deserialize(&self.value).map_err(|error| {
            let step = |segment: &Segment| match segment {
                Segment::Seq { index } => format!("/{index}"),
                key => format!("/{key}"),
            };
            let pointer: String = error.path().iter().map(step).collect();
            let message = format!("The file has the wrong shape: {}.", error.inner());
            self.error_at(&pointer, &Focus::Value, "wrong-shape", &message, fix)
        })
    }

    /// An error at the value that a JSON pointer names.
    pub(crate) fn error_at(
        &self,
        pointer: &str,
        focus: &Focus,
        code: &'static str,
        message: &str,
        fix: &str,
    ) -> Diagnostic {
        Diagnostic::error(&self.path, code, message, fix)
            .at(self.source.text(), self.source.find(pointer, focus))
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String, Diagnostic> {
    clew_document::decode(&read_bytes(path)?).map_err(|error| unreadable(path, error))
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Diagnostic> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            let message = format!("The file cannot be read: {error}.");
            let fix = "Check the path and its permissions.";
            Diagnostic::error(path, "unreadable-file", message, fix)
        })?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("The file is larger than the limit of {} MiB.", MAX_FILE_BYTES >> 20);
        return Err(Diagnostic::error(path, "too-large", message, "Split it."));
    }
    Ok(bytes)
}

fn unreadable(path: &Path, Unreadable { text, flaw }: Unreadable) -> Diagnostic {
    Diagnostic::error(path, flaw.code, flaw.message, flaw.fix).at(&text, flaw.bytes)
}
