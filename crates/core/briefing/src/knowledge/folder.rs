//! Sorting the files of a knowledge folder into items.

use std::collections::BTreeMap;

use clew_protocol::TextFile;

use super::{
    Fault, Kind, Layout, Place, Source, front_matter, is_markdown, is_safe_path,
    namesakes::{self, Found},
    skill,
};

const MAX_FILE_BYTES: usize = 256 * 1024;
pub const MAX_SKILL_FILE_BYTES: usize = 1 << 20;
const MAX_SKILL_FILES: usize = 2_000;
const MAX_SKILL_BYTES: usize = 8 << 20;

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
    /// It is a folder, which may hold anything.
    Anything,
}

impl Folder {
    pub fn sort(self) -> Sorted {
        let paths = self.files.iter().map(|file| &file.path);
        let paths = paths.chain(self.unread.iter().map(|(path, _)| path));
        let layout = Layout::of(paths.map(String::as_str));
        self.sort_by(&layout)
    }

    /// The files of one item, its main file first. A `SKILL.md` among the others is only a file.
    pub fn sort_as_one(self) -> Sorted {
        let layout = Layout::of(self.files.first().map(|file| file.path.as_str()));
        self.sort_by(&layout)
    }

    fn sort_by(self, layout: &Layout) -> Sorted {
        let read = self.files.into_iter().map(|TextFile { path, text }| (path, Ok(text)));
        let unread = self.unread.into_iter().map(|(path, why)| (path, Err(why)));
        let mut sorted = Sorted::default();
        let (mut skills, mut others) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut extras = BTreeMap::<_, Vec<_>>::new();
        for (path, text) in read.chain(unread) {
            match (layout.place(&path), text) {
                (_, Err(why)) if path.ends_with('/') => {
                    sorted.leave_out(&path, &why, Stake::Anything);
                }
                (Place::Skill(folder), text) => {
                    let text = text.and_then(|text| plain(&text, MAX_SKILL_FILE_BYTES));
                    let name = skill::name(text.as_deref().unwrap_or_default(), folder);
                    let (folder, files) = (folder.to_owned(), BTreeMap::new());
                    skills.push(Found { name, folder, path, text, files });
                }
                (Place::InSkill { folder, file }, Ok(text)) => {
                    extras.entry(folder.to_owned()).or_default().push((file.to_owned(), text));
                }
                (Place::Item(kind, name), text) => match item(kind, name, &path, text) {
                    Ok(it) => others.entry((kind, it.name.clone())).or_default().push(it),
                    Err((why, stake)) => sorted.leave_out(&path, &why, stake),
                },
                (_, Err(why)) => sorted.leave_out(&path, &why, Stake::Nothing),
                (Place::Nowhere(why), Ok(_)) => sorted.leave_out(&path, why, Stake::Nothing),
            }
        }
        for skill in &mut skills {
            let files = extras.remove(&skill.folder).unwrap_or_default();
            attach(skill, files, &mut sorted.warnings);
        }
        for Found { name, path, text, files, .. } in namesakes::part(skills, &mut sorted.warnings) {
            match text {
                Ok(text) => {
                    sorted.sources.push(Source { kind: Kind::Skill, name, path, text, files })
                }
                Err(why) => sorted.leave_out(&path, &why, Stake::Likely(Kind::Skill, name)),
            }
        }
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
fn attach(skill: &mut Found, mut files: Vec<(String, String)>, warnings: &mut Vec<Fault>) {
    files.sort_by_cached_key(|(file, text)| (!is_markdown(file), text.len(), file.clone()));
    let (mut bytes, mut past_limit) = (0, 0);
    for (file, text) in files {
        let text = match is_safe_path(&file) {
            true => plain(&text, MAX_SKILL_FILE_BYTES),
            false => Err("a path is at most 200 bytes, and has no `..`, `\\` or `:`".into()),
        };
        match text {
            Err(why) => warnings.push(Fault::at(
                &format!("{}/{file}", skill.folder),
                format!("it is left out of its skill: {why}"),
            )),
            Ok(text)
                if skill.files.len() == MAX_SKILL_FILES || bytes + text.len() > MAX_SKILL_BYTES =>
            {
                past_limit += 1;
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
