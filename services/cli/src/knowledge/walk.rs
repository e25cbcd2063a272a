//! Listing a folder's files, with the links in it that are safe to follow.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clew_briefing::{
    Policy,
    knowledge::{SKILL_FILE, is_markdown},
};

/// What tools keep for themselves. The skills in there are other people's, or stale copies.
const NEVER_ENTERED: [&str; 9] = [
    ".git",
    ".hg",
    ".svn",
    ".trash",
    ".venv",
    "__MACOSX",
    "__pycache__",
    "node_modules",
    "site-packages",
];
const MAX_ENTRIES: usize = 1_000_000;
const MAX_LINKS_DEEP: usize = 4;

#[derive(Debug)]
pub(super) enum Entry {
    File(PathBuf),
    /// A link that is not followed, why, and what it leads to.
    Link(String, Target),
    /// A folder that cannot be listed, and why.
    Closed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    File,
    Folder,
    Nothing,
}

struct Visit {
    /// Empty for the top, and else with a `/` at its end.
    path: String,
    real: PathBuf,
    /// Links may lead anywhere below this.
    bound: PathBuf,
    /// The folders that hold the links by which the walk came here.
    links_in: Vec<PathBuf>,
    /// It lies where links may not lead, so only its skills are taken.
    only_skills: bool,
}

/// By their paths within `dir`, in order.
pub(super) fn entries(dir: &Path) -> Result<Vec<(String, Entry)>> {
    let cannot_read = || format!("cannot read {}", dir.display());
    let real = dir.canonicalize().with_context(cannot_read)?;
    let bound = real.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&real).to_owned();
    let top = Visit { path: String::new(), real, bound, links_in: Vec::new(), only_skills: false };
    let (mut pending, mut found, mut count) = (vec![top], Vec::new(), 0);
    while let Some(visit) = pending.pop() {
        let listed = fs::read_dir(&visit.real).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let listed = match listed {
            Err(error) if !visit.path.is_empty() => {
                found.push((visit.path, Entry::Closed(format!("it cannot be read: {error}"))));
                continue;
            }
            listed => listed.with_context(cannot_read)?,
        };
        count += listed.len();
        ensure!(
            count <= MAX_ENTRIES,
            "{} has over a million files. Push a folder within it",
            dir.display()
        );
        for entry in listed {
            let name = entry.file_name().display().to_string();
            // A broken link may have been a skill.
            let is_unwanted =
                visit.only_skills && !is_skill(&entry.path()) && entry.path().exists();
            if !is_unwanted && !is_left_behind(&name, &visit.path) {
                let path = format!("{}{name}", visit.path);
                visit.take(path, entry.path(), &mut pending, &mut found);
            }
        }
    }
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(found)
}

/// By editors, archivers, operating systems and other tools.
fn is_left_behind(name: &str, folder: &str) -> bool {
    NEVER_ENTERED.contains(&name)
        || name.starts_with("._")
        || name.ends_with('~')
        || matches!(name, ".DS_Store" | ".gitkeep")
        || (name == "worktrees" && folder.ends_with(".claude/"))
}

fn is_skill(folder: &Path) -> bool {
    folder.join(SKILL_FILE).is_file()
}

fn has_skills(folder: &Path) -> bool {
    fs::read_dir(folder).into_iter().flatten().flatten().any(|child| is_skill(&child.path()))
}

impl Visit {
    fn take(
        &self,
        path: String,
        at: PathBuf,
        pending: &mut Vec<Self>,
        found: &mut Vec<(String, Entry)>,
    ) {
        let mut next = Self {
            path: format!("{path}/"),
            bound: if self.only_skills { at.clone() } else { self.bound.clone() },
            real: at,
            links_in: self.links_in.clone(),
            only_skills: false,
        };
        if next.real.is_symlink() {
            match self.follow(&mut next) {
                Ok(true) => {}
                Ok(false) => return,
                Err(why) => {
                    let target = match fs::metadata(&next.real) {
                        Ok(it) if it.is_dir() => Target::Folder,
                        Ok(_) => Target::File,
                        Err(_) => Target::Nothing,
                    };
                    return found.push((path, Entry::Link(why.into(), target)));
                }
            }
        }
        if next.real.is_file() {
            found.push((path, Entry::File(next.real)));
        } else if next.real.is_dir() && !next.real.join("CACHEDIR.TAG").exists() {
            pending.push(next);
        }
    }

    /// Takes `next` to where its link leads. False if that is back to a folder on the way here.
    ///
    /// A repository may be a stranger's, so a link must not bring in a secret of whoever pushes it. One
    /// to a skill is followed wherever that is, since agents' folders are commonly made of such links.
    fn follow(&self, next: &mut Self) -> Result<bool, &'static str> {
        next.real = next.real.canonicalize().map_err(|_| "it is a link that leads nowhere")?;
        next.links_in.push(self.real.clone());
        let target = &next.real;
        if next.links_in.iter().any(|folder| folder.starts_with(target)) {
            return Ok(false);
        }
        if next.links_in.len() > MAX_LINKS_DEEP {
            return Err("it is behind too many links");
        }
        let within = target.strip_prefix(&self.bound).ok().map(Path::to_string_lossy);
        let is_open = within.is_some_and(|path| {
            let is_hidden = path.split('/').any(|name| name.starts_with('.'));
            !Policy::default().denies(&path) && (!is_hidden || is_markdown(&path))
        });
        if is_open || target.ends_with(SKILL_FILE) {
            return Ok(true);
        }
        if is_skill(target) {
            next.bound.clone_from(target);
            return Ok(true);
        }
        // As when `.claude` itself is the link.
        if has_skills(&target.join("skills")) {
            next.real.push("skills");
            next.path += "skills/";
        }
        next.only_skills = has_skills(&next.real);
        next.only_skills
            .then_some(true)
            .ok_or("it is a link to something hidden, or out of the repository")
    }
}
