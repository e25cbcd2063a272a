//! Checks a packed value against a JSON Schema of draft 2020-12.
//!
//! `jsonschema` is generic, and all of it is compiled where it is used. Here it holds up no other code.

mod instance;
mod ordered_references;

use jsonschema::{Draft, PatternOptions, ValidationError};
use serde_json::Value;

pub use self::{
    instance::{Packed, are_all_errors, first_errors},
    ordered_references::ORDERED_REFERENCES,
};

const BACKTRACK_LIMIT: usize = 250_000;

pub type Validator = jsonschema::Validator<Packed>;

/// A reference reaches neither the network nor the disk.
pub fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options_for::<Packed>()
        .with_draft(Draft::Draft202012)
        .offline()
        .should_validate_formats(false)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(BACKTRACK_LIMIT))
        .with_keyword(ORDERED_REFERENCES, ordered_references::compile)
        .build(schema)
}
