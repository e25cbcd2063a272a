//! Finding a repository's instruction files. The server chooses among them.

use std::{fs, path::Path};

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
        let rules =
            fs::read_dir(root.join(folder).join(CURSOR_RULES)).into_iter().flatten().flatten();
        let rules = rules.map(|entry| Path::new(CURSOR_RULES).join(entry.file_name()));
        let mut rules: Vec<_> =
            rules.filter(|it| it.extension().is_some_and(|it| it == "mdc")).collect();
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
