//! What is refused when a trigger is saved, and what it makes of an event.

use clew_trigger::Deed;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{judge, seeded, trigger};

#[test]
fn each_fault_is_reported_at_its_place() {
    let cron = |text| json!({"on": {"cron": text}});
    let path = |path| json!({"when": {"operator": "exists", "value": {"contextPath": path}}});
    let faults = [
        (cron("0 3 * *"), "/on/cron", "has 4"),
        (cron("0 0 3 * * * 2030"), "/on/cron", "has 7"),
        (cron("61 * * * *"), "/on/cron", "is no schedule"),
        (cron("0 0 30 2 *"), "/on/cron", "no month has such a day"),
        (cron("@reboot"), "/on/cron", "is no schedule"),
        (json!({"on": {"cron": "@daily", "timezone": "Berlin"}}), "/on/timezone", "Europe/Berlin"),
        (
            json!({"on": {"cron": "@daily", "timezone": "Etc/Unknown"}}),
            "/on/timezone",
            "no time zone",
        ),
        (json!({"on": {"cron": "@daily", "webhook": "jira"}}), "/on", "not both"),
        (json!({"on": {"cron": "@daily", "timeZone": "UTC"}}), "/on/timeZone", "Did you mean"),
        (json!({"on": {"webhook": "bitbucket"}}), "/on/webhook", "github, gitlab"),
        (json!({"on": {"webhook": "jira", "secret": " "}}), "/on/secret", "blank"),
        (json!({"on": {"webhook": "standard", "secret": "whsec_!"}}), "/on/secret", "base64"),
        (json!({"on": {"webhook": "jira", "overlap": "soon"}}), "/on/overlap", "no duration"),
        (json!({"on": null}), "", "no \"on\""),
        (json!({"runAs": null}), "", "service account"),
        (json!({"signal": {"name": "go", "key": "k"}}), "", "not both"),
        (json!({"workflowId": null, "signal": {"name": "Go!", "key": "k"}}), "/signal/name", "a-z"),
        (json!({"task": "{{event.title"}), "/task", "never closed"),
        (json!({"task": "{{ event.title }}"}), "/task", "no spaces"),
        (json!({"task": "{{#if event.a}}"}), "/task", "never closed"),
        (json!({"task": "{{issue.title}}"}), "/task", "event.issue.title"),
        (json!({"task": "{{note:keys}}"}), "/task", "no notes"),
        (json!({"variables": {"a": [{"b": "{{evnt.b}}"}]}}), "/variables/a/0/b", "Did you mean"),
        (json!({"when": {"operator": "equals"}}), "/when/operator", "not an operator"),
        (json!({"when": {"operator": "eq", "left": 1}}), "/when", "right"),
        (json!({"when": "event.a == 1"}), "/when", "an object"),
        (path("label.name"), "/when/value/contextPath", "event.label.name"),
        (
            json!({"when": {"operator": "eq", "left": "{{event.a}}", "right": 1}}),
            "/when/left",
            "contextPath",
        ),
        (
            json!({"when": {"operator": "eq", "left": "event.a", "right": 1}}),
            "/when/left",
            "contextPath",
        ),
        (json!({"name": "My trigger"}), "/name", "is not. Correct it."),
        (json!({"concurrency": {"policy": "cancel"}}), "/concurrency/policy", "skip, queue"),
        (json!({"senders": {"only": []}}), "/senders/only", "not empty"),
        (json!({"priority": 11}), "/priority", "-10 to 10"),
        (json!({"pool": "Coders"}), "/pool", "lowercase"),
        (json!({"spendLimit": {"usd": 0}}), "/spendLimit", "usd"),
        (json!({"maxPerMinute": 0}), "/maxPerMinute", "from 1"),
    ];
    for (fields, pointer, words) in faults {
        let (saved, report) = clew_trigger::read(&trigger(fields.clone()));
        let [fault] = &report.errors[..] else { panic!("{fields}: {report}") };
        let said = format!("{} {}", fault.message, fault.fix);
        assert!(
            saved.is_none() && fault.pointer == pointer && said.contains(words),
            "{fields}: {fault:?}"
        );
    }
}

#[test]
fn a_single_tag_keeps_its_type_and_null_is_nothing() {
    let fields = json!({
        "task": "#{{event.n}}: {{event.title}}{{event.body}}",
        "variables": {"n": "{{event.n}}", "text": "n{{event.n}}", "body": "{{event.body}}", "deep": [{"l": "{{event.labels}}"}, 2]},
        "concurrency": {"key": "{{event.n}}"},
    });
    let event = json!({"n": 7, "title": "It {{event.n}} fails", "body": null, "labels": ["good first", "bug"]});
    let order = judge(fields, event).unwrap();
    let Deed::Start { task, variables, .. } = order.deed else { panic!() };
    assert_eq!(task.unwrap(), "#7: It {{event.n}} fails");
    assert_eq!(
        json!(variables),
        json!({"n": 7, "text": "n7", "deep": [{"l": ["good first", "bug"]}, 2]})
    );
    let texts = json!([["", "good first"], ["#7: ", "It {{event.n}} fails", ""]]);
    assert_eq!(json!([order.key, order.texts]), json!(["7", texts]));
}

#[test]
fn an_event_that_does_not_fit_says_why() {
    let when = json!({"operator": "eq", "left": {"contextPath": "event.label"}, "right": "agent"});
    let cases = [
        (
            json!({"when": when}),
            json!({"label": "bug"}),
            r#"filtered: `when` does not hold: event.label is "bug"."#,
        ),
        (
            json!({"task": "{{event.titel}}!"}),
            json!({}),
            "failed: `task`: The event has no `event.titel`.",
        ),
        (
            json!({"variables": {"n": "{{event.n}}"}}),
            json!({}),
            "failed: `variables.n`: The event has no",
        ),
        (
            json!({"concurrency": {"key": "{{event.n}}"}}),
            json!({"n": null}),
            "failed: `concurrency.key` is blank",
        ),
        (
            json!({"task": "{{event.n}}"}),
            json!({"n": "a ".repeat(300_000)}),
            "failed: What it takes",
        ),
    ];
    for (fields, event, reason) in cases {
        let said = judge(fields, event).unwrap_err();
        assert!(said.starts_with(reason), "{said}");
    }
    assert!(judge(json!({"task": "{{#if event.n}}{{event.n}}{{/if}}"}), json!({})).is_ok());
}

fn any_json() -> impl Strategy<Value = Value> {
    let word =
        || "on|cron|webhook|github|operator|and|conditions|key|name|\\{\\{event\\}\\}|.{0,5}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i16>().prop_map(Value::from),
        word().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((word(), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn what_is_saved_reads_again_and_what_is_not_has_a_fault(
        field in "on|when|senders|task|variables|concurrency|signal|spendLimit|priority|paused|name|maxPerMinute|pool",
        value in any_json(),
    ) {
        match clew_trigger::read(&trigger(json!({field: value}))) {
            (Some(saved), _) => prop_assert!(clew_trigger::read(&json!(saved.settings)).0.is_some()),
            (None, report) => prop_assert!(!report.errors.is_empty()),
        }
    }
}
