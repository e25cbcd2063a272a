//! What keeps a definition from being saved: the language's rules, and the library's own.

use std::ops::RangeInclusive;

use clew_protocol::{Actor, Result, check_slug, excerpt};
use clew_runtime::offload;
use clew_workflow::{Fault, Focus, Report, Workflow, validate};
use serde::Serialize;
use serde_json::Value;

use crate::Library;

pub const SLUG_LENGTH: RangeInclusive<usize> = 4..=80;
/// Of errors, and of warnings. The counts tell of the rest.
const MAX_FAULTS_SHOWN: usize = 50;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    pub valid: bool,
    pub error_count: usize,
    pub warning_count: usize,
    pub errors: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

/// A definition, with what is wrong with it.
pub(crate) struct Checked {
    pub(crate) definition: Value,
    pub(crate) validation: Validation,
    /// Only if it is valid.
    pub(crate) workflow: Option<Workflow>,
}

impl Library {
    /// Which playbooks are readable depends on who asks.
    pub(crate) async fn check(&self, actor: Actor, definition: Value) -> Result<Checked> {
        let read = move || (validate(&definition), Workflow::compile(&definition).ok(), definition);
        let (Report { mut errors, mut warnings }, workflow, definition) = offload(read).await?;
        if let Some(workflow) = &workflow {
            if let Some(unfit) = unfit_slug(&definition) {
                // It says all that the format's own rule for slugs does.
                errors.retain(|it| it.pointer != unfit.pointer);
                errors.push(unfit);
            }
            let unreadable = self.unreadable_playbooks(actor, workflow).await?;
            errors.extend(unreadable.into_iter().map(unreadable_playbook));
        }
        let (error_count, warning_count) = (errors.len(), warnings.len());
        errors.truncate(MAX_FAULTS_SHOWN);
        warnings.truncate(MAX_FAULTS_SHOWN);
        let valid = error_count == 0;
        let validation = Validation { valid, error_count, warning_count, errors, warnings };
        Ok(Checked { definition, validation, workflow: workflow.filter(|_| valid) })
    }
}

fn unfit_slug(definition: &Value) -> Option<Fault> {
    let problem = check_slug("slug", definition.get("slug")?.as_str()?, SLUG_LENGTH).err()?;
    Some(fault("unfit-slug", "/slug", problem.message, "Change it, or leave it out."))
}

fn unreadable_playbook(name: &str) -> Fault {
    let name = excerpt(name, 130);
    let message = format!("The workflow includes the playbook '{name}', which you cannot read.");
    let fix = "Save it with `save-playbook`, or have its owner make it public.";
    fault("unreadable-playbook", "/nodes", message, fix)
}

fn fault(code: &'static str, pointer: &str, message: String, fix: &str) -> Fault {
    let (pointer, fix) = (pointer.into(), fix.into());
    Fault { code, pointer, node_id: None, message, fix, focus: Focus::Value }
}
