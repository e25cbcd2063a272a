//! The folder that the model works in. The operating system keeps each path inside it.

use std::{
    io::{self, ErrorKind},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use cap_std::{ambient_authority, fs::Dir};
use regex::RegexBuilder;

use crate::{Policy, policy::refusal};

const MAX_FILE_BYTES: u64 = 4 * 1024 * 1024;
const MAX_WALKED: usize = 50_000;
const MAX_MATCHES: usize = 100;
/// Git runs what is in its folder, and the others hold credentials.
const CLOSED_NAMES: [&str; 8] =
    [".git", ".clew", ".ssh", ".aws", ".netrc", ".npmrc", "id_rsa", "id_ed25519"];
const CLOSED_ENDINGS: [&str; 4] = [".pem", ".key", ".p12", ".pfx"];

#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    dir: Dir,
    pub(crate) policy: Policy,
}

pub(crate) fn is_closed(path: &Path) -> bool {
    path.iter().map(|name| name.to_string_lossy().to_lowercase()).any(|name| {
        name.starts_with(".env")
            || CLOSED_NAMES.contains(&name.as_str())
            || CLOSED_ENDINGS.iter().any(|ending| name.ends_with(ending))
    })
}

impl Workspace {
    pub fn open(path: &Path, policy: Policy) -> Result<Self> {
        let unusable = || format!("cannot open the workspace {}", path.display());
        let root = path.canonicalize().with_context(unusable)?;
        let dir = Dir::open_ambient_dir(&root, ambient_authority()).with_context(unusable)?;
        Ok(Self { root, dir, policy })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    /// Where a path leads, through any links. Its last parts need not exist.
    pub(crate) fn resolve(&self, path: &str) -> Result<PathBuf> {
        let outside = || refusal("the path leads out of the workspace.");
        let given = Path::new(path).strip_prefix(&self.root).unwrap_or(Path::new(path));
        let mut resolved = PathBuf::new();
        for part in given.components().filter(|part| *part != Component::CurDir) {
            resolved.push(part);
            match self.dir.canonicalize(&resolved) {
                Ok(real) => resolved = real,
                // What is missing may be created, but not through a link that dangles.
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    let is_plain = matches!(part, Component::Normal(_));
                    ensure!(is_plain && self.dir.symlink_metadata(&resolved).is_err(), outside());
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(outside()),
                Err(error) => bail!("Cannot reach {path}: {error}."),
            }
        }
        ensure!(!is_closed(&resolved), refusal("that path may hold credentials, or is Git's own."));
        Ok(resolved.components().filter(|part| *part != Component::CurDir).collect())
    }

    pub(crate) fn read(&self, path: &str) -> Result<String> {
        let resolved = self.resolve(path)?;
        let about = self.dir.metadata(&resolved).with_context(|| format!("Cannot read {path}"))?;
        ensure!(about.is_file(), "{path} is no file. Use list_files.");
        ensure!(about.len() <= MAX_FILE_BYTES, "{path} is over 4 MiB, and too large to read.");
        let text = String::from_utf8(self.dir.read(resolved)?).ok().filter(|it| !it.contains('\0'));
        text.with_context(|| format!("{path} is not UTF-8 text."))
    }

    /// Without `content`, the file is deleted.
    pub(crate) fn write(&self, path: &str, content: Option<&str>) -> Result<()> {
        ensure!(!self.policy.is_read_only, refusal("this run may change no file."));
        let resolved = self.resolve(path)?;
        let is_special = self.dir.metadata(&resolved).is_ok_and(|about| !about.is_file());
        ensure!(!is_special, "{path} is no file.");
        let Some(content) = content else {
            // A link is removed itself, and not what it leads to.
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            return Ok(self.dir.remove_file(self.resolve(folder)?.join(name))?);
        };
        self.dir.create_dir_all(resolved.parent().unwrap_or(Path::new("")))?;
        Ok(self.dir.write(resolved, content)?)
    }

    pub(crate) fn edit(&self, path: &str, old: &str, new: &str) -> Result<()> {
        let text = self.read(path)?;
        // The model is shown lines without their endings.
        let is_crlf = text.contains("\r\n")
            && !old.contains('\r')
            && (!old.contains('\n') || !text.contains(old));
        let [old, new] =
            [old, new].map(|it| if is_crlf { it.replace('\n', "\r\n") } else { it.into() });
        match text.matches(&old).count() {
            1 => self.write(path, Some(&text.replacen(&old, &new, 1))),
            0 => bail!("`old` is not in {path}. Read the file, and copy the text exactly."),
            count => bail!("`old` is in {path} {count} times. Give more of the text around it."),
        }
    }

    /// For a folder that Git does not know.
    pub(crate) fn walk(&self) -> io::Result<Vec<String>> {
        let (mut files, mut folders, mut seen) = (Vec::new(), vec![PathBuf::new()], 0);
        while let Some(folder) = folders.pop() {
            let Ok(entries) = self.dir.read_dir(Path::new(".").join(&folder)) else { continue };
            for entry in entries.take(MAX_WALKED.saturating_sub(seen)) {
                let entry = entry?;
                let path = folder.join(entry.file_name());
                seen += 1;
                match entry.file_type()?.is_dir() {
                    _ if is_closed(&path) => {}
                    true => folders.push(path),
                    false => files.push(path.to_string_lossy().into()),
                }
            }
        }
        files.sort();
        Ok(files)
    }

    /// Empty if nothing matches. It searches what the model would be shown, so that guesses at a
    /// secret find nothing.
    pub(crate) fn search(
        &self,
        files: &[String],
        pattern: &str,
        shown: impl Fn(&str) -> String,
    ) -> Result<String> {
        let ignores_case = !pattern.contains(char::is_uppercase);
        let build = |pattern: &str| {
            RegexBuilder::new(pattern)
                .case_insensitive(ignores_case)
                .multi_line(true)
                .crlf(true)
                .build()
        };
        let pattern = build(pattern).or_else(|_| build(&regex::escape(pattern)))?;
        let mut found = Vec::new();
        for file in files {
            let Some(text) = self.read(file).ok().filter(|text| pattern.is_match(text)) else {
                continue;
            };
            let text = shown(&text);
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| pattern.is_match(line)) {
                if found.len() == MAX_MATCHES {
                    return Ok(found.concat() + "[There are more. Narrow the search.]");
                }
                found.push(format!(
                    "{file}:{number}: {}\n",
                    clew_protocol::excerpt(line.trim(), 240)
                ));
            }
        }
        Ok(found.concat())
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_path_leads_out_or_to_a_credential() {
        let outer = tempfile::tempdir().unwrap();
        let (root, secret) = (outer.path().join("work"), outer.path().join("secret"));
        fs::create_dir_all(root.join("src")).unwrap();
        fs::write(&secret, "outside").unwrap();
        fs::write(root.join(".env"), "inside").unwrap();
        let links =
            [("up", ".."), ("src/alias", "../.env"), ("hook", ".git/config"), ("same", "src")];
        links.iter().for_each(|(link, target)| symlink(target, root.join(link)).unwrap());
        symlink(&secret, root.join("absolute")).unwrap();
        let workspace = Workspace::open(&root, Policy::default()).unwrap();

        let paths = [
            "../secret",
            "up/secret",
            "absolute",
            "new/../../secret",
            ".env",
            "src/alias",
            "hook",
            "src/.GIT/x",
        ];
        for path in paths.into_iter().chain(secret.to_str()) {
            for error in
                [workspace.read(path).unwrap_err(), workspace.write(path, Some("")).unwrap_err()]
            {
                assert!(error.to_string().starts_with("Refused by policy"), "{path}: {error}");
            }
        }
        assert_eq!(fs::read_to_string(secret).unwrap(), "outside");

        workspace.write("same/new/a.txt", Some("one\r\ntwo\r\n")).unwrap();
        workspace.edit("./src/new/a.txt", "one\ntwo", "one\n2").unwrap();
        assert_eq!(fs::read_to_string(root.join("src/new/a.txt")).unwrap(), "one\r\n2\r\n");
    }
}
