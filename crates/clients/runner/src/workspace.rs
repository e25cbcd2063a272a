//! A folder for each run, which is there again when the run comes back.

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use clew_protocol::ExecutionId;
use tempfile::TempDir;

/// In a run's folder: where its commands run. The runner's own files lie beside it, out of Git's way.
pub(crate) const WORK: &str = "work";

/// The folders of one pool's runs.
#[derive(Clone)]
pub struct Workspaces {
    root: PathBuf,
    /// How long one is kept after its last claim.
    lifetime: Duration,
}

impl Workspaces {
    pub fn open(root: &Path, lifetime: Duration) -> Result<Self> {
        let opened = create(root).and_then(|()| root.canonicalize());
        Ok(Self { root: opened.with_context(|| unwritable(root))?, lifetime })
    }

    /// This user's folder under `/var/tmp`. Landlock makes the new files above a hidden folder
    /// unreadable, and agents make many in the home folder.
    pub fn usual_place() -> Result<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let place = PathBuf::from(format!("/var/tmp/clew-{user}"));
        let found = create(&place).and_then(|()| place.symlink_metadata());
        let found = found.with_context(|| unwritable(&place))?;
        let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
        ensure!(is_private, "{} is not this user's alone; pass --workspaces", place.display());
        Ok(place)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The run's folder, which is made if it is not there.
    pub(crate) fn enter(&self, run: ExecutionId) -> Result<PathBuf> {
        let folder = self.root.join(run.to_string());
        let touch = |()| File::open(&folder)?.set_modified(SystemTime::now());
        create(&folder.join(WORK)).and_then(touch).with_context(|| unwritable(&folder))?;
        Ok(folder)
    }

    pub(crate) fn scratch(&self) -> Result<TempDir> {
        TempDir::new_in(&self.root).with_context(|| unwritable(&self.root))
    }

    pub(crate) fn remove(&self, run: ExecutionId) -> io::Result<()> {
        fs::remove_dir_all(self.root.join(run.to_string()))
    }

    /// Removes those that have outlived their time, and nothing that is not a run's.
    pub(crate) fn prune(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let age = entry.metadata().ok().and_then(|it| it.modified().ok()?.elapsed().ok());
            if let Some(run) = entry.file_name().to_str().and_then(|name| name.parse().ok())
                && age.is_some_and(|age| age > self.lifetime)
                && let Ok(lock) = File::open(entry.path())
                && lock.try_lock().is_ok()
            {
                let _ = self.remove(run);
            }
        }
    }
}

fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn unwritable(folder: &Path) -> String {
    format!("cannot write to {}; pass --workspaces", folder.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_old_and_unused_folder_of_a_run_is_pruned() {
        let (root, hour) = (TempDir::new().unwrap(), Duration::from_secs(3600));
        let workspaces = Workspaces::open(root.path(), hour).unwrap();
        let [old, busy, fresh] =
            [(); 3].map(|()| workspaces.enter(ExecutionId::generate()).unwrap());
        let foreign = root.path().join("notes");
        fs::create_dir(&foreign).unwrap();
        for folder in [&old, &busy, &foreign] {
            File::open(folder).unwrap().set_modified(SystemTime::now() - hour * 2).unwrap();
        }
        let lock = File::open(&busy).unwrap();
        lock.lock().unwrap();
        workspaces.prune();
        assert_eq!([old, busy, fresh, foreign].map(|it| it.exists()), [false, true, true, true]);
    }
}
