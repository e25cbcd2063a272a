//! Starting a run, from a form that is made of its workflow's parameters.

use askama::Template;
use axum::extract::Path;
use clew_identity::{Permit, action::DriveRuns};
use clew_protocol::{
    Code, ExecutionId, IdempotencyKey, Placement, PoolName, Prepare, Problem, Result, SpendLimit,
    Started,
};
use clew_workflow::Wanted;
use serde_json::{Map, Value};

use crate::{
    again,
    answer_form::{AnswerForm, Control},
    console::{Console, LongPosted, Posted},
    fields::Fields,
    show,
    view::{HOME, Notice, Page, go, render},
    workflows::{Subject, TAB},
};

const PART: &str = "/start";

#[derive(Template)]
#[template(path = "workflow_start.html")]
struct Start<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    workflow: Subject,
    form: AnswerForm,
    pools: Vec<PoolName>,
    /// New for each showing, so that a form which is sent twice starts one run.
    key: ExecutionId,
}

impl Start<'_> {
    fn has_limits(&self) -> bool {
        ["priority", "tokens", "usd", "duration"]
            .iter()
            .any(|name| self.typed.filled(name).is_some())
    }
}

async fn form_of(console: &Console, workflow: &Subject) -> Result<AnswerForm> {
    let program = console.edge.library.program(console.tenant(), workflow.located.version).await?;
    let parameters = || program.workflow.parameters();
    let optional = |entry| Wanted { is_required: false, ..Wanted::whole(entry) };
    let mut form =
        AnswerForm::of_fields(parameters().map(|(name, it)| (name.into(), optional(it))));
    for (field, (_, entry)) in form.fields.iter_mut().zip(parameters()) {
        field.description.extend(entry.get("default").map(|it| format!(" (by default {it})")));
    }
    Ok(form)
}

async fn page(console: &Console, workflow: Subject, notice: Notice, typed: &Fields) -> Page {
    let pools = console.edge.dispatch.open_pools(&console.permit()?).await?;
    let (form, key) = (form_of(console, &workflow).await?, ExecutionId::generate());
    render(notice.refusal(), &Start { console, notice, typed, workflow, form, pools, key })
}

pub(crate) async fn show(Path(name): Path<String>, console: Console, query: Fields) -> Page {
    let workflow = Subject::find(&console, &name).await?;
    let typed = match query.parsed("again")? {
        Some(run) => again::fields(&console, run, &form_of(&console, &workflow).await?).await?,
        None => Fields::default(),
    };
    page(&console, workflow, Notice::None, &typed).await
}

pub(crate) async fn start(
    Path(name): Path<String>,
    LongPosted(Posted { console, form }): LongPosted,
) -> Page {
    let (permit, workflow) = (console.permit()?, Subject::find(&console, &name).await?);
    let started = async {
        let parameters = form_of(&console, &workflow).await?;
        let mut asked = asked(permit, &workflow, &parameters, &form)?;
        if let Some(earlier) = form.parsed("again")? {
            again::complete(&console, earlier, &parameters, &mut asked).await?;
        }
        console.edge.runs.start(permit, asked).await
    };
    match started.await {
        Ok(Started { execution_id: run }) => match again::carry_over(&console, run, &form).await {
            Ok(()) | Err(Problem { code: Code::ExecutionFinished, .. }) => {
                go(&format!("{HOME}/{run}"))
            }
            Err(problem) => {
                let lead = format!(
                    "The run {} has started, but not with all of its notes.",
                    show::short(run)
                );
                Err(Problem::new(problem.code, lead).with_details([problem.message]).into())
            }
        },
        Err(problem) => page(&console, workflow, Notice::Failed(problem), &form).await,
    }
}

fn asked(
    by: Permit<DriveRuns>,
    workflow: &Subject,
    parameters: &AnswerForm,
    form: &Fields,
) -> Result<Prepare> {
    // Fields are known by their place, which another version may give to another parameter.
    if form.parsed("version")?.is_some_and(|seen| workflow.located.version != seen) {
        let message = "The workflow has changed since you opened this page. Check the fields, and send it again.";
        return Err(Problem::new(Code::RevisionConflict, message));
    }
    let spend_limit = SpendLimit {
        tokens: form.parsed("tokens")?,
        usd: form.filled("usd").map(str::parse).transpose()?,
        duration: form.filled("duration").map(str::parse).transpose()?,
    };
    let key = form.filled("key").map(|key| IdempotencyKey::new(key.as_bytes())).transpose()?;
    Ok(Prepare {
        workflow: workflow.located.id.to_string(),
        parent: None,
        note: form.filled("label").map(Into::into),
        task: form.filled("task").map(|_| form.text("task")),
        scope: None,
        variables: match parameters.read(form)? {
            Value::Object(variables) => variables,
            _ => Map::new(),
        },
        skip_notification_check: false,
        fired: None,
        context: Box::default(),
        placement: Placement {
            pool: form.filled("pool").map(str::parse).transpose()?,
            priority: form.parsed("priority")?,
            spend_limit: Some(spend_limit).filter(|limit| *limit != SpendLimit::default()),
        },
        key: key.map(|key| key.id_for(by.actor()).into()),
    })
}
