//! The life of a serving process: start-up, its listener, probes and shutdown.

pub(crate) mod health;
pub(crate) mod listener;
pub(crate) mod metrics;
pub(crate) mod process;
pub(crate) mod program;
pub(crate) mod shutdown;
