//! What administrators and the operator can do about runs.

use axum::Json;
use clew_identity::action::Withdraw;
use clew_protocol::{ExecutionId, LockReport};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Allowed, AsOperator, Path, error::Answered};

serve!(withdraw_version, unlock);

#[derive(Serialize, ToSchema)]
struct Withdrawal {
    withdrawn: bool,
    /// False if it had been withdrawn already.
    changed: bool,
}

/// Take a version of a workflow out of use, for good
#[utoipa::path(
    post,
    path = "/workflows/{workflow}/versions/{revision}/withdraw",
    responses((status = 200, description = "It is withdrawn", body = Withdrawal))
)]
async fn withdraw_version(
    Allowed(gateway, permit): Allowed<Withdraw>,
    Path((workflow, revision)): Path<(String, String)>,
) -> Answered<Withdrawal> {
    let changed = gateway.library.withdraw(&permit, &workflow, &revision).await?;
    Ok(Json(Withdrawal { withdrawn: true, changed }))
}

/// Open a run's lock without its PIN (operator)
///
/// No token of the tenant's will do here, or an agent could open its own lock.
#[utoipa::path(
    post,
    path = "/tenants/{tenant}/runs/{run}/unlock",
    responses((status = 200, description = "The lock is open", body = LockReport))
)]
async fn unlock(
    AsOperator(gateway, operator): AsOperator,
    Path((tenant, run)): Path<(String, String)>,
) -> Answered<LockReport> {
    let tenant = gateway.identity.tenant_named(&operator, &tenant).await?;
    let run = ExecutionId::read(&run)?;
    Ok(Json(gateway.runs.force_unlock(&operator, tenant, run).await?))
}
