//! The keywords at a schema's root that compare an answer with the run's variables.

use std::{collections::HashSet, fmt::Display};

use clew_json::{Node, js};
use indexmap::IndexMap;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Covers, InvalidSchema};
use crate::scope::Scope;

#[derive(Debug)]
pub(super) struct ContextRules {
    path_suffixes: Option<PathSuffixes>,
    plan_prefix: Option<PlanPrefix>,
    evidence_boundary: Option<EvidenceBoundary>,
    covers: Option<Covers>,
}

impl ContextRules {
    pub(super) fn read(schema: &Value) -> Result<Self, InvalidSchema> {
        let covers = settings(schema, Covers::KEYWORD)?.map(Covers::checked).transpose();
        Ok(Self {
            path_suffixes: settings(schema, "xContextPathSuffixes")?,
            plan_prefix: settings(schema, "xPreservePlanPrefix")?,
            evidence_boundary: settings(schema, "xEvidenceBoundary")?,
            covers: covers.map_err(|error| invalid(Covers::KEYWORD, error))?,
        })
    }

    pub(super) fn errors(&self, answer: Node<'_>, scope: &Scope<'_>) -> Vec<String> {
        let paths = self.path_suffixes.iter().flat_map(|rule| rule.errors(answer, scope));
        let plan = self.plan_prefix.as_ref().and_then(|rule| rule.error(answer, scope));
        let evidence = self.evidence_boundary.as_ref().and_then(|r| r.check(answer, scope).err());
        let uncovered = self.covers.iter().flat_map(|rule| rule.errors(answer, scope));
        paths.chain(plan).chain(evidence).chain(uncovered).collect()
    }
}

fn settings<T: DeserializeOwned>(
    schema: &Value,
    keyword: &str,
) -> Result<Option<T>, InvalidSchema> {
    schema.get(keyword).map(T::deserialize).transpose().map_err(|error| invalid(keyword, error))
}

fn invalid(keyword: &str, error: impl Display) -> InvalidSchema {
    InvalidSchema { keys: vec![keyword.to_owned()], message: format!("{keyword}: {error}") }
}

/// Each listed field is a base path from the context, plus a fixed suffix.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct PathSuffixes {
    base_context_property: String,
    properties: IndexMap<String, String>,
}

impl PathSuffixes {
    fn errors(&self, answer: Node<'_>, scope: &Scope<'_>) -> Vec<String> {
        let variable = &self.base_context_property;
        let base = scope.context.get(variable).and_then(Node::as_str).map(|base| {
            base.replace("{{executionId}}", scope.system.execution_id)
                .replace("{{workflowId}}", scope.system.workflow_id)
        });
        let error = |(field, suffix): (&String, &String)| {
            let given = answer.get(field)?;
            let Some(base) = &base else {
                return Some(format!(
                    "{field}: cannot be checked, since {variable} holds no path."
                ));
            };
            let expected = format!("{}{suffix}", base.strip_suffix('/').unwrap_or(base));
            (given.as_str() != Some(&expected)).then(|| format!("{field}: must be \"{expected}\"."))
        };
        super::abridge(self.properties.iter().filter_map(error))
    }
}

/// A new plan keeps the items that are done.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object", default)]
struct PlanPrefix {
    plan_property: String,
    boundary_context_property: String,
}

impl Default for PlanPrefix {
    fn default() -> Self {
        Self { plan_property: "steps".into(), boundary_context_property: "current_step".into() }
    }
}

impl PlanPrefix {
    fn error(&self, answer: Node<'_>, scope: &Scope<'_>) -> Option<String> {
        let boundary = js::as_index(scope.context.get(&self.boundary_context_property)?)?;
        let plan = answer.get(&self.plan_property)?;
        keeps_prefix(&self.plan_property, plan, boundary, scope).err()
    }
}

/// A repair keeps the plan and its evidence below a boundary, and drops the evidence above.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object", default)]
struct EvidenceBoundary {
    reach_property: String,
    boundary_property: String,
    plan_property: String,
    ledger_property: String,
    work_reach: String,
    checked_reaches: Option<Vec<String>>,
}

impl Default for EvidenceBoundary {
    fn default() -> Self {
        Self {
            reach_property: "final_repair_reach".into(),
            boundary_property: "repair_from".into(),
            plan_property: "steps".into(),
            ledger_property: "evidence_ledger".into(),
            work_reach: "work".into(),
            checked_reaches: None,
        }
    }
}

impl EvidenceBoundary {
    fn applies_to(&self, reach: &str) -> bool {
        match &self.checked_reaches {
            Some(reaches) => reaches.iter().any(|checked| checked == reach),
            None => ["task", "plan", &self.work_reach].contains(&reach),
        }
    }

    fn check(&self, answer: Node<'_>, scope: &Scope<'_>) -> Result<(), String> {
        let Self { boundary_property, plan_property, ledger_property, .. } = self;
        let reach = answer.get(&self.reach_property).and_then(Node::as_str);
        let Some(reach) = reach.filter(|reach| self.applies_to(reach)) else { return Ok(()) };
        let list = |name: &str| answer.get(name).or(scope.context.get(name)).unwrap_or_default();
        let (plan, ledger) = (list(plan_property), list(ledger_property));

        let boundary = answer.get(boundary_property).and_then(js::as_index);
        let boundary =
            boundary.filter(|boundary| *boundary <= plan.items().count()).ok_or_else(|| {
                format!(
                    "{boundary_property}: must be a whole number from 0 to {}.",
                    plan.items().count()
                )
            })?;
        let is_work = reach == self.work_reach;
        let records = boundary + usize::from(is_work);
        if ledger.items().count() != records {
            return Err(format!(
                "{ledger_property}: needs {records} records, and has {}.",
                ledger.items().count()
            ));
        }
        let status = ledger.items().last().and_then(|record| record.get("status")?.as_str());
        if is_work && status != Some("verified") {
            return Err(format!("{ledger_property}[{boundary}].status: must be \"verified\"."));
        }
        let mut seen = HashSet::new();
        let mut planned = plan.items();
        for (index, record) in ledger.items().enumerate() {
            let ids = record.get("item_id").zip(planned.next().and_then(|item| item.get("id")));
            if !ids.is_some_and(|(a, b)| js::equal(a, b) && seen.insert(js::stringify(a))) {
                return Err(format!(
                    "{ledger_property}[{index}].item_id: must be unique, and equal \
                     {plan_property}[{index}].id."
                ));
            }
        }
        keeps_prefix(plan_property, plan, boundary, scope)?;
        keeps_prefix(ledger_property, ledger, boundary, scope)
    }
}

/// Checks that `list` starts with the same `count` items as the variable `name`.
fn keeps_prefix(name: &str, list: Node<'_>, count: usize, scope: &Scope<'_>) -> Result<(), String> {
    let (given, stored) = (list.items(), scope.context.get(name).unwrap_or_default().items());
    let (given, stored) = (given.take(count), stored.take(count));
    if given.clone().count() == stored.clone().count()
        && given.zip(stored).all(|(new, old)| js::equal(new, old))
    {
        Ok(())
    } else {
        Err(format!("{name}: must keep its first {count} items exactly as they are stored."))
    }
}
