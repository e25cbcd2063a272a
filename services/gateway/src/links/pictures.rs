//! A run's outline as a picture.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    http::{
        header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE},
        request::Parts,
    },
    response::Response,
};
use clew_library::TicketPurpose;

use crate::{Gateway, rest::ApiError};

pub(super) async fn view(
    State(gateway): State<Arc<Gateway>>,
    Path(token): Path<String>,
    request: Parts,
) -> Result<Response, ApiError> {
    // SVG is a document, and this one is served from the console's origin.
    let headers =
        [(CONTENT_TYPE, "image/svg+xml"), (CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox")];
    let show = async |ticket: clew_library::Ticket| Ok((headers, ticket.into_picture()?));
    gateway.honour(&request, &token, TicketPurpose::Picture, show).await
}
