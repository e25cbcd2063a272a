//! What a step is made of, and how much of its budget that takes: in a preview, or in a past run.

use askama::Template;
use axum::extract::{Path, State};
use clew_protocol::{
    Audience, ContextCommand, ContextReply, ExecutionId, Preview, PreviewRequest, Problem,
    StartContext, StepRecord, TaskScope,
};

use super::{
    Page, Shared,
    console::Console,
    form::Fields,
    show,
    view::{Notice, named, render},
    workflows::{Subject, TAB},
};
use crate::Gateway;

const PART: &str = "/preview";

#[derive(Template)]
#[template(path = "workflow_preview.html")]
struct Previewed<'a> {
    console: &'a Console,
    notice: Notice,
    query: &'a Fields,
    workflow: Subject,
    tasks: Vec<&'a str>,
    preview: Option<Preview>,
}

#[derive(Template)]
#[template(path = "given.html")]
struct Given<'a> {
    console: &'a Console,
    notice: Notice,
    run: ExecutionId,
    record: StepRecord,
}

fn share(part: &usize, whole: &usize) -> i64 {
    show::percent(*part as i64, *whole as i64)
}

async fn ask(
    gateway: &Gateway,
    console: &Console,
    command: ContextCommand,
) -> Result<ContextReply, Problem> {
    gateway.ask_about_context(&console.current.principal, Audience::default(), command).await
}

pub(super) async fn preview(
    State(gateway): Shared,
    Path(name): Path<String>,
    console: Console,
    query: Fields,
) -> Page {
    let workflow = Subject::find(&gateway, &console, &name).await?;
    let diagram = gateway.insight.diagram(console.tenant(), workflow.located.version).await?;
    let tasks = diagram.graph.nodes.iter().filter(|node| node.kind == "agent-directive");
    let tasks: Vec<_> = tasks.map(|node| node.id.as_str()).collect();
    let previewed = async {
        let Some(node) = query.filled("node").or(tasks.first().copied()) else { return Ok(None) };
        let list = |name| {
            query.get(name).split([',', ' ']).filter(|it| !it.is_empty()).map(Into::into).collect()
        };
        let request = PreviewRequest {
            workflow_id: workflow.located.id.to_string(),
            node_id: node.into(),
            task: query.parsed("task")?,
            scope: Some(TaskScope { kind: None, stacks: list("stacks"), paths: list("paths") }),
            variables: query.json("variables")?,
            context: StartContext { project: query.parsed("project")?, ..StartContext::default() },
        };
        match ask(&gateway, &console, ContextCommand::Preview(Box::new(request))).await? {
            ContextReply::Preview(preview) => Ok(Some(*preview)),
            _ => Err(Problem::internal("the engine answered another command")),
        }
    };
    let (preview, notice) = match previewed.await {
        Ok(preview) => (preview, Notice::None),
        Err(problem) => (None, Notice::Failed(problem)),
    };
    render(
        notice.refusal(),
        &Previewed { console: &console, notice, query: &query, workflow, tasks, preview },
    )
}

pub(super) async fn given(
    State(gateway): Shared,
    Path((run, step)): Path<(String, String)>,
    console: Console,
) -> Page {
    let (run, step) = (named(&run)?, Some(named(&step)?));
    match ask(
        &gateway,
        &console,
        ContextCommand::Inspect { run, step, oversees: false, governs: false },
    )
    .await?
    {
        ContextReply::Step(record) => {
            render(None, &Given { console: &console, notice: Notice::None, run, record: *record })
        }
        _ => Err(Problem::internal("the engine answered another command").into()),
    }
}
