//! What a step is given beside its task, and the record of it.
//!
//! The crate does no I/O and reads no clock. A [`Shelf`] is a tenant's knowledge at one moment, and
//! a [`Journal`] is what one run remembers between steps. From those, the run's state and the
//! person's [`Memory`], a [`Scene`] assembles the same bytes every time.

mod assemble;
mod check;
mod decisions;
mod diff;
mod fill;
mod glob;
mod injection;
mod journal;
pub mod knowledge;
mod limits;
mod memory;
mod project_context;
mod rank;
mod reading;
mod redact;
mod select;
mod setting;
mod shelf;
mod stack;
mod submission;
mod text;
mod texts;

pub use assemble::{Assembly, Scene, common_section, is_common_block};
pub use decisions::{binding_notes, describe as describe_decisions};
pub use journal::{Journal, Nudge};
pub use knowledge::{Fault, Item, Kind, Log, Policy, Source, is_safe_path};
pub use limits::Allowance;
pub use memory::{Memory, revise};
pub use reading::{Found, PastText, Reference, page};
pub use redact::{Patterns, Redactor};
pub use setting::{Setting, admit, check_project};
pub use shelf::{Entry, Home, Shelf, View};
pub use texts::{Extent, Overrides, Resolved, Texts, built_in, built_in_ids};
