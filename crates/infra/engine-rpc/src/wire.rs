//! What both ends agree on.
//!
//! A call is a `POST` of a [`Request`](clew_protocol::Request) as JSON. Status 200 carries an
//! [`Answer`]. Any other status means that the command was not begun, as when it is of another
//! release and cannot be read. The gateway then tries the next engine.

use std::io;

use bytes::Bytes;
use clew_protocol::{Problem, Reply, Result};
use clew_runtime::{is_large, offload, offload_if_large};
use hyper::header::HeaderName;
use serde::{Serialize, de::DeserializeOwned};

/// A `GET` of it only checks the service token.
pub(crate) const PATH: &str = "/engine/v1/commands";
pub(crate) const DEADLINE: HeaderName = HeaderName::from_static("clew-timeout-ms");
/// Repeats what the body says, so that a call can be refused before it is read.
pub(crate) const TENANT: HeaderName = HeaderName::from_static("clew-tenant");
pub(crate) const TRACE: HeaderName = HeaderName::from_static(clew_runtime::TRACEPARENT);
/// Well above what a client may send: an answer travels both as text and decoded, and escapes grow.
pub(crate) const MAX_BODY_BYTES: usize = 128 * 1024 * 1024;

pub(crate) type Answer = Result<Reply>;

/// A message's size is not known until it is written, so a large one is begun twice.
pub(crate) async fn encode(message: impl Serialize + Send + 'static) -> Result<Bytes> {
    let mut small = SmallBuffer(Vec::with_capacity(1024));
    if serde_json::to_writer(&mut small, &message).is_ok() {
        return Ok(small.0.into());
    }
    let json = offload(move || serde_json::to_vec(&message)).await?;
    json.map(Bytes::from).map_err(Problem::internal)
}

/// The error gives only a position, since the parser's own message may quote an agent's text.
pub(crate) async fn decode<T: DeserializeOwned + Send + 'static>(json: Bytes) -> Result<T> {
    let message = offload_if_large(json.len(), move || serde_json::from_slice(&json)).await?;
    message.map_err(|error| {
        let at = error.column();
        Problem::internal(format_args!(
            "another service's message cannot be read at byte {at}; is it of a newer release?"
        ))
    })
}

/// Refuses to grow large.
struct SmallBuffer(Vec<u8>);

impl io::Write for SmallBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match is_large(self.0.len() + bytes.len()) {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
