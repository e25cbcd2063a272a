//! Reading a unified diff. The counts in its hunks' headers are not trusted: models miscount.

use crate::glob::normal_path;

/// Of the folders at the start of a path that may be the diff's prefix.
const MAX_PREFIX_FOLDERS: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct ChangedFile<'a> {
    /// As the diff has it, with any prefix.
    written: String,
    /// How many of its first folders may be that prefix, the likeliest first.
    prefixes: Vec<usize>,
    pub(crate) is_new: bool,
    pub(crate) is_deleted: bool,
    /// Each with its number in the new file.
    pub(crate) added: Vec<(usize, &'a str)>,
    pub(crate) removed: Vec<&'a str>,
    /// The added lines and those around them.
    pub(crate) after: Vec<&'a str>,
}

impl ChangedFile<'_> {
    /// `git_header` is what follows `diff --git`, which has both names even for a new file.
    fn new(old: &str, new: &str, git_header: Option<&str>) -> Self {
        let (old_path, new_path) = (path(old), path(new));
        let (is_new, is_deleted) = (old_path.is_none(), new_path.is_none());
        let of_header = || path(git_header?.strip_suffix(name(new))?);
        let (old, written) = (old_path.or_else(of_header), new_path.unwrap_or_default());
        let prefixes = prefixes(old.as_deref(), &written);
        Self { written, prefixes, is_new, is_deleted, ..Self::default() }
    }

    /// Each path that it may have in the repository. Git writes `b/`, `w/` or `i/` before it, or
    /// whatever it was told to, or nothing. In doubt, a standard must cover every reading.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.prefixes
            .iter()
            .filter_map(|folders| self.written.splitn(folders + 1, '/').nth(*folders))
    }
}

fn prefixes(old: Option<&str>, new: &str) -> Vec<usize> {
    let is_letter = new.split_once('/').is_some_and(|(first, _)| first.len() == 1);
    match old {
        // There is no prefix, unless both sides were given the same one.
        Some(old) if old == new && is_letter => vec![0, 1],
        Some(old) if old == new => vec![0],
        old if new.starts_with("b/") && old.is_none_or(|old| old.starts_with("a/")) => vec![1],
        // The two differ in their prefixes, and maybe by a rename too.
        Some(old) => {
            let shared = old.rsplit('/').zip(new.rsplit('/')).take_while(|(a, b)| a == b).count();
            let differing = new.split('/').count() - shared;
            (1..=differing.clamp(1, MAX_PREFIX_FOLDERS)).chain([0]).collect()
        }
        None if is_letter => vec![1, 0],
        None => vec![0, 1],
    }
}

/// The error says what is wrong, to follow "the diff".
pub(crate) fn parse(diff: &str) -> Result<Vec<ChangedFile<'_>>, String> {
    let lines: Vec<_> = diff.lines().collect();
    let mut files: Vec<ChangedFile<'_>> = Vec::new();
    // Of the next line in the new file, while a hunk is open.
    let mut number = None;
    let (mut git_header, mut at) = (None, 0);
    while let Some(rest) = lines.get(at..).filter(|rest| !rest.is_empty()) {
        at += 1;
        if let [old, new, hunk, ..] = rest
            && let (Some(old), Some(new)) = (old.strip_prefix("--- "), new.strip_prefix("+++ "))
            && hunk.starts_with("@@")
        {
            if hunk.starts_with("@@@") {
                return Err("combines the parents of a merge".into());
            }
            files.push(ChangedFile::new(old, new, git_header));
            (number, at) = (None, at + 1);
            continue;
        }
        let line = rest.first().copied().unwrap_or_default();
        let text = line.get(1..).unwrap_or_default();
        match (line.chars().next(), files.last_mut(), &mut number) {
            (Some('@'), Some(_), _) if line.starts_with("@@") => number = Some(first_line(line)),
            (Some('+'), Some(file), Some(number)) => {
                file.added.push((*number, text));
                file.after.push(text);
                *number += 1;
            }
            (Some(' ') | None, Some(file), Some(number)) => {
                file.after.push(text);
                *number += 1;
            }
            (Some('-'), Some(file), Some(_)) => file.removed.push(text),
            (Some('\\'), _, Some(_)) => {}
            (Some('+'), ..) => {
                return Err(format!("adds a line outside any hunk, at its line {at}"));
            }
            _ => (number, git_header) = (None, line.strip_prefix("diff --git ").or(git_header)),
        }
    }
    // As with `--word-diff`, whose changes would pass unread.
    if files.iter().any(|file| file.added.is_empty() && file.removed.is_empty()) {
        return Err("has a file with no line that begins with + or -".into());
    }
    // A rename, or a change of mode, has no hunk.
    if files.is_empty() && git_header.is_none() {
        Err("names no changed file".into())
    } else {
        Ok(files)
    }
}

/// Without the time that may follow it.
fn name(header: &str) -> &str {
    header.split('\t').next().unwrap_or_default().trim()
}

/// `None` for `/dev/null`.
fn path(header: &str) -> Option<String> {
    let name = name(header);
    let quoted = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    (name != "/dev/null").then(|| normal_path(&quoted.map_or_else(|| name.into(), unescape)))
}

/// Git quotes a path as C does, with each byte outside ASCII in octal.
fn unescape(quoted: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    loop {
        let (byte, after) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte @ (b'"' | b'\\'), after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = after;
    }
}

fn first_line(hunk_header: &str) -> usize {
    let digits = hunk_header.split('+').nth(1).and_then(|rest| rest.split([',', ' ']).next());
    digits.and_then(|digits| digits.parse::<u32>().ok()).map_or(1, |number| number as usize)
}
