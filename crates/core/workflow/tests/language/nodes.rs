use std::time::Duration;

use clew_workflow::{Abort, HumanGate, Launch};
use serde_json::{Value, json};

use crate::support::{
    Run, UNDEFINED, With, ask, assert_mentions, compare, compute, flow, say, teleport,
};

fn launch(parameters: Value) -> Launch {
    Launch {
        task: Some("tidy up".into()),
        parameters: parameters.as_object().cloned().unwrap(),
        ..Launch::default()
    }
}

#[test]
fn initial_data_beats_defaults_and_is_the_start_nodes_result() {
    let data = json!({
        "variables": {"a": {"description": "A", "value": "initial"}, "b": {"description": "B"}},
    });
    let run =
        flow([say("wait", "")]).text("a", "default").text("c", "default").initial(data).start();
    assert_eq!(
        run.variables(),
        json!({"a": "initial", "c": "default", "b": null, "start": {"a": "initial", "b": null}})
    );
    assert_eq!(run.last.path, ["start".into(), "wait".into()]);
}

#[test]
fn parameters_beat_initial_data_even_when_the_start_is_passed_again() {
    let show = say("show", "{{depth}} {{n}} {{task}}");
    let flow = flow([
        show,
        compute("bump", &["n = n + 1"]).with(json!({"connections": {"default": "start"}})),
    ])
    .global("depth", json!({"type": "integer", "parameter": true, "default": 1}))
    .initial(json!({"depth": 2, "n": 0}));
    let mut run = Run::launch(flow.sandbox(), launch(json!({"depth": 3})));
    assert_eq!(run.directive(), "3 0 tidy up");
    assert_eq!(run.answer(json!({})).directive(), "3 0 tidy up");
}

#[test]
fn parameters_are_checked_by_name_and_by_schema() {
    let flow =
        flow([]).global("depth", json!({"type": "integer", "parameter": true})).text("private", "");
    let errors = vec![
        "depth: must be of type integer, and is a string.".to_owned(),
        "private: is not a parameter of this workflow. Its parameters are: depth.".to_owned(),
    ];
    let started = flow.sandbox().start(launch(json!({"depth": "3", "private": "x"})));
    assert_eq!(started.unwrap_err(), Abort::InvalidParameters(errors));
}

#[test]
fn a_global_named_task_hides_the_request() {
    let flow = flow([say("show", "{{task}}")]).global("task", json!({"type": "string"}));
    assert_eq!(Run::launch(flow.sandbox(), launch(json!({}))).directive(), UNDEFINED);
}

#[test]
fn the_end_writes_the_listed_names_or_else_everything() {
    let flow = flow([]).initial(json!({"a": {"b": 1}, "c": 2}));
    assert_eq!(
        flow.start().variables()["end"],
        json!({"a": {"b": 1}, "c": 2, "start": {"a": {"b": 1}, "c": 2}})
    );

    let mut run = flow.set("/nodes/1/finalOutput", json!(["c", "a.b", "absent"])).start();
    assert_eq!(run.variables()["end"], json!({"c": 2}));
    assert_eq!(run.try_answer(json!({})), Err(Abort::Completed));
}

#[test]
fn a_failed_node_pauses_the_run_and_the_next_step_retries_it() {
    let flow = flow([ask("ask", json!({"n": {}})), compute("calc", &["x = 1 / n"])]);
    let mut run = flow.start();
    assert_mentions(run.answer(json!({"n": 0})).blocked(), "division by zero");

    run.answer(json!({"n": 1}));
    assert_mentions(run.blocked(), "division by zero");
    assert_eq!(
        (run.last.path.len(), run.last.failures.len(), &run.variables()["n"]),
        (1, 1, &json!(0))
    );
}

#[test]
fn a_teleport_leaves_the_current_node_and_keeps_the_context() {
    let flow = flow([ask("ask", json!({"n": {}})), say("work", "").then("end"), teleport("redo")]);
    assert_eq!(flow.compile().teleports().collect::<Vec<_>>(), [("redo", "When {{stuck}}")]);
    let mut run = flow.start();
    run.answer(json!({"n": 1}));

    assert_mentions(&run.teleport("ask").unwrap_err().to_string(), "Its teleports are: redo.");
    run.teleport("redo").unwrap();
    assert_eq!((run.directive(), &run.variables()["n"]), ("Start over.", &json!(1)));
    assert!(run.answer(json!({})).is_completed());
}

#[test]
fn a_gate_is_decided_when_the_run_arrives() {
    let gate = json!({
        "label": "Sign-off",
        "when": compare("risky", "eq", json!(true)),
        "remindAfter": "2h",
    });
    let mut run =
        flow([ask("ask", json!({"risky": {}})).with(json!({"humanGate": gate})).then("ask")])
            .start();
    assert_eq!(run.last.state.human_gate(), None);

    run.answer(json!({"risky": true})).refuse(json!({"other": 1}));
    let gate = HumanGate {
        label: Some("Sign-off".into()),
        notify: true,
        remind_after: Some(Duration::from_secs(7_200)),
    };
    assert_eq!(run.last.state.human_gate(), Some(&gate));
}

#[test]
fn notifications_with_no_channel_take_their_default_route() {
    let telegram =
        json!({"id": "old", "type": "telegram-notification", "message": "{{x}} {{note:n}}"})
            .on_error("sorry");
    let user = |id, format| {
        json!({
            "id": id,
            "type": "user-notification",
            "message": "<b>*{{x}}*</b>",
            "format": format,
        })
    };
    let flow = flow([
        telegram,
        user("html", "html"),
        user("md", "markdown"),
        say("next", ""),
        say("sorry", ""),
    ]);
    assert!(flow.compile().has_notifications());

    let run = flow.initial(json!({"x": "<a_b>"})).start();

    let texts: Vec<_> = run.last.notifications.iter().map(|sent| &*sent.text).collect();
    assert_eq!(texts, ["<a_b> {{note:n}}", "<b>*&lt;a_b&gt;*</b>", r"<b>*\<a\_b\>*</b>"]);
    assert_eq!(run.node(), "next");
    assert_eq!(run.variables()["old"]["telegramNotificationSent"], false);
    assert_eq!(run.variables()["md"]["userNotificationStatus"], "no_configured_channels");
}

#[test]
fn nothing_gets_past_a_lock() {
    let flow = flow([json!({"id": "gate", "type": "lock", "reason": "Deploy"}).on_error("end")]);
    assert!(flow.compile().has_locks() && flow.errors().is_empty());
    let mut run = flow.initial(json!({"lockId": "earlier", "lockResolution": "unlocked"})).start();
    assert_mentions(run.answer(json!({"pin": "123456"})).blocked(), "no channel");
    assert_eq!(run.variables().get("gate"), None);
}
