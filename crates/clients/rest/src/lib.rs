//! A client of Clew's REST API, for the `clew` command, the agent loop and the runner.

pub mod backoff;
mod client;
mod refusal;

pub use client::{Client, http_client};
pub use refusal::{Refusal, printable, refusal_code};
