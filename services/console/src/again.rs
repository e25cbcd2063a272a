//! Starting a run again: its start form, filled in with what it was given.

use clew_identity::action::DriveRuns;
use clew_insight::Seen;
use clew_protocol::{
    Decider, DecisionKind, EntryKind, ExecutionId, GetDecisions, Inspect, ListHistory, Page,
    Placement, Prepare, Problem, Result, RunDetail, StartContext, Steering, TaskScope,
};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{answer_form::AnswerForm, console::Console, fields::Fields};

/// Each by the name of its field.
pub(crate) const KINDS: [(&str, DecisionKind); 2] =
    [("note", DecisionKind::Note), ("rule", DecisionKind::Rule)];
const MAX_FORKS: usize = 10;

/// The input of a run's first history entry.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Beginning {
    from_execution_id: Option<ExecutionId>,
    task: Option<String>,
    variables: Map<String, Value>,
    #[serde(flatten)]
    placement: Placement,
    scope: Option<TaskScope>,
    #[serde(flatten)]
    context: StartContext,
    outside: Option<Value>,
}

/// Only its owner has what it was given whole, and a parent or a trigger would start its own.
pub(crate) async fn is_offered(console: &Console, run: &Seen, detail: &RunDetail) -> Result<bool> {
    let is_plain = run.line.parent.is_none() && detail.started_by.is_none();
    Ok(!run.is_live()
        && run.is_own()
        && is_plain
        && console.may::<DriveRuns>()
        && console.edge.library.is_usable(&console.permit()?, run.line.workflow).await?)
}

/// Adds to a start what the earlier run was given, and the form has no way to say.
pub(crate) async fn complete(
    console: &Console,
    run: ExecutionId,
    form: &AnswerForm,
    asked: &mut Prepare,
) -> Result<()> {
    let Beginning { variables, scope, context, .. } = beginning(console, run).await?;
    (asked.scope, *asked.context) = (scope, context);
    for (name, value) in variables {
        if (value.is_null() || value == "") && form.fields.iter().any(|field| field.name == name) {
            asked.variables.entry(name).or_insert(value);
        }
    }
    Ok(())
}

pub(crate) async fn fields(
    console: &Console,
    run: ExecutionId,
    form: &AnswerForm,
) -> Result<Fields> {
    let (runs, caller) = (&console.edge.runs, console.caller());
    let Beginning { task, variables, placement, .. } = beginning(console, run).await?;
    let limit = placement.spend_limit.unwrap_or_default();
    let plain = [
        ("again", Some(run.to_string())),
        ("task", task),
        ("label", runs.ask(caller, run, Inspect).await?.summary.note),
        ("pool", placement.pool.map(|it| it.to_string())),
        ("priority", placement.priority.map(|it| it.to_string())),
        ("tokens", limit.tokens.map(|it| it.to_string())),
        ("usd", limit.usd.map(|it| it.to_string())),
        ("duration", limit.duration.map(String::from)),
    ];
    let mut fields: Vec<_> =
        plain.into_iter().filter_map(|(name, it)| Some((name.into(), it?))).collect();
    fields.extend(form.entries(&variables));
    for decision in runs.ask(caller, run, GetDecisions).await?.decisions {
        let is_binding = matches!(decision.actor, Decider::Person(_)) && decision.node.is_none();
        let name = KINDS.iter().find(|(_, kind)| is_binding && *kind == decision.kind);
        fields.extend(name.map(|(name, _)| ((*name).into(), decision.text)));
    }
    Ok(Fields(fields))
}

/// Of the run, or of the one that it was forked from.
async fn beginning(console: &Console, mut run: ExecutionId) -> Result<Beginning> {
    for _ in 0..MAX_FORKS {
        if !console.edge.insight.run(console.caller(), &run.to_string()).await?.is_own() {
            break;
        }
        let first = ListHistory(Page { limit: 1, offset: 0 });
        let entry = console.edge.runs.ask(console.caller(), run, first).await?.entries.pop();
        let input = entry.filter(|it| matches!(it.kind, EntryKind::Start | EntryKind::Fork));
        let beginning = input.and_then(|it| serde_json::from_value::<Beginning>(it.input?).ok());
        match beginning {
            // Typed into a form, a stranger's text would lose its marks.
            Some(Beginning { outside: Some(_), .. }) | None => break,
            Some(Beginning { from_execution_id: Some(source), .. }) => run = source,
            Some(beginning) => return Ok(beginning),
        }
    }
    Err(Problem::invalid("This run cannot be started again from a form. Fork it from a step."))
}

/// Gives a new run the notes and rules that were left in its form. Its agent gets them with its step.
pub(crate) async fn carry_over(console: &Console, run: ExecutionId, form: &Fields) -> Result<()> {
    for (name, kind) in KINDS {
        for text in form.all(name).filter(|text| !text.trim().is_empty()) {
            let decision =
                Steering::Decide { kind, by: console.current.name.clone(), text: text.into() };
            console.edge.runs.ask(console.caller(), run, decision).await?;
        }
    }
    Ok(())
}
