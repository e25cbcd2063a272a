//! What the tests are told with: a server, agents, and small workflows.

mod agent;
pub mod browser;
pub mod chats;
pub mod cluster;
pub mod hooks;
pub mod issuer;
pub mod links;
pub mod oauth;
mod operator;
pub mod pools;
pub mod receipts;
mod receiver;
mod server;
pub mod smtp;
pub mod stall;
pub mod workflows;

pub use agent::{Agent, Http, Response, Step, call, client};
pub use operator::QUICK_WORKER;
pub use receiver::{ALLOW_LOOPBACK, Received, Receiver};
pub use server::{Server, clew, eventually, is_running, program, signal};

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
