//! A client of Clew's REST API, for the `clew` command and the agent loop.

mod client;
mod refusal;

pub use client::{Client, http_client};
pub use refusal::{Refusal, printable};
