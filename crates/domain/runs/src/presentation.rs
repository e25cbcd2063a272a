//! What a turn has decided, as a value for whoever asked.

use std::sync::Arc;

use clew_protocol::{
    Ask, Audience, Content, Notification, RefusedAnswer, ReminderStatus, Result, RunAccess, Stage,
    StageItems, Trailer, excerpt,
};
use clew_workflow::{Next, Outcome, Position, RunState, Verdict, Workflow};

use crate::{Engine, run::Head};

const ECHOED_INPUT_CHARS: usize = 500;
const LISTED_CHILDREN: i64 = 50;

impl Engine {
    /// `input` is the JSON that the run was just sent. This costs a query only for a run that has
    /// children, or that ends with a parent or reminders.
    pub(crate) async fn content(
        &self,
        (access, audience): (RunAccess, &Audience),
        head: Head,
        outcome: &Outcome,
        input: &[u8],
    ) -> Result<Content> {
        let ask = match &outcome.next {
            Next::Task(task) => {
                let (directive, criteria) =
                    (task.directive.clone(), task.completion_condition.clone());
                let schema = task.input_schema.as_ref().map(|schema| Arc::clone(&schema.text));
                match outcome.hold {
                    Some(_) => Ask::Wait { directive, criteria },
                    None => Ask::Answer {
                        directive,
                        criteria,
                        schema,
                        refused: refused(outcome, input),
                    },
                }
            }
            Next::Blocked(it) => {
                Ask::Retry { node: it.node_id.clone(), failure: it.message.clone() }
            }
            Next::Completed => Box::pin(self.conclusion(access, head, &outcome.state)).await?,
        };
        let workflow = &outcome.state.program().workflow;
        let mut trailer =
            self.trailer((access, audience), workflow, &ask, head.has_children).await?;
        if !matches!(outcome.next, Next::Completed) {
            trailer.stage = outcome.state.position(|| self.environment(access)).map(stage);
            if head.revision == 0 {
                trailer.outline = workflow.stages();
            }
        }
        let sent = outcome.notifications.iter().cloned();
        let notifications =
            sent.map(|it| Notification { text: it.text, status: it.status }).collect();
        Ok(Content { notifications, ask, trailer, ..Content::default() })
    }

    pub(crate) async fn trailer(
        &self,
        (access, audience): (RunAccess, &Audience),
        workflow: &Workflow,
        ask: &Ask,
        may_have_children: bool,
    ) -> Result<Trailer> {
        let reminder = match (ask, workflow.system_reminder()) {
            (Ask::Conclude { .. } | Ask::Fail { .. }, _) => return Ok(Trailer::default()),
            (Ask::Wait { .. }, _) => None,
            (_, Some(own)) => Some(own.into()),
            (_, None) => Some(self.knowledge.prompts().reminder(access.tenant(), audience).await?),
        };
        let mut children = None;
        if may_have_children {
            let read = async {
                let mut tenant = self.store.tenant(access.tenant()).await?;
                tenant.live_children(access.run, LISTED_CHILDREN).await
            };
            children = Some(Box::pin(read).await?).filter(|(_, count)| *count > 0);
        }
        let teleports = workflow.teleports().map(|(id, hint)| (id.into(), hint.into())).collect();
        Ok(Trailer {
            children,
            reminder: reminder.filter(|it| !it.is_empty()),
            teleports,
            ..Trailer::default()
        })
    }

    async fn conclusion(&self, access: RunAccess, head: Head, state: &RunState) -> Result<Ask> {
        let (mut next_actions, mut live_parent) = (Vec::new(), None);
        if let Some(parent) = head.parent.filter(|_| access.claim.is_none()) {
            let mut tenant = self.store.tenant(access.tenant()).await?;
            live_parent =
                (tenant.is_live(access.owner, parent).await? == Some(true)).then_some(parent);
        }
        if head.has_reminders {
            let reminders = self.reminders(access).await?.into_iter();
            let active = reminders.filter(|reminder| reminder.status == ReminderStatus::Active);
            next_actions.extend(active.map(|reminder| reminder.text));
        }
        Ok(match state.has_failed() {
            true => Ask::Fail { node: state.node_id().into(), next_actions, live_parent },
            false => Ask::Conclude { next_actions, live_parent },
        })
    }
}

fn stage(Position { number, total, label, items }: Position) -> Box<Stage> {
    let items = items.map(|(done, of)| StageItems { done, of });
    Box::new(Stage { number, of: total, label, items })
}

fn refused(outcome: &Outcome, input: &[u8]) -> Option<RefusedAnswer> {
    let Verdict::Refused(refusal) = &outcome.verdict else { return None };
    // A character has at most four bytes, and one more shows that the text goes on.
    let start = input.get(..4 * (ECHOED_INPUT_CHARS + 1)).unwrap_or(input);
    Some(RefusedAnswer {
        expected: refusal.expected.clone(),
        input: excerpt(&String::from_utf8_lossy(start), ECHOED_INPUT_CHARS).into(),
        errors: refusal.errors.clone(),
    })
}
