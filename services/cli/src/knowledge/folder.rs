//! A knowledge folder on disk.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use clew_briefing::{Policy, is_safe_path};
use clew_document::decode;
use clew_protocol::TextFile;

pub(super) const LAYOUT: &str = "It goes in skills/NAME/SKILL.md, standards/, docs/, roles/, \
                                 prompts/, context/ and policy.yaml.";
const PLACES: [&str; 8] =
    ["skills", "standards", "docs", "roles", "prompts", "context", "policy.yaml", "policy.yml"];

/// The files to push, and a line for each that is left out.
pub(super) fn read(dir: &Path) -> Result<(Vec<TextFile>, Vec<String>)> {
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    let mut pending = entries(dir, "")?;
    while let Some(path) = pending.pop() {
        let (on_disk, name) = (dir.join(&path), path.rsplit('/').next().unwrap_or_default());
        let place = path.split('/').next().unwrap_or_default();
        let kind =
            fs::symlink_metadata(&on_disk).with_context(|| unreadable(&on_disk))?.file_type();
        let is_markdown = [".md", ".markdown"].iter().any(|end| name.to_lowercase().ends_with(end));
        let is_skills_own = place == "skills" && path.matches('/').count() > 1;
        let why_not = match place {
            _ if Policy::default().denies(&path) => "it may hold secrets",
            // What editors, archivers and operating systems leave behind.
            _ if name.starts_with("._") || name.ends_with('~') || name == "__pycache__" => continue,
            _ if matches!(name, ".DS_Store" | ".git" | ".gitkeep") => continue,
            _ if name.starts_with('.') && is_skills_own => "it is hidden",
            _ if name.starts_with('.') && place != "context" => continue,
            _ if name.eq_ignore_ascii_case("README.md") && place != "docs" && !is_skills_own => {
                continue;
            }
            _ if !PLACES.contains(&place) => "it is in no place that Clew reads",
            // It could lead out of the repository.
            _ if kind.is_symlink() => "it is a symbolic link",
            _ if kind.is_dir() => {
                pending.extend(entries(&on_disk, &format!("{path}/"))?);
                continue;
            }
            "standards" | "docs" | "roles" | "prompts" if !is_markdown => "it is not Markdown",
            _ => match decode(&fs::read(&on_disk).with_context(|| unreadable(&on_disk))?) {
                Ok(text) => {
                    files.push(TextFile { path, text });
                    continue;
                }
                Err(_) if is_skills_own && !is_markdown => "it is not text",
                Err(fault) => return Err(anyhow!("{path}: {fault}")),
            },
        };
        skipped.push(format!("{path} is left out: {why_not}."));
    }
    Ok((files, skipped))
}

/// Last first, so that they are taken in order.
fn entries(dir: &Path, prefix: &str) -> Result<Vec<String>> {
    let path =
        |entry: io::Result<fs::DirEntry>| Ok(format!("{prefix}{}", entry?.file_name().display()));
    let all =
        fs::read_dir(dir).and_then(|entries| entries.map(path).collect::<io::Result<Vec<_>>>());
    let mut paths = all.with_context(|| unreadable(dir))?;
    paths.sort_by(|a, b| b.cmp(a));
    Ok(paths)
}

/// What the file says, however it was saved. `None` if there is none.
pub(super) fn text_at(dir: &Path, path: &str) -> Result<Option<String>> {
    match fs::read(within(dir, path)?) {
        Ok(bytes) => Ok(Some(decode(&bytes).unwrap_or_else(|unreadable| unreadable.text))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| unreadable(&dir.join(path))),
    }
}

pub(super) fn write(dir: &Path, file: &TextFile) -> Result<()> {
    let path = within(dir, &file.path)?;
    let written = fs::create_dir_all(path.parent().unwrap_or(dir))
        .and_then(|()| fs::write(&path, &file.text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// A path from the server is never followed out of the folder.
fn within(dir: &Path, path: &str) -> Result<PathBuf> {
    let is_known = path.split('/').next().is_some_and(|place| PLACES.contains(&place));
    ensure!(
        is_known && is_safe_path(path),
        "the server names the file {path:?}, which no folder has"
    );
    let mut on_the_way = Path::new(path).ancestors().filter(|part| *part != Path::new(""));
    let link = on_the_way.find(|part| dir.join(part).is_symlink());
    ensure!(link.is_none(), "{path} is behind a symbolic link. Pull into another folder");
    Ok(dir.join(path))
}

fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}
