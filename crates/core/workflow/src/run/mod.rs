//! The interpreter.

mod answer;
mod awaited;
mod binding;
mod branches;
mod effects;
mod external;
mod facts;
mod hold;
mod host;
mod jump;
mod lookups;
mod machine;
mod materialize;
mod nodes;
mod notes;
mod outcome;
mod overview;
mod paged;
mod passes;
mod pinned;
mod pins;
mod recover;
mod seen;
mod signal;
mod state;
mod stored;
mod subgraph;
mod terms;
mod transplant;
mod turn;
mod withhold;

pub use crate::versions::{GatedSubgraphs, Renames};
pub use awaited::{Awaited, Ending, Hold, Release};
pub(crate) use branches::NO_BRANCH;
pub use branches::{
    BranchCall, BranchEnd, BranchItem, BranchPlan, BranchStatus, Clearance, FanOut, Join, Lineage,
};
pub use external::{DeclaredVariable, WriteRefusal};
pub use facts::{Facts, RunFacts, WorkflowFacts};
pub use host::{
    Child, Delivery, DeliveryError, Environment, Launch, Message, Note, Playbook, Program,
    Recipient, Reply, Request, Terms,
};
pub use notes::check_note;
pub use outcome::{
    Abort, Bundle, Failure, FailureKind, File, Next, Notification, Outcome, Refusal, Task, Verdict,
};
pub use overview::{
    BlockStatus, GateWords, Overview, Picture, Plan, PlanItem, Position, ShownBlock, ShownFact,
    Trail,
};
pub use passes::{GateKind, Pass};
pub use pinned::Pins;
pub use recover::Recovery;
pub use seen::{NoteUse, NotesSeen};
pub use state::{RunState, Signal};
pub use stored::{DecodeError, Encoded, StoredState};
pub use transplant::{Migration, Transplanted};
pub use turn::{Progress, Turn};
