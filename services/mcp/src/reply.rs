//! JSON-RPC replies, and the HTTP response that carries them.

use axum::{
    http::{
        HeaderMap, HeaderName, HeaderValue, StatusCode, Version,
        header::{ACCEPT, CONNECTION, CONTENT_TYPE, RETRY_AFTER, UPGRADE, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use clew_edge::{body::BodyError, retry_after, status_of};
use clew_oauth::Resource;
use clew_protocol::{Code, Problem, excerpt};
use clew_redis::Limited;
use futures_util::{FutureExt, future::join_all};
use serde::Serialize;
use serde_json::{Value, json, value::RawValue};

use crate::{
    Mcp,
    results::{Answer, Written},
    revisions::{Era, SUPPORTED},
    stream::{Later, event},
};

pub(crate) const EVENTS: &str = "text/event-stream";
pub(crate) const JSON: &str = "application/json";

/// A method's result.
pub(crate) enum Served {
    Now(Written),
    Later(Later<Answer>),
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) id: Option<Id>,
    pub(crate) result: Answer,
}

impl Reply {
    /// For a request whose id is not known.
    pub(crate) fn unaddressed(error: RpcError) -> Self {
        Self { id: None, result: Err(error) }
    }

    fn to_json(&self) -> String {
        let id = self.id.as_deref().map_or("null", RawValue::get);
        let message = |field, json| [r#"{"jsonrpc":"2.0","id":"#, id, field, json, "}"].concat();
        match &self.result {
            Ok(result) => message(r#","result":"#, result.as_str()),
            Err(error) => message(r#","error":"#, &json!(error).to_string()),
        }
    }

    fn all_to_json(replies: &[Self]) -> String {
        format!("[{}]", Vec::from_iter(replies.iter().map(Self::to_json)).join(","))
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct RpcError {
    code: i32,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Box<Value>>,
    #[serde(skip)]
    status: StatusCode,
    #[serde(skip)]
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl RpcError {
    fn new(status: StatusCode, code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, status, header: None }
    }

    /// Our own errors take their HTTP status as their code, well clear of the reserved range.
    fn own(status: StatusCode, message: String, data: Value) -> Self {
        Self { data: Some(data.into()), ..Self::new(status, status.as_u16().into(), message) }
    }

    fn of_problem(status: StatusCode, problem: &Problem) -> Self {
        Self::own(status, clew_tools::advise(problem), json!({"code": problem.code}))
    }

    pub(crate) fn parse(message: String) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32700, message)
    }

    pub(crate) fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32600, message)
    }

    pub(crate) fn unknown_method(method: &str, era: Era) -> Self {
        let status = if era == Era::Modern { StatusCode::NOT_FOUND } else { StatusCode::OK };
        Self::new(status, -32601, format!("Method not found: {}", excerpt(method, 100)))
    }

    pub(crate) fn malformed_params(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32602, message)
    }

    pub(crate) fn unknown_tool(name: &str) -> Self {
        let message =
            format!("Unknown tool '{}'. Call tools/list for the tools.", excerpt(name, 100));
        Self::bad_params(message)
    }

    /// For parameters that are well formed, and name nothing or do not fit.
    pub(crate) fn bad_params(message: String) -> Self {
        Self::new(StatusCode::OK, -32602, message)
    }

    pub(crate) fn unknown_resource(uri: &str, era: Era) -> Self {
        let (uri, code) = (excerpt(uri, 500), if era == Era::Modern { -32602 } else { -32002 });
        let message = format!("There is no resource '{uri}'. See resources/list.");
        Self { data: Some(json!({"uri": uri}).into()), ..Self::new(StatusCode::OK, code, message) }
    }

    pub(crate) fn undeclared_extension(id: &str) -> Self {
        let data = json!({"requiredCapabilities": {"extensions": {id: {}}}});
        let message = format!("Declare the extension {id} in the client's capabilities.");
        Self { data: Some(data.into()), ..Self::new(StatusCode::BAD_REQUEST, -32021, message) }
    }

    pub(crate) fn internal(problem: Problem) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, -32603, problem.message)
    }

    pub(crate) fn header_mismatch(message: String) -> Self {
        Self::new(StatusCode::BAD_REQUEST, -32020, message)
    }

    pub(crate) fn unsupported_version(requested: &str) -> Self {
        let data = json!({"supported": SUPPORTED, "requested": excerpt(requested, 100)});
        let message = format!("Unsupported protocol version. Use one of {}.", SUPPORTED.join(", "));
        Self { data: Some(data.into()), ..Self::new(StatusCode::BAD_REQUEST, -32022, message) }
    }

    pub(crate) fn upgrade_required(catalog_revision: i32) -> Self {
        let message = "upgrade_required: this client has not loaded Clew's current tools. Reconnect \
                       with the same credential (which sends `initialize` or `server/discover`), \
                       then repeat the call. Nothing was changed, and runs in progress are kept.";
        let data = json!({"error": "upgrade_required", "catalogRevision": catalog_revision});
        Self::own(StatusCode::UPGRADE_REQUIRED, message.into(), data)
    }

    pub(crate) fn limited(limited: &Limited) -> Self {
        let header = Some((RETRY_AFTER, limited.retry_after_seconds.into()).into());
        Self { header, ..Self::of_problem(StatusCode::TOO_MANY_REQUESTS, &limited.problem) }
    }

    /// A problem that a client must hear through HTTP, not as a tool's result.
    pub(crate) fn refusal(gateway: &Mcp, problem: &Problem) -> Self {
        let challenge = gateway
            .challenge(problem, Resource::Mcp)
            .map(|challenge| (WWW_AUTHENTICATE, challenge));
        let header = challenge.or_else(|| retry_after(problem.code)).map(Box::new);
        Self { header, ..Self::of_problem(status_of(problem.code), problem) }
    }
}

impl From<BodyError> for RpcError {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::TooLarge { .. } => Self::of_problem(error.status(), &error.problem()),
            BodyError::NoRoom => Self {
                header: retry_after(Code::Overloaded).map(Box::new),
                ..Self::of_problem(error.status(), &error.problem())
            },
            _ => Self::parse(error.problem().message),
        }
    }
}

/// All that one HTTP request is answered with.
#[derive(derive_more::From)]
pub(crate) enum Outcome {
    Accepted,
    #[from]
    One(Reply),
    Batch(Vec<Reply>),
    Later(Later<Reply>),
    BatchLater(Later<Vec<Reply>>),
}

impl Outcome {
    /// From those of its messages. Their waits go side by side.
    pub(crate) fn batch(outcomes: Vec<Self>) -> Self {
        let (mut replies, mut waits) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Self::One(reply) => replies.push(reply),
                Self::Later(later) => waits.push(later.result),
                Self::Accepted | Self::Batch(_) | Self::BatchLater(_) => {}
            }
        }
        if waits.is_empty() {
            return if replies.is_empty() { Self::Accepted } else { Self::Batch(replies) };
        }
        let all = join_all(waits).map(|waited| replies.into_iter().chain(waited).collect());
        Self::BatchLater(Later { result: all.boxed(), elicitation: None, progress_token: None })
    }

    /// The error that sets the status. A batch fails only if all of it did.
    fn failure(&self) -> Option<&RpcError> {
        match self {
            Self::One(reply) => reply.result.as_ref().err(),
            Self::Batch(replies) if replies.iter().all(|reply| reply.result.is_err()) => {
                replies.first()?.result.as_ref().err()
            }
            _ => None,
        }
    }

    pub(crate) fn into_response(self, request: &Parts) -> Response {
        let json = match self {
            Self::Accepted => return StatusCode::ACCEPTED.into_response(),
            Self::Later(later) => {
                return later.map(|reply| reply.to_json()).into_response(&request.headers);
            }
            Self::BatchLater(later) => {
                return later.map(|all| Reply::all_to_json(&all)).into_response(&request.headers);
            }
            Self::One(ref reply) => reply.to_json(),
            Self::Batch(ref replies) => Reply::all_to_json(replies),
        };
        let status = self.failure().map_or(StatusCode::OK, |error| error.status);
        let mut headers: Vec<_> =
            self.failure().and_then(|error| error.header.as_deref().cloned()).into_iter().collect();
        // HTTP/1.1 requires these on a 426, and HTTP/2 forbids them.
        if status == StatusCode::UPGRADE_REQUIRED && request.version < Version::HTTP_2 {
            headers.push((UPGRADE, HeaderValue::from_static("MCP-Catalog")));
            headers.push((CONNECTION, HeaderValue::from_static("upgrade")));
        }
        let (content_type, body) =
            match status == StatusCode::OK && accepts_only_events(&request.headers) {
                true => (EVENTS, event(json)),
                false => (JSON, json),
            };
        let content_type = [(CONTENT_TYPE, HeaderValue::from_static(content_type))];
        (status, content_type, AppendHeaders(headers), body).into_response()
    }
}

fn accepts_only_events(headers: &HeaderMap) -> bool {
    !accepts(headers, "application/") && !accepts(headers, "*/*") && accepts(headers, EVENTS)
}

/// Whether `Accept` names it in so many words.
pub(crate) fn accepts(headers: &HeaderMap, media_type: &str) -> bool {
    let mut values = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    values.any(|value| value.contains(media_type))
}

/// A request's id, kept as it was spelled.
pub(crate) type Id = Box<RawValue>;
