//! The folders are layers, and a crate depends on none above its own.

use std::{path::Path, process::Command};

use serde_json::{Value, json};

/// From the top.
const LAYERS: [&str; 5] =
    ["services", "crates/clients", "crates/domain", "crates/infra", "crates/core"];
/// These stand outside the product, and may use any of it.
const OUTSIDE: [&str; 3] = ["bench", "fuzz", "tests"];

fn workspace() -> Value {
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1"];
    serde_json::from_slice(&Command::new(env!("CARGO")).args(arguments).output().unwrap().stdout)
        .unwrap()
}

fn upward_arrows(workspace: &Value) -> Vec<String> {
    let depth = |path: &Value| {
        let root = workspace["workspace_root"].as_str().unwrap();
        let path = Path::new(path.as_str()?).strip_prefix(root).unwrap();
        let place = OUTSIDE.iter().chain(&LAYERS).position(|folder| path.starts_with(folder));
        Some(place.unwrap_or_else(|| panic!("{} is in no layer", path.display())))
    };
    let mut arrows = Vec::new();
    for from in workspace["packages"].as_array().unwrap() {
        let own = depth(&from["manifest_path"]).unwrap();
        for to in from["dependencies"].as_array().unwrap() {
            if depth(&to["path"]).is_some_and(|theirs| theirs < own) {
                arrows.push(format!("{} -> {}", from["name"], to["name"]).replace('"', ""));
            }
        }
    }
    arrows
}

#[test]
fn no_arrow_points_up() {
    assert_eq!(upward_arrows(&workspace()), [""; 0]);
}

#[test]
fn an_arrow_that_points_up_is_found() {
    let mut workspace = workspace();
    let path = format!("{}/crates/domain/identity", workspace["workspace_root"].as_str().unwrap());
    let mut packages = workspace["packages"].as_array_mut().unwrap().iter_mut();
    let store = packages.find(|package| package["name"] == "clew-store").unwrap();
    store["dependencies"] = json!([{"name": "clew-identity", "path": path}]);
    assert_eq!(upward_arrows(&workspace), ["clew-store -> clew-identity"]);
}
