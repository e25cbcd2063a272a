//! The URLs that tools hand out. The secret in each is all that it needs.

mod artifacts;
pub(crate) mod attestations;
mod files;
mod form;
mod hooks;
mod pictures;
mod token;
mod workflows;

use axum::{
    extract::Path,
    http::request::Parts,
    response::{IntoResponse, Response},
};
use clew_library::{Ticket, TicketPurpose, routes};
use clew_protocol::links;

use self::token::{PRIVATE, token_in};
use crate::{Gateway, rest::ApiError, state::Routes};

pub(crate) fn routes() -> Routes {
    Routes::default()
        .get(routes::ARTIFACT, artifacts::view)
        .post(routes::ARTIFACT_UPLOAD, artifacts::upload)
        .post(links::ATTESTATION, attestations::accept)
        .get(routes::FILES, files::download)
        .post(links::HOOK, hooks::receive)
        .get(routes::INVITE, explain_invite)
        .get(routes::PICTURE, pictures::view)
        .get(routes::WORKFLOW_DOWNLOAD, workflows::download)
        .post(routes::WORKFLOW_UPLOAD, workflows::upload)
}

impl Gateway {
    /// Does a ticket's work, within the limits of the credential that made it. No body is read
    /// before the ticket is known to be good.
    async fn honour<R: IntoResponse, F: Future<Output = Result<R, ApiError>>>(
        &self,
        request: &Parts,
        token: &str,
        purpose: TicketPurpose,
        work: impl FnOnce(Ticket) -> F,
    ) -> Result<Response, ApiError> {
        let ticket = self.library.ticket(token, purpose, self.source_of(request)).await?;
        self.limiter.admit(ticket.actor(), 1).await?;
        let answer = self.room.enter(ticket.actor().tenant)?.run(work(ticket)).await?;
        Ok((PRIVATE, answer).into_response())
    }
}

/// It looks nothing up, so a chat's preview of the link neither uses the invite nor learns of it.
async fn explain_invite(Path(token): Path<String>) -> Result<Response, ApiError> {
    let text = format!(
        "This is an invite to use a colleague's workflow. To accept it, ask your agent to call\n\n\
         manage({{ action: \"accept-invite\", token: \"{}\" }})\n",
        token_in(&token)?.expose(),
    );
    Ok((PRIVATE, text).into_response())
}
