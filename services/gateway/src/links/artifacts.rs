//! Showing an artifact, and taking one from a file.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::{StatusCode, header::CONTENT_SECURITY_POLICY, request::Parts},
    response::{Html, IntoResponse, Response},
};
use clew_edge::json;
use clew_identity::action::ReadArtifacts;
use clew_library::{Published, TicketPurpose, UploadArtifact};
use clew_oauth::Resource;
use clew_protocol::{Code, ExecutionId, Problem, Result};
use clew_runtime::offload;
use serde::Deserialize;

use super::{
    form::Posted,
    token::{PRIVATE, token_in},
};
use crate::{Gateway, rest::ApiError};

/// The page is an agent's, and is served from the console's host. A sandbox without
/// `allow-same-origin` gives it an origin of its own that matches no other, so it has none of the
/// console's cookies or storage. It may load scripts, styles and pictures, and may not call, post
/// to or frame anything.
const SANDBOX: &str = "sandbox allow-scripts allow-popups allow-modals allow-downloads; \
                       default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' https:; \
                       style-src 'unsafe-inline' https:; img-src data: blob: https:; \
                       font-src data: https:; media-src data: blob: https:; \
                       form-action 'none'; base-uri 'none'";

pub(super) async fn view(
    State(gateway): State<Arc<Gateway>>,
    Path(token): Path<String>,
    request: Parts,
) -> Result<Response, ApiError> {
    let not_found = || {
        let message = "There is no such page. It may have expired or been deleted, or its \
                       organization may have turned public links off.";
        Problem::new(Code::NotFound, message)
    };
    let page = gateway.library.find_artifact(&token_in(&token)?).await?.ok_or_else(not_found)?;
    if !page.is_public && !gateway.is_insider(&request, &page).await {
        return Err(not_found().into());
    }
    gateway.limiter.admit_view(page.tenant, page.id).await?;
    let content = gateway.room.enter(page.tenant)?.run(gateway.library.artifact_content(&page));
    let html = Html(content.await?.ok_or_else(not_found)?);
    Ok((PRIVATE, [(CONTENT_SECURITY_POLICY, SANDBOX)], html).into_response())
}

impl Gateway {
    async fn is_insider(&self, request: &Parts, page: &Published) -> bool {
        let caller = self.authenticate(request, Resource::Rest).await;
        let permit = caller.and_then(|caller| caller.permit::<ReadArtifacts>());
        permit.is_ok_and(|permit| permit.actor().tenant == page.tenant)
    }
}

pub(super) async fn upload(
    State(gateway): State<Arc<Gateway>>,
    Path(token): Path<String>,
    request: Request,
) -> Result<Response, ApiError> {
    let (request, body) = request.into_parts();
    let save = async |ticket| {
        let posted = Posted::read(&request, body).await?;
        let (upload, url) = (offload(move || read(posted)).await??, gateway.public_url.to_string());
        let artifact = gateway.library.upload_artifact_once(ticket, upload, &url).await?;
        Ok((StatusCode::CREATED, Json(artifact)))
    };
    gateway.honour(&request, &token, TicketPurpose::ArtifactUpload, save).await
}

fn read(posted: Posted) -> Result<UploadArtifact> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase", deny_unknown_fields)]
    struct Fields {
        name: String,
        content: String,
        execution_id: Option<ExecutionId>,
    }
    match posted {
        Posted::Bare(bytes) => {
            let fields = json::parse(&text(&bytes)?, json::MAX_DEPTH)?;
            let Fields { name, content, execution_id: run } = json::typed("", fields)?;
            Ok(UploadArtifact { name, content, run })
        }
        Posted::Form(mut form) => {
            let file = form.file("file")?;
            form.refuse_all_but(&["name", "executionId"])?;
            let run = form.text("executionId");
            Ok(UploadArtifact {
                name: form.text("name").or(file.file_name).unwrap_or_default(),
                content: text(&file.bytes)?,
                run: run.as_deref().map(ExecutionId::read).transpose()?,
            })
        }
    }
}

fn text(bytes: &[u8]) -> Result<String> {
    clew_document::decode(bytes)
        .map_err(|unreadable| Problem::invalid(format!("The file cannot be read, at {unreadable}")))
}
