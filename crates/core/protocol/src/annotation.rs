//! What an agent says about a run beside its steps. None of it moves the run.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{ExecutionId, Timestamp};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Annotation {
    Title(String, Guard),
    /// `None` detaches the run.
    Parent(Option<ExecutionId>, Guard),
    Reminder(ReminderChange, Guard),
    /// `None` says that the person has answered.
    Question(Option<Question>),
}

/// What the caller had read. If either has changed since, nothing is written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guard {
    pub revision: i32,
    /// The one of [`MetadataRevisions`](crate::MetadataRevisions) for the part that changes.
    pub part_revision: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ReminderChange {
    Add { text: String, idempotency_key: Option<String> },
    Update { id: String, text: String },
    Cancel { id: String },
}

/// Stored, as are [`Reminder`] and [`TaskIdentity`], so a field is never renamed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Question {
    pub question: String,
    pub options: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskIdentity {
    pub title: String,
    pub changed_at: Timestamp,
    pub change_id: Uuid,
}

/// Something to do once the run is complete.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reminder {
    pub id: Uuid,
    pub text: String,
    pub status: ReminderStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ReminderStatus {
    Active,
    Cancelled,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListReminders {
    pub status: Option<ReminderStatus>,
    pub search: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReminderList {
    pub reminders: Vec<Reminder>,
    pub revision: i32,
    pub reminders_revision: String,
}

/// The answer to each [`Annotation`]. Their fields tell them apart.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Annotated {
    Title {
        task_identity: TaskIdentity,
        revision: i32,
        task_identity_revision: String,
        changed: bool,
    },
    Parent {
        parent_execution_id: Option<ExecutionId>,
        revision: i32,
        parent_revision: String,
    },
    Reminder {
        reminder: Reminder,
        revision: i32,
        reminders_revision: String,
        changed: bool,
    },
    Question {
        awaiting_user: Option<Question>,
        message: String,
    },
}
