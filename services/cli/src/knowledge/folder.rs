//! The knowledge in a folder on disk.

use std::{collections::BTreeSet, fs::File, io::Read, path::Path};

use anyhow::Result;
use clew_briefing::{
    Kind, Policy,
    knowledge::{Folder, Layout, MAX_SKILL_FILE_BYTES, PLACES, Place, SKILL_FILE, is_markdown},
};
use clew_document::decode;
use clew_protocol::TextFile;

use super::walk::{self, Entry, Target};

pub(super) const LAYOUT: &str = "A skill is any folder with a SKILL.md. The rest goes in standards/, \
                                 docs/, roles/, prompts/, context/ and policy.yaml.";
const MAX_IGNORED_NAMED: usize = 8;

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) folder: Folder,
    pub(super) warnings: Vec<String>,
    /// Links that lead nowhere, and may have led to skills, each with why. A push that prunes cannot
    /// do without them.
    pub(super) broken_links: Vec<(String, String)>,
    /// If the folder is itself a skill, what stands before the paths of its files to give it a name.
    pub(super) own_prefix: Option<String>,
}

pub(super) fn read(dir: &Path) -> Result<Contents> {
    let mut entries = walk::entries(dir)?;
    let mut contents = Contents::default();
    if entries.iter().any(|(path, _)| path == SKILL_FILE) {
        let name = dir.canonicalize()?.file_name().unwrap_or_default().display().to_string();
        let prefix = format!("skills/{name}/");
        // A skill may have `docs/` and `prompts/` of its own. Only these show that they are Clew's.
        let is_clews = entries
            .iter()
            .any(|(path, _)| matches!(top(path), "standards" | "policy.yaml" | "policy.yml"));
        for (path, _) in
            entries.iter_mut().filter(|(path, _)| !is_clews || !PLACES.contains(&top(path)))
        {
            path.insert_str(0, &prefix);
        }
        contents.own_prefix = Some(prefix);
    }
    let layout = Layout::of(entries.iter().map(|(path, _)| path.as_str()));
    let (mut ignored, mut used) = (BTreeSet::new(), BTreeSet::new());
    let is_skills = dir.ends_with("skills") || dir.canonicalize()?.ends_with("skills");
    let beside_skills: BTreeSet<_> = (entries.iter())
        .filter(|(path, _)| matches!(layout.place(path), Place::Skill(_)))
        .map(|(path, _)| parent(parent(path)))
        .collect();
    for (path, entry) in &entries {
        let place = layout.place(path);
        if let (Place::Nowhere(_), Entry::Link(why, target)) = (place, entry)
            && *target != Target::File
            && !is_markdown(path)
        {
            let folder = parent(path);
            let in_skills =
                Path::new(folder).ends_with("skills") || (folder.is_empty() && is_skills);
            let has_folders_name = Path::new(path).extension().is_none();
            if in_skills {
                contents.fail(&format!("{path}/{SKILL_FILE}"), why);
            } else if *target == Target::Folder
                || has_folders_name
                || beside_skills.contains(folder)
            {
                contents.add_linked_folder(path, why, *target);
            } else {
                contents.add(path, place, entry);
            }
        } else if let (Place::Nowhere(_), Entry::File(_)) = (place, entry)
            && !PLACES.contains(&top(path))
        {
            ignored.insert(top(path));
        } else {
            used.insert(top(path));
            contents.add(path, place, entry);
        }
    }
    contents.warnings.dedup();
    contents
        .name_ignored(ignored.difference(&used).copied().filter(|name| !is_usual(name)).collect());
    Ok(contents)
}

fn top(path: &str) -> &str {
    path.split('/').next().unwrap_or_default()
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Whether nobody would expect it to be pushed.
fn is_usual(name: &str) -> bool {
    name.starts_with('.') || name.eq_ignore_ascii_case("README.md")
}

impl Contents {
    fn add(&mut self, path: &str, place: Place<'_>, entry: &Entry) {
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_hidden = |path: &str| path.split('/').any(|name| name.starts_with('.'));
        match (place, entry) {
            (Place::InSkill { folder, file }, _) if is_hidden(file) => {
                let shown = file.split('/').take_while(|name| !name.starts_with('.')).count() + 1;
                let hidden = file.split('/').take(shown).collect::<Vec<_>>().join("/");
                self.ignore(&format!("{folder}/{hidden}"), "it is hidden");
            }
            _ if Policy::default().denies(path) => self.ignore(path, "it may hold secrets"),
            (Place::InSkill { .. }, Entry::File(at)) => match self.mended_text(path, at) {
                Ok(text) => self.folder.files.push(TextFile { path: path.into(), text }),
                Err(why) => self.omit(path, &why),
            },
            (Place::InSkill { .. }, Entry::Link(why, _) | Entry::Closed(why)) => {
                self.omit(path, why)
            }
            (_, Entry::Closed(why)) => self.fail(path, why),
            (Place::Item(kind, _), _) if kind != Kind::Context && is_hidden(path) => {}
            (Place::Item(kind, _), _)
                if kind != Kind::Doc && name.eq_ignore_ascii_case("README.md") => {}
            (Place::Skill(_) | Place::Item(..), Entry::Link(why, _)) => self.fail(path, why),
            (Place::Skill(_) | Place::Item(..), Entry::File(at)) => {
                let is_skill = matches!(place, Place::Skill(_));
                match if is_skill { self.mended_text(path, at) } else { text(at, false) } {
                    Ok(text) => self.folder.files.push(TextFile { path: path.into(), text }),
                    Err(why) => self.fail(path, &why),
                }
            }
            (Place::Nowhere(why), _) if PLACES.contains(&top(path)) && !is_usual(name) => {
                self.ignore(path, why)
            }
            (Place::Nowhere(_), _) => {}
        }
    }

    /// A link that is not followed, and that stood for a folder whose items may be stored.
    fn add_linked_folder(&mut self, path: &str, why: &str, target: Target) {
        if PLACES.contains(&top(path)) || Path::new(path).ends_with("skills") {
            self.fail(&format!("{path}/"), why);
        } else {
            self.ignore(path, why);
            if target == Target::Nothing {
                self.broken_links.push((format!("{path}/"), why.into()));
            }
        }
    }

    /// Other agents load a skill that has a few bytes of another encoding in it.
    fn mended_text(&mut self, path: &str, at: &Path) -> Result<String, String> {
        text(at, false).or_else(|_| {
            let text = text(at, true)?;
            self.warnings.push(format!(
                "{path}: some characters are not UTF-8, and are stored as \u{fffd}. Save it as UTF-8."
            ));
            Ok(text)
        })
    }

    /// The server is told, so that a skill which has the file stored does not lose it.
    fn omit(&mut self, path: &str, why: &str) {
        self.ignore(path, why);
        self.fail(path, why);
    }

    /// It is no item, so the push is whole without it.
    fn ignore(&mut self, path: &str, why: &str) {
        self.warnings.push(format!("{path} is left out: {why}."));
    }

    fn fail(&mut self, path: &str, why: &str) {
        self.folder.unread.push((path.into(), why.into()));
    }

    /// In one line, so that a misspelt `standard/` shows and a whole repository is no flood.
    fn name_ignored(&mut self, mut names: Vec<&str>) {
        let more = match names.len().saturating_sub(MAX_IGNORED_NAMED) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        names.truncate(MAX_IGNORED_NAMED);
        if !names.is_empty() {
            self.warnings.push(format!("No knowledge is in {}{more}.", names.join(", ")));
        }
    }
}

/// `may_mend` puts U+FFFD for the bytes that are no UTF-8.
fn text(at: &Path, may_mend: bool) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(at)
        .and_then(|file| file.take(MAX_SKILL_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("it cannot be read: {error}"))?;
    if bytes.len() > MAX_SKILL_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_SKILL_FILE_BYTES >> 20));
    }
    let is_binary = |byte: &u8| matches!(byte, 0..=8 | 14..=25);
    decode(&bytes).or_else(|damaged| {
        match may_mend && !damaged.text.as_bytes().iter().any(is_binary) {
            true => Ok(damaged.text),
            false => Err("it is not text in UTF-8, nor in UTF-16 with a byte-order mark".into()),
        }
    })
}
