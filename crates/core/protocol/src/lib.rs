//! Typed ids, error codes, the commands and replies that services exchange, and the words of a step.

pub mod access;
mod annotation;
mod attention;
mod audience;
mod blocked;
mod branches;
mod briefing;
mod command;
mod context;
mod history;
mod id;
mod idempotency;
mod intervention;
pub mod links;
mod names;
mod page;
mod pools;
mod presentation;
mod presented;
mod problem;
mod quotas;
mod request;
mod result;
mod run;
mod slug;
mod spend;
mod status;
mod story;
mod time;
mod triggers;
mod variables;
mod wording;

pub use access::{Actor, ByClaim, Role, RunAccess, Scope};
pub use annotation::{
    Annotated, Annotation, Guard, ListReminders, Question, Reminder, ReminderChange, ReminderList,
    ReminderStatus, TaskIdentity,
};
pub use attention::{Concern, RunInNeed};
pub use audience::{Audience, is_model_name};
pub use blocked::{
    AttemptState, AttemptSummary, Cancelled, Cause, CauseKind, Diagnosis, Lock, LockReport,
    LockStatus, Operation,
};
pub use branches::{
    Authority, Branch, BranchStatus, Branches, FanOutStatus, FanOutSummary, ListBranches,
    LiveBranches, Rerun, RerunReport, RerunRequest,
};
pub use briefing::{
    Advice, AgentProfile, BlockRecord, BlockState, CommandCheck, Layer, Manifest, Preview, Read,
    Section, StartContext, StepRecord, TaskScope, TextFile,
};
pub use command::{Command, Reply, Request, Resend};
pub use context::{
    Consultation, Consulted, Decider, DecisionEntry, DecisionKind, GetDecisions, InspectStep,
    MemoryOperation, MemoryTarget, MemoryVerb, PreviewRequest, PreviewStep, RunDecisions, Steering,
};
pub use history::{
    Basis, EntryKind, EntryOutcome, ErrorKind, History, HistoryEntry, LoggedError, News,
};
pub use id::{
    ArtifactId, AttemptId, ClaimId, ConfirmationId, ExecutionId, FiringId, InviteId, JobId, LockId,
    StartAttemptId, TenantId, TokenId, TriggerId, UserId, VersionId, WebhookId, WorkflowId,
};
pub use idempotency::IdempotencyKey;
pub use intervention::{
    Decision, Difference, DifferenceKind, Intervened, Intervention, InterventionOutcome, Mapping,
    Migrate, Rehearsal, Rehearse, subject_hash,
};
pub use page::{ANSWER_BUDGET_BYTES, Page, PageInfo, SortOrder, within_budget};
pub use pools::{
    Claim, ClaimEnding, ClaimRequest, DailyLimit, GetHosting, GetOutput, Heartbeat, Hosting,
    Output, OutputPiece, Parking, PastClaim, Placement, Pool, PoolName, PoolSettings, ReleaseClaim,
    ShownSettings, Unpark,
};
pub use presentation::{
    Aside, Ask, Content, Notification, OpenAttempt, Presentation, RefusedAnswer, Resumed, Shown,
    Sight, Stage, StageItems, StartRefusal, Trailer, Wording,
};
pub use presented::{Presented, PresentedStep, Recovered};
pub use problem::{Code, Problem, Recovery, Result, excerpt, stored, to_store};
pub use quotas::Quotas;
pub use request::{
    Cancel, CurrentStep, Diagnose, DrawProgress, Execute, Follow, ForceUnlock, GetFiles, GetLock,
    GetProgress, GetStory, Inspect, ListHistory, ListLocks, ListRuns, LockRun, Look, Prepare,
    Recover, ReportUsage, RunSort, SetVariable, Start, Step, Stop, TransferRun, Unlock, UpdateNote,
};
pub use result::{Ended, GetResult, PassedGate, RunResult, SoFar, Verification, Verify};
pub use run::{
    MetadataRevisions, NoteUpdated, Prepared, RunContext, RunDetail, RunEvent, RunList, RunSummary,
    RunTransferred, Started, Stopped, TokenUsage, VariableSet,
};
pub use slug::{BUILTIN_HANDLE, check_slug, is_slug, slugify};
pub use spend::{
    Spend, SpendGroup, SpendGrouping, SpendLimit, SpendQuery, TimeLimit, Usd, check_above_zero,
};
pub use status::{DisplayStatus, RunStatus, StatusFilter};
pub use story::{ForPerson, Story, StoryEntry};
pub use time::Timestamp;
pub use triggers::{
    CheckStart, Concurrency, Fired, Firing, FiringOutcome, Policy, Provider, Senders,
    SignalSettings, Source, StartedBy, Trial, TrialEvent, Trigger, TriggerName, TriggerSettings,
};
pub use variables::{ListVariables, Variable, VariableList, WritePhase};
