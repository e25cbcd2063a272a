//! The manual and the skills as MCP resources, which a person can attach to a conversation.

use clew_edge::PAGES;
use clew_identity::Principal;
use clew_knowledge::MAIN_FILE;
use clew_protocol::{Audience, Result};
use clew_store::{AuditKind, Occurrence};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Tools, help::title};

const MANUAL: &str = "clew://manual/";
const SKILLS: &str = "clew://skills/";
const PROJECTS: &str = "clew://projects/";
const MARKDOWN: &str = "text/markdown";
const SKILLS_PER_PAGE: usize = 200;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourcePage {
    resources: Vec<Resource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    uri: String,
    name: String,
    description: String,
    mime_type: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    uri: String,
    mime_type: &'static str,
    text: String,
}

pub fn resource_templates() -> Value {
    json!([
        {
            "uriTemplate": format!("{SKILLS}{{name}}/{{+path}}"),
            "name": "skill-file",
            "description": "A file of one of your organization's skills, or of your own.",
        },
        {
            "uriTemplate": format!("{PROJECTS}{{project}}/skills/{{name}}/{{+path}}"),
            "name": "project-skill-file",
            "description": "A file of a skill, as a run in that project has it.",
        },
    ])
}

impl Tools {
    /// The manual comes with the first page. A cursor is the name of the last skill so far.
    pub async fn resources(
        &self,
        caller: &Principal,
        cursor: Option<&str>,
    ) -> Result<ResourcePage> {
        let cards = match caller.permit() {
            Ok(by) => {
                self.knowledge.skill_cards(&by, cursor.unwrap_or(""), SKILLS_PER_PAGE).await?
            }
            // Clients ask as they connect, so this is no failure.
            Err(_) => Vec::new(),
        };
        let next_cursor = cards.get(SKILLS_PER_PAGE - 1).map(|last| last.name.clone());
        let pages = PAGES.iter().filter(|_| cursor.is_none()).map(|(name, text)| Resource {
            uri: format!("{MANUAL}{name}"),
            name: format!("manual/{name}"),
            description: title(text).into(),
            mime_type: MARKDOWN,
        });
        let skills = cards.into_iter().map(|card| Resource {
            uri: format!("{SKILLS}{}/{MAIN_FILE}", utf8_percent_encode(&card.name, RESERVED)),
            name: card.name,
            description: card.description,
            mime_type: MARKDOWN,
        });
        Ok(ResourcePage { resources: pages.chain(skills).collect(), next_cursor })
    }

    /// `None` if there is no such resource.
    pub async fn resource(
        &self,
        caller: &Principal,
        audience: &Audience,
        uri: &str,
    ) -> Result<Option<Contents>> {
        let contents = |mime_type, text| Contents { uri: uri.into(), mime_type, text };
        let Ok(decoded) = percent_decode_str(uri).decode_utf8() else { return Ok(None) };
        if let Some(page) = decoded.strip_prefix(MANUAL) {
            if PAGES.iter().all(|(name, _)| *name != page) {
                return Ok(None);
            }
            let (kind, call) = (AuditKind::HelpRequest, Some("resources/read".into()));
            self.audit
                .tally(caller.actor(), Occurrence { kind, call, subject: None, refusal: None });
            return Ok(Some(contents(
                MARKDOWN,
                self.help(caller, audience, &[page.into()]).await?,
            )));
        }
        let Some((project, (name, path))) = skill_file(&decoded) else { return Ok(None) };
        let text = self.knowledge.skill_text(&caller.permit()?, project, (name, path)).await?;
        let is_markdown = path.rsplit_once('.').is_some_and(|(_, extension)| extension == "md");
        Ok(text.map(|text| contents(if is_markdown { MARKDOWN } else { "text/plain" }, text)))
    }
}

/// Its project, and its skill's name and path.
fn skill_file(uri: &str) -> Option<(Option<&str>, (&str, &str))> {
    let (project, file) = match uri.strip_prefix(PROJECTS) {
        Some(rest) => rest.split_once("/skills/").map(|(project, file)| (Some(project), file))?,
        None => (None, uri.strip_prefix(SKILLS)?),
    };
    Some((project, file.split_once('/')?))
}
