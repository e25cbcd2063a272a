//! Assembly from the outside: files and a workflow go in, and a step's sections come out.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod context_files;
mod files;
mod kept;
mod knowledge;
mod properties;
mod redaction;
mod skills;
mod steps;
mod support;
