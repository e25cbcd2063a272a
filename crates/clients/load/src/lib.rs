//! Agents that load a server over real MCP and check every answer, for `clew bench` and
//! `./dev bench`. They are lean, since they share the server's cores.

mod agent;
mod client;
mod connection;
mod fleet;
mod knowledge;
mod pace;
mod script;
mod sizes;
mod tally;
mod tenant;
mod waiters;

pub use agent::{Agent, Player};
pub use client::Client;
pub use connection::{Connection, Overloaded, RateLimited};
pub use fleet::{Claim, Fanner, Fleet, IdleRunners, Runner};
pub use knowledge::{KNOWLEDGE_ITEMS, KnowledgeFile, STACKS, prose};
pub use pace::{closed_loop, open_loop};
pub use script::{Cue, LOOP, LOOP_STEPS, Script};
pub use sizes::Sizes;
pub use tally::Tally;
pub use tenant::{Tenant, players};
pub use waiters::Waiters;
