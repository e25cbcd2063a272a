//! The life of a serving process: start-up, its listener, probes and shutdown.
//!
//! The three services and `clew up` all live it through [`Process`], and differ only in what they
//! open and which routes they serve.

mod database;
mod health;
mod keys;
mod listener;
mod metrics;
mod process;
mod program;
mod traces;

pub use database::{database_url, with_database_advice};
pub use listener::Peer;
pub use process::{Process, announce};
pub use program::{Args, Program};
pub use traces::TraceExport;

/// With the C library's, allocating would take a sixth of a step's time in this process.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
