//! Where a CI job posts its result. Its OIDC token is all the credential that it has.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
};
use clew_edge::{body, json};
use clew_gates::{Attestation, Visit};
use clew_protocol::{Code, Intervened, Problem};
use serde::Deserialize;

use crate::{Gateway, rest::ApiError};

pub(crate) const MAX_BODY_BYTES: usize = 32 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Posted {
    token: String,
    result: Verdict,
    #[serde(default)]
    summary: String,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Passed,
    Failed,
}

pub(super) async fn accept(
    State(gateway): State<Arc<Gateway>>,
    Path((tenant, run, visit)): Path<(String, String, String)>,
    request: Request,
) -> Result<Json<Intervened>, ApiError> {
    let (Ok(tenant), Ok(run), Ok(number)) = (tenant.parse(), run.parse(), visit.parse()) else {
        return Err(
            Problem::new(Code::NotFound, "This is not a whole audience. Copy it again.").into()
        );
    };
    let (parts, body) = request.into_parts();
    let work = async {
        let text = body::read_text(&parts.headers, body, MAX_BODY_BYTES).await?;
        let Posted { token, result, summary } = json::object(json::parse(&text, json::MAX_DEPTH)?)?;
        let attestation =
            Attestation { token: token.into(), passed: result == Verdict::Passed, summary };
        let (at, address) = (Visit { run, number }, gateway.source_of(&parts));
        Ok(Json(gateway.gates.attest(tenant, at, address, attestation).await?))
    };
    gateway.place_for_stranger()?.run(work).await
}
