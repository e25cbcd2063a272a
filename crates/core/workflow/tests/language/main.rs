//! The workflow language, tested through its public interface.

#![allow(clippy::indexing_slicing, clippy::panic, clippy::unwrap_used, reason = "test helpers")]

mod answers;
mod binding;
mod branches;
mod cheap;
mod compatibility;
mod conditions;
mod expressions;
mod facts;
mod files;
mod gates;
mod guarded;
mod hostile;
mod nodes;
mod notes;
mod origin;
mod outline;
mod outside;
mod patterns;
mod properties;
mod published_schema;
mod schema_keywords;
mod storage;
mod subgraphs;
mod support;
mod templates;
mod traces;
mod turns;
mod validation;
mod values;
mod weakening;
