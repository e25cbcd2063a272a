//! `clew knowledge pull`

use std::{
    collections::{BTreeMap, HashMap},
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clew_briefing::{
    Item, Kind, Source, is_safe_path,
    knowledge::{PLACES, Stake, StoredSkills},
};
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
        let (dir, homes) = (&self.dir, skill_folders(&self.dir, items)?);
        let (mut wanted, mut differing) = (Vec::new(), Vec::new());
        let mut files = Vec::new();
        for item in items {
            for file in &item.files {
                files.extend(
                    local_paths(item, &file.path, &homes)?.into_iter().map(|it| (it, file)),
                );
            }
        }
        for (path, file) in files {
            let old = text_at(&dir.join(&path))?;
            if old.as_ref() == Some(&file.text) {
                continue;
            }
            ensure!(
                !is_linked(dir, &path),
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

fn is_linked(dir: &Path, path: &str) -> bool {
    let mut on_the_way = Path::new(path).ancestors().filter(|it| *it != Path::new(""));
    on_the_way.any(|part| dir.join(part).is_symlink())
}

/// What stands before a skill's files in each of its copies, by its name.
type Homes = HashMap<String, Vec<String>>;

/// Of the skills that `dir` has already, under the names that a push would give them.
fn skill_folders(dir: &Path, items: &[KnowledgeItem]) -> Result<Homes> {
    if !dir.exists() {
        return Ok(Homes::new());
    }
    let contents = folder::read(dir)?;
    let own_prefix = contents.own_prefix.unwrap_or_default();
    let sorted = contents.folder.sort_over(&stored_skills(items));
    if let Some(unsure) = sorted.left_out.iter().find(|it| matches!(it.stake, Stake::Namesake(_))) {
        bail!("nothing was written. {}", printable(&unsure.fault.to_string()));
    }
    let prefixes = |mut folders: Vec<String>| {
        // A link is commonly to one of the other copies.
        if folders.iter().any(|folder| !is_linked(dir, folder)) {
            folders.retain(|folder| !is_linked(dir, folder));
        }
        let prefixes = folders.into_iter().map(|folder| folder + "/");
        prefixes.map(|it| it.strip_prefix(&own_prefix).unwrap_or(&it).to_owned()).collect()
    };
    Ok(sorted.homes.into_iter().map(|(name, folders)| (name, prefixes(folders))).collect())
}

/// Without their other files, since a pull can take none of those from the server.
fn stored_skills(items: &[KnowledgeItem]) -> StoredSkills {
    let mut stored = StoredSkills::default();
    for item in items.iter().filter(|item| item.kind == Kind::Skill) {
        let Some(main) = item.files.first() else { continue };
        let (name, path, text) = (item.name.clone(), main.path.clone(), main.text.clone());
        let source = Source { kind: Kind::Skill, name, path, text, files: BTreeMap::new() };
        if let Ok(skill) = Item::read(&source) {
            stored.add(&item.name, &skill, Vec::new());
        }
    }
    stored
}

/// A path from the server never leads out of its item's place.
fn local_paths(item: &KnowledgeItem, path: &str, homes: &Homes) -> Result<Vec<String>> {
    let usual = format!("skills/{}/", item.name);
    let (is_safe, local) = match path.strip_prefix(&usual).filter(|_| item.kind == Kind::Skill) {
        Some(file) => {
            let homes = homes.get(&item.name).map_or(std::slice::from_ref(&usual), Vec::as_slice);
            // Where the skill is the whole folder, a hidden file could be one of Git's own.
            let is_hidden = homes.iter().any(String::is_empty) && file.starts_with('.');
            let local = homes.iter().map(|home| format!("{home}{file}")).collect();
            (is_safe_path(&item.name) && is_safe_path(file) && !is_hidden, local)
        }
        None => {
            let is_known = path.split('/').next().is_some_and(|place| PLACES.contains(&place));
            (is_known && is_safe_path(path), vec![path.to_owned()])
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
