//! `clew knowledge pull`

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clew_briefing::{Kind, is_safe_path, knowledge::PLACES};
use clew_document::decode;
use clew_knowledge::KnowledgeItem;
use clew_rest::printable;
use serde_json::json;

use super::folder;
use crate::remote::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(super) struct Pull {
    dir: PathBuf,
    /// Overwrite files that differ
    #[arg(long)]
    force: bool,
    /// Say what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Pull {
    /// Writes nothing if any file differs, unless forced: it may hold an edit that was never pushed.
    pub(super) fn run(self, items: &[KnowledgeItem], output: Output) -> Result<Exit> {
        let (dir, homes) = (&self.dir, skill_folders(&self.dir)?);
        let (mut wanted, mut differing) = (Vec::new(), Vec::new());
        for (item, file) in
            items.iter().flat_map(|item| item.files.iter().map(move |it| (item, it)))
        {
            let path = local_path(item, &file.path, &homes)?;
            let old = text_at(&dir.join(&path))?;
            if old.as_ref() == Some(&file.text) {
                continue;
            }
            let mut on_the_way = Path::new(&path).ancestors().filter(|it| *it != Path::new(""));
            ensure!(
                !on_the_way.any(|part| dir.join(part).is_symlink()),
                "{} is behind a symbolic link. Pull into another folder",
                printable(&path),
            );
            differing.extend(old.is_some().then(|| path.clone()));
            wanted.push((path, &file.text, if old.is_some() { "differs" } else { "new" }));
        }
        ensure!(
            self.force || self.dry_run || differing.is_empty(),
            "nothing was written, since these files differ from the server's: {}. Push them, or pass --force.",
            printable(&differing.join(", ")),
        );
        let mut said = String::new();
        for (path, text, verb) in &wanted {
            if !self.dry_run {
                write(&dir.join(path), text)?;
            }
            said += &format!("{verb:8}{path}\n");
        }
        let paths: Vec<_> = wanted.iter().map(|(path, ..)| path).collect();
        let end = if self.dry_run { "would be written" } else { "written" };
        output.show(
            &json!({"files": paths, "written": !self.dry_run}),
            format!("{said}{} {end}.", paths.len()),
        )?;
        Ok(Exit::Success)
    }
}

/// What stands before the files of each skill that `dir` has already, by its name.
fn skill_folders(dir: &Path) -> Result<HashMap<String, String>> {
    if !dir.exists() {
        return Ok(HashMap::new());
    }
    let contents = folder::read(dir)?;
    let own_prefix = contents.own_prefix.unwrap_or_default();
    let skills = contents.folder.sort().sources.into_iter().filter(|it| it.kind == Kind::Skill);
    let home = |path: &str| {
        let path = path.strip_prefix(&own_prefix).unwrap_or(path);
        path.trim_end_matches(|c| c != '/').to_owned()
    };
    Ok(skills.map(|skill| (skill.name, home(&skill.path))).collect())
}

/// A path from the server never leads out of its item's place.
fn local_path(item: &KnowledgeItem, path: &str, homes: &HashMap<String, String>) -> Result<String> {
    let usual = format!("skills/{}/", item.name);
    let (is_safe, local) = match path.strip_prefix(&usual).filter(|_| item.kind == Kind::Skill) {
        Some(file) => {
            let home = homes.get(&item.name).unwrap_or(&usual);
            // Where the skill is the whole folder, a hidden file could be one of Git's own.
            let is_hidden = home.is_empty() && file.starts_with('.');
            (is_safe_path(&item.name) && is_safe_path(file) && !is_hidden, format!("{home}{file}"))
        }
        None => {
            let is_known = path.split('/').next().is_some_and(|place| PLACES.contains(&place));
            (is_known && is_safe_path(path), path.to_owned())
        }
    };
    ensure!(is_safe, "the server names the file {path:?}, which no folder has");
    Ok(local)
}

/// What the file says, however it was saved. `None` if there is none.
fn text_at(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(decode(&bytes).unwrap_or_else(|unreadable| unreadable.text))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
