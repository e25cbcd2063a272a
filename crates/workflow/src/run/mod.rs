//! The interpreter.

mod answer;
mod binding;
mod effects;
mod external;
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

pub use external::{DeclaredVariable, WriteRefusal};
pub use hold::{Awaited, Ending, Hold, Release};
pub use host::{
    Child, Delivery, DeliveryError, Environment, Launch, Message, Note, Playbook, Program,
    Recipient, Reply, Request,
};
pub use jump::{GatedSubgraphs, Renames};
pub(crate) use jump::{is_gate, renamed};
pub use materialize::{Bundle, File};
pub use notes::check_note;
pub use outcome::{
    Abort, Failure, FailureKind, Next, Notification, Outcome, Refusal, Task, Verdict,
};
pub use overview::{Overview, Picture, Plan, PlanItem, ShownBlock, ShownFact, Standing, Trail};
pub use pins::Pins;
pub use recover::Recovery;
pub use seen::{NoteUse, NotesSeen};
pub use signal::Signal;
pub use state::RunState;
pub use stored::{DecodeError, Encoded, StoredState};
pub use terms::Terms;
pub use transplant::{Migration, Transplanted};
pub use turn::{Progress, Turn};
