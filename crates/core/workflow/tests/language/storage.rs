use clew_workflow::{DecodeError, Encoded, Launch, Next, RunState, Sandbox, StoredState};
use serde_json::{Value, json};

use crate::support::{Flow, With, ask, flow, say};
use crate::turns::program;

/// Answers in turn, and returns what each step would store.
fn encodings(flow: &Flow, answers: impl IntoIterator<Item = Value>) -> Vec<Encoded> {
    let mut sandbox = flow.sandbox();
    let mut state = sandbox.start(Launch::default()).unwrap().state;
    let step = |answer| {
        state = sandbox.answer(state.clone(), answer).unwrap().state;
        state.encode()
    };
    answers.into_iter().map(step).collect()
}

#[test]
fn defaults_and_initial_data_are_not_stored() {
    let flow = flow([say("wait", "")])
        .text("a", &"x".repeat(9_000))
        .initial(json!({"b": "y".repeat(9_000)}));
    let encoded = flow.start().last.state.encode();
    assert!(encoded.head.len() < 200 && encoded.added.is_empty(), "{encoded:?}");
}

#[test]
fn a_large_value_is_stored_once_and_removed_when_it_is_replaced() {
    let flow =
        flow([ask("big", json!({"text": {}})), say("small", "").then("big")]).text("unused", "");
    let large = json!({"text": "x".repeat(5_000)});
    let steps =
        encodings(&flow, [large.clone(), json!({}), large, json!({}), json!({"text": "short"})]);

    let changes: Vec<_> =
        steps.iter().map(|step| (step.added.len(), step.removed.clone())).collect();
    assert_eq!(
        changes,
        [(1, vec![]), (0, vec![]), (0, vec![]), (0, vec![]), (0, vec![steps[0].added[0].0])]
    );
    assert!(steps.iter().all(|step| step.head.len() < 300));
}

#[test]
fn what_a_step_stores_does_not_grow_with_the_run() {
    let flow =
        flow((0..275).map(|n| ask(&format!("step-{n}"), json!({"text": {}})))).text("unused", "");
    let steps = encodings(&flow, (0..275).map(|_| json!({"text": "x".repeat(300)})));
    let bytes = |step: &Encoded| {
        step.head.len() + step.added.iter().map(|(_, page)| page.len()).sum::<usize>()
    };
    assert!(steps.iter().map(bytes).max() < Some(3_000));
}

const HEAD: &str = r#"{"format":1,"status":"waiting","lastPage":7,"frames":[
    {"version":"v1","node":"call","pages":[3,7],"variables":[
        {"at":1,"name":"n","value":3},
        {"at":3,"name":"gone","value":null,"removed":true}]},
    {"version":"v1","executionId":"child","node":"wait","variables":[]}]}"#;
const PAGES: [(i64, &str); 2] = [
    (7, r#"[{"at":2,"name":"b_prompt","value":"inert {{n}}"}]"#),
    (
        3,
        r#"[{"at":0,"name":"a_prompt","value":"live {{n}}","authored":true},
            {"at":1,"name":"n","value":1},
            {"at":2,"name":"b_prompt","value":"old"}]"#,
    ),
];

fn restore(head: &str, pages: &[(i64, &str)]) -> Result<RunState, DecodeError> {
    let call = json!({"id": "call", "type": "subgraph", "graphId": "self"});
    let flow = flow([
        call,
        say("show", "{{a_prompt}}, {{b_prompt}}{{#if gone}}!{{/if}}"),
        say("wait", ""),
    ])
    .text("gone", "x");
    let pages = pages.iter().map(|(id, page)| (*id, page.as_bytes().to_vec())).collect();
    let stored = StoredState::parse(head.as_bytes(), pages)?;
    let programs = stored.version_ids().iter().map(|_| program(&flow)).collect();
    stored.restore(programs)
}

/// Never change the sample: it stands for runs that earlier releases have stored.
#[test]
fn a_run_stored_in_format_1_opens() {
    let mut state = restore(HEAD, &PAGES).unwrap();
    let head = HEAD.split_whitespace().collect::<String>();
    let head = head.replace(r#"{"at":1,"name":"n","value":3}"#, r#"[1,"n",3]"#);
    assert_eq!(restore(&head, &PAGES).unwrap().variables(), state.variables());
    assert_eq!(state.encode(), Encoded { head: head.into(), added: vec![], removed: vec![] });

    let outcome = Sandbox::new(state.program().workflow.clone()).answer(state, json!({})).unwrap();
    assert!(
        matches!(&outcome.next, Next::Task(task) if task.directive == "live 3, inert {{n}}"),
        "{:?}",
        outcome.next
    );
}

#[test]
fn a_damaged_state_says_what_is_wrong() {
    let edited = |from, to| restore(&HEAD.replace(from, to), &PAGES).unwrap_err();
    assert!(matches!(restore(r#"{"format":2}"#, &[]), Err(DecodeError::UnknownFormat(2))));
    assert!(matches!(restore(HEAD, &PAGES[..1]), Err(DecodeError::MissingPage(3))));
    assert!(matches!(edited("frames", "other"), DecodeError::Malformed(_)));
    assert!(matches!(edited("v1", "v2"), DecodeError::WrongProgram(_)));
    assert!(matches!(edited("\"call\"", "\"lost\""), DecodeError::UnknownNode(_)));
    assert!(matches!(edited("\"at\":3", "\"at\":9"), DecodeError::Incomplete));
}
