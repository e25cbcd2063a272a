//! Runs: who may do what with one, and doing it.
//!
//! Every caller comes in by [`Runs`], which checks their permit, learns whose run it is, and sends
//! the command to an [`Engine`], in this process or another. Any engine can serve any run: caches
//! make a step cheap, and the guard on its commit makes it correct.

mod amend;
mod annotate;
mod attempt_lock;
mod branches;
mod briefing;
mod caches;
mod change;
mod claim_door;
mod control;
mod current_step;
mod door;
mod effects;
mod engine;
mod facts;
mod files;
mod fingerprint;
mod holds;
mod hosted;
mod inspect;
mod lease;
mod list;
mod load;
mod note_writers;
mod pin;
mod pin_lock;
mod play;
mod presentation;
mod progress;
mod quota;
mod receipt;
mod record;
mod recovery;
mod refusals;
mod reminders;
mod result;
mod run;
mod screened;
mod spend;
mod start;
mod step;
mod story;
mod subgraphs;
mod transfer;
mod trigger_door;
mod turn;
mod variable;
mod verify;

pub use claim_door::ForClaims;
pub use door::{Attended, Runs, UseCase};
pub use engine::Engine;
