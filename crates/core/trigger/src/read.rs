//! Reads a trigger as it is saved, and reports each fault at its place.

use std::{fmt::Display, str::FromStr};

use clew_json::js;
use clew_protocol::{
    Placement, Policy, Problem, Provider, Senders, SpendLimit, TimeLimit, TriggerName,
    TriggerSettings, is_slug,
};
use clew_workflow::{
    EventCondition, EventTemplate, Report,
    limits::MAX_JSON_DEPTH,
    shape::{Field, Findings, Object},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Action, Definition, Origin, Schedule, check_secret,
    definition::{Pattern, Signal, Start},
    judge::NAMES,
    schedule::{cron, zone},
};

const USUAL_PER_MINUTE: u32 = 60;
const MAX_PER_MINUTE: u32 = 6_000;
const MAX_SIGNAL_CHARS: usize = 64;
const FOR_A_START: [&str; 6] =
    ["pool", "priority", "spendLimit", "task", "variables", "concurrency"];

#[derive(Debug)]
pub struct Saved {
    pub settings: TriggerSettings,
    pub definition: Definition,
    /// The file's own name for it.
    pub name: Option<TriggerName>,
}

/// `None` if the report has an error.
pub fn read(trigger: &Value) -> (Option<Saved>, Report) {
    let findings = Findings::default();
    let root = Field::root(trigger, &findings);
    let read = if js::tree_nests_deeper_than(trigger, MAX_JSON_DEPTH) {
        root.error("too-deep", "The trigger nests deeper than 64 levels.", "Flatten it.");
        None
    } else if trigger.is_object() {
        root.closed_object(top_level)
    } else {
        root.error("wrong-type", "A trigger must be an object.", "Keep one trigger in a file.");
        None
    };
    let settings = TriggerSettings::deserialize(trigger);
    if let (Some(_), Err(error), false) = (&read, &settings, findings.has_errors()) {
        root.error("invalid-value", &format!("The trigger is not valid: {error}."), "Correct it.");
    }
    let (report, _) = findings.finish();
    let read = read.zip(settings.ok()).filter(|_| report.is_valid());
    (read.map(|((definition, name), settings)| Saved { settings, definition, name }), report)
}

fn top_level(top: &Object<'_>) -> Option<(Definition, Option<TriggerName>)> {
    let name = top.read("name", parsed).flatten();
    top.read("paused", Field::boolean);
    let origin = needed(top, "on").and_then(|on| on.closed_object(origin));
    let when = top.read("when", |when| EventCondition::read(when, &NAMES));
    let senders = top.read("senders", |field| {
        if matches!(origin, Some(Origin::Schedule(_) | Origin::Webhook(Provider::Standard))) {
            field.error("invalid-value", "These events name no sender.", "Use \"when\" instead.");
        }
        field.closed_object(senders)
    });
    let max_per_minute = top.read("maxPerMinute", |most| most.integer(1..=MAX_PER_MINUTE));
    top.read("runAs", Field::filled_string);
    let action = match (top.optional("workflowId"), top.optional("signal")) {
        (Some(workflow), None) => {
            let is_scheduled = matches!(origin, Some(Origin::Schedule(_)));
            Some(Action::Start(Box::new(start(top, &workflow, is_scheduled))))
        }
        (None, Some(field)) => {
            for unused in FOR_A_START.into_iter().filter_map(|key| top.optional(key)) {
                unused.warn(
                    "unused-field",
                    "A signal starts no run, so this is unused.",
                    "Remove it.",
                );
            }
            Some(Action::Signal(Box::new(field.closed_object(signal))))
        }
        _ => {
            FOR_A_START.into_iter().for_each(|key| drop(top.optional(key)));
            let message = "A trigger needs either \"workflowId\" or \"signal\", and not both.";
            top.field.error("missing-field", message, "Name the workflow that it starts.");
            None
        }
    };
    let (senders, max_per_minute) =
        (senders.unwrap_or_default(), max_per_minute.unwrap_or(USUAL_PER_MINUTE));
    Some((Definition { origin: origin?, action: action?, max_per_minute, when, senders }, name))
}

fn needed<'a>(top: &Object<'a>, key: &'static str) -> Option<Field<'a>> {
    let field = top.optional(key);
    if field.is_none() {
        let fix = match key {
            "on" => "Add \"on\", with a \"cron\" text or a \"webhook\".",
            _ => "Add \"runAs\", with the service account whose runs they are to be.",
        };
        top.field.error("missing-field", &format!("The trigger has no \"{key}\"."), fix);
    }
    field
}

fn origin(on: &Object<'_>) -> Option<Origin> {
    match (on.optional("cron"), on.optional("webhook")) {
        (Some(text), None) => {
            let zone = on.read("timezone", |name| checked(name, zone));
            let schedule = Schedule::new(
                checked(&text, cron)?,
                zone.unwrap_or_else(|| self::zone("UTC").ok())?,
            );
            Some(Origin::Schedule(Box::new(schedule)))
        }
        (None, Some(name)) => {
            let provider = one_of(&name, Provider::ALL);
            on.read("secret", |secret| checked(secret, |text| check_secret(provider, text)));
            on.read("secretEnv", Field::filled_string);
            on.read("overlap", |overlap| checked(overlap, parse_overlap));
            provider.map(Origin::Webhook)
        }
        _ => {
            for key in ["timezone", "secret", "secretEnv", "overlap"] {
                on.optional(key);
            }
            let message = "\"on\" needs either \"cron\" or \"webhook\", and not both.";
            on.field.error("missing-field", message, "Make a trigger for each.");
            None
        }
    }
}

/// In seconds. `0s` ends an overlap.
pub fn parse_overlap(text: &str) -> Result<i32, Problem> {
    match text.trim().trim_end_matches(['s', 'm', 'h', 'd']) {
        "0" => Ok(0),
        _ => text.parse().map(TimeLimit::seconds),
    }
}

fn senders(senders: &Object<'_>) -> Senders {
    let names = |key| senders.list(key, |name| name.filled_string().to_owned());
    if let Some(only) = senders.optional("only") {
        only.ensure(!only.items().is_empty(), "an array that is not empty");
    }
    Senders {
        bots: senders.read("bots", Field::boolean).unwrap_or_default(),
        outsiders: senders.read("outsiders", Field::boolean).unwrap_or_default(),
        also: names("also"),
        only: names("only"),
        never: names("never"),
    }
}

fn start(top: &Object<'_>, workflow: &Field<'_>, is_scheduled: bool) -> Start {
    needed(top, "runAs");
    let concurrency = top.read("concurrency", |field| {
        field.closed_object(|it| {
            let policy = it.read("policy", |policy| one_of(policy, Policy::ALL));
            (it.read("key", key), policy.flatten().unwrap_or_default())
        })
    });
    Start {
        workflow: workflow.filled_string().trim().to_owned(),
        placement: Placement {
            pool: top.read("pool", parsed).flatten(),
            priority: top.read("priority", priority).flatten(),
            spend_limit: top.read("spendLimit", spend_limit).flatten(),
        },
        task: top.read("task", template),
        variables: top.read("variables", fields).unwrap_or_default(),
        concurrency: concurrency.or(is_scheduled.then_some((None, Policy::Skip))),
    }
}

fn priority(field: &Field<'_>) -> Option<i16> {
    let priority = i16::deserialize(field.value?).ok().filter(|it| (-10..=10).contains(it));
    field.ensure(priority.is_some(), "a whole number from -10 to 10");
    priority
}

fn spend_limit(field: &Field<'_>) -> Option<SpendLimit> {
    let limit =
        SpendLimit::deserialize(field.value?).map_err(|it| Problem::invalid(it.to_string()));
    reported(field, limit.and_then(|limit| limit.check().map(|()| limit)))
}

fn signal(signal: &Object<'_>) -> Signal {
    let is_name = |name: &str| name.len() <= MAX_SIGNAL_CHARS && is_slug(name);
    let name = signal.required("name").string_that(is_name, "a name of up to 64 of a-z, 0-9 and -");
    let whole_event = || pattern(&Field::root(&"{{event}}".into(), &Findings::default()));
    Signal {
        name: name.to_owned(),
        key: key(&signal.required("key")),
        payload: signal.read("payload", pattern).unwrap_or_else(whole_event),
    }
}

fn key(field: &Field<'_>) -> EventTemplate {
    field.ensure(
        field.value.and_then(Value::as_str).is_none_or(|it| !it.trim().is_empty()),
        "a text that is not blank",
    );
    template(field)
}

fn template(field: &Field<'_>) -> EventTemplate {
    EventTemplate::read(field, &NAMES)
}

fn fields(field: &Field<'_>) -> Vec<(String, Pattern)> {
    field.entries().iter().map(|(name, value)| ((*name).to_owned(), pattern(value))).collect()
}

fn pattern(field: &Field<'_>) -> Pattern {
    match field.value {
        Some(Value::String(_)) => Pattern::Text(template(field)),
        Some(Value::Array(_)) => Pattern::Array(field.items().iter().map(pattern).collect()),
        Some(Value::Object(_)) => Pattern::Object(fields(field)),
        fixed => Pattern::Fixed(fixed.cloned().unwrap_or_default()),
    }
}

fn one_of<T: Copy + Display, const N: usize>(field: &Field<'_>, all: [T; N]) -> Option<T> {
    let names = all.map(|it| it.to_string());
    let name = field.one_of(&names.each_ref().map(String::as_str));
    all.into_iter().find(|it| it.to_string() == name)
}

fn parsed<T: FromStr<Err = Problem>>(field: &Field<'_>) -> Option<T> {
    checked(field, str::parse)
}

fn checked<T>(field: &Field<'_>, parse: impl FnOnce(&str) -> Result<T, Problem>) -> Option<T> {
    let text = field.string();
    field.value?.as_str()?;
    reported(field, parse(text))
}

fn reported<T>(field: &Field<'_>, result: Result<T, Problem>) -> Option<T> {
    let report = |problem: Problem| {
        let (cause, fix) = cause_and_fix(&problem.message);
        field.error("invalid-value", cause, fix);
    };
    result.map_err(report).ok()
}

/// A message ends in its fix, if it has one, or else in the value that it quotes.
pub fn cause_and_fix(message: &str) -> (&str, &str) {
    let parts = message.rfind(". ").and_then(|end| message.split_at_checked(end + 1));
    let parts = parts.map(|(cause, fix)| (cause, fix.trim_start()));
    parts.filter(|(_, fix)| !fix.starts_with('\'')).unwrap_or((message, "Correct it."))
}
