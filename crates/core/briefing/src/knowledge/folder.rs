//! Sorting the files of a knowledge folder into items.

use std::collections::BTreeMap;

use clew_protocol::TextFile;

use super::{
    Fault, Kind, Layout, Place, Source, StoredSkills, front_matter, is_markdown, is_safe_path,
    namesakes::{self, Parted},
    skill,
};

const MAX_FILE_BYTES: usize = 256 * 1024;
pub const MAX_SKILL_FILE_BYTES: usize = 1 << 20;
const MAX_SKILL_FILES: usize = 2_000;
const MAX_SKILL_BYTES: usize = 8 << 20;
/// Why a file that the policy denies is unread. That is a fault even among a skill's other files.
pub const DENIED: &str = "it may hold secrets, and is never uploaded";

#[derive(Debug, Default)]
pub struct Folder {
    pub files: Vec<TextFile>,
    /// Paths that are there but have no text, each with why. That of a folder ends in `/`.
    pub unread: Vec<(String, String)>,
}

#[derive(Debug, Default)]
pub struct Sorted {
    /// By kind and name.
    pub sources: Vec<Source>,
    pub left_out: Vec<LeftOut>,
    pub warnings: Vec<Fault>,
    /// The folders that hold each skill, by its name.
    pub homes: BTreeMap<String, Vec<String>>,
}

#[derive(Debug)]
pub struct LeftOut {
    pub fault: Fault,
    pub stake: Stake,
}

/// Which stored item a file that is left out may stand for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stake {
    Nothing,
    Item(Kind, String),
    /// One of this kind. Its path suggests this name, but its text may give another.
    Likely(Kind, String),
    /// A skill of this name, with or without a qualifier. Nothing shows which.
    Namesake(String),
    /// It is a folder, which may hold anything.
    Anything,
}

/// A skill as it lies in the folder.
#[derive(Debug)]
pub(super) struct Found {
    pub(super) name: String,
    pub(super) folder: String,
    /// Other folders with the same in them.
    pub(super) copies: Vec<String>,
    pub(super) path: String,
    /// One that cannot be read still has its claim to a name, or another would be saved over it.
    pub(super) text: Result<String, String>,
    pub(super) files: BTreeMap<String, String>,
    /// Its other files that cannot be stored, each with why.
    omitted: Vec<(String, String)>,
}

impl Found {
    fn new(path: &str, folder: &str, text: Result<String, String>) -> Self {
        let text = text.and_then(|text| plain(&text, MAX_SKILL_FILE_BYTES));
        Self {
            name: skill::name(text.as_deref().unwrap_or_default(), folder),
            folder: folder.into(),
            copies: Vec::new(),
            path: path.into(),
            text,
            files: BTreeMap::new(),
            omitted: Vec::new(),
        }
    }

    pub(super) fn has_folders_name(&self) -> bool {
        self.folder.rsplit('/').next() == Some(&self.name)
    }
}

impl Folder {
    /// As if nothing were stored.
    pub fn sort(self) -> Sorted {
        self.sort_over(&StoredSkills::default())
    }

    pub fn sort_over(self, stored: &StoredSkills) -> Sorted {
        let paths = self.files.iter().map(|file| &file.path);
        let paths = paths.chain(self.unread.iter().map(|(path, _)| path));
        let layout = Layout::of(paths.map(String::as_str));
        self.sort_by(&layout, stored)
    }

    /// The files of one item, its main file first. A `SKILL.md` among the others is only a file.
    pub fn sort_as_one(self) -> Sorted {
        let layout = Layout::of(self.files.first().map(|file| file.path.as_str()));
        self.sort_by(&layout, &StoredSkills::default())
    }

    fn sort_by(self, layout: &Layout, stored: &StoredSkills) -> Sorted {
        let read = self.files.into_iter().map(|TextFile { path, text }| (path, Ok(text)));
        let unread = self.unread.into_iter().map(|(path, why)| (path, Err(why)));
        let mut sorted = Sorted::default();
        let (mut skills, mut others) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut extras = BTreeMap::<_, Vec<_>>::new();
        for (path, text) in read.chain(unread) {
            match (layout.place(&path), text) {
                (Place::InSkill { folder, file }, text)
                    if text.as_ref().err().is_none_or(|why| why != DENIED) =>
                {
                    extras.entry(folder.to_owned()).or_default().push((file.to_owned(), text));
                }
                (_, Err(why)) if path.ends_with('/') => {
                    sorted.leave_out(&path, &why, Stake::Anything);
                }
                (Place::Skill(folder), text) => skills.push(Found::new(&path, folder, text)),
                (Place::Item(kind, name), text) => match item(kind, name, &path, text) {
                    Ok(it) => others.entry((kind, it.name.clone())).or_default().push(it),
                    Err((why, stake)) => sorted.leave_out(&path, &why, stake),
                },
                (Place::InSkill { .. }, _) => sorted.leave_out(&path, DENIED, Stake::Nothing),
                (_, Err(why)) => sorted.leave_out(&path, &why, Stake::Nothing),
                (Place::Nowhere(why), Ok(_)) => sorted.leave_out(&path, why, Stake::Nothing),
            }
        }
        for skill in &mut skills {
            let files = extras.remove(&skill.folder).unwrap_or_default();
            attach(skill, files, &mut sorted.warnings);
        }
        sorted.add_skills(skills, stored);
        for ((kind, name), sources) in others {
            if sources.len() == 1 {
                sorted.sources.extend(sources);
                continue;
            }
            let why = format!("another file is the {kind} `{name}` too. Rename one");
            for source in sources {
                sorted.leave_out(&source.path, &why, Stake::Item(kind, name.clone()));
            }
        }
        sorted.sources.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
        sorted
    }
}

impl Sorted {
    fn add_skills(&mut self, skills: Vec<Found>, stored: &StoredSkills) {
        let has_closed_folder = self.left_out.iter().any(|it| it.stake == Stake::Anything);
        let Parted { named, in_doubt } =
            namesakes::part(skills, stored, has_closed_folder, &mut self.warnings);
        for Found { name, path, text, .. } in in_doubt {
            let why = text.err().unwrap_or_else(|| {
                format!(
                    "nothing shows whether this or another folder is the stored skill `{name}`. \
                     Mend any skill that cannot be read, or give one of them another `name`"
                )
            });
            self.leave_out(&path, &why, Stake::Namesake(name));
        }
        for Found { name, folder, mut copies, path, text, files, omitted } in named {
            let lost = omitted.into_iter().find(|(file, _)| stored.has_file(&name, file));
            match (text, lost) {
                (Err(why), _) => self.leave_out(&path, &why, Stake::Likely(Kind::Skill, name)),
                (Ok(_), Some((file, why))) => {
                    let why =
                        format!("it would lose its stored {file}: {why}. Mend or delete that");
                    self.leave_out(&path, &why, Stake::Item(Kind::Skill, name));
                }
                (Ok(text), None) => {
                    copies.insert(0, folder);
                    self.homes.insert(name.clone(), copies);
                    self.sources.push(Source { kind: Kind::Skill, name, path, text, files });
                }
            }
        }
    }

    fn leave_out(&mut self, path: &str, why: &str, stake: Stake) {
        self.left_out.push(LeftOut { fault: Fault::at(path, why), stake });
    }
}

/// Without a byte-order mark, and with `\n` to end its lines.
fn plain(text: &str, limit: usize) -> Result<String, String> {
    if text.len() > limit {
        return Err(format!("it is larger than the limit of {} KiB. Split it", limit / 1024));
    }
    clew_document::decode(text.as_bytes()).map_err(|bad| bad.to_string())
}

fn item(
    kind: Kind,
    name: &str,
    path: &str,
    text: Result<String, String>,
) -> Result<Source, (String, Stake)> {
    let unread = |why| match kind {
        Kind::Standard => (why, Stake::Likely(kind, name.into())),
        _ => (why, Stake::Item(kind, name.into())),
    };
    if !is_safe_path(path) {
        return Err(unread("a path is at most 200 bytes, and has no `\\` or `:`".into()));
    }
    let text = text.and_then(|text| plain(&text, MAX_FILE_BYTES)).map_err(unread)?;
    let id = match kind {
        Kind::Standard => front_matter::split(&text).and_then(|(fields, _)| fields.text("id")),
        _ => Ok(None),
    };
    let name = id.map_err(unread)?.unwrap_or_else(|| name.into());
    if !is_safe_path(&name) || name.contains('@') {
        return Err(unread("its name or `id` is blank or too long, or has one of @ : \\ `".into()));
    }
    Ok(Source { kind, name, path: path.into(), text, files: BTreeMap::new() })
}

/// A file that does not fit costs the skill that file only. Markdown is the last to go.
fn attach(
    skill: &mut Found,
    all: Vec<(String, Result<String, String>)>,
    warnings: &mut Vec<Fault>,
) {
    let mut files = Vec::new();
    for (file, text) in all {
        match text {
            Ok(text) => files.push((file, text)),
            Err(why) => skill.omitted.push((file, why)),
        }
    }
    files.sort_by_cached_key(|(file, text)| (!is_markdown(file), text.len(), file.clone()));
    let (mut bytes, mut past_limit) = (0, 0);
    for (file, text) in files {
        let text = match is_safe_path(&file) {
            true => plain(&text, MAX_SKILL_FILE_BYTES),
            false => Err("a path is at most 200 bytes, and has no `..`, `\\` or `:`".into()),
        };
        match text {
            Err(why) => {
                let path = format!("{}/{file}", skill.folder);
                warnings.push(Fault::at(&path, format!("it is left out of its skill: {why}")));
                skill.omitted.push((file, why));
            }
            Ok(text)
                if skill.files.len() == MAX_SKILL_FILES || bytes + text.len() > MAX_SKILL_BYTES =>
            {
                past_limit += 1;
                skill.omitted.push((file, "it is past the limits of a skill".into()));
            }
            Ok(text) => {
                bytes += text.len();
                skill.files.insert(file, text);
            }
        }
    }
    if past_limit > 0 {
        let why = format!(
            "{past_limit} of its files are left out, since a skill keeps {MAX_SKILL_FILES} files and \
             {} MiB",
            MAX_SKILL_BYTES >> 20,
        );
        warnings.push(Fault::at(&skill.path, why));
    }
}
