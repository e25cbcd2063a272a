//! Slack's incoming webhooks.

use clew_runtime::Sensitive;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Content;
use crate::{
    SendError,
    error::{MISCONFIGURED, REJECTED, UNAUTHORIZED},
    outbound::{Outbound, Post},
    rich::{Rich, Span},
};

/// What Slack advises a message to stay within.
const MAX_TEXT: usize = 4000;
const MAX_PREVIEW: usize = 300;

/// Slack's error codes, with our kind and words for each.
const ERRORS: &[(&str, &str, &str)] = &[
    ("action_prohibited", UNAUTHORIZED, "An administrator has restricted this webhook."),
    ("channel_is_archived", REJECTED, "The channel is archived."),
    ("channel_not_found", REJECTED, "The channel does not exist."),
    ("invalid_blocks", REJECTED, "It did not accept the message's formatting."),
    ("invalid_payload", REJECTED, "It did not understand the request."),
    ("invalid_token", UNAUTHORIZED, "The webhook's URL is no longer valid."),
    ("no_service", UNAUTHORIZED, "The webhook was disabled or removed."),
    ("no_team", UNAUTHORIZED, "The workspace does not exist."),
    ("posting_to_general_channel_denied", UNAUTHORIZED, "Posting there is restricted."),
    ("team_disabled", UNAUTHORIZED, "The workspace is disabled."),
];

pub(super) async fn send(
    outbound: &Outbound,
    url: &Sensitive,
    content: &Content,
    deadline: Instant,
) -> Result<(), SendError> {
    let url = url.expose().parse();
    let url = url.map_err(|_| SendError::new(MISCONFIGURED, "The Slack URL is not valid."))?;
    let note = content.file.as_ref().map_or_else(String::new, |file| {
        format!("\n[{} is left out: Slack's webhooks take no files]", file.name)
    });
    let rich = content.rich.cut_to(MAX_TEXT - note.len()).followed_by(&note);
    let answer = outbound.post(&url, Post::json(&payload(&rich)), deadline).await?;
    answer.verdict("Slack").map_err(|error| {
        let known = ERRORS.iter().find(|(code, ..)| code.as_bytes() == answer.body.trim_ascii());
        known.map_or(error, |(code, kind, words)| {
            SendError::new(kind, format!("Slack answered `{code}`. {words}"))
        })
    })
}

/// Slack parses nothing in the text of a rich-text block, so no mention or link can come of it.
/// `text` is only for previews, and there three characters must be escaped.
fn payload(rich: &Rich) -> Value {
    let elements: Vec<_> = rich.spans().iter().map(element).collect();
    json!({
        "text": html_escape::encode_text(&rich.cut_to(MAX_PREVIEW).text()),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
        "blocks": [{
            "type": "rich_text",
            "elements": [{"type": "rich_text_section", "elements": elements}],
        }],
    })
}

fn element(Span { text, style }: &Span) -> Value {
    let flags = json!({
        "bold": style.bold,
        "italic": style.italic,
        "strike": style.strike,
        "code": style.code,
    });
    match &style.link {
        Some(url) => json!({"type": "link", "url": url.as_str(), "text": text, "style": flags}),
        None => json!({"type": "text", "text": text, "style": flags}),
    }
}
