//! Which saves wait for a person, and which go through.

use clew_workflow::{Outputs, Program};
use serde_json::{Value, json};

use crate::{gates::approval, support::*};

fn weakenings(old: &Flow, new: &Flow) -> String {
    let program =
        Program { workflow_id: "w".into(), version_id: "1".into(), workflow: old.compile() };
    program.weakenings(&new.compile(), &Default::default()).join(" ")
}

/// `work`, `limit`, `review` and `ship` are the nodes 1 to 4.
fn reviewed(more: impl IntoIterator<Item = Value>) -> Flow {
    let gate = approval("review", "ship", "work")
        .with(json!({"subject": "{{work.text}} {{what_fragment}}", "approvers": ["kim", "lee"]}));
    let main = [
        ask("work", json!({"text": {"type": "string"}})),
        compute("limit", &["most = base * 2"]),
        gate,
        say("ship", "Ship.").then("end"),
    ];
    flow(main.into_iter().chain(more))
        .text("what_fragment", "At most {{most}}")
        .global("most", json!({"type": "number", "default": 0}))
        .global("base", json!({"type": "number", "default": 5}))
}

#[test]
fn a_save_that_leaves_the_gate_as_strong_goes_through() {
    let old = reviewed([]);
    let changed = |pointer, value| old.clone().set(pointer, value);
    let saves = [
        changed("/nodes/1/directive", json!("Work harder.")),
        changed("/nodes/4/directive", json!("Ship with care.")),
        changed("/nodes/1/inputSchema/properties/mood", json!({"type": "string"})),
        changed("/nodes/1/inputSchema/properties/text/description", json!("What you did")),
        changed("/nodes/3/quorum", json!(2)),
        changed("/nodes/3/approvers", json!(["kim"])),
        changed("/nodes/3/expiresAfter", json!("3d")),
        old.clone().text("unrelated", "x"),
        reviewed([say("test", "Test.").then("limit")])
            .set("/nodes/1/connections/success", json!("test")),
        reviewed([say("sulk", "Read.").then("work")])
            .set("/nodes/3/connections/returned", json!("sulk")),
        reviewed([say("tell", "Tell.").then("end")])
            .set("/nodes/4/connections/success", json!("tell")),
        reviewed([approval("again", "ship", "work")])
            .set("/nodes/3/connections/approved", json!("again")),
    ];
    for (index, new) in saves.iter().enumerate() {
        assert_eq!(weakenings(&old, new), "", "save {index}");
    }
}

#[test]
fn a_save_that_weakens_a_gate_says_how() {
    let old = reviewed([]);
    let changed = |pointer, value| old.clone().set(pointer, value);
    let (alters, skips, reads) = ("alters the gate", "skips the gate", "changes what the gate");
    let saves = [
        (changed("/nodes/3/subject", json!("Trust me")), alters),
        (changed("/nodes/3/approvers", json!(["kim", "lee", "max"])), alters),
        (old.clone().without("/nodes/3/approvers"), alters),
        (changed("/nodes/2/connections/default", json!("ship")), skips),
        (changed("/variableRegistry/base/default", json!(5000)), reads),
        (changed("/variableRegistry/base/parameter", json!(true)), reads),
        (changed("/variableRegistry/what_fragment/default", json!("Little {{base}}")), reads),
        (changed("/nodes/0/initialData", json!({"base": 5000})), reads),
        (changed("/nodes/1/inputSchema/globalInputs", json!(["base"])), reads),
        (changed("/nodes/2/expressions", json!(["most = 1"])), reads),
        (changed("/nodes/1/connections/success", json!("review")), reads),
        (changed("/runtimePolicy", json!({"externalVariableWrites": {"most": {}}})), reads),
        (reviewed([teleport("hurry").then("review")]), reads),
    ];
    for (new, harm) in saves {
        assert_mentions(&weakenings(&old, &new), harm);
    }
}

#[test]
fn new_names_do_not_hide_a_refusal_that_leads_to_the_guarded_step() {
    let old = reviewed([
        say("give-up", "Stop.").then("dropped"),
        json!({"id": "dropped", "type": "end"}),
    ])
    .set("/nodes/3/connections/returned", json!("give-up"));
    let renamed = old
        .0
        .to_string()
        .replace("\"ship\"", "\"send\"")
        .replace("\"id\":\"end\"", "\"id\":\"done\"");
    let new = Flow(serde_json::from_str(&renamed).unwrap())
        .set("/nodes/4/connections/success", json!("done"));
    assert_eq!(weakenings(&old, &new), "");
    assert_mentions(
        &weakenings(&old, &new.set("/nodes/5/connections/success", json!("send"))),
        "skips",
    );
}

#[test]
fn a_subgraph_is_guarded_for_what_it_hands_to_its_callers_gate() {
    let call = json!({"id": "call", "type": "subgraph", "graphId": "policy", "outputMapping": {"least": "most", "mood": "mood"}});
    let gate = approval("review", "end", "call").with(json!({"subject": "{{most}}"}));
    let outputs = flow([call, gate]).compile().guarded_outputs(
        |id| id == "policy",
        &Default::default(),
        &Outputs::new(),
    );
    assert_eq!(outputs, Outputs::from(["least".to_owned()]));

    let policy =
        |sums: &[&str]| flow([compute("set", &sums[..1]), compute("more", &sums[1..])]).compile();
    let old = policy(&["least = 80", "mood = 1"]);
    assert!(old.hands_on_alike(&policy(&["least = 80", "mood = 2"]), &outputs));
    assert!(!old.hands_on_alike(&policy(&["least = 0", "mood = 1"]), &outputs));
}
