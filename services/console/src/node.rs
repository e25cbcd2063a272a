//! The node that somebody has clicked in a graph.

use clew_document::Syntax;
use clew_insight::Seen;
use clew_protocol::{Result, VersionId};

use crate::{console::Console, fields::Fields, workflows::Subject};

pub(crate) struct Chosen {
    pub(crate) id: String,
    /// As YAML, for somebody who may read that revision.
    pub(crate) source: Option<String>,
}

impl Chosen {
    pub(crate) async fn in_version(
        console: &Console,
        version: VersionId,
        query: &Fields,
    ) -> Result<Option<Self>> {
        let Some(id) = query.filled("show") else { return Ok(None) };
        let node = console.edge.insight.node(console.tenant(), version, id.into()).await?;
        Ok(node.map(|node| Self { id: id.into(), source: Some(Syntax::Yaml.write(&node)) }))
    }

    pub(crate) async fn in_run(
        console: &Console,
        run: &Seen,
        query: &Fields,
    ) -> Result<Option<Self>> {
        let Some(mut chosen) = Self::in_version(console, run.line.version, query).await? else {
            return Ok(None);
        };
        let workflow = Subject::find(console, &run.line.workflow.to_string()).await;
        if !workflow.is_ok_and(|it| it.may_read(run.line.version)) {
            chosen.source = None;
        }
        Ok(Some(chosen))
    }
}
