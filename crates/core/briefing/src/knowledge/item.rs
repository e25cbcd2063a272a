//! What one item says, and when it applies.

use std::collections::BTreeMap;

use clew_workflow::guidance::Override;

use super::{
    Fault, Kind, Policy, Source,
    front_matter::{self, Fields},
};
use crate::{check::Check, glob::Glob, project_context, text::one_line};

const MAX_TITLE_BYTES: usize = 120;
const LONG_SKILL_LINES: usize = 500;
const MAX_OVERRIDE_BYTES: usize = 16_000;

/// An item applies when each axis that it declares fits the task.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Axes {
    pub(crate) roles: Vec<String>,
    pub(crate) kinds: Vec<String>,
    pub(crate) stacks: Vec<String>,
    pub(crate) paths: Vec<Glob>,
}

#[derive(Debug, Default)]
pub struct Item {
    pub title: String,
    /// Whether it is a standard that work must keep.
    pub is_required: bool,
    pub warnings: Vec<String>,
    pub(crate) body: String,
    /// A skill's description, or a document's tags.
    pub(crate) summary: String,
    pub(crate) axes: Axes,
    pub(crate) check: Check,
    pub(crate) required_standards: Vec<Glob>,
    pub(crate) change: Override,
    pub(crate) policy: Option<Box<Policy>>,
}

impl Item {
    /// Reads an item that is to be saved, and so also tries its patterns.
    pub fn check(source: &Source) -> Result<Self, Fault> {
        let item = read(source, front_matter::split).map_err(|why| Fault::at(&source.path, why))?;
        item.check.patterns().as_ref().map_err(|why| Fault::at(&source.path, why))?;
        if source.kind == Kind::Standard
            && !item.is_required
            && front_matter::is_misplaced(&item.body)
        {
            return Err(Fault::at(
                &source.path,
                "text comes before its front matter. Move that to the top",
            ));
        }
        Ok(item)
    }

    /// Reads one that is stored. What follows a comment may have been saved as text, unchecked, and
    /// it stays text if it is not valid as front matter.
    pub fn read(source: &Source) -> Result<Self, Fault> {
        let as_text = |_| read(source, |text| front_matter::split_after(text, 0));
        read(source, front_matter::split)
            .or_else(as_text)
            .map_err(|why| Fault::at(&source.path, why))
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_deref()
    }
}

type Split = fn(&str) -> Result<(Fields, &str), String>;

fn read(Source { kind, name, text, .. }: &Source, split: Split) -> Result<Item, String> {
    let (fields, body) = match kind {
        Kind::Policy => (front_matter::yaml_fields(text)?, ""),
        Kind::Context => (Fields::default(), text.trim()),
        _ => split(text)?,
    };
    let heading = body.lines().next().and_then(|line| line.strip_prefix("# "));
    let title = fields.text("title")?;
    let title = one_line(title.as_deref().or(heading).unwrap_or(name), MAX_TITLE_BYTES);
    let mut item = Item { title, body: body.into(), ..Item::default() };
    if body.is_empty() && matches!(kind, Kind::Skill | Kind::Standard | Kind::Doc) {
        item.warnings.push("it has no text".into());
    }
    match kind {
        Kind::Skill => skill(name, &fields, item),
        Kind::Standard => standard(&fields, item),
        Kind::Doc => {
            let summary = fields.list(&["tags"])?.join(" ");
            Ok(Item { summary, axes: axes(&fields, &[""])?, ..item })
        }
        Kind::Role => prompt(&format!("role.{name}"), &fields, item),
        Kind::Prompt if name.starts_with("role.") => Err("a role's text belongs in roles/".into()),
        Kind::Prompt => prompt(name, &fields, item),
        Kind::Context if project_context::is_known(name) => Ok(item),
        Kind::Context => Err(format!("a context file is one of: {}", project_context::KNOWN)),
        Kind::Policy => Ok(Item { policy: Some(Box::new(Policy::read(fields)?)), ..item }),
    }
}

/// Each axis may be written under any of the `prefixes`.
fn axes(fields: &Fields, prefixes: &[&str]) -> Result<Axes, String> {
    let list = |names: &[&str]| {
        let keys =
            prefixes.iter().flat_map(|prefix| names.iter().map(move |n| format!("{prefix}{n}")));
        fields.list(&keys.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>())
    };
    let words = |names| Ok::<_, String>(list(names)?.iter().map(|w| w.to_lowercase()).collect());
    Ok(Axes {
        roles: words(&["agents", "roles"])?,
        kinds: words(&["kinds"])?,
        stacks: words(&["stacks"])?,
        paths: list(&["paths"])?.iter().map(|path| Glob::new(path)).collect::<Result<_, _>>()?,
    })
}

fn skill(folder: &str, fields: &Fields, mut item: Item) -> Result<Item, String> {
    let name = fields.text("name")?.ok_or("its front matter has no `name`. Add it")?;
    if name.len() > 64 || !clew_protocol::is_slug(&name) || name.contains("--") {
        return Err("`name` must be 1 to 64 of a-z, 0-9 and single hyphens between them".into());
    }
    if name != folder {
        return Err(format!("`name` is `{name}`, so its folder must be skills/{name}/"));
    }
    let limited = |key: &str, limit: usize| match fields.text(key)? {
        Some(text) if text.chars().count() > limit => {
            Err(format!("`{key}` is longer than its limit of {limit} characters. Shorten it"))
        }
        text => Ok(text),
    };
    limited("compatibility", 500)?;
    item.summary = limited("description", 1_024)?.ok_or("it has no `description`. Add one")?;
    if item.body.lines().count() > LONG_SKILL_LINES {
        let advice = "Move detail into files beside it, which are read on request";
        item.warnings.push(format!("it has more than {LONG_SKILL_LINES} lines. {advice}"));
    }
    let metadata = fields.within("metadata")?;
    let mut required_standards = fields.globs(&["requiredStandards"])?;
    required_standards
        .extend(metadata.globs(&["clew/requiredStandards", "jarvis/requiredStandards"])?);
    Ok(Item { axes: axes(&metadata, &["clew/", "jarvis/"])?, required_standards, ..item })
}

/// A misspelt field would quietly switch a check off, so it is refused.
fn standard(fields: &Fields, mut item: Item) -> Result<Item, String> {
    let (scope, verification) = (fields.within("scope")?, fields.within("verification")?);
    let check = verification.within("check")?;
    let stranger = (scope.stranger(&["agents", "roles", "kinds", "stacks", "paths"]))
        .or_else(|| verification.stranger(&["kind", "check", "rubric"]))
        .or_else(|| check.stranger(&["glob", "must", "mustNot", "command"]));
    if let Some(why) = stranger {
        return Err(why);
    }
    let known =
        ["id", "version", "title", "description", "tags", "scope", "severity", "verification"];
    item.warnings.extend(fields.stranger(&known));
    let kind = verification.one_of("kind", &["deterministic", "semantic", "hybrid"])?;
    item.check = Check {
        globs: check.globs(&["glob"])?,
        must: check.texts("must")?,
        must_not: check.texts("mustNot")?,
        command: check.text("command")?,
        ..Check::default()
    };
    match (kind.as_deref(), item.check.has_patterns() || item.check.command.is_some()) {
        _ if item.check.must.len() + item.check.must_not.len() > 20 => {
            return Err("a check has at most 20 patterns. Split the standard".into());
        }
        (Some("semantic"), true) => return Err("it has a check, so its `kind` is `hybrid`".into()),
        (Some("deterministic"), false) => {
            return Err("a deterministic check needs `must`, `mustNot` or `command`".into());
        }
        _ => {}
    }
    let severity = fields.one_of("severity", &["required", "recommended"])?;
    item.is_required = severity.as_deref() == Some("required");
    Ok(Item { axes: axes(&scope, &[""])?, ..item })
}

fn prompt(block: &str, fields: &Fields, item: Item) -> Result<Item, String> {
    if let Some(why) = fields.stranger(&["mode", "title", "description"]) {
        return Err(why);
    }
    if item.body.len() > MAX_OVERRIDE_BYTES {
        return Err("it is longer than the limit of 16,000 bytes. Make it a skill".into());
    }
    let text = Some(item.body.clone()).filter(|text| !text.is_empty());
    let change = match fields.one_of("mode", &["replace", "append", "disabled"])?.as_deref() {
        Some("append") => Override { append: text, ..Override::default() },
        Some("disabled") => Override { disabled: true, ..Override::default() },
        _ => Override { replace: text, ..Override::default() },
    };
    change.objection(block).map_or(Ok(Item { change, ..item }), Err)
}

impl Source {
    /// A `SKILL.md` that comes by itself, and has been checked.
    pub fn of_skill(text: &str) -> Result<Self, Fault> {
        let path = "SKILL.md";
        let text = clew_document::decode(text.as_bytes())
            .map_err(|bad| Fault::at(path, bad.to_string()))?;
        let name = front_matter::split(&text).and_then(|(fields, _)| fields.text("name"));
        let name = name.map_err(|why| Fault::at(path, why))?.unwrap_or_default();
        let source =
            Self { kind: Kind::Skill, name, path: path.into(), text, files: BTreeMap::new() };
        Item::check(&source).map(|_| source)
    }
}
