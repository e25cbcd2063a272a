//! A message, parsed and checked once for all of its channels.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use clew_runtime::offload_if_large;

use crate::{Attachment, Message, SendError, error::INVALID_MESSAGE, rich::Rich};

/// The most that Telegram takes as a photo, and about what mail relays take.
const MAX_FILE_BYTES: usize = 10_000_000;
const MAX_FILENAME_CHARS: usize = 100;

pub(super) struct Content {
    pub(super) message: Message,
    pub(super) rich: Rich,
    pub(super) file: Option<File>,
}

/// An attachment whose name and type are safe in any header.
pub(super) struct File {
    pub(super) is_image: bool,
    pub(super) name: String,
    pub(super) mime_type: String,
    pub(super) bytes: Vec<u8>,
}

impl Content {
    pub(super) async fn prepare(mut message: Message) -> Result<Arc<Self>, SendError> {
        let attachment = message.attachment.take();
        let bytes = message.text.len() + attachment.as_ref().map_or(0, |file| file.base64.len());
        compose(bytes, move || {
            let rich = Rich::parse(&message.text, message.format);
            let file = attachment.map(File::decode).transpose()?;
            if rich.is_blank() && file.is_none() {
                return Err(SendError::new(INVALID_MESSAGE, "The message is empty."));
            }
            Ok(Arc::new(Self { message, rich, file }))
        })
        .await
    }

    pub(super) fn bytes(&self) -> usize {
        self.message.text.len() + self.file.as_ref().map_or(0, |file| file.bytes.len())
    }
}

/// Does work on a message of this size, away from the async threads if it is large.
pub(super) async fn compose<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, SendError> + Send + 'static,
) -> Result<T, SendError> {
    let composed = offload_if_large(bytes, work).await;
    composed.map_err(|problem| SendError::new(INVALID_MESSAGE, problem.message))?
}

impl File {
    pub(super) fn decode(mut attachment: Attachment) -> Result<Self, SendError> {
        attachment.base64.retain(|character| !character.is_ascii_whitespace());
        let bytes =
            BASE64_STANDARD_NO_PAD.decode(attachment.base64.trim_end_matches('=')).map_err(
                |_| SendError::new(INVALID_MESSAGE, "The attachment's `data` is not valid base64."),
            )?;
        if !(1..=MAX_FILE_BYTES).contains(&bytes.len()) {
            let message = format!("An attachment must have 1 to {MAX_FILE_BYTES} bytes.");
            return Err(SendError::new(INVALID_MESSAGE, message));
        }
        let mime_type = match is_mime_type(&attachment.mime_type) {
            true => attachment.mime_type,
            false => "application/octet-stream".into(),
        };
        let name = safe_name(&attachment.filename);
        Ok(Self { is_image: attachment.is_image, name, mime_type, bytes })
    }
}

fn is_mime_type(text: &str) -> bool {
    let is_name = |name: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"+-._".contains(&byte);
        (1..128).contains(&name.len()) && name.bytes().all(is_allowed)
    };
    text.split_once('/').is_some_and(|(kind, subtype)| is_name(kind) && is_name(subtype))
}

fn safe_name(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || " ()+,-.".contains(c) { c } else { '_' };
    // The end is kept, since the extension is there.
    let excess = name.chars().count().saturating_sub(MAX_FILENAME_CHARS);
    let name: String = name.chars().skip(excess).map(safe).collect();
    match name.trim_matches([' ', '.']) {
        "" => "attachment".into(),
        name => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(base64: &str, filename: &str, mime_type: &str) -> Result<File, SendError> {
        let [base64, filename, mime_type] = [base64, filename, mime_type].map(String::from);
        File::decode(Attachment { is_image: false, base64, filename, mime_type })
    }

    #[test]
    fn an_attachment_cannot_write_headers() {
        let file = decode("aG\nk", "../a\"\r\nBcc: я.txt", "text/plain\r\nBcc: x").unwrap();
        assert_eq!(file.bytes, b"hi");
        assert_eq!(file.name, "_a___Bcc_ я.txt");
        assert_eq!(file.mime_type, "application/octet-stream");
        assert_eq!(decode("aGk=", "..", "image/svg+xml").unwrap().name, "attachment");
    }

    #[test]
    fn bad_data_is_refused() {
        for data in ["", "not base64!"] {
            assert_eq!(decode(data, "a", "a/b").err().unwrap().kind, INVALID_MESSAGE);
        }
    }
}
