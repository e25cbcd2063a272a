//! Finding a repository's instruction files. The server chooses among them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clew_protocol::TextFile;

use crate::{Policy, Workspace};

const NAMES: [&str; 7] = [
    ".clew.md",
    ".hermes.md",
    "HERMES.md",
    "AGENTS.override.md",
    "AGENTS.md",
    "CLAUDE.md",
    ".cursorrules",
];
const CURSOR_RULES: &str = ".cursor/rules";
const MAX_FILES: usize = 32;
const MAX_TOTAL_BYTES: usize = 256 * 1024;

/// Those of each folder from the workspace up to the repository's root.
pub(crate) fn find(workspace: &Path) -> Vec<TextFile> {
    let root =
        workspace.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(workspace);
    // Opened as a workspace, so that a link cannot make one of these files a secret from elsewhere.
    let Ok(repository) = Workspace::open(root, Policy::default()) else { return Vec::new() };
    let folders = workspace.ancestors().filter_map(|folder| folder.strip_prefix(root).ok());
    let paths = folders.flat_map(|folder| {
        let mut rules = rules_in(&root.join(folder), Path::new(CURSOR_RULES));
        rules.sort();
        NAMES.map(Into::into).into_iter().chain(rules).map(move |name| folder.join(name))
    });
    let files = paths.filter_map(|path| {
        let path = path.to_str()?.to_owned();
        Some(TextFile { text: repository.read(&path).ok()?, path })
    });
    let mut room = MAX_TOTAL_BYTES;
    let fits =
        |file: &TextFile| room.checked_sub(file.text.len()).map(|left| room = left).is_some();
    files.filter(fits).take(MAX_FILES).collect()
}

/// Cursor's rules in `base/folder` and below it, by their paths from `base`.
fn rules_in(base: &Path, folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(base.join(folder)).into_iter().flatten().flatten();
    let paths = entries.flat_map(|entry| {
        let path = folder.join(entry.file_name());
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            rules_in(base, &path)
        } else {
            vec![path]
        }
    });
    paths.filter(|path| path.extension().is_some_and(|it| it == "mdc")).collect()
}
