//! Replays real workflows and their recorded runs, which are kept outside the repository.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use clew_workflow::{Trace, Workflow, replay, validate};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each file of a folder, under its name without the extension.
fn read_all<T: DeserializeOwned>(folder: &Path) -> HashMap<String, T> {
    let read = |path: &Path| {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        (name, serde_json::from_slice(&fs::read(path).unwrap()).unwrap())
    };
    fs::read_dir(folder).unwrap().map(|entry| read(&entry.unwrap().path())).collect()
}

#[test]
fn real_workflows_are_valid_and_their_recorded_runs_match() {
    let Some(folder) = std::env::var_os("CLEW_COMPAT_DIR") else {
        eprintln!("Skipped: CLEW_COMPAT_DIR names no folder with workflows/ and traces/.");
        return;
    };
    let mut workflows = HashMap::new();
    for (name, definition) in read_all::<Value>(&Path::new(&folder).join("workflows")) {
        assert_eq!(validate(&definition).errors, [], "{name}");
        workflows.insert(name, Arc::new(Workflow::compile(&definition).unwrap()));
    }
    let mut steps = 0;
    for (name, trace) in read_all::<Trace>(&Path::new(&folder).join("traces")) {
        let workflow = Arc::clone(&workflows[trace.workflow.as_ref().unwrap()]);
        steps += replay(workflow, &trace).unwrap_or_else(|mismatch| panic!("{name}: {mismatch}"));
    }
    assert!(steps > 0, "the folder holds no recorded steps");
    eprintln!("{} workflows are valid, and {steps} steps match.", workflows.len());
}
