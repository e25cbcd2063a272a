//! Things to do after a run. Those that are still active close its last answer.

use clew_protocol::{
    Annotated, Code, EntryKind, Guard, ListReminders, Problem, Recovery, Reminder, ReminderChange,
    ReminderList, ReminderStatus, Result, RunAccess, stored, to_store,
};
use clew_store::{AnnotationChange, RunSummaryRow};
use serde_json::json;
use uuid::Uuid;

use crate::{
    Engine,
    amend::{Annotating, Mark},
    fingerprint::digest,
    refusals::{check_guard, check_idle, check_text},
};

/// When a run has this many, a new one takes the place of the oldest that is cancelled.
const MAX_REMINDERS: usize = 50;
const MAX_TEXT_CHARS: usize = 1_000;
const MAX_KEY_CHARS: usize = 100;

impl Engine {
    pub async fn list_reminders(
        &self,
        access: RunAccess,
        query: ListReminders,
    ) -> Result<ReminderList> {
        let revision = self.summary(access).await?.revision;
        let mut reminders = self.reminders(access).await?;
        let reminders_revision = reminders_revision(&reminders);
        let search = query.search.unwrap_or_default().trim().to_lowercase();
        reminders.retain(|reminder| {
            query.status.is_none_or(|status| status == reminder.status)
                && reminder.text.to_lowercase().contains(&search)
        });
        Ok(ReminderList { reminders, revision, reminders_revision })
    }

    pub(crate) async fn reminders(&self, access: RunAccess) -> Result<Vec<Reminder>> {
        let json = self.store.tenant(access.tenant()).await?.reminders(access.run).await?;
        Ok(json.as_deref().map(stored).transpose()?.unwrap_or_default())
    }

    pub(crate) async fn remind(
        &self,
        access: RunAccess,
        run: &RunSummaryRow,
        change: ReminderChange,
        guard: &Guard,
    ) -> Result<Annotating> {
        let before = self.reminders(access).await?;
        let mut after = before.clone();
        // A repeated call carries a guard that the first one has made stale.
        let reminder = match added_before(&before, &change)? {
            Some(reminder) => reminder.clone(),
            None => {
                check_idle(run)?;
                check_guard(run, guard, "reminders", &reminders_revision(&before))?;
                apply(&mut after, change)?
            }
        };
        let changed = after != before;
        let change = Mark {
            kind: EntryKind::Reminder,
            input: json!(reminder),
            stored: AnnotationChange::Reminders(to_store(&after)?),
        };
        let (revision, reminders_revision) = (run.revision, reminders_revision(&after));
        let answer = Annotated::Reminder { reminder, revision, reminders_revision, changed };
        Ok(Annotating { answer, change: changed.then_some(change) })
    }
}

pub(crate) fn reminders_revision(reminders: &[Reminder]) -> String {
    digest(&json!({"reminders": reminders}))
}

fn added_before<'a>(
    reminders: &'a [Reminder],
    change: &ReminderChange,
) -> Result<Option<&'a Reminder>> {
    let ReminderChange::Add { text, idempotency_key: key @ Some(_) } = change else {
        return Ok(None);
    };
    match reminders.iter().find(|reminder| reminder.idempotency_key == *key) {
        Some(reminder) if reminder.text != *text => Err(Problem::new(
            Code::AlreadyExists,
            "A reminder with another text has this `idempotencyKey`. Use a new key.",
        )),
        found => Ok(found),
    }
}

fn apply(reminders: &mut Vec<Reminder>, change: ReminderChange) -> Result<Reminder> {
    let is_cancelled = |reminder: &Reminder| reminder.status == ReminderStatus::Cancelled;
    match change {
        ReminderChange::Add { text, idempotency_key } => {
            check_text("reminderText", &text, MAX_TEXT_CHARS)?;
            let key = idempotency_key.as_deref().unwrap_or_default();
            Problem::check_length("idempotencyKey", key, MAX_KEY_CHARS)?;
            if reminders.len() >= MAX_REMINDERS {
                let oldest = reminders.iter().position(is_cancelled).ok_or_else(|| {
                    let message =
                        format!("A run has at most {MAX_REMINDERS} reminders. Remove one.");
                    Problem::new(Code::LimitExceeded, message)
                })?;
                reminders.remove(oldest);
            }
            let (id, status) = (Uuid::now_v7(), ReminderStatus::Active);
            let reminder = Reminder { id, text, status, idempotency_key };
            reminders.push(reminder.clone());
            Ok(reminder)
        }
        ReminderChange::Update { id, text } => {
            check_text("reminderText", &text, MAX_TEXT_CHARS)?;
            let reminder = find(reminders, &id)?;
            if is_cancelled(reminder) {
                return Err(Problem::invalid("This reminder is cancelled. Add a new one."));
            }
            reminder.text = text;
            Ok(reminder.clone())
        }
        ReminderChange::Cancel { id } => {
            let reminder = find(reminders, &id)?;
            reminder.status = ReminderStatus::Cancelled;
            Ok(reminder.clone())
        }
    }
}

fn find<'a>(reminders: &'a mut [Reminder], id: &str) -> Result<&'a mut Reminder> {
    let id = id.trim().parse::<Uuid>().ok();
    reminders.iter_mut().find(|reminder| Some(reminder.id) == id).ok_or_else(|| {
        let message = "The run has no reminder with this `reminderId`. See `reminders`.";
        Problem::new(Code::NotFound, message).recover_by(Recovery::FixInput)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_list_makes_room_only_by_forgetting_a_cancelled_reminder() {
        let add = || ReminderChange::Add { text: "Tidy up".into(), idempotency_key: None };
        let mut reminders = Vec::new();
        let ids: Vec<_> =
            (0..MAX_REMINDERS).map(|_| apply(&mut reminders, add()).unwrap().id).collect();
        assert_eq!(apply(&mut reminders, add()).unwrap_err().code, Code::LimitExceeded);

        apply(&mut reminders, ReminderChange::Cancel { id: ids[7].to_string() }).unwrap();
        apply(&mut reminders, add()).unwrap();
        assert_eq!(reminders.len(), MAX_REMINDERS);
        assert!(reminders.iter().all(|reminder| reminder.id != ids[7]));
    }
}
