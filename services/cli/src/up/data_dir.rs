//! The folder in which `clew up` keeps everything.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clew_delivery::Keyring;
use clew_identity::Secret;
use clew_runtime::Sensitive;
use tempfile::NamedTempFile;

pub(super) const AGENT_TOKEN: &str = "agent-token";
pub(super) const OPERATOR_TOKEN: &str = "operator-token";
pub(super) const PASSWORD_LINK: &str = "password-link";
const ENCRYPTION_KEY: &str = "encryption-key";

#[derive(Debug)]
pub(super) struct DataDir {
    path: PathBuf,
    /// The kernel lets go of it however this process ends.
    _lock: File,
}

impl DataDir {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let unusable =
            || format!("cannot use {}; choose another folder with --data-dir", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(unusable)?;
        let lock = File::create(path.join("lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.canonicalize()?, _lock: lock }),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another `clew up` is using {}; stop it, or pass another --data-dir",
                    path.display()
                )
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn postgres(&self) -> PathBuf {
        self.path.join("postgres")
    }

    pub(super) fn read_token(&self, name: &str) -> Result<Option<Secret>> {
        let path = self.path.join(name);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => {
                let token = text.ok().and_then(|text| Secret::parse(text.trim()));
                let damaged = || {
                    format!(
                        "cannot read a token from {}; delete it to get a new one",
                        path.display()
                    )
                };
                token.map(Some).with_context(damaged)
            }
        }
    }

    pub(super) fn write_token(&self, name: &str, token: Secret) -> Result<Secret> {
        self.write_secret(name, token.expose())?;
        Ok(token)
    }

    pub(super) fn read_encryption_key(&self) -> Result<Option<Sensitive>> {
        let path = self.path.join(ENCRYPTION_KEY);
        let key: Sensitive = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            key => key.with_context(|| format!("cannot read {}", path.display()))?.into(),
        };
        ensure!(
            Keyring::parse(Some(&key)).is_ok(),
            "{} holds no key of 64 hex digits; put it back from your backup",
            path.display()
        );
        Ok(Some(key))
    }

    pub(super) fn create_encryption_key(&self) -> Result<Sensitive> {
        let key = clew_delivery::generate_key();
        self.write_secret(ENCRYPTION_KEY, key.expose())?;
        Ok(key)
    }

    /// `None` removes the link of an earlier start.
    pub(super) fn keep_password_link(&self, link: Option<&str>) -> Result<()> {
        let Some(link) = link else {
            return match fs::remove_file(self.path.join(PASSWORD_LINK)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                removed => Ok(removed?),
            };
        };
        self.write_secret(PASSWORD_LINK, link)
    }

    /// The file appears whole or not at all, and is never readable by anyone else.
    fn write_secret(&self, name: &str, secret: &str) -> Result<()> {
        let mut file = NamedTempFile::new_in(&self.path)?;
        writeln!(file, "{secret}")?;
        file.as_file().sync_all()?;
        file.persist(self.path.join(name))?;
        Ok(File::open(&self.path)?.sync_all()?)
    }
}
