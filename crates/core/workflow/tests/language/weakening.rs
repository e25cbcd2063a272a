//! Which saves wait for a person, and which go through.

use clew_workflow::{Migration, Outputs, Program};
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

/// `ship` is reached after either verdict, and only a flag keeps a refusal from it.
fn flagged() -> Flow {
    let judge = json!({
        "id": "judge", "type": "condition", "condition": compare("ok", "eq", json!(true)),
        "connections": {"true": "ship", "false": "work"},
    });
    let work = ask_with("work", json!({"globalInputs": ["other"]}));
    let gate = approval("review", "flag", "judge").with(json!({"subject": "Ship?"}));
    flow([work, gate, compute("flag", &["ok = true"]), judge, say("ship", "Ship to {{target}}.")])
        .global("ok", json!({"type": "boolean", "default": false}))
        .global("other", json!({"type": ["boolean", "string"]}))
        .text("target", "canary")
}

#[test]
fn a_flag_that_only_a_pass_sets_is_part_of_the_gate() {
    let old = flagged();
    for (pointer, value) in [
        ("/variableRegistry/ok/default", json!(true)),
        ("/nodes/4/condition/operator", json!("neq")),
        ("/nodes/1/inputSchema/globalInputs", json!(["ok"])),
    ] {
        assert_mentions(&weakenings(&old, &old.clone().set(pointer, value)), "alters the gate");
    }
}

#[test]
fn a_mapping_sets_neither_a_gates_flag_nor_a_constant_behind_it() {
    let firm = flagged().set("/nodes/2/connections/returned", json!("work"));
    for (flow, value, onto) in [(flagged(), json!(true), "ok"), (firm, json!("everyone"), "target")]
    {
        let mut run = flow.start();
        run.answer(json!({"other": value}));
        let migration = Migration {
            program: Program {
                workflow_id: "w".into(),
                version_id: "2".into(),
                workflow: flow.compile(),
            },
            nodes: Default::default(),
            variables: [("other".into(), onto.into())].into(),
            gated_subgraphs: Default::default(),
        };
        assert_mentions(
            &run.last.state.migrated(&migration).unwrap().objections.join(" "),
            "\"review\"",
        );
    }
}

#[test]
fn the_rules_for_what_a_gate_reads_are_not_loosened() {
    let schema = json!({
        "properties": {"text": {"$ref": "#/definitions/long"}},
        "definitions": {"long": {"type": "string", "minLength": 80}},
    });
    let referring = reviewed([]).set("/nodes/1/inputSchema", schema);
    let required = reviewed([]).set("/nodes/1/inputSchema/required", json!(["text"]));
    let combined = reviewed([]).set("/nodes/1/inputSchema/allOf", json!([{"required": ["text"]}]));
    let saves = [
        (
            referring.clone(),
            referring.set("/nodes/1/inputSchema/definitions/long/minLength", json!(1)),
        ),
        (required, reviewed([])),
        (combined, reviewed([])),
        (reviewed([]).current(), reviewed([])),
    ];
    for (old, new) in saves {
        assert_mentions(&weakenings(&old, &new), "changes what the gate");
    }
}

#[test]
fn a_guarded_step_is_not_cut_loose_or_copied_before_its_gate() {
    let copied = reviewed([say("early", "Ship.").then("limit")])
        .set("/nodes/1/connections/success", json!("early"));
    for new in [copied, reviewed([]).set("/nodes/3/connections/approved", json!("end"))] {
        assert_mentions(&weakenings(&reviewed([]), &new), "skips the gate");
    }
}
