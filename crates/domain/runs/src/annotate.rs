//! A run's title, parent and open question. Changing one leaves its revision and attempt alone.

use clew_identity::beyond_claim;
use clew_protocol::{
    Annotated, Annotation, EntryKind, ExecutionId, Guard, Problem, Question, Result, RunAccess,
    RunEvent, TaskIdentity, Timestamp, stored, to_store,
};
use clew_store::{Alongside, AnnotationChange, RunSummaryRow};
use serde_json::json;
use uuid::Uuid;

use crate::{
    Engine,
    amend::{Annotating, Mark, amendment},
    fingerprint::digest,
    refusals::{check_guard, check_idle, check_text, retry},
};

const MAX_TEXT_CHARS: usize = 500;
const MAX_OPTIONS: usize = 4;
const MAX_OPTION_CHARS: usize = 200;

impl Engine {
    pub async fn annotate(&self, access: RunAccess, annotation: Annotation) -> Result<Annotated> {
        retry(|| async {
            let run = self.summary(access).await?;
            let Annotating { answer, change } = match annotation.clone() {
                Annotation::Title(title, guard) => retitle(&run, title, &guard)?,
                Annotation::Parent(..) if access.claim.is_some() => {
                    return Err(beyond_claim("give it a parent"));
                }
                Annotation::Parent(parent, guard) => {
                    self.adopt(access, &run, parent, &guard).await?
                }
                Annotation::Reminder(change, guard) => {
                    self.remind(access, &run, change, &guard).await?
                }
                Annotation::Question(question) => ask(&run, question)?,
            };
            let Some(Mark { kind, input, stored }) = change else { return Ok(Some(answer)) };
            let mut write = amendment(access, &run, kind, Some(&input));
            if let AnnotationChange::Question(Some(_)) = stored {
                write.announce(RunEvent::Waiting);
            }
            let alongside = Alongside { annotation: Some(stored), ..Alongside::default() };
            Ok(self.amend(access, write, &alongside).await?.then_some(answer))
        })
        .await
    }

    async fn adopt(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
        parent: Option<ExecutionId>,
        guard: &Guard,
    ) -> Result<Annotating> {
        check_guard(run, guard, "parent", &parent_revision(run.parent))?;
        if run.routing.is_some_and(|routing| routing.branch.is_some()) && parent != run.parent {
            return Err(Problem::invalid("This run is a branch, and a branch keeps its parent."));
        }
        if let Some(parent) = parent {
            let mut tenant = self.store.tenant(access.tenant()).await?;
            tenant
                .is_live(access.owner, parent)
                .await?
                .ok_or_else(|| Problem::parent_not_found(parent))?;
            if tenant.descends_from(parent, run.id).await? {
                return Err(Problem::invalid(
                    "`parentExecutionId` is this run, or a run below it. Parents form no cycle.",
                ));
            }
        }
        let answer = Annotated::Parent {
            parent_execution_id: parent,
            revision: run.revision,
            parent_revision: parent_revision(parent),
        };
        let change = (parent != run.parent).then(|| Mark {
            kind: EntryKind::Parent,
            input: json!({"parentExecutionId": parent}),
            stored: AnnotationChange::Parent(parent),
        });
        Ok(Annotating { answer, change })
    }
}

fn retitle(run: &RunSummaryRow, title: String, guard: &Guard) -> Result<Annotating> {
    check_text("taskTitle", &title, MAX_TEXT_CHARS)?;
    let current = task_identity(run)?;
    check_guard(run, guard, "taskIdentity", &title_revision(current.as_ref()))?;
    let same = current.filter(|identity| identity.title == title);
    let changed = same.is_none();
    let identity = same.unwrap_or_else(|| TaskIdentity {
        title: title.clone(),
        changed_at: Timestamp::now(),
        change_id: Uuid::now_v7(),
    });
    let change = Mark {
        kind: EntryKind::Title,
        input: json!({"taskTitle": title}),
        stored: AnnotationChange::Title { title, identity: to_store(&identity)? },
    };
    let answer = Annotated::Title {
        task_identity_revision: title_revision(Some(&identity)),
        task_identity: identity,
        revision: run.revision,
        changed,
    };
    Ok(Annotating { answer, change: changed.then_some(change) })
}

fn ask(run: &RunSummaryRow, question: Option<Question>) -> Result<Annotating> {
    if let Some(Question { question, options }) = &question {
        check_text("question", question, MAX_TEXT_CHARS)?;
        if options.len() > MAX_OPTIONS {
            return Err(Problem::invalid(format!("`options` holds at most {MAX_OPTIONS}.")));
        }
        options.iter().try_for_each(|option| check_text("options", option, MAX_OPTION_CHARS))?;
    }
    check_idle(run)?;
    let json = question.as_ref().map(to_store).transpose()?;
    let change = (json != run.question).then(|| Mark {
        kind: EntryKind::Question,
        input: question.as_ref().map_or_else(|| json!({"resolve": true}), |asked| json!(asked)),
        stored: AnnotationChange::Question(json.zip(run.attempt)),
    });
    let message = match question {
        Some(_) if run.routing.is_some_and(|routing| routing.pool.is_some()) => {
            "The question is in the inbox, and an agent goes on once a person has replied. Your part \
             is over: stop now, and end your turn."
        }
        Some(_) => {
            "The run shows as waiting for the person. Ask them now, or call `wait` for their reply \
             from the console. The next step clears this."
        }
        None => "The run has no open question.",
    };
    let answer = Annotated::Question { awaiting_user: question, message: message.into() };
    Ok(Annotating { answer, change })
}

pub(crate) fn task_identity(run: &RunSummaryRow) -> Result<Option<TaskIdentity>> {
    run.task_identity.as_deref().map(stored).transpose()
}

pub(crate) fn title_revision(identity: Option<&TaskIdentity>) -> String {
    digest(&json!({"taskIdentity": identity.map(|identity| identity.change_id)}))
}

pub(crate) fn parent_revision(parent: Option<ExecutionId>) -> String {
    digest(&json!({"parent": parent}))
}
