//! What a file of a knowledge folder is, going by its path.

use std::collections::BTreeMap;

use super::Kind;
use crate::project_context;

pub const SKILL_FILE: &str = "SKILL.md";
/// What Clew reads at the top of a folder. Only a skill can also be anywhere else.
pub const PLACES: [&str; 8] =
    ["skills", "standards", "docs", "roles", "prompts", "context", "policy.yaml", "policy.yml"];
const MAX_PATH_BYTES: usize = 200;
const MAX_SKILL_PATH_BYTES: usize = 1_000;

/// Whether a path stays within its folder on any system, and fits into a ref.
pub fn is_safe_path(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES
        && !path.contains(|c: char| c.is_control() || "\\:`".contains(c))
        && is_relative(path)
}

fn is_relative(path: &str) -> bool {
    path.split('/').all(|name| !matches!(name.trim(), "" | "." | ".."))
}

pub fn is_markdown(path: &str) -> bool {
    stem(path).is_some()
}

fn stem(file: &str) -> Option<&str> {
    let (stem, extension) = file.rsplit_once('.')?;
    ["md", "markdown"].iter().any(|it| extension.eq_ignore_ascii_case(it)).then_some(stem)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place<'a> {
    /// The main file of the skill in this folder.
    Skill(&'a str),
    /// Another of that skill's files.
    InSkill { folder: &'a str, file: &'a str },
    /// Any other item, with the name that its path gives it.
    Item(Kind, &'a str),
    /// No knowledge, and why not.
    Nowhere(&'static str),
}

/// Where a folder has its skills.
#[derive(Debug, Default)]
pub struct Layout {
    /// The name of the main file in each skill's folder.
    skills: BTreeMap<String, String>,
}

impl Layout {
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a str>) -> Self {
        let usable =
            paths.into_iter().filter(|it| it.len() <= MAX_SKILL_PATH_BYTES && is_relative(it));
        let mut mains: Vec<_> = usable
            .filter_map(|path| path.rsplit_once('/'))
            .filter(|(_, file)| file.eq_ignore_ascii_case(SKILL_FILE))
            .collect();
        // Outer folders come first, and within one the usual spelling.
        mains.sort_unstable();
        let mut layout = Self::default();
        for (folder, file) in mains {
            let is_skill = match file {
                // `docs/SKILL.md` is a document, and does not make the others its files.
                SKILL_FILE => folder == "skills" || !PLACES.contains(&folder),
                // In small letters it is as often a page about skills.
                _ => {
                    folder.split('/').rev().skip(1).any(|name| name == "skills")
                        && matches!(layout.place(&format!("{folder}/{file}")), Place::Nowhere(_))
                }
            };
            if is_skill {
                layout.skills.insert(folder.into(), file.into());
            }
        }
        layout
    }

    /// A file belongs to the nearest skill above it.
    pub fn place<'a>(&self, path: &'a str) -> Place<'a> {
        let in_skill = path.rmatch_indices('/').find_map(|(at, _)| {
            let (folder, file) = (path.get(..at)?, path.get(at + 1..)?);
            let is_main = (at < MAX_SKILL_PATH_BYTES).then(|| self.skills.get(folder))?? == file;
            Some(if is_main { Place::Skill(folder) } else { Place::InSkill { folder, file } })
        });
        in_skill.unwrap_or_else(|| outside_skills(path))
    }
}

fn outside_skills(path: &str) -> Place<'_> {
    let (kind, file) = match path.split_once('/') {
        _ if !is_relative(path) => return Place::Nowhere("a path is relative, and has no `..`"),
        None if matches!(path, "policy.yaml" | "policy.yml") => {
            return Place::Item(Kind::Policy, "policy");
        }
        Some(("context", file)) if project_context::is_known(file) => {
            return Place::Item(Kind::Context, file);
        }
        Some(("context", _)) => {
            return Place::Nowhere("it is no context file, such as AGENTS.md or CLAUDE.md");
        }
        Some(("skills", _)) => return Place::Nowhere("its folder has no SKILL.md"),
        Some(("standards", file)) => (Kind::Standard, file),
        Some(("docs", file)) => (Kind::Doc, file),
        Some(("roles", file)) => (Kind::Role, file),
        Some(("prompts", file)) => (Kind::Prompt, file),
        _ => {
            return Place::Nowhere(
                "it is in no skill's folder, nor in standards/, docs/, roles/, prompts/ or \
                 context/, and is not policy.yaml. Move it",
            );
        }
    };
    stem(file).map_or(Place::Nowhere("it is not Markdown"), |name| Place::Item(kind, name))
}
