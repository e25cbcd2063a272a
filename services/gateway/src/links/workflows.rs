//! Uploading and downloading a workflow's file.

use std::{path::Path as FilePath, sync::Arc};

use axum::{
    Json,
    extract::{Path, Request, State},
    http::{
        Method, StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_TYPE},
        request::Parts,
    },
    response::Response,
};
use clew_document::{Document, Syntax};
use clew_edge::json::{self, Success};
use clew_library::{TicketPurpose, Visibility, WorkflowFile};
use clew_protocol::{Code, Problem, Result};
use clew_runtime::offload;
use serde_json::Value;

use super::form::Posted;
use crate::{Gateway, rest::ApiError};

pub(super) async fn upload(
    State(gateway): State<Arc<Gateway>>,
    Path(token): Path<String>,
    request: Request,
) -> Result<Response, ApiError> {
    let (request, body) = request.into_parts();
    let save = async |ticket| {
        let posted = Posted::read(&request, body).await?;
        let (file, overwrite) = offload(move || read(posted)).await??;
        let saved = gateway.library.upload(ticket, file, overwrite).await?;
        Ok((StatusCode::CREATED, Json(Success::of(saved))))
    };
    gateway.honour(&request, &token, TicketPurpose::WorkflowUpload, save).await
}

/// The file, and whether it may replace a workflow of the same slug.
fn read(posted: Posted) -> Result<(WorkflowFile, bool)> {
    let mut form = match posted {
        Posted::Bare(bytes) => return Ok((parse(&bytes, None)?, false)),
        Posted::Form(form) => form,
    };
    let file = form.file("workflow")?;
    form.refuse_all_but(&["visibility", "overwrite"])?;
    let syntax = file.file_name.and_then(|name| Syntax::of_path(FilePath::new(&name)));
    let mut file = parse(&file.bytes, syntax)?;
    if let (Some(text), Value::Object(fields)) = (form.text("visibility"), &mut file.definition) {
        let visibility = text.into();
        json::typed::<Visibility>("visibility", &visibility)?;
        fields.insert("visibility".into(), visibility);
    }
    let overwrite = form.text("overwrite").map_or(Ok(false), |text| text.parse());
    Ok((file, overwrite.map_err(|_| Problem::invalid("`overwrite` must be true or false."))?))
}

fn parse(bytes: &[u8], syntax: Option<Syntax>) -> Result<WorkflowFile> {
    Document::read(bytes, syntax).map(|document| (&document).into()).map_err(|unreadable| {
        Problem::new(Code::InvalidWorkflow, format!("The file cannot be read, at {unreadable}"))
    })
}

pub(super) async fn download(
    State(gateway): State<Arc<Gateway>>,
    Path(token): Path<String>,
    request: Parts,
) -> Result<Response, ApiError> {
    // Download tools ask for the headers first, which must not use the URL up.
    if request.method == Method::HEAD {
        let nothing = async |_| Ok(());
        return gateway.honour(&request, &token, TicketPurpose::WorkflowDownload, nothing).await;
    }
    let send = async |ticket| {
        let download = gateway.library.download(ticket).await?;
        let disposition = format!("attachment; filename=\"{}.json\"", download.slug);
        let parse =
            move || serde_json::from_slice(&download.source).map(|v| Syntax::Json.write(&v));
        let file = offload(parse).await?.map_err(Problem::internal)?;
        Ok(([(CONTENT_TYPE, "application/json".into()), (CONTENT_DISPOSITION, disposition)], file))
    };
    gateway.honour(&request, &token, TicketPurpose::WorkflowDownload, send).await
}
