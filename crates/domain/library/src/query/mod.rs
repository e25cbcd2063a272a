//! Reading a part of a definition, so that an agent need not hold all of a large one.

mod diff;
mod nodes;
mod search;
mod variables;

use clew_identity::{Permit, action::ReadWorkflows};
use clew_protocol::{Problem, Result, WorkflowId};
use clew_runtime::offload;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) use self::nodes::stats;
pub use self::{search::Search, variables::VariableFilter};
use crate::{
    Library, Reference,
    definition::{self, Object, find_node},
    read::parse,
};

#[derive(Debug)]
pub enum Query {
    Structure {
        graph: bool,
        detailed: bool,
    },
    Node(String),
    Nodes(Vec<String>),
    /// With `preview`, each node shows that many characters of its text.
    ListNodes {
        types: Vec<String>,
        preview: Option<usize>,
    },
    Search(Search),
    ListVariables(VariableFilter),
    AnalyzeVariables,
    Variable(String),
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub workflow_id: WorkflowId,
    pub revision: i32,
    /// An object, whose fields depend on the query.
    #[serde(flatten)]
    pub answer: Value,
}

impl Library {
    pub async fn query(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        query: Query,
    ) -> Result<Found> {
        let (workflow, source) = self.source(by, reference).await?;
        let answer = offload(move || query.answer(&parse(&source)?)).await??;
        Ok(Found { workflow_id: workflow.id, revision: workflow.revision, answer })
    }

    /// What would turn the first workflow into the second.
    pub async fn diff(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
        other: &Reference,
    ) -> Result<Found> {
        let (workflow, from) = self.source(by, reference).await?;
        let (_, to) = self.source(by, other).await?;
        let compare = move || Ok::<_, Problem>(diff::between(&parse(&from)?, &parse(&to)?));
        let answer = offload(compare).await??;
        Ok(Found { workflow_id: workflow.id, revision: workflow.revision, answer })
    }
}

impl Query {
    fn answer(self, definition: &Object) -> Result<Value> {
        let nodes = definition::nodes(definition);
        Ok(match self {
            Self::Structure { graph, detailed } => nodes::structure(definition, graph, detailed),
            Self::Node(id) => json!({"node": find_node(nodes, &id)?.1}),
            Self::Nodes(ids) => nodes::some(nodes, &ids),
            Self::ListNodes { types, preview } => nodes::list(nodes, &types, preview),
            Self::Search(search) => search.within(definition),
            Self::ListVariables(filter) => variables::list(definition, &filter),
            Self::AnalyzeVariables => variables::analyze(definition)?,
            Self::Variable(name) => variables::get(definition, &name)?,
        })
    }
}
