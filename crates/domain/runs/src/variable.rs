//! Listing a run's variables, and setting one between steps.

use std::collections::HashSet;

use clew_protocol::{
    Code, EntryKind, ListVariables, Problem, Result, RunAccess, SetVariable, Variable,
    VariableList, VariableSet, WritePhase,
};
use clew_runtime::offload;
use clew_store::{Alongside, RunSummaryRow, RunWrite};
use clew_workflow::{DeclaredVariable, RunState, WriteRefusal};
use serde_json::{Map, Value, json};

use crate::{
    Engine,
    amend::{amendment, store_state},
    fingerprint::digest,
    load::Loaded,
    refusals::{check_writable, retry},
};

pub(crate) fn context_revision(variables: &Map<String, Value>) -> String {
    digest(&json!({"context": variables}))
}

impl Engine {
    pub async fn list_variables(
        &self,
        access: RunAccess,
        query: ListVariables,
    ) -> Result<VariableList> {
        let Loaded { summary: run, state, .. } = self.load(access).await?;
        offload(move || list(&run, &state, query)).await
    }

    /// The run's revision and its attempt stay as they are.
    pub async fn set_variable(
        &self,
        access: RunAccess,
        change: SetVariable,
    ) -> Result<VariableSet> {
        retry(|| async {
            let Loaded { summary: run, state, .. } = self.load(access).await?;
            check_writable(&run)?;
            if run.revision != change.expected_revision {
                return Err(Problem::stale_revision("run", change.expected_revision, run.revision));
            }
            let (write, change) =
                (amendment(access, &run, EntryKind::Variable, None), change.clone());
            let (write, set) = offload(move || apply(state, write, change)).await??;
            Ok(self.amend(access, write, &Alongside::default()).await?.then_some(set))
        })
        .await
    }
}

fn list(run: &RunSummaryRow, state: &RunState, query: ListVariables) -> VariableList {
    let ListVariables { names, search, types, editable, has_value, write_phase, .. } = query;
    let obstacle = check_writable(run).err().map(|problem| problem.message);
    let search = search.unwrap_or_default().trim().to_lowercase();
    let (wanted, types): (HashSet<_>, HashSet<_>) =
        (names.iter().collect(), types.into_iter().collect());
    let is_in_phase = |variable: &DeclaredVariable<'_>| match write_phase {
        Some(WritePhase::Current) => variable.denial.is_none(),
        Some(WritePhase::Other) => variable.denial.is_some() && variable.is_ever_writable,
        None => true,
    };
    let is_wanted = |variable: &Variable| {
        (wanted.is_empty() || wanted.contains(&variable.name))
            && (types.is_empty() || types.contains(&variable.kind))
            && [&variable.name, &variable.description]
                .iter()
                .any(|t| t.to_lowercase().contains(&search))
            && editable.is_none_or(|editable| editable == variable.editable)
            && has_value.is_none_or(|has_value| has_value == variable.has_value)
    };
    let in_phase = state.declared_variables().filter(is_in_phase);
    let variables = in_phase.map(|one| describe(one, obstacle.clone())).filter(is_wanted).collect();
    let declared: HashSet<_> = state.declared_variables().map(|variable| variable.name).collect();
    VariableList {
        variables,
        unknown_names: names.into_iter().filter(|name| !declared.contains(name.as_str())).collect(),
        revision: run.revision,
        context_revision: context_revision(&state.variables()),
    }
}

/// `obstacle` is what keeps any variable of the run from being set.
fn describe(variable: DeclaredVariable<'_>, obstacle: Option<String>) -> Variable {
    let text = |key| variable.schema.get(key).and_then(Value::as_str).unwrap_or_default().into();
    let keywords = variable.schema.as_object().into_iter().flatten();
    let keywords = keywords.filter(|(key, _)| !matches!(key.as_str(), "description" | "default"));
    let denial_reason = variable.denial.map(|denial| denial.to_string()).or(obstacle);
    Variable {
        name: variable.name.into(),
        description: text("description"),
        kind: text("type"),
        schema: keywords.map(|(key, value)| (key.clone(), value.clone())).collect(),
        has_value: variable.value.is_some(),
        value: variable.value.map(|value| value.to_value()).unwrap_or_default(),
        editable: denial_reason.is_none(),
        denial_reason,
    }
}

fn apply(
    mut state: RunState,
    mut write: Box<RunWrite>,
    change: SetVariable,
) -> Result<(Box<RunWrite>, VariableSet)> {
    let SetVariable { name, mut value, decoded, expected_context_revision, .. } = change;
    if context_revision(&state.variables()) != expected_context_revision {
        let message = "`expectedContextRevision` is stale: the run's variables have changed. \
                       `execution_context` has the current one in `metadataRevisions.context`.";
        return Err(Problem::new(Code::RevisionConflict, message));
    }
    let mut result = state.set_variable(&name, value.clone());
    if let (Err(WriteRefusal::Invalid(_)), Some(decoded)) = (&result, decoded) {
        value = decoded;
        result = state.set_variable(&name, value.clone());
    }
    result.map_err(|refusal| match refusal {
        WriteRefusal::NotAllowed(why) => Problem::new(Code::Forbidden, why),
        WriteRefusal::Invalid(why) => Problem::invalid(why),
    })?;

    write.entry.input =
        Some(json!({"variableName": name, "variableValue": value}).to_string().into());
    store_state(&mut write, &mut state);
    let context_revision = context_revision(&state.variables());
    let set = VariableSet { name, value, revision: write.position.revision, context_revision };
    Ok((write, set))
}
