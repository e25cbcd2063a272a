//! What a `SKILL.md` says. Every field is optional, and only Clew's own can be wrong.

use std::collections::BTreeMap;

use clew_protocol::excerpt;

use super::{
    Fault, Item, Kind, SKILL_FILE, Source,
    front_matter::Fields,
    item::{axes, title},
    loose::Loose,
};
use crate::text::head;

const MAX_NAME_BYTES: usize = 64;
const MAX_QUALIFIER_BYTES: usize = 32;
/// No name that follows the Agent Skills format has this in it.
pub(super) const QUALIFIED_BY: &str = "--";
const MAX_DESCRIPTION_CHARS: usize = 1_024;
const LONG_SKILL_LINES: usize = 500;
const OWN_PREFIXES: [&str; 2] = ["clew/", "jarvis/"];

/// In small letters, with hyphens between its words. `None` if it has none.
fn slug(text: &str, bytes: usize) -> Option<String> {
    let text = text.to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty());
    let slug = words.collect::<Vec<_>>().join("-");
    Some(head(&slug, bytes).trim_end_matches('-').to_owned()).filter(|slug| !slug.is_empty())
}

/// What a part of a path becomes before a name.
pub(super) fn qualifier(part: &str) -> String {
    slug(part, MAX_QUALIFIER_BYTES).unwrap_or_else(|| "other".into())
}

pub(super) fn qualified(part: &str, name: &str) -> String {
    format!("{}{QUALIFIED_BY}{name}", qualifier(part))
}

fn is_qualified(name: &str) -> bool {
    name.len() <= 2 * MAX_NAME_BYTES
        && name.contains(QUALIFIED_BY)
        && name
            .split(QUALIFIED_BY)
            .all(|part| slug(part, MAX_NAME_BYTES).is_some_and(|it| it == part))
}

fn as_name(written: &str) -> Option<String> {
    if is_qualified(written) { Some(written.into()) } else { slug(written, MAX_NAME_BYTES) }
}

fn declared_name(text: &str) -> Option<String> {
    as_name(&Loose::read(text).fields.text("name").ok()??)
}

/// Its `name`, or else its folder's. A folder that has the name with a qualifier keeps that, so a
/// skill that was parted from its namesake is the same skill when it is pulled or edited.
pub(super) fn name(text: &str, folder: &str) -> String {
    let folder = folder.rsplit('/').next().unwrap_or_default();
    let declared = declared_name(text);
    match folder.split_once(QUALIFIED_BY) {
        Some((_, name)) if declared.as_deref() == Some(name) && is_qualified(folder) => {
            folder.into()
        }
        _ => declared.or_else(|| as_name(folder)).unwrap_or_else(|| "skill".into()),
    }
}

pub(super) fn read(name: &str, text: &str) -> Result<Item, String> {
    let loose = Loose::read(text);
    let (body, description) = (loose.body, loose.prose("description"));
    let warnings = [
        (loose.is_unclosed, "its front matter is never closed. End it with a line of ---"),
        (body.is_empty(), "it has no text"),
        (
            description.chars().count() > MAX_DESCRIPTION_CHARS,
            "agents are shown only the start of its `description`, which is over 1,024 characters",
        ),
        (
            body.lines().count() > LONG_SKILL_LINES,
            "it has more than 500 lines. Move detail into files beside it, which are read on request",
        ),
    ];
    let description = if description.is_empty() { first_paragraph(body) } else { &description };
    let summary = format!("{description} {}", loose.prose("when_to_use"));

    let metadata = metadata(&loose)?;
    let mut required_standards = loose.fields.globs(&["requiredStandards"])?;
    required_standards
        .extend(metadata.globs(&["clew/requiredStandards", "jarvis/requiredStandards"])?);
    Ok(Item {
        title: title(loose.fields.text("title").unwrap_or_default().as_deref(), body, name),
        warnings: warnings.iter().filter(|(is_so, _)| *is_so).map(|(_, it)| (*it).into()).collect(),
        body: body.into(),
        summary: excerpt(summary.trim(), MAX_DESCRIPTION_CHARS).into(),
        axes: axes(&metadata, &OWN_PREFIXES)?,
        required_standards,
        ..Item::default()
    })
}

/// To pass over Clew's own fields would quietly switch off the standards that the skill requires.
fn metadata(loose: &Loose<'_>) -> Result<Fields, String> {
    loose.fields.within("metadata").or_else(|_| {
        let written = loose.prose("metadata");
        match OWN_PREFIXES.iter().find(|prefix| written.contains(*prefix)) {
            Some(prefix) => Err(format!(
                "its `{prefix}` fields cannot be read. Put each once under `metadata`, as `name: value`"
            )),
            None => Ok(Fields::default()),
        }
    })
}

/// A heading stands in only if there is nothing else.
fn first_paragraph(body: &str) -> &str {
    let mut paragraphs = body.split("\n\n").map(|mut paragraph| {
        while paragraph.trim_start().starts_with('#') {
            paragraph = paragraph.trim_start().split_once('\n').map_or("", |(_, rest)| rest);
        }
        paragraph.trim()
    });
    let heading = || body.lines().next().unwrap_or_default().trim_start_matches(['#', ' ']);
    paragraphs.find(|paragraph| !paragraph.is_empty()).unwrap_or_else(heading)
}

impl Source {
    /// A `SKILL.md` that comes by itself, and has been checked.
    pub fn of_skill(text: &str) -> Result<Self, Fault> {
        let text = clew_document::decode(text.as_bytes())
            .map_err(|bad| Fault::at(SKILL_FILE, bad.to_string()))?;
        let name = declared_name(&text)
            .ok_or_else(|| Fault::at(SKILL_FILE, "its front matter has no `name`. Add it"))?;
        let source =
            Self { kind: Kind::Skill, name, path: SKILL_FILE.into(), text, files: BTreeMap::new() };
        Item::check(&source).map(|_| source)
    }

    /// A skill is kept in `skills/NAME/`, wherever it was found. So a pull writes nowhere else, and
    /// moving a skill's folder makes no new version.
    pub fn stored_path(&self) -> String {
        match (self.kind, self.path.rsplit('/').next()) {
            (Kind::Skill, Some(file)) => format!("skills/{}/{file}", self.name),
            _ => self.path.clone(),
        }
    }
}
