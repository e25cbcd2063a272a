//! A trigger's file, checked as the server would, with each fault at its line.

use std::{env, path::Path};

use clew_protocol::{TriggerName, TriggerSettings};
use clew_workflow::{Fault, Focus};

use crate::{
    diagnostic::{Diagnostic, Severity},
    document::Document,
};

const SECRET: &str = "/on/secret";

pub(super) struct TriggerFile {
    pub(super) document: Document,
    pub(super) name: TriggerName,
    /// With the secret, if the environment has it.
    pub(super) settings: TriggerSettings,
}

impl TriggerFile {
    /// `None` if any of the findings is an error.
    pub(super) fn read(path: &Path, findings: &mut Vec<Diagnostic>) -> Option<Self> {
        let document = Document::read(path).map_err(|error| findings.push(error)).ok()?;
        let (saved, report) = clew_trigger::read(document.value());
        let at =
            |it: &Fault| fault(&document, (&it.pointer, &it.focus), it.code, &it.message, &it.fix);
        findings.extend(report.errors.iter().map(at));
        findings.extend(report.warnings.iter().map(|it| at(it).with_severity(Severity::Warning)));
        let (mut settings, name) = saved.map(|saved| (saved.settings, saved.name))?;

        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.map_or_else(|| stem.to_lowercase().replace([' ', '_'], "-").parse(), Ok);
        let name = name.map_err(|problem| {
            let fix = "Rename the file, or give it a \"name\".";
            findings.push(Diagnostic::error(path, "invalid-name", problem.message, fix));
        });
        if settings.on.secret.is_some() {
            let message = "Whoever reads this file can forge the trigger's events.";
            let fix = "Write \"secretEnv\", with the name of an environment variable that has the secret.";
            let warning = fault(&document, (SECRET, &Focus::Key), "secret-in-file", message, fix);
            findings.push(warning.with_severity(Severity::Warning));
        }
        let from_environment = settings.on.secret_env.as_ref().and_then(|name| env::var(name).ok());
        settings.on.secret =
            from_environment.filter(|it| !it.trim().is_empty()).or(settings.on.secret);
        Some(Self { document, name: name.ok()?, settings })
    }

    /// What the server has said, at the JSON pointer with which that starts.
    pub(super) fn refusal(&self, detail: &str) -> Diagnostic {
        let placed = detail.split_once(": ").filter(|_| detail.starts_with('/'));
        let (pointer, said) = placed.unwrap_or(("", detail));
        let (cause, fix) = clew_trigger::cause_and_fix(said);
        let fix = match (&self.settings.on.secret_env, pointer) {
            (Some(name), SECRET) => format!("Set {name} to the one that the provider has."),
            (None, SECRET) => {
                "Write \"secretEnv\", with the name of an environment variable that has it.".into()
            }
            _ => fix.into(),
        };
        fault(&self.document, (pointer, &Focus::Value), "refused", cause, &fix)
    }
}

/// It never shows a line that has the secret.
fn fault(
    document: &Document,
    (pointer, focus): (&str, &Focus),
    code: &'static str,
    message: &str,
    fix: &str,
) -> Diagnostic {
    let secret = document
        .value()
        .pointer(SECRET)
        .and_then(|_| document.error_at(SECRET, &Focus::Value, code, message, fix).position());
    let fault = document.error_at(pointer, focus, code, message, fix);
    fault.hiding(|line| secret.is_some_and(|(of_secret, _)| of_secret == line))
}
