//! Keeps tokens out of Git. People keep their settings in repositories, often behind a link.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};

const YADM: &str = ".local/share/yadm/repo.git";

/// Fails if Git could commit the file, which need not exist yet.
pub(super) fn ensure_out_of_reach(file: &Path) -> Result<()> {
    let nearest = file.ancestors().find(|it| it.is_dir()).context("the file is in no folder")?;
    let folder = nearest.canonicalize()?;
    let file = folder.join(file.strip_prefix(nearest)?);
    let refuse_unless = |is_safe: bool, repository: &Path| {
        ensure!(
            is_safe,
            "{} is in the Git repository {}, so no token is written to it; pass --oauth, or have \
             Git untrack and ignore it, with a `git` on the PATH that can read the repository",
            file.display(),
            repository.display()
        );
        Ok(())
    };
    let exit_code = |git: &mut Command| git.arg("--").arg(&file).output().ok()?.status.code();

    if let Some(repository) = folder.ancestors().find(|it| it.join(".git").exists()) {
        let is_ignored = exit_code(git(&folder).arg("check-ignore")) == Some(0);
        refuse_unless(is_ignored, repository)?;
    }
    // A bare repository does not say where its files are, so it counts only if it has this one.
    let home = env::home_dir().and_then(|home| home.canonicalize().ok());
    let Some(home) = home.filter(|home| file.starts_with(home)) else { return Ok(()) };
    let folders = fs::read_dir(&home).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_bare = |it: &Path| it.join("HEAD").is_file() && it.join("objects").is_dir();
    for repository in folders.chain([home.join(YADM)]).filter(|it| is_bare(it)) {
        let mut git = git(&home);
        git.env("GIT_DIR", &repository).env("GIT_WORK_TREE", &home);
        let is_untracked = exit_code(git.args(["ls-files", "--error-unmatch"])) == Some(1);
        refuse_unless(is_untracked, &repository)?;
    }
    Ok(())
}

fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    git
}
