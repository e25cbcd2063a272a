//! An answer that takes long. Its headers go at once, and something follows at short intervals,
//! since clients and proxies give up on a call that is silent for a minute.

use std::{convert::Infallible, fmt::Display, time::Duration};

use axum::{
    body::Body,
    http::{
        HeaderMap, HeaderName,
        header::{CACHE_CONTROL, CONTENT_TYPE},
    },
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use serde_json::{Value, json};
use tokio::time::timeout;
use uuid::Uuid;

use crate::reply::{EVENTS, Id, JSON, accepts};

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// Or nginx would hold the stream back.
const NO_BUFFERING: (HeaderName, &str) = (HeaderName::from_static("x-accel-buffering"), "no");

pub(crate) struct Later<T> {
    pub(crate) result: BoxFuture<'static, T>,
    /// The `params` of an elicitation to send first, in the legacy way.
    pub(crate) elicitation: Option<Value>,
    pub(crate) progress_token: Option<Id>,
}

impl<T: 'static> Later<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U + Send + 'static) -> Later<U> {
        let Self { result, elicitation, progress_token } = self;
        Later { result: result.map(change).boxed(), elicitation, progress_token }
    }
}

impl Later<String> {
    /// A client that takes no events gets its JSON after blank lines.
    pub(crate) fn into_response(self, request: &HeaderMap) -> Response {
        let Self { result, elicitation, progress_token } = self;
        let has_events = accepts(request, EVENTS);
        let idle = if has_events { ": waiting\n\n" } else { "\n" };
        let opening = elicitation.map_or(idle.into(), elicit);
        let progress_token = progress_token.filter(|_| has_events);

        let rest = stream::unfold(Some((result, progress_token, 1)), move |state| async move {
            let (mut result, token, beat) = state?;
            Some(match timeout(KEEP_ALIVE, &mut result).await {
                Ok(json) => (if has_events { event(json) } else { json }, None),
                Err(_) => {
                    let sign = token.as_ref().map_or(idle.into(), |token| progress(token, beat));
                    (sign, Some((result, token, beat + 1)))
                }
            })
        });
        let body = Body::from_stream(stream::iter([opening]).chain(rest).map(Ok::<_, Infallible>));
        let content_type = (CONTENT_TYPE, if has_events { EVENTS } else { JSON });
        ([content_type, (CACHE_CONTROL, "no-store"), NO_BUFFERING], body).into_response()
    }
}

/// Its response comes in a request of its own, and is not needed: the console has the decision.
fn elicit(mut params: Value) -> String {
    let id = Uuid::new_v4().to_string();
    params
        .as_object_mut()
        .into_iter()
        .for_each(|it| it.extend([("elicitationId".into(), json!(id))]));
    event(json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params}))
}

/// A client's own time limit starts again with each of these, if it has asked for them.
fn progress(token: &Id, beat: u64) -> String {
    let seconds = beat * KEEP_ALIVE.as_secs();
    let params = json!({"progressToken": token, "progress": seconds, "message": "Waiting"});
    event(json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}))
}

pub(crate) fn event(json: impl Display) -> String {
    format!("event: message\ndata: {json}\n\n")
}
