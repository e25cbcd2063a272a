//! What a step is made of, and how much of its budget that takes: in a preview, or in a past run.

use askama::Template;
use axum::extract::Path;
use clew_protocol::{
    Audience, ExecutionId, Preview, PreviewRequest, PreviewStep, StartContext, StepRecord,
    TaskScope,
};

use crate::{
    console::Console,
    fields::Fields,
    show,
    view::{Notice, Page, named, render},
    workflows::{Subject, TAB},
};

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

pub(crate) async fn preview(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    let workflow = Subject::find(&console, &name).await?;
    let diagram = console.edge.insight.diagram(console.tenant(), workflow.located.version).await?;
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
        let step = PreviewStep(Box::new(request), Audience::default());
        console.edge.runs.preview(console.caller(), step).await.map(|preview| Some(*preview))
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

pub(crate) async fn given(Path((run, step)): Path<(String, String)>, console: Console) -> Page {
    let run = named(&run)?;
    let record =
        *console.edge.runs.inspect_step(console.caller(), run, Some(named(&step)?)).await?;
    render(None, &Given { console: &console, notice: Notice::None, run, record })
}
