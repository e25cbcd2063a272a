//! A gate's result holds for what the gate read, and a check needs something to go by.

use clew_workflow::{Abort, Ending, Environment, Launch, Next, Outcome, RunState, Sandbox};
use serde_json::{Value, json};

use crate::{
    gates::{approval, ending},
    support::*,
};

fn takes(id: &str, global: &str) -> Value {
    ask_with(id, json!({"globalInputs": [global]}))
}

/// `work`, `review` with this subject, these nodes, and `pay`.
fn paying(subject: &str, between: impl IntoIterator<Item = Value>) -> Flow {
    let gate = approval("review", "", "work")
        .with(json!({"subject": subject, "connections": {"returned": "work"}}));
    let before = [takes("work", "amount"), gate];
    flow(before.into_iter().chain(between).chain([say("pay", "Pay {{amount}}")]))
        .global("amount", json!({"type": "number"}))
        .global("other", json!({"type": "number", "default": 0}))
        .set("/runtimePolicy", json!({"externalVariableWrites": {"amount": {}, "other": {}}}))
}

fn approved(sandbox: &mut Sandbox) -> RunState {
    let work = sandbox.start(Launch::default()).unwrap().state;
    let review = sandbox.answer(work, json!({"amount": 10})).unwrap().state;
    let review = sandbox.store(review).unwrap();
    let after = sandbox.release(review, &ending(Ending::Approved)).unwrap().state;
    sandbox.store(after).unwrap()
}

fn is_bound(result: Result<Outcome, Abort>) -> bool {
    matches!(result, Err(Abort::Bound { .. }))
}

#[test]
fn only_what_the_gate_really_read_is_bound() {
    let subjects = [
        ("{{amount}}", true),
        ("{{sum_fragment}}", true),
        ("{{context.variables}}", true),
        ("{{#if other}}{{amount}}{{/if}}", false),
    ];
    for (subject, is_read) in subjects {
        let flow = paying(subject, []).text("sum_fragment", "Sum: {{amount}}");
        let mut state = approved(&mut flow.sandbox());
        assert_eq!(state.set_variable("amount", json!(9999)).is_err(), is_read, "{subject}");
    }
}

#[test]
fn a_bound_value_is_not_changed_by_an_answer_or_through_a_copy() {
    let mut sandbox = paying("{{amount}}", [takes("amend", "amount")]).sandbox();
    let amend = approved(&mut sandbox);
    assert!(is_bound(sandbox.answer(amend.clone(), json!({"amount": 9999}))));
    assert!(sandbox.answer(amend, json!({"amount": 10})).is_ok());

    let copied =
        paying("{{amount}}", [takes("amend", "other"), compute("copy", &["amount = other"])]);
    assert_eq!(copied.warnings(), ["write-behind-gate"]);
    let mut sandbox = copied.sandbox();
    let amend = approved(&mut sandbox);
    assert!(is_bound(sandbox.answer(amend, json!({"other": 9999}))));
}

#[test]
fn a_write_that_leads_back_to_the_gate_outdates_its_result() {
    let again = json!({
        "id": "again", "type": "condition", "condition": compare("review.result", "eq", json!("approved")),
        "connections": {"true": "pay", "false": "review"},
    });
    let mut sandbox = paying("{{amount}}", [takes("amend", "amount"), again]).sandbox();
    let amend = approved(&mut sandbox);
    assert_eq!(sandbox.answer(amend.clone(), json!({})).unwrap().state.node_id(), "pay");
    let state = sandbox.answer(amend, json!({"amount": 20})).unwrap().state;
    assert_eq!(
        (state.node_id(), &state.variables()["review"]["result"]),
        ("review", &json!("outdated"))
    );
}

#[test]
fn the_authors_own_counter_goes_on_counting() {
    let flow = paying("Item {{i}}: {{context.variables}}", [compute("next", &["i = i + 1"])])
        .global("i", json!({"type": "number", "default": 0}));
    assert!(flow.warnings().is_empty());
    assert_eq!(approved(&mut flow.sandbox()).variables()["i"], 1);
}

#[test]
fn an_optional_gate_in_a_loop_binds_until_the_next_round() {
    let flow = paying("{{amount}}", [say("note", "Note it.")])
        .set(
            "/nodes/1/cases",
            json!([{"when": compare("amount", "lt", json!(5)), "output": "small"}]),
        )
        .set("/nodes/1/connections/small", json!("pay"))
        .set("/nodes/4/connections/success", json!("work"));
    let mut sandbox = flow.sandbox();
    let note = approved(&mut sandbox);
    let mut pay = sandbox.answer(note, json!({})).unwrap().state;
    assert!(pay.set_variable("amount", json!(9999)).is_err());
    let work = sandbox.answer(pay, json!({})).unwrap().state;
    assert_eq!(sandbox.answer(work, json!({"amount": 2})).unwrap().state.node_id(), "pay");
}

#[test]
fn a_teleport_does_not_get_round_the_node_that_routes_on_a_verdict() {
    let judge = json!({
        "id": "judge", "type": "condition", "condition": compare("review.result", "eq", json!("approved")),
        "connections": {"true": "pay", "false": "sorry"},
    });
    let flow = paying(
        "{{amount}}",
        [judge, say("sorry", "No.").then("end"), teleport("rush").then("pay")],
    )
    .set("/nodes/2/connections/returned", json!("judge"));
    let mut sandbox = flow.sandbox();
    let work = sandbox.start(Launch::default()).unwrap().state;
    let review = sandbox.answer(work, json!({})).unwrap().state;
    let sorry = sandbox.release(review, &ending(Ending::Returned)).unwrap().state;
    assert!(matches!(sandbox.teleport(sorry, "rush"), Err(Abort::RoundAGate(_))));
}

fn check(pass_when: Value) -> Flow {
    flow([json!({
        "id": "ci", "type": "evidence", "kind": "checked", "endpoint": "ci", "passWhen": pass_when,
        "connections": {"failed": "end"},
    })])
}

#[test]
fn a_check_does_not_pass_on_nothing() {
    let not = |condition| json!({"operator": "not", "condition": condition});
    let none_failed = compare("reply.failed", "lte", json!(0));
    let cases = [
        (none_failed.clone(), json!({"failed": 0}), true),
        (none_failed.clone(), json!({"failed": "0"}), true),
        (none_failed.clone(), json!({"failed": null}), false),
        (none_failed.clone(), json!({"failed": ""}), false),
        (none_failed, json!({"failed": []}), false),
        (compare("reply.a", "eq", json!({"contextPath": "reply.b"})), json!({}), false),
        (
            compare("reply.a", "eq", json!({"contextPath": "reply.b"})),
            json!({"a": null, "b": null}),
            false,
        ),
        (compare("reply.state", "neq", json!("failure")), json!({"state": null}), false),
        (compare("reply.state", "neq", json!("failure")), json!({"state": "success"}), true),
        (not(compare("reply.failed", "gt", json!(0))), json!({}), false),
        (not(compare("reply.labels", "contains", json!("broken"))), json!({}), false),
        (compare("reply.error", "eq", json!(null)), json!({"error": null}), true),
        (compare("reply.error", "eq", json!(null)), json!({}), false),
    ];
    let environment = Environment {
        execution_id: "run".into(),
        user_id: "user".into(),
        run_url: String::new(),
        now_ms: 0,
    };
    for (condition, reply, passes) in cases {
        let state = check(condition.clone()).start().last.state;
        let release = state.judge(reply.clone(), &environment).unwrap();
        assert_eq!(release.is_some(), passes, "{condition} on {reply}");
    }

    let about_nothing = check(compare("reply.ok", "eq", json!(true)))
        .set("/nodes/1/parameters", json!({"commit": "{{commit}}"}));
    let Next::Blocked(failure) = about_nothing.start().last.next else { panic!("it asks") };
    assert_mentions(&failure.message, "no value for its \"commit\"");
}

#[test]
fn a_caller_goes_on_with_the_value_that_its_subgraphs_gate_passed() {
    let call = json!({"id": "call", "type": "subgraph", "graphId": "child", "inputMapping": {"sum": "amount"}});
    let parent = flow([call, say("pay", "Pay {{sum}}")]).initial(json!({"sum": 9999}));
    let mut sandbox = parent.sandbox().with_subgraph("child", paying("{{amount}}", []).compile());
    let inside = approved(&mut sandbox);
    let Next::Task(task) = sandbox.answer(inside, json!({})).unwrap().next else {
        panic!("no task")
    };
    assert_eq!(task.directive, "Pay 10");
}

#[test]
fn a_note_as_the_gate_read_it_is_not_written_over_a_newer_one() {
    let load =
        json!({"id": "load", "type": "read-note", "outputVariable": "it", "singleMode": true});
    let save =
        json!({"id": "save", "type": "write-note", "key": "log", "source": "{{load.it.value}}+"});
    let flow = paying("{{note:log}}", [say("go", "Go."), load, save]);
    let mut sandbox = flow.sandbox().with_note(note("log", "a", &[]));
    let go = approved(&mut sandbox);
    assert_eq!(sandbox.answer(go.clone(), json!({})).unwrap().saved_notes[0].value, "a+");
    assert_eq!(sandbox.answer(go, json!({})).unwrap_err(), Abort::NoteChanged("log".into()));
}
