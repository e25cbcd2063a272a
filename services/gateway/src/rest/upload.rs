//! A workflow file as the body of a request, and its faults with their lines.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, Request},
    http::header::CONTENT_TYPE,
};
use clew_document::{Document, Position, Syntax};
use clew_edge::body;
use clew_library::{PushError, WorkflowFile};
use clew_protocol::{Code, Problem, Result};
use clew_runtime::offload;
use clew_workflow::Fault;

use super::{ApiError, LARGE_BODY};

pub(super) struct Upload {
    pub(super) workflow: WorkflowFile,
    pub(super) file: File,
}

pub(super) struct File(Arc<Document>);

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let (parts, body) = request.into_parts();
        let bytes = body::read_bytes(&parts.headers, body, LARGE_BODY).await?;
        // Any other type says nothing: tools send files as forms, as text and as bytes.
        let media_type = parts.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let syntax = media_type.filter(|name| name.contains("yaml")).map(|_| Syntax::Yaml);
        let read = move || match Document::read(&bytes, syntax) {
            Ok(file) => Ok(Self { workflow: (&file).into(), file: File(Arc::new(file)) }),
            Err(unreadable) => {
                let message = "The file cannot be read, so it was not saved.";
                Err(Problem::new(Code::InvalidWorkflow, message)
                    .with_details([unreadable.to_string()]))
            }
        };
        Ok(offload(read).await??)
    }
}

impl File {
    pub(super) async fn describe(&self, faults: Vec<Fault>) -> Result<Vec<String>> {
        let file = Arc::clone(&self.0);
        let describe = move |Fault { pointer, focus, message, fix, .. }| {
            let position = Position::of(file.text(), file.find(&pointer, &focus).start);
            format!("{position}: {message} Fix: {fix}")
        };
        offload(move || faults.into_iter().map(describe).collect()).await
    }

    pub(super) async fn explain(&self, error: PushError) -> Problem {
        let (count, errors) = match error {
            PushError::Refused(problem) => return problem,
            PushError::Invalid { count, errors } => (count, errors),
        };
        let message = format!("The workflow has {count} error(s), so it was not saved.");
        match self.describe(errors).await {
            Ok(faults) => Problem::new(Code::InvalidWorkflow, message).with_details(faults),
            Err(problem) => problem,
        }
    }
}
