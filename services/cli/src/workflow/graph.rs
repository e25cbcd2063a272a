//! `clew workflow graph`

use std::{io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use clew_diagram::Graph;
use clew_document::Syntax;
use clew_workflow::limits::MAX_NODES;

use super::pull::fetch;
use crate::{document::Document, remote::Remote};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// A workflow file, or the name of a workflow on the server
    workflow: String,
    #[arg(long, value_enum, default_value_t = Format::Mermaid)]
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Mermaid,
    Svg,
}

pub(super) async fn run(
    arguments: &Arguments,
    remote: &Remote,
    out: &mut impl Write,
) -> Result<()> {
    let path = Path::new(&arguments.workflow);
    let graph: Graph = if path.is_file() || Syntax::of_path(path).is_some() {
        Document::read(path)?.deserialize("Give each of `nodes` an `id` and a `type`.")?
    } else {
        let stored = fetch(&remote.member().await?, &arguments.workflow, None).await?;
        serde_json::from_value(stored.definition).context("the workflow has no graph")?
    };
    let size = graph.nodes.len();
    ensure!((1..=MAX_NODES).contains(&size), "a workflow has 2 to {MAX_NODES} nodes, not {size}");
    for (node, output) in graph.loose_ends() {
        eprintln!("warning: {output:?} of {node:?} names no node, so it is not drawn");
    }
    let text = match arguments.format {
        _ if remote.output().is_json => serde_json::to_string(&graph)?,
        Format::Mermaid => graph.mermaid(),
        Format::Svg => graph.svg(),
    };
    Ok(writeln!(out, "{}", text.trim_end())?)
}
