//! The JSON Schema for editors, held against the validator.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use clew_workflow::validate;
use serde_json::{Value, json};

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../../../docs/workflow.schema.json")).unwrap()
}

fn workflows_in(folder: &Path) -> Vec<(PathBuf, Value)> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: &Path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    files.filter(|path| path.is_file()).map(|path| (path.clone(), read(&path))).collect()
}

fn with_node(node: Value) -> Value {
    json!({
        "$schema": "workflow.schema.json",
        "metadata": {"name": "One", "description": "One node", "version": "1.0.0"},
        "nodes": [
            {"id": "start", "type": "start", "connections": {"default": "it"}},
            node,
            {"id": "end", "type": "end"},
        ],
    })
}

#[test]
fn real_workflows_fit_it() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let mut workflows = workflows_in(Path::new("../../domain/library/builtin"));
    assert!(!workflows.is_empty());
    if let Some(folder) = std::env::var_os("CLEW_COMPAT_DIR") {
        workflows.extend(workflows_in(&Path::new(&folder).join("workflows")));
    }
    for (path, workflow) in workflows {
        if let Err(error) = validator.validate(&workflow) {
            panic!("{}: {}: {error}", path.display(), error.instance_path());
        }
    }
}

#[test]
fn it_agrees_with_the_validator_on_a_nodes_shape() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let lock =
        json!({"id": "it", "type": "lock", "reason": "Why", "connections": {"unlocked": "end"}});
    let changes = [
        ("metadata", json!({}), true),
        ("reason", json!(1), false),
        ("raeson", json!("Why"), false),
        ("type", json!("lokc"), false),
        ("type", json!("teleport"), false),
        ("connections", json!({"default": "end"}), false),
    ];
    for (field, value, is_valid) in changes {
        let mut workflow = with_node(lock.clone());
        workflow["nodes"][1][field] = value;
        let verdicts = (validator.is_valid(&workflow), validate(&workflow).is_valid());
        assert_eq!(verdicts, (is_valid, is_valid), "{}", workflow["nodes"][1]);
    }
}

/// The validator lists what it knows when it meets something that it does not.
fn known_to_the_validator(node: Value, code: &str) -> BTreeSet<String> {
    let report = validate(&with_node(node));
    let fault = report.errors.iter().chain(&report.warnings).find(|fault| fault.code == code);
    let (_, names) = fault.unwrap().fix.split_once("one of: ").unwrap();
    names.trim_end_matches('.').split(", ").map(String::from).collect()
}

#[test]
fn it_has_each_node_type_and_field_that_the_validator_knows() {
    let definitions = &schema()["$defs"];
    let fields_of = |name: &str| definitions[name]["properties"].as_object().unwrap().keys();
    for kind in known_to_the_validator(json!({"id": "it", "type": "?????"}), "unknown-node-type") {
        let node = json!({"id": "it", "type": kind, "?????": 1});
        let published = fields_of("node").chain(fields_of(&kind)).cloned().collect();
        assert_eq!(known_to_the_validator(node, "unknown-field"), published, "{kind}");
    }
}
