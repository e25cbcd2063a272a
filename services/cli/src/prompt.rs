//! `clew prompt`: what a step would be given, and what one was.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result, anyhow};
use clew_protocol::{
    AgentProfile, BlockRecord, Manifest, Preview, PreviewRequest, StartContext, StepRecord,
    TaskScope, TextFile,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::remote::{Exit, Remotely};

pub(crate) type Command = Remotely<Action>;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Action {
    /// Show what a node would be given, without a run
    Preview(Box<Supposed>),
    /// Show which blocks a step was sent, and why
    Inspect {
        run: String,
        /// The history entry that presented it [default: the latest step]
        step: Option<i64>,
    },
}

#[derive(Debug, clap::Args)]
pub(crate) struct Supposed {
    workflow: String,
    node: String,
    /// The request, in words
    #[arg(long)]
    task: Option<String>,
    #[arg(long)]
    project: Option<String>,
    /// The kind of task [default: change]
    #[arg(long)]
    kind: Option<String>,
    #[arg(long = "stack", value_name = "STACK")]
    stacks: Vec<String>,
    /// A file or folder that the task touches
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<String>,
    #[arg(long)]
    model: Option<String>,
    /// In tokens
    #[arg(long)]
    context_window: Option<u32>,
    #[arg(long)]
    platform: Option<String>,
    #[arg(long)]
    language: Option<String>,
    /// Such as AGENTS.md, by its path from here
    #[arg(long = "context-file", value_name = "FILE")]
    context_files: Vec<PathBuf>,
    /// A global, or an earlier node's result, as text or JSON
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = variable)]
    variables: Vec<(String, Value)>,
}

pub(crate) fn run(Command { action, remote }: Command) -> ExitCode {
    remote.run(async {
        let (client, output) = (remote.member().await?, remote.output());
        match action {
            Action::Preview(supposed) => {
                let request =
                    client.request(Method::POST, &["previews"]).json(&supposed.into_request()?);
                let preview: Preview = client.json(request).await?;
                output.show(
                    &preview,
                    format!("{}\n\n---\n{}", preview.text, describe(preview.manifest.as_ref())),
                )?;
            }
            Action::Inspect { run, step } => {
                let request = client.get(&["runs", &run, "context"]).query(&[("step", step)]);
                let record: StepRecord = client.json(request).await?;
                output.show(&record, tell(&record))?;
            }
        }
        Ok(Exit::Success)
    })
}

impl Supposed {
    fn into_request(self) -> Result<PreviewRequest> {
        let read = |path: &PathBuf| {
            let bytes =
                fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            let text = clew_document::decode(&bytes)
                .map_err(|fault| anyhow!("{}:{fault}", path.display()))?;
            Ok(TextFile { path: path.display().to_string(), text })
        };
        let Self {
            model, context_window, platform, project, language, kind, stacks, paths, ..
        } = self;
        let agent = AgentProfile { model, context_window, platform, ..AgentProfile::default() };
        let agent = Some(agent).filter(|agent| *agent != AgentProfile::default());
        let context_files = self.context_files.iter().map(read).collect::<Result<_>>()?;
        Ok(PreviewRequest {
            workflow_id: self.workflow,
            node_id: self.node,
            task: self.task,
            scope: Some(TaskScope { kind, stacks, paths }),
            variables: self.variables.into_iter().collect(),
            context: StartContext {
                project,
                language,
                agent,
                context_files,
                ..StartContext::default()
            },
        })
    }
}

fn variable(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.parse().unwrap_or_else(|_| value.into())))
}

fn tell(record: &StepRecord) -> String {
    let StepRecord { step, node_id, at, answered_in, manifest, reads, text } = record;
    let end = answered_in.map_or("still open".into(), |entry| format!("ended by entry {entry}"));
    let node = node_id.as_deref().unwrap_or_default();
    let mut told =
        format!("Step {step}, at {node}, sent {at}, {end}.\n{}", describe(manifest.as_ref()));
    for read in reads {
        told += &format!(
            "Read {} from {}: {} bytes {}\n",
            read.reference,
            read.offset,
            read.bytes,
            read.nudges.join(" ")
        );
    }
    told + &text.as_ref().map_or(String::new(), |text| format!("---\n{text}"))
}

fn describe(manifest: Option<&Manifest>) -> String {
    let Some(Manifest { budget, bytes, blocks, nudges, redactions, warnings, .. }) = manifest
    else {
        return "It has no manifest: it is given only its task, or `prompt.log` is off.\n".into();
    };
    let width = blocks.iter().map(|block| block.id.chars().count()).max().unwrap_or_default();
    let mut text = format!("{bytes} of {budget} bytes, {redactions} redacted.\n");
    text += &format!("{:width$}  {:12}  {:7}  {:>6}  WHY\n", "BLOCK", "SOURCE", "STATE", "BYTES");
    for block in blocks {
        let BlockRecord { id, source, version, bytes, state, why, .. } = &**block;
        let source = version.map_or(source.clone(), |version| format!("{source}@{version}"));
        let state = json!(state);
        let state = state.as_str().unwrap_or_default();
        text += &format!("{id:width$}  {source:12}  {state:7}  {bytes:>6}  {why}\n");
    }
    text.extend(nudges.iter().map(|nudge| format!("Nudge: {nudge}\n")));
    text.extend(warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    text
}
