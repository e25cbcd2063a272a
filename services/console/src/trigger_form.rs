//! A trigger's settings as a form, and back.

use clew_protocol::{Problem, Result, TriggerSettings};
use serde_json::{Value, json};

use crate::{fields::Fields, pools::number};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Control {
    Line,
    Lines,
    Secret,
    Json,
    Number,
    Names,
    Check,
    Choice(&'static [(&'static str, &'static str)]),
}

/// Which triggers have a field.
#[derive(Clone, Copy)]
enum For {
    All,
    Schedules,
    Webhooks,
    Starts,
    Signals,
}

pub(crate) struct Setting {
    /// Its path in the settings, with dots.
    pub(crate) name: &'static str,
    pub(crate) label: &'static str,
    pub(crate) hint: &'static str,
    pub(crate) control: Control,
    shown_for: For,
}

const fn setting(
    shown_for: For,
    control: Control,
    name: &'static str,
    label: &'static str,
    hint: &'static str,
) -> Setting {
    Setting { name, label, hint, control, shown_for }
}

const PROVIDERS: &[(&str, &str)] = &[
    ("github", "GitHub"),
    ("gitlab", "GitLab"),
    ("slack", "Slack"),
    ("linear", "Linear"),
    ("jira", "Jira"),
    ("standard", "Any sender of Standard Webhooks"),
];
const POLICIES: &[(&str, &str)] = &[
    ("", "The default: skip, for a schedule or a key"),
    ("skip", "Skip the firing"),
    ("queue", "Start when that run has ended"),
    ("replace", "Stop that run, and start"),
];

#[rustfmt::skip]
pub(crate) const MAIN: &[Setting] = {
    use {Control::*, For::*};
    &[
        setting(Schedules, Line, "on.cron", "Schedule: minute, hour, day, month and weekday", "0 3 * * MON-FRI"),
        setting(Schedules, Line, "on.timezone", "Time zone, such as Europe/Berlin", "UTC"),
        setting(Webhooks, Choice(PROVIDERS), "on.webhook", "Events from", ""),
        setting(Webhooks, Secret, "on.secret", "Secret", ""),
        setting(Starts, Line, "workflowId", "Workflow", "Its slug, handle/slug or id"),
        setting(Signals, Line, "signal.name", "Signal", "The name that a wait node waits for"),
        setting(Signals, Line, "signal.key", "Concurrency key of the run that gets it", "{{event.issue.id}}"),
        setting(All, Line, "runAs", "Service account that it acts as", "Its handle"),
        setting(Starts, Line, "pool", "Pool", "None"),
        setting(Starts, Lines, "task", "Task, as a template over the event", ""),
        setting(Starts, Json, "variables", "Variables, as JSON", r#"{"name": "{{event.path}}"}"#),
        setting(Webhooks, Json, "when", "Condition, as JSON", r#"{"operator": "eq", "left": {"contextPath": "event.action"}, "right": "labeled"}"#),
        setting(Starts, Line, "concurrency.key", "Concurrency key", "None"),
        setting(Starts, Choice(POLICIES), "concurrency.policy", "While its last run with that key lives", ""),
    ]
};

#[rustfmt::skip]
pub(crate) const MORE: &[Setting] = {
    use {Control::*, For::*};
    &[
        setting(Webhooks, Line, "on.overlap", "How long a replaced secret goes on working, such as 24h", "Not at all"),
        setting(Webhooks, Line, "on.secretEnv", "Variable from which clew trigger push takes the secret", "None"),
        setting(Webhooks, Check, "senders.bots", "Bots' events count", ""),
        setting(Webhooks, Check, "senders.outsiders", "Outsiders' events count", ""),
        setting(Webhooks, Names, "senders.also", "Senders who count, even as bots or outsiders", "Names, with commas between"),
        setting(Webhooks, Names, "senders.only", "The only senders who count", "Everybody"),
        setting(Webhooks, Names, "senders.never", "Senders who never count", "Nobody"),
        setting(Schedules, Json, "when", "Condition, as JSON", ""),
        setting(Signals, Json, "signal.payload", "Payload, as JSON", "The whole event"),
        setting(Starts, Number, "priority", "Priority, from -10 to 10", "0"),
        setting(Starts, Json, "spendLimit", "Spend limit of each run, as JSON", r#"{"usd": 5, "duration": "2h"}"#),
        setting(All, Number, "maxPerMinute", "Most firings in a minute", "60"),
    ]
};

impl Setting {
    /// The form's `from` and `does` say what kind of trigger it is for.
    pub(crate) fn is_in(&self, form: &Fields) -> bool {
        let (is_scheduled, signals) =
            (form.get("from") == "schedule", form.get("does") == "signal");
        match self.shown_for {
            For::All => true,
            For::Schedules => is_scheduled,
            For::Webhooks => !is_scheduled,
            For::Starts => !signals,
            For::Signals => signals,
        }
    }

    fn value_in(&self, form: &Fields) -> Result<Value> {
        let text = form.get(self.name).trim();
        Ok(match self.control {
            _ if text.is_empty() => Value::Null,
            Control::Lines => form.text(self.name).into(),
            Control::Json => form.json(self.name).map_err(|problem: Problem| {
                Problem::invalid(format!("`{}`: {problem}", self.name))
            })?,
            Control::Number => number::<i64>(form, self.name)?.into(),
            Control::Names => {
                text.split(',').map(str::trim).filter(|name| !name.is_empty()).collect()
            }
            Control::Check => true.into(),
            Control::Line | Control::Secret | Control::Choice(_) => text.into(),
        })
    }

    fn typed(&self, value: &Value) -> String {
        match (self.control, value) {
            (Control::Json, _) => format!("{value:#}"),
            (_, Value::String(text)) => text.clone(),
            (_, Value::Array(names)) => {
                Vec::from_iter(names.iter().filter_map(Value::as_str)).join(", ")
            }
            _ => value.to_string(),
        }
    }
}

pub(crate) fn settings_in(form: &Fields) -> Result<Value> {
    let mut settings = json!({});
    for setting in MAIN.iter().chain(MORE).filter(|setting| setting.is_in(form)) {
        let value = setting.value_in(form)?;
        if !value.is_null()
            && let Some(slot) = setting.name.split('.').try_fold(&mut settings, slot)
        {
            *slot = value;
        }
    }
    Ok(settings)
}

fn slot<'a>(outer: &'a mut Value, key: &str) -> Option<&'a mut Value> {
    Some(outer.as_object_mut()?.entry(key).or_insert_with(|| json!({})))
}

pub(crate) fn as_typed(settings: &TriggerSettings) -> Fields {
    let from = if settings.on.cron.is_some() { "schedule" } else { "webhook" };
    let does = if settings.signal.is_some() { "signal" } else { "start" };
    let settings = json!(settings);
    let filled = MAIN.iter().chain(MORE).filter_map(|setting| {
        let value = setting.name.split('.').try_fold(&settings, Value::get)?;
        Some((setting.name, setting.typed(value)))
    });
    let all = [("from", from.into()), ("does", does.into())].into_iter().chain(filled);
    Fields(all.map(|(name, value)| (name.into(), value)).collect())
}
