//! The shapes of results, in both eras.

use std::fmt::Display;

use clew_protocol::{Code, Problem};
use clew_runtime::offload_if_large;
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::{Mcp, reply::RpcError, revisions::Era};

/// Text is escaped about this many times as fast as JSON is parsed.
const ESCAPING_SPEED: usize = 4;

pub(crate) type Answer = Result<Written, RpcError>;

/// A result as JSON text. To make a [`RawValue`] of it would read it all once more.
#[derive(Debug)]
pub(crate) struct Written(String);

impl Written {
    pub(crate) fn of(result: &impl Serialize) -> Answer {
        serde_json::to_string(result).map(Self).map_err(unwritable)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// For a place within another result.
    pub(crate) fn into_raw(self) -> Result<Box<RawValue>, RpcError> {
        RawValue::from_string(self.0).map_err(unwritable)
    }
}

/// It leaves out the server's name, which a modern result may carry: agents pay for each byte of
/// each step, and discovery has told them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult {
    content: Vec<Content>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
}

impl ToolResult {
    fn write(&self) -> Answer {
        sonic_rs::to_string(self).map(Written).map_err(unwritable)
    }
}

#[derive(Serialize)]
struct Content {
    #[serde(rename = "type")]
    kind: &'static str,
    text: String,
}

#[derive(Serialize)]
struct Marked<T> {
    #[serde(flatten)]
    result: T,
    #[serde(flatten)]
    marks: Value,
}

impl Mcp {
    /// `news` is a block of its own, since the text may be JSON.
    pub(crate) async fn tool_result(
        &self,
        era: Era,
        text: Result<String, Problem>,
        news: Option<String>,
    ) -> Answer {
        let (text, is_error) = match text {
            Ok(text) => (text, false),
            Err(problem) if matches!(problem.code, Code::InsufficientScope | Code::Overloaded) => {
                return Err(RpcError::refusal(self, &problem));
            }
            Err(problem) => (clew_tools::advise(&problem), true),
        };
        let (result_type, bytes) = ((era == Era::Modern).then_some("complete"), text.len());
        let news = news.map(|news| news.trim().to_owned()).filter(|news| !news.is_empty());
        let content = [text].into_iter().chain(news).map(|text| Content { kind: "text", text });
        let result = ToolResult { content: content.collect(), is_error, result_type };
        let work = bytes / ESCAPING_SPEED;
        offload_if_large(work, move || result.write()).await.map_err(RpcError::internal)?
    }
}

impl Era {
    pub(crate) fn complete(self, result: impl Serialize) -> Answer {
        self.marked(result, json!({"resultType": "complete"}))
    }

    /// For a result that a modern client could keep. With any lifetime, it would answer a
    /// reconnect from its cache, and never clear a 426.
    pub(crate) fn uncached(self, result: impl Serialize) -> Answer {
        let marks = json!({
            "resultType": "complete",
            "ttlMs": 0,
            "cacheScope": "private",
            "_meta": {"io.modelcontextprotocol/serverInfo": server_info()},
        });
        self.marked(result, marks)
    }

    fn marked(self, result: impl Serialize, marks: Value) -> Answer {
        match self {
            Self::Legacy => Written::of(&result),
            Self::Modern => Written::of(&Marked { result, marks }),
        }
    }
}

pub(crate) fn server_info() -> Value {
    json!({"name": "clew", "title": "Clew", "version": env!("CARGO_PKG_VERSION")})
}

fn unwritable(error: impl Display) -> RpcError {
    RpcError::internal(Problem::internal(error))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(23), ..ProptestConfig::default() })]

        /// Texts are escaped many bytes at a time, so what needs it is tried at every offset.
        #[test]
        fn any_text_is_written_as_serde_json_writes_it(
            text in r#"(?s)([a-z ]{0,70}([\x00-\x1f"\\\x7f]|.)?){0,40}"#,
        ) {
            let content = vec![Content { kind: "text", text }];
            let result = ToolResult { content, is_error: true, result_type: Some("complete") };
            prop_assert_eq!(result.write().unwrap().0, serde_json::to_string(&result).unwrap());
        }
    }
}
