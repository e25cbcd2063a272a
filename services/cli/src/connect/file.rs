//! Replacing a file of an agent's settings.

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{self, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::{
    agents::{Connection, Credential, SettingsFile},
    format::Edited,
    git,
};

const OWNER_ONLY: u32 = 0o600;

/// A file's next text.
pub(super) struct Draft {
    /// Past any link, so that the link stays one.
    pub(super) path: PathBuf,
    pub(super) has_token: bool,
    pub(super) removed: Vec<String>,
    pub(super) obstacles: Vec<String>,
    text: String,
    mode: u32,
    is_changed: bool,
}

impl Draft {
    pub(super) fn of(file: &SettingsFile, connection: &Connection) -> Result<Self> {
        let name = file.path.display();
        let unreadable = || format!("nothing was changed, since {name} must be mended first");
        let (path, old, old_mode) = match file.path.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                (path::absolute(&file.path)?, String::new(), OWNER_ONLY)
            }
            _ => {
                let path = file.path.canonicalize().with_context(unreadable)?;
                let text = fs::read_to_string(&path).with_context(unreadable)?;
                let mode = path.metadata()?.permissions().mode() & 0o777;
                (path, text, mode)
            }
        };
        let edited = file.format.edit(&old, |found| file.edits(found, connection));
        let Edited { text, value, removed } = edited.with_context(unreadable)?;
        let has_token = file.has_token(&value);
        let gets_token = has_token && matches!(connection.credential, Credential::Token(_));
        if gets_token {
            git::ensure_out_of_reach(&path)?;
        }
        let mode = if gets_token { old_mode & OWNER_ONLY } else { old_mode };
        let (is_changed, obstacles) = (text != old || mode != old_mode, file.obstacles(&value));
        Ok(Self { path, has_token, removed, obstacles, text, mode, is_changed })
    }

    /// The file is replaced whole or not at all. Says whether it had to be.
    pub(super) fn save(&self) -> Result<bool> {
        if self.is_changed {
            self.replace().with_context(|| format!("cannot write {}", self.path.display()))?;
        }
        Ok(self.is_changed)
    }

    fn replace(&self) -> Result<()> {
        let folder = self.path.parent().context("it is in no folder")?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(self.text.as_bytes())?;
        file.as_file().set_permissions(Permissions::from_mode(self.mode))?;
        file.as_file().sync_all()?;
        file.persist(&self.path)?;
        Ok(())
    }
}
