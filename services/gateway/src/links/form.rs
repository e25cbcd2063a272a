//! What is posted to an upload URL: a multipart form, or a bare body.

use std::{collections::HashMap, convert::Infallible};

use axum::{
    body::Body,
    http::{header::CONTENT_TYPE, request::Parts},
};
use bytes::Bytes;
use clew_edge::{body, ignored};
use clew_json::Json;
use clew_protocol::{Problem, Result};
use futures_util::stream;
use multer::Multipart;

use crate::rest::{self, ApiError};

/// Room for a file of 5 MiB in UTF-16, or escaped as JSON.
const MAX_BYTES: usize = 11 * 1024 * 1024;
const MAX_FIELDS: usize = 16;

pub(super) enum Posted {
    Form(Form),
    Bare(Vec<u8>),
}

pub(super) struct Form(HashMap<String, Field>);

pub(super) struct Field {
    pub(super) file_name: Option<String>,
    pub(super) bytes: Bytes,
}

impl Posted {
    pub(super) async fn read(
        Parts { headers, uri, .. }: &Parts,
        body: Body,
    ) -> Result<Self, ApiError> {
        let bytes = body::read_bytes(headers, body, MAX_BYTES).await?;
        let query = rest::parameters(uri.query());
        ignored::refuse(query.iter().map(|(name, value)| (name.as_str(), value)), [])?;
        let content_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let Some(boundary) = content_type.and_then(|kind| multer::parse_boundary(kind).ok()) else {
            return Ok(Self::Bare(bytes));
        };
        let unreadable = |error| Problem::invalid(format!("The form cannot be read: {error}."));
        let mut parts = Multipart::new(stream::iter([Ok::<_, Infallible>(bytes)]), boundary);
        let mut fields = HashMap::new();
        for _ in 0..=MAX_FIELDS {
            let Some(part) = parts.next_field().await.map_err(unreadable)? else {
                return Ok(Self::Form(Form(fields)));
            };
            let name = part.name().unwrap_or_default().to_owned();
            let file_name = part.file_name().map(str::to_owned);
            let field = Field { file_name, bytes: part.bytes().await.map_err(unreadable)? };
            if fields.insert(name, field).is_some() {
                return Err(Problem::invalid("The form has a field twice. Send one file.").into());
            }
        }
        Err(Problem::invalid(format!("The form has more than {MAX_FIELDS} fields.")).into())
    }
}

impl Form {
    /// The field of this name, else the only file.
    pub(super) fn file(&mut self, name: &str) -> Result<Field> {
        let only_file = |fields: &mut HashMap<_, Field>| {
            let mut files = fields.extract_if(|_, field| field.file_name.is_some());
            files.next().filter(|_| files.next().is_none()).map(|(_, file)| file)
        };
        self.0.remove(name).or_else(|| only_file(&mut self.0)).ok_or_else(|| {
            Problem::invalid(format!(
                "Send the file in the field `{name}`: curl -F {name}=@FILE URL"
            ))
        })
    }

    /// For when the file has been taken. `taken` names the other fields that have a use.
    pub(super) fn refuse_all_but(&self, taken: &[&str]) -> Result<()> {
        let others = self.0.keys().filter(|name| !taken.contains(&name.as_str()));
        let text = |name| Json::from(self.text(name).unwrap_or_default());
        ignored::refuse(others.map(|name| (name.as_str(), text(name))), taken.iter().copied())
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        let text = String::from_utf8_lossy(&self.0.get(name)?.bytes);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}
