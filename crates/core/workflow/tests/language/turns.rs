//! A turn as its host sees it.

use clew_workflow::{
    Abort, Environment, Launch, Next, Outcome, Program, Progress, Reply, Request, RunState,
    StoredState, Turn, Workflow,
};

use crate::support::{Flow, compute, flow, note, say};

pub(crate) fn program(flow: &Flow) -> Program {
    Program { workflow_id: "workflow".into(), version_id: "v1".into(), workflow: flow.compile() }
}

pub(crate) fn environment() -> Environment {
    Environment {
        execution_id: "run".into(),
        user_id: "user".into(),
        run_url: "url".into(),
        now_ms: 0,
    }
}

fn start(flow: &Flow) -> Turn {
    Turn::start(program(flow), Launch::default(), environment())
}

#[test]
fn what_a_host_holds_can_move_between_threads() {
    const fn is_shareable<T: Send + Sync + 'static>() {}
    const {
        is_shareable::<(Turn, Progress, Outcome, RunState, StoredState, Workflow, Abort, Reply)>();
    }
}

#[test]
fn a_turn_yields_when_its_fuel_runs_out() {
    let mut turn = start(&flow((0..9).map(|n| compute(&format!("n{n}"), &["x = 1"]))));
    let mut yields = 0;
    let outcome = loop {
        match turn.advance(4).unwrap() {
            Progress::Busy(busy) => (turn, yields) = (busy, yields + 1),
            Progress::Done(outcome) => break outcome,
            Progress::Needs(_, request) => panic!("{request:?}"),
        }
    };
    assert_eq!((yields, outcome.path.len(), outcome.next), (2, 11, Next::Completed));
}

#[test]
fn a_note_is_asked_for_once_and_a_missing_reply_is_an_error() {
    let flow = flow([say("show", "{{note:a}}{{note:a}}")]);
    let needs = || match start(&flow).advance(100).unwrap() {
        Progress::Needs(turn, request) => (turn, request),
        other => panic!("{other:?}"),
    };
    assert_eq!(needs().0.advance(100).unwrap_err(), Abort::MissingReply);

    let (mut turn, request) = needs();
    assert_eq!(request, Request::Note { key: "a".into() });
    turn.supply(Reply::Note(Some(note("a", "x", &[]))));
    let Progress::Done(outcome) = turn.advance(100).unwrap() else { panic!("not done") };
    assert!(matches!(outcome.next, Next::Task(task) if task.directive == "xx"));
}

#[test]
fn a_workflow_that_breaks_a_rule_still_opens_and_fails_only_where_it_is_broken() {
    let flow =
        flow([say("work", "{{#if x}}")]).set("/nodes/1/connections/success", "nowhere".into());
    assert_eq!(flow.errors(), ["dangling-connection", "malformed-block"]);
    assert_eq!(
        flow.start().answer(serde_json::json!({})).blocked(),
        "The output \"success\" leads to no node."
    );
}
