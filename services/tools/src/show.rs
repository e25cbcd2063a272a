//! An answer as JSON text.

use clew_edge::json::Success;
use clew_protocol::{Problem, Result};
use clew_runtime::offload;
use serde::Serialize;

use crate::fit::MAX_ANSWER_BYTES;

/// Indented JSON, unless that would be too long: indenting deep nesting multiplies its size.
pub(crate) async fn show(answer: impl Serialize + Send + 'static) -> Result<String> {
    let text = offload(move || {
        let compact = serde_json::to_string(&answer)?;
        let may_fit = compact.len() <= MAX_ANSWER_BYTES;
        let indented = may_fit.then(|| serde_json::to_string_pretty(&answer)).transpose()?;
        serde_json::Result::Ok(
            indented.filter(|text| text.len() <= MAX_ANSWER_BYTES).unwrap_or(compact),
        )
    });
    text.await?.map_err(Problem::internal)
}

pub(crate) async fn success(answer: impl Serialize + Send + 'static) -> Result<String> {
    show(Success::of(answer)).await
}
