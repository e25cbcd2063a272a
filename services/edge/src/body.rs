//! Reading a request's body within limits of size and time, and within its tenant's share of memory.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header::EXPECT},
};
use clew_protocol::{Code, Problem};
use clew_runtime::{count_arrival, room_for_request};
use http_body_util::BodyExt;
use tokio::time::timeout;

const READ_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the rest of a refused body is read and thrown away. A client that is still sending
/// when the connection closes sees a reset instead of the answer.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum BodyError {
    TooLarge { limit: usize },
    Incomplete,
    NoRoom,
    NotUtf8 { at: usize },
}

impl BodyError {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
            Self::Incomplete | Self::NotUtf8 { .. } => StatusCode::BAD_REQUEST,
        }
    }

    pub fn problem(&self) -> Problem {
        match *self {
            Self::TooLarge { limit } => Problem::new(
                Code::LimitExceeded,
                format!("The request is too large: the limit is {}. Send less.", size(limit)),
            ),
            Self::NoRoom => Problem::overloaded(),
            Self::Incomplete => {
                Problem::invalid("The request's body did not arrive whole. Send it again.")
            }
            Self::NotUtf8 { at } => Problem::invalid(format!(
                "The request is not valid UTF-8, at byte {at}. Send JSON in UTF-8."
            )),
        }
    }
}

fn size(bytes: usize) -> String {
    match bytes >> 20 {
        0 => format!("{} KiB", bytes >> 10),
        megabytes => format!("{megabytes} MB"),
    }
}

pub async fn read_text(headers: &HeaderMap, body: Body, limit: usize) -> Result<String, BodyError> {
    let mut text = String::from_utf8(read_bytes(headers, body, limit).await?)
        .map_err(|error| BodyError::NotUtf8 { at: error.utf8_error().valid_up_to() })?;
    // Windows tools put a byte-order mark on the files that people then post.
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

pub async fn read_bytes(
    headers: &HeaderMap,
    body: Body,
    limit: usize,
) -> Result<Vec<u8>, BodyError> {
    let bytes = read_untrusted(headers, body, limit).await?;
    room_for_request(&bytes).await.map_err(|_| BodyError::NoRoom)?;
    Ok(bytes)
}

/// It makes no room for working on the body, which may yet be refused unread.
pub async fn read_untrusted(
    headers: &HeaderMap,
    mut body: Body,
    limit: usize,
) -> Result<Vec<u8>, BodyError> {
    let is_declared_too_large = body.size_hint().lower() > limit as u64;
    // Such a client has sent nothing yet, and reading would invite it to.
    if is_declared_too_large && headers.contains_key(EXPECT) {
        return Err(BodyError::TooLarge { limit });
    }
    let read = match is_declared_too_large {
        true => Err(BodyError::TooLarge { limit }),
        false => timeout(READ_TIMEOUT, read(&mut body, limit))
            .await
            .unwrap_or(Err(BodyError::Incomplete)),
    };
    if let Err(BodyError::TooLarge { .. } | BodyError::NoRoom) = read {
        let _ =
            timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
    read
}

async fn read(body: &mut Body, limit: usize) -> Result<Vec<u8>, BodyError> {
    // No more than the limit is declared, and a page counts only once it is written to.
    let mut bytes = Vec::with_capacity(usize::try_from(body.size_hint().lower()).unwrap_or(0));
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|_| BodyError::Incomplete)?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > limit {
            return Err(BodyError::TooLarge { limit });
        }
        count_arrival(bytes.len(), data.len()).map_err(|_| BodyError::NoRoom)?;
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}
