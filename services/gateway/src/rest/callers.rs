//! Who calls a route, and whether they may. A handler gets the gateway only with one of these.

use std::{marker::PhantomData, sync::Arc};

use axum::{
    extract::{FromRequestParts, Request, State},
    http::request::Parts,
    middleware::Next,
    response::{IntoResponse, Response},
};
use clew_edge::{auth, refusals};
use clew_identity::{Action, Operator, Permit, Principal};
use clew_oauth::Resource;
use clew_protocol::{Actor, ExecutionId, Problem, Result};
use clew_runs::{Runs, UseCase};

use super::{ApiError, claims};
use crate::Gateway;

/// Who sent a request, or why that is not known. It is for the route to say whether that matters.
#[derive(Clone)]
struct Caller(Result<Principal>);

/// Holds a tenant's call to its rate limit, and to its share of the process.
pub(crate) async fn admit(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    route: Next,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let caller = gateway.authenticate(&parts, Resource::Rest).await;
    parts.extensions.insert(Caller(caller.clone()));
    let request = Request::from_parts(parts, body);
    let Ok(principal) = caller else { return route.run(request).await };
    let is_runners = principal.claimed_run().is_none() && claims::is_runners(request.uri().path());
    let place = async {
        match is_runners {
            true => gateway.limiter.admit_runner(principal.actor()).await?,
            false => gateway.limiter.admit(principal.actor(), 1).await?,
        }
        Ok::<_, ApiError>(gateway.room.enter(principal.actor().tenant)?)
    };
    match place.await {
        Ok(place) => {
            place
                .run(refusals::recording(&gateway, || Some(principal.actor()), request, route))
                .await
        }
        Err(refusal) => refusal.into_response(),
    }
}

/// A caller whose use case decides for itself what it needs.
pub(super) struct Authenticated(pub(super) Arc<Gateway>, pub(super) Principal);

impl FromRequestParts<Arc<Gateway>> for Authenticated {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let unadmitted = || Problem::internal("a route is served without `admit`");
        let Caller(caller) = parts.extensions.get().cloned().ok_or_else(unadmitted)?;
        caller
            .map(|it| Self(Arc::clone(gateway), it))
            .map_err(|problem| ApiError::denied(gateway, problem))
    }
}

/// A caller who is authenticated, and allowed to do `A`.
pub(super) struct Allowed<A>(pub(super) Arc<Gateway>, pub(super) Permit<A>);

impl<A: Action> FromRequestParts<Arc<Gateway>> for Allowed<A> {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let Authenticated(_, caller) = Authenticated::from_request_parts(parts, gateway).await?;
        caller
            .permit()
            .map(|it| Self(Arc::clone(gateway), it))
            .map_err(|problem| ApiError::denied(gateway, problem))
    }
}

pub(super) struct AsOperator(pub(super) Arc<Gateway>, pub(super) Operator);

impl FromRequestParts<Arc<Gateway>> for AsOperator {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let denied = |problem| ApiError::denied(gateway, problem);
        let bearer = auth::bearer(&parts.headers).map_err(denied)?;
        let operator = gateway.identity.authenticate_operator(bearer, gateway.source_of(parts));
        operator.await.map(|it| Self(Arc::clone(gateway), it)).map_err(denied)
    }
}

/// A caller who may send the command `C` to a run. They are refused before their body is read.
pub(super) struct Asker<C>(Arc<Gateway>, Principal, PhantomData<C>);

impl<C: UseCase> FromRequestParts<Arc<Gateway>> for Asker<C> {
    type Rejection = ApiError;

    async fn from_request_parts(
        parts: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, ApiError> {
        let Authenticated(_, caller) = Authenticated::from_request_parts(parts, gateway).await?;
        Runs::check::<C>(&caller).map_err(|problem| ApiError::denied(gateway, problem))?;
        Ok(Self(Arc::clone(gateway), caller, PhantomData))
    }
}

impl<C: UseCase> Asker<C> {
    pub(super) fn actor(&self) -> Actor {
        self.1.actor()
    }

    pub(super) async fn ask(self, run: ExecutionId, command: C) -> Result<C::Reply> {
        self.0.runs.ask(&self.1, run, command).await
    }
}
