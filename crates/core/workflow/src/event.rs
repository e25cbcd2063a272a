//! Conditions and templates that read an event, where those of a workflow read a run.

use std::{collections::BTreeSet, sync::Arc};

use clew_json::{Json, Node};
use serde_json::Value;

use crate::{
    condition::{Condition, Evaluator},
    definition::Registry,
    fault::{Fault, Place, Severity},
    limits::{Budget, Limit},
    outside::{is_name, pieces},
    path::Path,
    read::{self, Field},
    scope::{Reader, Scope, System},
    template::{Renderer, THIS, Template, stray_braces},
    text::{clip, list, suggest},
    validate::texts::describe_flaw,
    variables::Variables,
};

#[derive(Debug)]
pub struct EventCondition(Condition);

#[derive(Debug)]
pub struct EventTemplate(Template);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EventError {
    #[error(
        "The event has no `{0}`. Correct the path, or put the tag inside {{{{#if {0}}}}} and \
         {{{{/if}}}}."
    )]
    Missing(String),
    #[error("The event is too large for the trigger's condition and templates. Read less of it.")]
    TooLarge(#[from] Limit),
}

impl EventCondition {
    /// `names` are all that it may read.
    pub fn read(field: &Field<'_>, names: &[&str]) -> Self {
        let condition = read::condition(field);
        for path in condition.paths() {
            for name in path.index_names().chain([path.root()]).filter(|it| !names.contains(it)) {
                field.report(Severity::Error, || unknown(name, path, names, &path.place));
            }
        }
        refuse_literal_paths(field);
        Self(condition)
    }
}

impl EventTemplate {
    /// `names` are all that it may read.
    pub fn read(field: &Field<'_>, names: &[&str]) -> Self {
        let (source, place) = (field.string(), &field.place);
        let template = Template::parse(source);
        let refuse = |fault: Fault| field.report(Severity::Error, || fault);
        for flaw in template.flaws() {
            let (code, message, fix) = describe_flaw(flaw.kind);
            refuse(place.fault(code, message, fix).within(flaw.bytes.clone()));
        }
        if let Some(bytes) = stray_braces(source).filter(|_| template.flaws().is_empty()) {
            let fix =
                r"Write a tag as {{event.issue.title}}, with no spaces. \{{ prints the braces.";
            refuse(place.fault("malformed-tag", "This {{ opens no tag.", fix).within(bytes));
        }
        if template.has_references() || template.prints_all() {
            let message = "A trigger reads no notes, playbooks or variables.";
            refuse(place.fault("unknown-name", message, "Move that tag into the workflow."));
        }
        for used in template.uses() {
            let root = Some(used.path.root()).filter(|root| !used.in_each && *root != THIS);
            let read = root.into_iter().chain(used.path.index_names());
            for name in read.filter(|name| !names.contains(name)) {
                refuse(unknown(name, used.path, names, place).within(used.bytes.clone()));
            }
        }
        Self(template)
    }

    /// Whether it is the same for every event.
    pub fn is_fixed(&self) -> bool {
        self.0.uses().is_empty()
    }
}

/// A literal is compared as it stands, so one that was meant as a path would never match.
fn refuse_literal_paths(field: &Field<'_>) {
    let Some(value) = field.value else { return };
    let has_path = || {
        ["left", "right"]
            .iter()
            .any(|side| value.pointer(&format!("/{side}/contextPath")).is_some())
    };
    let is_meant_as_path = |text: &str| {
        (text.starts_with("{{") && text.ends_with("}}"))
            || (text.starts_with("event") && !has_path())
    };
    let parts = match value {
        Value::Object(_) => field.entries(),
        Value::Array(_) => field.items().into_iter().map(|item| ("", item)).collect(),
        _ => return,
    };
    for (key, part) in parts {
        if ["left", "right", "value"].contains(&key)
            && part.value.and_then(Value::as_str).is_some_and(is_meant_as_path)
        {
            let fix = r#"Write {"contextPath": "event.name"}, with the path that you mean."#;
            part.error("invalid-value", "This is compared as the text that it is.", fix);
        }
        refuse_literal_paths(&part);
    }
}

fn unknown(name: &str, path: &Path, names: &[&str], place: &Place) -> Fault {
    let known = names.iter().copied();
    let advice = format!("A path starts with one of: {}, as in event.{path}.", list(known.clone()));
    let message = format!("A trigger has no value named \"{}\".", clip(name, 64));
    place.fault("unknown-name", message, suggest(name, known, &advice))
}

/// Reads one event, within the limits of one step.
pub struct EventReader<'a> {
    /// An object, with a field for each name.
    values: Node<'a>,
    context: Variables,
    registry: Registry,
    budget: Budget,
    texts: BTreeSet<Vec<String>>,
}

impl<'a> EventReader<'a> {
    pub fn new(values: &'a Json) -> Self {
        Self {
            values: values.node(),
            context: Variables::new(Arc::default()),
            registry: Registry::default(),
            budget: Budget::default(),
            texts: BTreeSet::new(),
        }
    }

    /// Whether it holds, and each path that had a value, with that value.
    pub fn test(&mut self, condition: &EventCondition) -> Result<(bool, Json), EventError> {
        let scope = scope(self.values, &self.context, &self.registry);
        let mut evaluator = Evaluator::new(scope, &mut self.budget);
        Ok((evaluator.holds(&condition.0)?, evaluator.into_values_read()))
    }

    /// A null prints as nothing, and a path that leads nowhere is an error.
    pub fn text(&mut self, template: &EventTemplate) -> Result<String, EventError> {
        let scope = scope(self.values, &self.context, &self.registry);
        let mut renderer = Renderer::new(scope, &mut self.budget).noting();
        let text = renderer.render(&template.0)?;
        let noted = renderer.into_noted();
        if !is_name(&text) {
            self.texts.insert(pieces(&text, &noted.parts).map(Into::into).collect());
        }
        noted.missing.map_or(Ok(text), |path| Err(EventError::Missing(path)))
    }

    /// A template that is a single tag keeps the type of its value.
    pub fn value(&mut self, template: &EventTemplate) -> Result<Value, EventError> {
        let Some(path) = template.0.sole_path() else { return self.text(template).map(Into::into) };
        let found = path.resolve(&scope(self.values, &self.context, &self.registry));
        let value = found.map_err(|_| EventError::Missing(path.to_string()))?;
        self.budget.render(clew_json::js::size(value))?;
        gather(value, &mut self.texts);
        Ok(value.to_value())
    }

    /// The texts that it has given since the last call, as [`Outside`](crate::Outside) has them.
    pub fn take_texts(&mut self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.texts).into_iter().collect()
    }
}

fn scope<'a>(values: Node<'a>, context: &'a Variables, registry: &'a Registry) -> Scope<'a> {
    let system = System { execution_id: "", workflow_id: "", user_id: "", run_url: "" };
    Scope { system, assigned: None, answer: Some(values), context, registry, reader: Reader::Text }
}

fn gather(value: Node<'_>, texts: &mut BTreeSet<Vec<String>>) {
    let own = value.as_str().into_iter().chain(value.fields().map(|(key, _)| key));
    texts.extend(own.filter(|text| !is_name(text)).map(|text| vec![String::new(), text.into()]));
    value.children().for_each(|child| gather(child, texts));
}
