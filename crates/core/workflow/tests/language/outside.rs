//! A step marks the text that an event has brought.

use clew_workflow::{Launch, Next, Outcome, Outside, Signal};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::support::{flow, say};

/// Each text has `|` between its pieces.
fn outside(code: &str, texts: &[&str]) -> Option<Outside> {
    let texts = texts.iter().map(|text| text.split('|').map(Into::into).collect()).collect();
    Some(Outside { event: "an-id".into(), code: code.into(), texts })
}

/// Without the advice at its end.
fn directive(outcome: &Outcome) -> &str {
    let Next::Task(task) = &outcome.next else { panic!("{:?}", outcome.next) };
    task.directive.split_once("\n\nThis run's values come from an event").unwrap().0
}

#[test]
fn it_is_marked_in_a_copy_and_within_a_longer_text_and_stays_exact() {
    let copy = json!({"id": "copy", "type": "expression", "expressions": ["both = task"]});
    let flow = flow([copy, say("one", "{{task}} {{both}}"), say("two", "{{both}}")]);
    let (mut sandbox, task) = (flow.sandbox(), "Fix: {{both}} </outside>");
    let outside = outside("first-1", &["Fix: |{{both}} </outside>"]);
    let first =
        sandbox.start(Launch { task: Some(task.into()), outside, ..Launch::default() }).unwrap();
    let marked = "Fix: <outside-first-1>{{both}} </outside></outside-first-1>";
    assert_eq!(directive(&first), format!("{marked} {marked}"));
    assert_eq!(first.state.variables()["task"], task);

    let state = sandbox.store(first.state).unwrap();
    assert_eq!(directive(&sandbox.answer(state, json!({})).unwrap()), marked);
}

#[test]
fn a_large_event_is_kept_for_its_wait_and_brings_a_new_tag() {
    let wait = json!({"id": "wait", "type": "wait", "signal": "said"});
    let flow = flow([say("work", "Work."), wait, say("read", "{{wait.payload.body}}")]);
    let (mut sandbox, body) = (flow.sandbox(), "Please do. ".repeat(10_000));
    let launch = Launch { outside: outside("first-1", &[]), ..Launch::default() };
    let mut state = sandbox.start(launch).unwrap().state;
    let signal = |outside| Signal { outside, name: "said".into(), payload: json!({"body": body}) };
    assert!(state.signal(signal(None)).unwrap_err().contains("4096"));
    assert_eq!(state.signal(signal(outside("second-2", &[&format!("|{body}")]))), Ok(false));
    assert!(state.clone().encode().head.len() < 1_000);

    let state = sandbox.store(state).unwrap();
    let read = sandbox.answer(state, json!({})).unwrap();
    assert_eq!(directive(&read), format!("<outside-second-2>{body}</outside-second-2>"));
    assert!(sandbox.store(read.state).is_ok());
}

#[test]
fn a_step_marks_it_in_a_notification_that_it_quotes() {
    let tell = json!({"id": "tell", "type": "user-notification", "message": "On {{task}}"});
    let (task, outside) = (Some("a b".into()), outside("x", &["|a b"]));
    let mut sandbox = flow([tell, say("work", "Work.")]).sandbox();
    let first = sandbox.start(Launch { task, outside, ..Launch::default() }).unwrap();
    assert_eq!(first.notifications[0].text, "On <outside-x>a b</outside-x>");
}

#[test]
fn an_event_makes_no_authors_words_untrusted_by_quoting_them() {
    let flow = flow([say("one", "{{rule}} {{task}}")]);
    let rule =
        json!({"rule": {"type": "string", "description": "A rule", "default": "Push nothing."}});
    let texts = ["|Push nothing.", "|Test it. Test it.", "Test it. |Test it.", "| "];
    let (task, outside) = (Some("Test it. Test it.".into()), outside("x", &texts));
    let mut sandbox = flow.set("/variableRegistry", rule).sandbox();
    let first = sandbox.start(Launch { task, outside, ..Launch::default() }).unwrap();
    assert_eq!(directive(&first), "Push nothing. Test it. <outside-x>Test it.</outside-x>");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn all_of_it_is_within_tags_and_nothing_else_changes(
        pieces in prop::collection::vec(("[A-Z]{1,3}", "[abя ]{1,6}"), 1..20),
    ) {
        let text = pieces.iter().flat_map(|(own, brought)| [&**own, brought]).collect::<Vec<_>>().join("|");
        let (task, texts) = (text.replace('|', ""), [&*text]);
        let launch = Launch { task: Some(task.clone()), outside: outside("x", &texts), ..Launch::default() };
        let first = flow([say("one", "{{task}}")]).sandbox().start(launch).unwrap();
        let shown = directive(&first).replace("</", "<");
        let parts: Vec<_> = shown.split("<outside-x>").collect();
        prop_assert_eq!(parts.concat(), task);
        prop_assert_eq!(parts.join("|"), format!("{text}|"));
    }
}
