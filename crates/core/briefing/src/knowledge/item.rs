//! What one item says, and when it applies.

use clew_workflow::guidance::Override;

use super::{
    Fault, Kind, Policy, Source,
    front_matter::{self, Fields},
    skill,
};
use crate::{check::Check, glob::Glob, text::one_line};

const MAX_TITLE_BYTES: usize = 120;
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
        Kind::Skill => return skill::read(name, text),
        Kind::Policy => (front_matter::yaml_fields(text)?, ""),
        Kind::Context => (Fields::default(), text.trim()),
        _ => split(text)?,
    };
    let title = title(fields.text("title")?.as_deref(), body, name);
    let mut item = Item { title, body: body.into(), ..Item::default() };
    if body.is_empty() && matches!(kind, Kind::Standard | Kind::Doc) {
        item.warnings.push("it has no text".into());
    }
    match kind {
        Kind::Standard => standard(&fields, item),
        Kind::Doc => {
            let summary = fields.list(&["tags"])?.join(" ");
            Ok(Item { summary, axes: axes(&fields, &[""])?, ..item })
        }
        Kind::Role => prompt(&format!("role.{name}"), &fields, item),
        Kind::Prompt if name.starts_with("role.") => Err("a role's text belongs in roles/".into()),
        Kind::Prompt => prompt(name, &fields, item),
        Kind::Skill | Kind::Context => Ok(item),
        Kind::Policy => Ok(Item { policy: Some(Box::new(Policy::read(fields)?)), ..item }),
    }
}

pub(super) fn title(written: Option<&str>, body: &str, name: &str) -> String {
    let heading = body.lines().next().and_then(|line| line.strip_prefix("# "));
    one_line(written.or(heading).unwrap_or(name), MAX_TITLE_BYTES)
}

/// Each axis may be written under any of the `prefixes`.
pub(super) fn axes(fields: &Fields, prefixes: &[&str]) -> Result<Axes, String> {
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
