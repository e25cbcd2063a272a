//! Reading a unified diff. The counts in its hunks' headers are not trusted: models miscount.

use crate::glob::normal_path;

/// Of the places in a path at which the diff's prefix may end.
const MAX_PREFIXES: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct ChangedFile<'a> {
    /// As the diff has it, with any prefix.
    written: String,
    /// The lengths that this prefix may have, the likeliest first.
    prefixes: Vec<usize>,
    pub(crate) is_new: bool,
    pub(crate) is_deleted: bool,
    /// The diff calls it binary, and shows none of its lines.
    pub(crate) is_binary: bool,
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

    /// `names` has the old and the new one, with `between` them. A name may have that in it too.
    fn binary(names: &str, between: &str, git_header: Option<&str>) -> Option<Self> {
        let mut gaps = names.match_indices(between).map(|(at, _)| at);
        let at = match names {
            _ if names.starts_with("/dev/null") => gaps.next(),
            _ if names.ends_with("/dev/null") => gaps.last(),
            _ => gaps.nth(names.matches(between).count() / 2),
        }?;
        let (old, new) = (names.get(..at)?, names.get(at + between.len()..)?);
        Some(Self { is_binary: true, ..Self::new(old, new, git_header) })
    }

    /// Each path that it may have in the repository. Git writes `b/`, `w/` or `i/` before it, or
    /// whatever it was told to, or nothing. In doubt, a standard must cover every reading.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.prefixes.iter().filter_map(|length| self.written.get(*length..))
    }
}

fn prefixes(old: Option<&str>, new: &str) -> Vec<usize> {
    let letter =
        |path: &str| path.split_once('/').filter(|it| it.0.len() == 1).and(path.chars().next());
    let folder = new.find('/').map_or(0, |at| at + 1);
    match old {
        // There is no prefix, unless both sides were given the same one.
        Some(old) if old == new && letter(new).is_some() => vec![0, folder],
        Some(old) if old == new => [0].into_iter().chain(new.find(':').map(|at| at + 1)).collect(),
        old if new.starts_with("b/") && old.is_none_or(|old| old.starts_with("a/")) => vec![folder],
        Some(old) if letter(old).zip(letter(new)).is_some_and(|(a, b)| a != b) => vec![folder, 0],
        Some(old) => unknown_prefixes(old, new),
        None if letter(new).is_some() => vec![folder, 0],
        None => vec![0, folder],
    }
}

/// Prefixes that are not Git's own may end alike, as `old/tree/` and `new/tree/` do, and need not end
/// in a slash. So one may end at any sign, or where the two names begin to agree.
fn unknown_prefixes(old: &str, new: &str) -> Vec<usize> {
    let is_in_folders = |at: usize| new.rfind('/').is_some_and(|last| at <= last);
    let after_folders = new.match_indices('/').map(|(at, _)| at + 1).take(MAX_PREFIXES);
    let signs = new.match_indices(|c: char| c != '/' && !c.is_alphanumeric()).take(MAX_PREFIXES);
    // A file's extension is no path.
    let signs = signs.filter(|(at, sign)| *sign != "." || is_in_folders(*at));
    let shared = old.bytes().rev().zip(new.bytes().rev()).take_while(|(a, b)| a == b).count();
    let agreeing = Some(new.len() - shared).filter(|at| is_in_folders(*at));
    after_folders
        .chain([0])
        .chain(signs.map(|(at, sign)| at + sign.len()))
        .chain(agreeing)
        .collect()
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
        let names = line.strip_prefix("Binary files ").and_then(|it| it.strip_suffix(" differ"));
        files.extend(match (names, git_header) {
            (Some(names), _) => ChangedFile::binary(names, " and ", git_header),
            (_, Some(names)) if line == "GIT binary patch" => ChangedFile::binary(names, " ", None),
            _ => None,
        });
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
    if files.iter().any(|file| !file.is_binary && file.added.is_empty() && file.removed.is_empty())
    {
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
