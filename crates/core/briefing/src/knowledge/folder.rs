//! Which item each file of a knowledge folder belongs to.

use std::collections::BTreeMap;

use clew_protocol::TextFile;

use super::{Fault, Kind, Source, front_matter};

const MAX_PATH_BYTES: usize = 200;
const MAX_FILE_BYTES: usize = 256 * 1024;
const MAX_SKILL_FILES: usize = 200;

/// Whether a path stays within its folder on any system, and fits into a ref.
pub fn is_safe_path(path: &str) -> bool {
    path.len() <= MAX_PATH_BYTES
        && !path.contains(|c: char| c.is_control() || "\\:`".contains(c))
        && path.split('/').all(|name| !matches!(name.trim(), "" | "." | ".."))
}

/// The items in these files, by kind and name, or all that is wrong with their places.
pub fn sort_into_items(files: Vec<TextFile>) -> Result<Vec<Source>, Vec<Fault>> {
    let (mut items, mut extras, mut faults) = (BTreeMap::new(), Vec::new(), Vec::new());
    for TextFile { path, text } in files {
        match place(&path, &text) {
            Err(why) => faults.push(Fault::at(&path, why)),
            Ok((_, name, Some(file), text)) => extras.push((path, name, file, text)),
            Ok((kind, name, None, text)) => {
                let source =
                    Source { kind, name: name.clone(), path, text, files: BTreeMap::new() };
                if let Some(other) = items.insert((kind, name), source) {
                    let why =
                        format!("another file is the {kind} `{}` too. Rename one", other.name);
                    faults.push(Fault::at(&other.path, why));
                }
            }
        }
    }
    for (path, name, file, text) in extras {
        match items.get_mut(&(Kind::Skill, name)) {
            Some(skill) if skill.files.len() < MAX_SKILL_FILES => {
                drop(skill.files.insert(file, text))
            }
            Some(_) => faults.push(Fault::at(&path, "a skill has at most 200 other files")),
            None => faults.push(Fault::at(&path, "its skill has no SKILL.md. Add one")),
        }
    }
    if faults.is_empty() { Ok(items.into_values().collect()) } else { Err(faults) }
}

/// The file's item, its path within a skill if it is not the main file, and its plain text.
fn place(path: &str, text: &str) -> Result<(Kind, String, Option<String>, String), String> {
    if !is_safe_path(path) {
        return Err("a path is relative, at most 200 bytes, and has no `..`, `\\` or `:`".into());
    }
    if text.len() > MAX_FILE_BYTES {
        return Err("it is larger than the limit of 256 KiB. Split it".into());
    }
    let text = clew_document::decode(text.as_bytes()).map_err(|bad| bad.to_string())?;
    let stem = |file: &str| {
        let (stem, extension) = file.rsplit_once('.').unwrap_or_default();
        let is_markdown = ["md", "markdown"].iter().any(|it| extension.eq_ignore_ascii_case(it));
        is_markdown.then(|| stem.to_owned()).ok_or("only Markdown belongs here. Name it *.md")
    };
    let (kind, name, file) = match path.split_once('/') {
        None if matches!(path, "policy.yaml" | "policy.yml") => {
            (Kind::Policy, "policy".into(), None)
        }
        Some(("skills", rest)) => {
            let (name, file) = rest.split_once('/').ok_or("a skill is skills/NAME/SKILL.md")?;
            let is_main = file.eq_ignore_ascii_case("SKILL.md");
            (Kind::Skill, name.into(), (!is_main).then(|| file.into()))
        }
        Some(("standards", file)) => {
            let id = front_matter::split(&text)?.0.text("id")?;
            (Kind::Standard, id.unwrap_or(stem(file)?), None)
        }
        Some(("docs", file)) => (Kind::Doc, stem(file)?, None),
        Some(("roles", file)) => (Kind::Role, stem(file)?, None),
        Some(("prompts", file)) => (Kind::Prompt, stem(file)?, None),
        Some(("context", file)) => (Kind::Context, file.into(), None),
        _ => {
            return Err("it is in none of skills/, standards/, docs/, roles/, prompts/ and \
                        context/, and is not policy.yaml. Move it"
                .into());
        }
    };
    match is_safe_path(&name) && !name.contains('@') {
        true => Ok((kind, name, file, text)),
        false => Err("its name or `id` is blank or too long, or has one of @ : \\ `".into()),
    }
}
