//! `/api/v1/workflow.schema.json`

use axum::{http::header::CONTENT_TYPE, response::IntoResponse};

serve!(schema);

/// Get the JSON Schema of a workflow file
///
/// It needs no token, since editors fetch it.
#[utoipa::path(
    get,
    path = "/workflow.schema.json",
    security(()),
    responses((status = 200, description = "The schema", body = Object))
)]
async fn schema() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], include_str!("../../../../docs/workflow.schema.json"))
}
