//! Each tenant's share of this process's calls, threads and memory.

pub(crate) mod company;
pub(crate) mod memory;
pub(crate) mod offload;
pub(crate) mod room;
pub(crate) mod shares;
