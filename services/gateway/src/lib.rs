//! The public listener: MCP, OAuth and REST as thin adapters over the use cases, with the console mounted.

mod auth;
mod cors;
mod ignored;
mod links;
mod mcp;
mod oauth;
mod observe;
mod program;
mod rest;
mod state;
mod tools;
mod waiters;

pub use self::{
    program::{PROGRAM, route_table, run},
    state::Gateway,
    tools::CATALOG_REVISION,
};
