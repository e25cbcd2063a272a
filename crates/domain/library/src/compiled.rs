//! Compiled workflow versions.

use clew_protocol::{Problem, Result, VersionId, excerpt, stored, to_store};
use clew_runtime::{Cache, Expiry};
use clew_store::{Listing, fold};
use clew_workflow::{Program, Workflow};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// Counted in bytes of source, of which a compiled workflow takes a few times as many.
const CACHED_SOURCE_BYTES: usize = 64 * 1024 * 1024;

/// Keyed by version alone: a version id is only ever learnt from a row that the tenant may read.
#[derive(Clone)]
pub(crate) struct Programs(pub(crate) Cache<VersionId, Program>);

impl Programs {
    pub(crate) fn new() -> Self {
        Self(Cache::new(CACHED_SOURCE_BYTES, Expiry::Never))
    }
}

/// Compiles a definition that was valid when it was stored.
pub(crate) fn compile(source: &[u8]) -> Result<Workflow> {
    let definition = stored(source)?;
    Workflow::compile(&definition).map_err(|report| {
        Problem::internal(format_args!("a stored workflow does not compile: {:?}", report.errors))
    })
}

/// One author's long text must not crowd everyone else's workflows out of a listing.
const MAX_LISTED_CHARS: usize = 4_000;

/// Stored with each workflow, so a field is never renamed.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = WorkflowDescription)]
pub struct Summary {
    pub name: String,
    pub version: String,
    pub description: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
}

pub(crate) fn listing_of(slug: &str, workflow: &Workflow) -> Result<Listing> {
    let metadata = workflow.metadata();
    let summary = Summary {
        name: excerpt(&metadata.name, MAX_LISTED_CHARS).into(),
        version: metadata.version.clone(),
        description: excerpt(&metadata.description, MAX_LISTED_CHARS).into(),
        parameters: workflow
            .parameters()
            .map(|(name, entry)| (name.into(), entry.clone()))
            .collect(),
    };
    Ok(Listing {
        folded_name: fold(&summary.name),
        folded_text: fold(&format!("{slug}\n{}\n{}", summary.name, summary.description)),
        summary: to_store(&summary)?,
    })
}
