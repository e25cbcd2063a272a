//! `clew workflow validate`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use clew_workflow::Fault;
use serde_json::json;

use crate::{
    diagnostic::{Diagnostic, Severity},
    document::Document,
    remote::output::count,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Workflow files, in JSON or YAML
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// Returns whether no file has an error.
pub(super) fn run(arguments: &Arguments, as_json: bool, out: &mut impl Write) -> io::Result<bool> {
    let mut all_valid = true;
    for path in &arguments.files {
        let file = Checked::file(path);
        file.print(as_json, out)?;
        all_valid &= file.is_valid();
    }
    Ok(all_valid)
}

pub(super) struct Checked {
    path: PathBuf,
    /// `None` if the file could not be read.
    pub(super) document: Option<Document>,
    /// From top to bottom.
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl Checked {
    pub(super) fn file(path: &Path) -> Self {
        let (diagnostics, document) = match Document::read(path) {
            Ok(document) => (faults(&document), Some(document)),
            Err(diagnostic) => (vec![diagnostic], None),
        };
        Self { path: path.to_owned(), document, diagnostics }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.errors() == 0
    }

    fn errors(&self) -> usize {
        self.diagnostics.iter().filter(|fault| fault.severity == Severity::Error).count()
    }

    pub(super) fn print(&self, as_json: bool, out: &mut impl Write) -> io::Result<()> {
        let file = self.path.to_string_lossy();
        if as_json {
            let faults: Vec<_> = self.diagnostics.iter().map(Diagnostic::to_json).collect();
            let report = json!({"file": file, "valid": self.is_valid(), "faults": faults});
            return writeln!(out, "{report}");
        }
        self.diagnostics.iter().try_for_each(|diagnostic| writeln!(out, "{diagnostic}"))?;
        let (errors, warnings) = (self.errors(), self.diagnostics.len() - self.errors());
        let mut summary = vec![if errors == 0 { "valid" } else { "invalid" }.to_owned()];
        summary.extend((errors > 0).then(|| count(errors, "error")));
        summary.extend((warnings > 0).then(|| count(warnings, "warning")));
        writeln!(out, "{file}: {}", summary.join(", "))
    }
}

fn faults(document: &Document) -> Vec<Diagnostic> {
    let report = clew_workflow::validate(document.value());
    let locate = |fault: &Fault| {
        document.error_at(&fault.pointer, &fault.focus, fault.code, &fault.message, &fault.fix)
    };
    let warnings =
        report.warnings.iter().map(|fault| locate(fault).with_severity(Severity::Warning));
    let mut diagnostics: Vec<_> = report.errors.iter().map(locate).chain(warnings).collect();
    diagnostics.sort_by_key(Diagnostic::position);
    diagnostics
}
