//! The credentials that `clew login` keeps, one for each server.

use std::{
    env,
    fs::{self, DirBuilder},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use url::Url;

use super::Login;

const FILE: &str = "logins.json";

// These two have no `Debug`: they hold tokens.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Logins {
    /// The latest comes last.
    logins: Vec<Login>,
}

impl Logins {
    pub(crate) fn read() -> Result<Self> {
        let Ok(path) = folder().map(|folder| folder.join(FILE)) else { return Ok(Self::default()) };
        let damaged = || format!("cannot read {}; delete it, and log in again", path.display());
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            bytes => serde_json::from_slice(&bytes.with_context(damaged)?).with_context(damaged),
        }
    }

    pub(crate) fn latest(&self) -> Option<Url> {
        self.logins.last()?.server.parse().ok()
    }

    pub(crate) fn get(&mut self, server: &Url) -> Option<&mut Login> {
        self.logins.iter_mut().find(|login| login.server == server.as_str())
    }

    pub(crate) fn remove(&mut self, server: &Url) -> Option<Login> {
        self.logins.extract_if(.., |login| login.server == server.as_str()).last()
    }

    pub(crate) fn add(&mut self, login: Login) {
        self.logins.retain(|known| known.server != login.server);
        self.logins.push(login);
    }

    /// The file appears whole or not at all, and is never readable by anyone else.
    pub(crate) fn write(&self) -> Result<PathBuf> {
        let folder = folder()?;
        let unwritable = || format!("cannot write to {}", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(unwritable)?;
        let mut file = NamedTempFile::new_in(&folder).with_context(unwritable)?;
        serde_json::to_writer_pretty(&mut file, self)?;
        file.as_file().sync_all()?;
        file.persist(folder.join(FILE))?;
        Ok(folder.join(FILE))
    }
}

pub(super) fn folder() -> Result<PathBuf> {
    let chosen = env::var_os("XDG_CONFIG_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    let config = chosen.or_else(|| Some(env::home_dir()?.join(".config")));
    Ok(config.context("there is no home folder; set XDG_CONFIG_HOME")?.join("clew"))
}
