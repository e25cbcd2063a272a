//! Reading and validating definitions.

use std::num::NonZeroUsize;

use clew_identity::{Permit, action::ReadWorkflows};
use clew_protocol::{Problem, Result, stored, within_budget};
use clew_runtime::offload;
use serde_json::{Map, Value, json};

use crate::{
    Library, Located, Reference, Validation, definition::Object, maintainers::name_maintainers,
    query::stats,
};

#[derive(Debug)]
pub struct GetWorkflow {
    pub reference: Reference,
    pub include_nodes: bool,
    pub include_validation: bool,
    pub offset: usize,
    /// Without one, a page holds as many nodes as fit in an answer.
    pub limit: Option<NonZeroUsize>,
}

impl Library {
    pub async fn validate(
        &self,
        by: &Permit<ReadWorkflows>,
        definition: Value,
    ) -> Result<Validation> {
        Ok(self.check(by.actor(), definition).await?.validation)
    }

    /// The definition with one page of its nodes, and what the library knows about it.
    pub async fn get(
        &self,
        by: &Permit<ReadWorkflows>,
        query: GetWorkflow,
    ) -> Result<Map<String, Value>> {
        let (located, source) = self.source(by, &query.reference).await?;
        let mut definition = Value::Object(offload(move || parse(&source)).await??);
        let mut validation = None;
        if query.include_validation {
            let reader =
                if located.is_edited_by(by) { located.as_owner(by.actor()) } else { by.actor() };
            let checked = self.check(reader, definition).await?;
            (definition, validation) = (checked.definition, Some(checked.validation));
        }
        if let Value::Object(fields) = &mut definition {
            name_maintainers(fields, self.maintainers(by.actor(), &located).await?);
        }
        offload(move || describe(&located, definition, validation, &query)).await?
    }

    pub(crate) async fn source<A>(
        &self,
        by: &Permit<A>,
        reference: &Reference,
    ) -> Result<(Located, Vec<u8>)> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let located = self.reach(&mut tenant, by, reference).await?;
        let (_, source) = tenant.definition(located.version).await?;
        Ok((located, source))
    }
}

/// Reads a stored definition.
pub(crate) fn parse(source: &[u8]) -> Result<Object> {
    stored(source)
}

fn describe(
    located: &Located,
    definition: Value,
    validation: Option<Validation>,
    query: &GetWorkflow,
) -> Result<Map<String, Value>> {
    let Value::Object(mut definition) = definition else {
        return Err(Problem::internal("a stored workflow is not an object"));
    };
    let nodes = match definition.shift_remove("nodes") {
        Some(Value::Array(nodes)) => nodes,
        _ => Vec::new(),
    };

    let mut answer = Map::new();
    let mut put = |key: &str, value: Value| answer.insert(key.into(), value);
    put("workflowId", json!(located.id));
    for (key, value) in definition {
        put(&key, value);
    }
    put("slug", json!(located.slug));
    put("ownerHandle", json!(located.owner_handle));
    put("visibility", json!(located.visibility));
    put("revision", json!(located.revision));
    put("structure", stats(&nodes));
    put("totalNodes", json!(nodes.len()));
    if query.include_nodes {
        let total = nodes.len();
        let rest = nodes.into_iter().skip(query.offset);
        let page: Vec<_> = match query.limit {
            Some(limit) => rest.take(limit.get()).collect(),
            None => within_budget(rest, |node| format!("{node:#}").len()).collect(),
        };
        let end = query.offset.saturating_add(page.len());
        put("hasMore", json!(end < total));
        put("nextOffset", json!((end < total).then_some(end)));
        put("nodes", page.into());
    }
    if let Some(validation) = validation {
        put("validation", json!(validation));
    }
    Ok(answer)
}
