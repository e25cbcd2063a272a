//! The typed parts of a request. Each refuses with a problem document.

use axum::{
    extract::{self, FromRequest, FromRequestParts, Request},
    http::{Method, request::Parts},
};
use clew_edge::{body, json};
use clew_json::Json;
use clew_protocol::{Code, IdempotencyKey, Problem, Result, excerpt};
use clew_runtime::offload_if_large;
use serde::de::DeserializeOwned;
use url::form_urlencoded;
use utoipa::IntoParams;

use super::ApiError;

pub(super) const SMALL_BODY: usize = 16 * 1024;
/// For a body that carries a workflow, an answer or other content.
pub(super) const LARGE_BODY: usize = 10 * 1024 * 1024;

/// A JSON body, whatever `Content-Type` says: `curl -d` calls it a form.
pub(super) struct Payload<T, const LIMIT: usize = SMALL_BODY>(pub(super) T);

impl<T, S, const LIMIT: usize> FromRequest<S> for Payload<T, LIMIT>
where
    T: DeserializeOwned + Send + 'static,
    S: Send + Sync,
{
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        read_json(request, LIMIT, json::object).await.map(Self)
    }
}

/// A [`Payload`], and all of its JSON, from which a large field is taken without a copy.
pub(super) struct Whole<T>(pub(super) T, pub(super) Json);

impl<T: DeserializeOwned + Send + 'static, S: Send + Sync> FromRequest<S> for Whole<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        read_json(request, LARGE_BODY, |body| Ok(Self(json::object(body.clone())?, body))).await
    }
}

async fn read_json<T: Send + 'static>(
    request: Request,
    limit: usize,
    typed: fn(Json) -> Result<T>,
) -> Result<T, ApiError> {
    let (parts, body) = request.into_parts();
    let text = body::read_text(&parts.headers, body, limit).await?;
    let bytes = text.len();
    // Each field may nest as deep as the limit, like each argument of a tool.
    let parse = move || typed(json::parse(&text, json::MAX_DEPTH + 1)?);
    Ok(offload_if_large(bytes, parse).await??)
}

/// The parameters in the path. One that could name nothing is not found, like any unknown name.
pub(super) struct Path<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        match extract::Path::from_request_parts(parts, state).await {
            Ok(extract::Path(parameters)) => Ok(Self(parameters)),
            Err(rejection) if rejection.status().is_server_error() => {
                Err(Problem::internal(rejection).into())
            }
            Err(_) => {
                let path = excerpt(parts.uri.path(), 200);
                let message = format!("Nothing is at {path}. Check the ids and names in it.");
                Err(Problem::new(Code::NotFound, message).into())
            }
        }
    }
}

/// The query string. Other parameters are left for other extractors.
pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        // A filter that is empty is none. In a change, it may be a shell's unset variable, and
        // leaving out a `project` would aim the change at the whole organization.
        let is_given = |pair: &&str| parts.method != Method::GET || !is_empty(pair);
        let given: Vec<_> =
            parts.uri.query().unwrap_or_default().split('&').filter(is_given).collect();
        let given = given.join("&");
        let pairs = form_urlencoded::parse(given.as_bytes());
        let query = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        Ok(Self(query.map_err(|error| json::misfit("", &error))?))
    }
}

fn is_empty(pair: &str) -> bool {
    pair.split_once('=').is_some_and(|(_, value)| value.is_empty())
}

/// The header `Idempotency-Key`, if there is one.
pub(super) struct Key(pub(super) Option<IdempotencyKey>);

impl<S: Sync> FromRequestParts<S> for Key {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let key = parts.headers.get("idempotency-key");
        Ok(Self(key.map(|key| IdempotencyKey::new(key.as_bytes())).transpose()?))
    }
}

/// Documents a [`Key`].
#[derive(IntoParams)]
#[into_params(parameter_in = Header, names("Idempotency-Key"))]
pub(super) struct KeyHeader(
    /// Such as a UUID. A repeat of the call with the same key changes nothing more.
    #[param(min_length = 1, max_length = 255, nullable = false)]
    #[expect(dead_code, reason = "only its description is used")]
    Option<String>,
);
