//! The workflows that ship with Clew, and that every tenant sees.

use clew_protocol::{Result, VersionId, WorkflowId};
use clew_store::{BuiltinVersion, Store};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::compiled::{compile, listing_of};

const SOURCES: [(&str, &str); 8] = [
    ("review-concern", include_str!("../builtin/review-concern.json")),
    ("review-panel", include_str!("../builtin/review-panel.json")),
    ("issue-to-merge", include_str!("../builtin/issue-to-merge.json")),
    ("verified-change", include_str!("../builtin/verified-change.json")),
    ("write-workflow", include_str!("../builtin/write-workflow.json")),
    ("retrospective", include_str!("../builtin/retrospective.json")),
    ("robust-task", include_str!("../builtin/robust-task.json")),
    ("quick-task", include_str!("../builtin/quick-task.json")),
];

#[derive(Debug)]
pub(crate) struct Builtin {
    pub(crate) slug: &'static str,
    pub(crate) id: WorkflowId,
    pub(crate) version: VersionId,
}

pub(crate) async fn install(store: &Store) -> Result<Vec<Builtin>> {
    let mut builtins = Vec::new();
    for (slug, source) in SOURCES {
        // Derived, so that every replica and every installation agrees on them without asking.
        let (id, version) = (derived_id(slug).into(), derived_id(source).into());
        let definition = source.as_bytes();
        let listing = listing_of(slug, &compile(definition)?)?;
        let row = BuiltinVersion { workflow: id, id: version, slug, definition, listing: &listing };
        store.install_builtin(&row).await?;
        builtins.push(Builtin { slug, id, version });
    }
    Ok(builtins)
}

fn derived_id(text: &str) -> Uuid {
    let bytes = Sha256::digest(text).first_chunk().copied().unwrap_or_default();
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

    use clew_workflow::{Sandbox, Trace, validate};

    use super::*;

    #[test]
    fn every_built_in_is_valid_with_no_warnings() {
        for (slug, source) in SOURCES {
            let report = validate(&serde_json::from_str(source).unwrap());
            assert!(report.errors.is_empty() && report.warnings.is_empty(), "{slug}: {report:#?}");
        }
    }

    /// An agent is shown the stages with its first step, so their names are short.
    #[test]
    fn every_built_in_has_an_outline() {
        for (slug, source) in SOURCES {
            let definition: serde_json::Value = serde_json::from_str(source).unwrap();
            let stages = definition.pointer("/progress/nodes").and_then(|it| it.as_array());
            for stage in stages.unwrap_or_else(|| panic!("{slug} has no outline")) {
                let label = stage.get("label").unwrap().as_str().unwrap();
                assert!(label.len() <= 12, "{slug}: {label}");
            }
        }
    }

    #[test]
    fn every_built_in_replays_its_recorded_runs() {
        let mut replayed = BTreeSet::new();
        let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("builtin/traces");
        for entry in fs::read_dir(traces).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            let (slug, source) =
                SOURCES.into_iter().find(|(slug, _)| name.starts_with(slug)).unwrap();
            let text = fs::read_to_string(&path).unwrap();
            assert!(!text.contains("UNDEFINED_VARIABLE"), "{name} shows an undefined variable");

            let trace: Trace = serde_json::from_str(&text).unwrap();
            let compiled = |source: &str| Arc::new(compile(source.as_bytes()).unwrap());
            let sandbox =
                SOURCES.iter().fold(Sandbox::new(compiled(source)), |sandbox, (slug, it)| {
                    sandbox.with_subgraph(&format!("clew/{slug}"), compiled(it))
                });
            let steps =
                sandbox.replay(&trace).unwrap_or_else(|mismatch| panic!("{name}: {mismatch}"));
            assert!(steps > 0, "{name} is empty");
            replayed.insert(slug);
        }
        assert_eq!(replayed.len(), SOURCES.len());
    }

    /// Stored runs name their workflow by this id.
    #[test]
    fn a_built_in_keeps_its_id() {
        assert_eq!(derived_id("quick-task").to_string(), "b878fe66-79dc-8bca-9d5f-70dc41c7a677");
    }
}
