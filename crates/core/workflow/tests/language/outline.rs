//! The rules of the `progress` section.

use serde_json::json;

use crate::support::{Flow, With, ask, ask_with, compare, flow};

/// Two blocks, with a return from the second to the first.
fn outlined() -> Flow {
    let draft =
        ask_with("draft", json!({"globalInputs": ["progress_draft_outcome"]})).with(json!({
            "progressNodeId": "write",
            "connectionLabels": {"success": "Drafted"},
            "progressActiveLabel": "Drafting",
        }));
    let review = ask("review", json!({"ok": {"type": "boolean"}})).with(json!({
        "progressNodeId": "check",
        "cases": [{"when": compare("review.ok", "eq", json!(false)), "output": "redo"}],
        "connections": {"redo": "draft"},
        "connectionLabels": {
            "redo": {"label": "Redo", "cycle": {"cause": "Faults", "exit": "None are left"}},
        },
    }));
    flow([draft, review])
        .current()
        .text("progress_draft_outcome", "")
        .set("/nodes/0/progressNodeId", json!("write"))
        .set("/nodes/3/progressNodeId", json!("check"))
        .set("/progress", json!({"title": "Essay", "facts": [{"label": "Run", "value": "{{executionId}}"}], "nodes": [
            {
                "id": "write",
                "label": "Write",
                "content": {"summary": "Draft it", "outcome": "{{progress_draft_outcome}}"},
                "connections": {"default": "check"},
            },
            {
                "id": "check",
                "label": "Check",
                "content": {"summary": "Review it"},
                "list": {"items": "review.items", "indexBase": 0},
            },
        ]}))
}

#[test]
fn a_sound_outline_has_no_faults() {
    assert_eq!(outlined().warnings(), [""; 0]);
}

#[test]
fn every_node_belongs_to_a_block_and_every_block_has_nodes_and_a_summary() {
    assert_eq!(outlined().without("/nodes/3/progressNodeId").errors(), ["unowned-node"]);
    assert_eq!(
        outlined().set("/nodes/3/progressNodeId", json!("chekc")).errors(),
        ["unknown-block"]
    );
    assert_eq!(outlined().without("/progress/nodes/1/content").errors(), ["empty-description"]);
    let merged = outlined()
        .set("/nodes/2/progressNodeId", json!("write"))
        .set("/nodes/3/progressNodeId", json!("write"));
    assert_eq!(merged.errors(), ["empty-block"]);
}

#[test]
fn connections_between_blocks_are_explained() {
    assert_eq!(outlined().without("/nodes/1/connectionLabels").errors(), ["unlabeled-edge"]);
    assert_eq!(
        outlined().set("/nodes/2/connectionLabels/redo", json!("Redo")).errors(),
        ["unexplained-cycle"]
    );
    assert_eq!(
        outlined().set("/nodes/1/connections/success", json!("draft")).errors(),
        ["unconnected-block"]
    );
}

#[test]
fn an_outcome_is_shown_once_on_the_block_that_writes_it() {
    let shown_twice =
        outlined().set("/progress/nodes/1/content/next", json!("{{progress_draft_outcome}}"));
    assert_eq!(shown_twice.errors(), ["outcome-duplicate"]);
    assert_eq!(
        shown_twice.without("/progress/nodes/0/content/outcome").errors(),
        ["outcome-unowned"]
    );
}
