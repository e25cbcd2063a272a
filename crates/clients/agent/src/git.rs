//! What Git knows of the workspace.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};

use crate::{Workspace, command::Ran, workspace::is_closed};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const GIT: [&str; 4] = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false"];
/// Whatever the user's settings are, it is a plain unified diff.
const DIFF: [&str; 7] = [
    "diff",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--no-renames",
    "--src-prefix=a/",
    "--dst-prefix=b/",
];

impl Workspace {
    async fn git(&self, parts: &[&[&str]]) -> Result<Ran> {
        self.run(&[&GIT, parts.concat().as_slice()].concat(), TIME_LIMIT).await
    }

    /// `None` if Git is missing, or fails.
    async fn names(&self, arguments: &[&str]) -> Option<Vec<String>> {
        let listed = self.git(&[arguments]).await.ok().filter(|ran| ran.is_success)?.stdout;
        let open = listed.split_terminator('\0').filter(|name| !is_closed(Path::new(name)));
        Some(open.map(Into::into).collect())
    }

    /// Those in a folder and below it, without the ones that Git ignores.
    pub(crate) async fn files(&self, folder: &str) -> Result<Vec<String>> {
        let folder = self.resolve(folder)?;
        let tracked =
            self.names(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).await;
        let mut files =
            tracked.filter(|files| !files.is_empty()).map_or_else(|| self.walk(), Ok)?;
        files.retain(|file| Path::new(file).starts_with(&folder));
        Ok(files)
    }

    /// From the last commit, new files included.
    pub(crate) async fn diff(&self) -> Result<String> {
        let changed =
            self.names(&["diff", "-z", "--name-only", "--no-renames", "--relative", "HEAD"]).await;
        let changed = changed
            .context("There is no diff: the workspace is no Git repository with a commit.")?;
        let mut diff = String::new();
        for files in changed.chunks(100) {
            let files: Vec<_> = files.iter().map(String::as_str).collect();
            diff += &self.git(&[&DIFF, &["--relative", "HEAD", "--"], &files]).await?.stdout;
        }
        for file in self
            .names(&["ls-files", "-z", "--others", "--exclude-standard"])
            .await
            .unwrap_or_default()
        {
            diff += &self.git(&[&DIFF, &["--no-index", "--", "/dev/null", &file]]).await?.stdout;
        }
        Ok(diff)
    }
}
