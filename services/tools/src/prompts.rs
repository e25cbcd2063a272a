//! Each workflow as an MCP prompt, which clients offer as a slash command.

use std::collections::HashMap;

use clew_edge::json;
use clew_identity::Principal;
use clew_library::{Among, ListWorkflows, Summary, WorkflowSort, WorkflowSummary};
use clew_protocol::{Audience, BUILTIN_HANDLE, Code, Page, Problem, Result, SortOrder, excerpt};
use clew_store::{AuditKind, Occurrence};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Tools;

/// A menu of more is no use, and `list` finds the rest.
const MAX_PROMPTS: usize = 500;
const PAGE: u32 = 100;
const MAX_DESCRIPTION_CHARS: usize = 200;
const TASK: &str = "task";
/// Between a handle and a slug, which cannot hold it. A command's name can have no slash.
const JOINT: char = '_';

#[derive(Serialize)]
pub struct Prompt {
    name: String,
    title: String,
    description: String,
    arguments: Vec<Argument>,
}

#[derive(Serialize)]
struct Argument {
    name: String,
    description: String,
    required: bool,
}

impl Tools {
    /// None for a credential that may not read workflows, since clients ask as they connect.
    pub async fn prompts(&self, caller: &Principal, audience: &Audience) -> Result<Vec<Prompt>> {
        // Claude Code deals the words of a command out to its arguments, one each. Any that came
        // after the task would get the task's second word.
        let ends_with_task = audience.agent() == Some("claude");
        let is_listed = |it: &Argument| !ends_with_task || it.required || it.name == TASK;
        let workflows = self.workflows(caller, None).await?;
        let (kind, call) = (AuditKind::WorkflowList, Some("prompts/list".into()));
        self.audit.tally(caller.actor(), Occurrence { kind, call, subject: None, refusal: None });
        let prompt = |(name, WorkflowSummary { summary, .. })| Prompt {
            arguments: arguments(&summary).into_iter().filter(is_listed).collect(),
            description: excerpt(&summary.description, MAX_DESCRIPTION_CHARS).into(),
            title: summary.name,
            name,
        };
        Ok(named(workflows).map(prompt).collect())
    }

    /// What the person would say to have the workflow run. It starts nothing.
    pub async fn prompt(
        &self,
        caller: &Principal,
        name: &str,
        given: Map<String, Value>,
    ) -> Result<String> {
        let slug = name.rsplit(JOINT).next().unwrap_or(name);
        let id = name.replace(JOINT, "/");
        let found = named(self.workflows(caller, Some(slug)).await?)
            .find(|(own, workflow)| own == name || workflow.id == id);
        let (_, workflow) = found.ok_or_else(|| {
            let name = excerpt(name, 200);
            Problem::new(
                Code::NotFound,
                format!("No workflow is named '{name}'. See prompts/list."),
            )
        })?;
        Ok(format!(
            "Run a Clew workflow for me. Call Clew's `start` tool with the arguments below, then \
             execute the start. Do what each step that Clew returns says, and answer it with \
             `step`, until the run ends or needs me.\n\n{}\n\n\
             If my client has split one sentence of mine over these values, or cut it short, send \
             the whole sentence as `task` instead. Ask me for what is missing.",
            start_arguments(&workflow, given)?,
        ))
    }

    async fn workflows(
        &self,
        caller: &Principal,
        search: Option<&str>,
    ) -> Result<Vec<WorkflowSummary>> {
        let (mut all, Ok(permit)) = (Vec::<WorkflowSummary>::new(), caller.permit()) else {
            return Ok(Vec::new());
        };
        while all.len() < MAX_PROMPTS {
            let query = ListWorkflows {
                among: Among::Usable,
                search: search.map(Into::into),
                visibility: None,
                sort: WorkflowSort::Name,
                order: SortOrder::Asc,
                after_id: Some(all.last().map(|last| last.id.clone()).unwrap_or_default()),
                page: Page { limit: PAGE, offset: 0 },
            };
            let list = self.library.list(&permit, query).await?;
            all.extend(list.workflows);
            if !list.page.has_more {
                break;
            }
        }
        all.truncate(MAX_PROMPTS);
        Ok(all)
    }
}

/// By its slug, and where two have one slug, with the owner's handle before it. A built-in keeps
/// its name, so that nobody's workflow can take its place.
fn named(workflows: Vec<WorkflowSummary>) -> impl Iterator<Item = (String, WorkflowSummary)> {
    let mut counts = HashMap::<_, usize>::new();
    workflows.iter().for_each(|it| *counts.entry(it.slug.clone()).or_default() += 1);
    workflows.into_iter().map(move |it| {
        match it.owner_handle == BUILTIN_HANDLE || counts.get(&it.slug) == Some(&1) {
            true => (it.slug.clone(), it),
            false => (format!("{}{JOINT}{}", it.owner_handle, it.slug), it),
        }
    })
}

/// Some clients fill them by position, so those with no default come first, and then the task.
fn arguments(Summary { parameters, .. }: &Summary) -> Vec<Argument> {
    let argument = |(name, entry): (&String, &Value)| {
        let description = entry.get("description").and_then(Value::as_str).unwrap_or_default();
        Argument {
            name: name.clone(),
            description: excerpt(description, MAX_DESCRIPTION_CHARS).into(),
            required: entry.get("default").is_none(),
        }
    };
    let (required, optional): (Vec<_>, Vec<_>) =
        parameters.iter().map(argument).partition(|it| it.required);
    let task = (!parameters.contains_key(TASK)).then(|| Argument {
        name: TASK.into(),
        description: "What you want done, in words.".into(),
        required: false,
    });
    required.into_iter().chain(task).chain(optional).collect()
}

fn start_arguments(workflow: &WorkflowSummary, given: Map<String, Value>) -> Result<Value> {
    let (mut task, mut variables) = (None, Map::new());
    let is_blank =
        |value: &Value| value.as_str().map_or(value.is_null(), |it| it.trim().is_empty());
    for (name, value) in given.into_iter().filter(|(_, value)| !is_blank(value)) {
        match workflow.summary.parameters.get(&name) {
            Some(entry) => drop(variables.insert(name, typed(value, entry))),
            None if name == TASK => task = Some(value),
            None => {
                let known = arguments(&workflow.summary).into_iter().map(|it| it.name);
                return Err(Problem::invalid(format!(
                    "This workflow has no parameter '{}'. It takes: {}.",
                    excerpt(&name, 100),
                    known.collect::<Vec<_>>().join(", "),
                )));
            }
        }
    }
    let variables = (!variables.is_empty()).then_some(variables.into());
    let (action, id) = (Some(json!("prepare")), Some(json!(workflow.id)));
    let all = [("action", action), ("workflowId", id), (TASK, task), ("variables", variables)];
    Ok(all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// A prompt's arguments are all text. It stays text where that may be meant, so that a commit
/// `1234e56` is no number. What fits no type is left for `start` to refuse.
fn typed(value: Value, entry: &Value) -> Value {
    let takes_text = match entry.get("type") {
        Some(Value::Array(types)) => types.iter().any(|kind| kind == "string"),
        kind => kind.is_none_or(|kind| kind == "string"),
    };
    json::decoded(&value).filter(|_| !takes_text).unwrap_or(value)
}
