//! From an HTTP request to its messages: who calls, within which limits.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    extract::{Request, State},
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{ORIGIN, WWW_AUTHENTICATE},
        request::Parts,
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use clew_edge::{body, cors};
use clew_identity::Principal;
use clew_oauth::Resource;
use clew_protocol::{Code, Problem, Result};
use clew_runtime::{PublicUrl, offload_if_large};
use serde_json::json;

use crate::{
    Mcp, capabilities, era,
    reply::{self, Reply, RpcError},
    request::{self, Incoming, Message},
};

const MAX_BODY_BYTES: usize = 10 * 1024 * 1024;
/// How much of a refused request is read, to echo its id.
const MAX_REFUSED_BODY_BYTES: usize = 16 * 1024;

pub(crate) async fn serve(State(mcp): State<Arc<Mcp>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let answer = match mcp.admit(&parts).await {
        Ok(principal) => mcp.exchange(principal, &parts, body).await,
        Err(problem) if problem.code == Code::Unauthenticated => mcp.unauthorized(&problem),
        Err(problem) => {
            let refusal = Reply::unaddressed(RpcError::refusal(&mcp, &problem));
            reply::Outcome::from(refusal).into_response(&parts)
        }
    };
    mcp.share(&parts.headers, answer)
}

pub(crate) async fn preflight(State(mcp): State<Arc<Mcp>>, request: Request) -> Response {
    mcp.share(request.headers(), cors::preflight(&request).unwrap_or_default())
}

impl Mcp {
    async fn admit(&self, request: &Parts) -> Result<Principal> {
        match request.headers.get(ORIGIN) {
            Some(origin) if !self.allows_origin(origin) => Err(Problem::new(
                Code::Forbidden,
                "Pages of this origin may not call Clew. The operator can add it to CLEW_ALLOWED_ORIGINS.",
            )),
            _ => self.authenticate(request, Resource::Mcp).await,
        }
    }

    fn share(&self, request: &HeaderMap, answer: Response) -> Response {
        match request.get(ORIGIN).filter(|origin| self.allows_origin(origin)) {
            Some(origin) => cors::shared_with(origin.clone(), answer),
            None => answer,
        }
    }

    /// A gateway that only this machine reaches also trusts this machine's pages.
    fn allows_origin(&self, origin: &HeaderValue) -> bool {
        let origin = origin.to_str().unwrap_or_default().to_lowercase();
        let is_local = || origin.parse().is_ok_and(|url: PublicUrl| url.is_loopback());
        origin == self.public_url.origin()
            || self.allowed_origins.contains(&origin)
            || (self.public_url.is_loopback() && is_local())
    }

    fn unauthorized(&self, problem: &Problem) -> Response {
        let challenge =
            self.challenge(problem, Resource::Mcp).map(|challenge| (WWW_AUTHENTICATE, challenge));
        let body = json!({"error": "invalid_token", "error_description": problem.message});
        (StatusCode::UNAUTHORIZED, AppendHeaders(challenge), Json(body)).into_response()
    }

    async fn exchange(
        self: &Arc<Self>,
        principal: Principal,
        parts: &Parts,
        body: Body,
    ) -> Response {
        let headers = &parts.headers;
        let refusal = match self.limiter.admit(principal.actor(), 1).await {
            Ok(()) => match self.room.enter(principal.actor().tenant) {
                Ok(place) => return place.run(self.answer_body(principal, parts, body)).await,
                Err(problem) => RpcError::refusal(self, &problem),
            },
            Err(limited) => RpcError::limited(&limited),
        };
        let id = match receive(headers, body, MAX_REFUSED_BODY_BYTES).await {
            Ok(Incoming::One(Message::Request { id, .. })) => Some(id),
            _ => None,
        };
        reply::Outcome::from(Reply { id, result: Err(refusal) }).into_response(parts)
    }

    async fn answer_body(
        self: &Arc<Self>,
        mut principal: Principal,
        parts: &Parts,
        body: Body,
    ) -> Response {
        let headers = &parts.headers;
        let (session, outcome) = match receive(headers, body, MAX_BODY_BYTES).await {
            Ok(Incoming::One(message)) => (
                capabilities::session_for(&message),
                self.answer(&mut principal, headers, message).await,
            ),
            Ok(Incoming::Batch(messages)) => {
                (None, Box::pin(self.answer_batch(principal, headers, messages)).await)
            }
            Err(error) => (None, Reply::unaddressed(error).into()),
        };
        (AppendHeaders(session), outcome.into_response(parts)).into_response()
    }

    async fn answer_batch(
        self: &Arc<Self>,
        mut principal: Principal,
        headers: &HeaderMap,
        messages: Vec<Message>,
    ) -> reply::Outcome {
        let further_calls = u32::try_from(messages.len().saturating_sub(1)).unwrap_or(u32::MAX);
        if let Err(error) = era::check_batch(headers) {
            return Reply::unaddressed(error).into();
        }
        if let Err(limited) = self.limiter.admit(principal.actor(), further_calls).await {
            return Reply::unaddressed(RpcError::limited(&limited)).into();
        }
        let mut outcomes = Vec::new();
        for message in messages {
            outcomes.push(self.answer(&mut principal, headers, message).await);
        }
        reply::Outcome::batch(outcomes)
    }
}

async fn receive(headers: &HeaderMap, body: Body, limit: usize) -> Result<Incoming, RpcError> {
    let text = body::read_text(headers, body, limit).await?;
    offload_if_large(text.len(), move || request::parse(&text)).await.map_err(RpcError::internal)?
}
