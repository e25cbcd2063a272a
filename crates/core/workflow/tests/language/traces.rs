use clew_workflow::{Difference, Trace, replay};
use serde_json::{Value, json};

use crate::support::{Flow, With, ask, ask_with, flow, say, teleport};

fn greeter() -> Flow {
    let greet = say("greet", "Run {{executionId}}\nHello, {{name}}.\nNow {{task}}.").then("end");
    flow([ask("ask", json!({"name": {"type": "string"}})), greet, teleport("redo")])
}

fn trace(trace: Value) -> Trace {
    serde_json::from_value(trace).unwrap()
}

fn difference(flow: &Flow, value: Value) -> Difference {
    replay(flow.compile(), &trace(value)).unwrap_err().difference
}

#[test]
fn a_run_is_recorded_from_its_answers_and_then_replays() {
    let answers = trace(json!({"task": "wave", "steps": [
        {
            "input": {"name": 1},
            "refused": true}, {"input": {"name": "Ada"}}, {"teleportTo": "redo"}, {"comment": "kept",
        },
    ]}));
    let recorded = greeter().sandbox().record(&answers).unwrap();

    let written = json!(recorded);
    assert_eq!(written["finished"], true);
    assert_eq!(
        written["steps"][2],
        json!({
            "node": "greet",
            "directive": "Run <executionId>\nHello, Ada.\nNow wave.",
            "completionCondition": "Done.",
            "inputSchema": null, "teleportTo": "redo",
        })
    );
    assert_eq!(written["steps"][3]["comment"], "kept");
    assert_eq!(replay(greeter().compile(), &trace(written)), Ok(4));
}

#[test]
fn a_mismatch_names_the_step_and_the_field_and_has_both_texts() {
    let recorded = json!({
        "task": "wave",
        "steps": [
            {"input": {"name": "Bob"}},
            {"directive": "Run <executionId>\nHello, Ada.\nNow wave."},
        ],
    });
    let mismatch = replay(greeter().compile(), &trace(recorded)).unwrap_err();
    assert_eq!(mismatch.to_string(), "step 2 (node \"greet\"): directive differs:");
    let [recorded, actual] =
        ["Ada", "Bob"].map(|it| format!("Run <executionId>\nHello, {it}.\nNow wave."));
    assert_eq!(mismatch.difference, Difference::Shown { field: "directive", recorded, actual });
}

#[test]
fn the_verdicts_and_the_ending_must_match_too() {
    let difference = |trace| difference(&greeter(), trace);
    assert!(matches!(
        difference(json!({"steps": [{"input": {"name": 1}}]})),
        Difference::Refused(_)
    ));
    assert_eq!(difference(json!({"steps": [{"refused": true}]})), Difference::Accepted);
    assert_eq!(difference(json!({"steps": [{}], "finished": true})), Difference::Unfinished);
    assert_eq!(difference(json!({"steps": [{}, {}], "finished": false})), Difference::Finished);
    assert_eq!(difference(json!({"steps": [{}, {}, {}]})), Difference::EndedEarly);
}

#[test]
fn a_recorded_null_means_no_schema_or_one_that_has_no_type() {
    let unshown = json!({"steps": [{"inputSchema": null}]});
    assert!(matches!(
        difference(&greeter(), unshown.clone()),
        Difference::Shown { field: "inputSchema", .. }
    ));
    assert_eq!(
        replay(flow([ask_with("ask", json!({"properties": {}}))]).compile(), &trace(unshown)),
        Ok(1)
    );
}
