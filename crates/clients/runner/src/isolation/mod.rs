//! Keeping the pool's token from an agent that runs as the same user.
//!
//! It is no sandbox: the agent keeps the user's other files, and the network.

mod exposure;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod unreadable;

use std::{
    fs::{self, File},
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::{guard::Plan, say, workspace::Workspaces};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Isolation {
    /// The agent sees only its own processes and workspace, and the hidden paths are empty.
    Namespaces,
    /// The agent can read no hidden path, no other run's files, and no other process's memory.
    Landlock,
    /// Only the runner's own memory and environment are closed to it.
    None,
}

/// The isolation that this machine gives, and what it hides.
pub struct Confinement {
    isolation: Isolation,
    /// Each is held open, so that it is found again if an agent renames a folder above it.
    hidden: Vec<(PathBuf, File)>,
}

impl Confinement {
    /// With none `wanted`, the strongest there is. That is `None` only if the token is safe even so.
    pub fn choose(
        wanted: Option<Isolation>,
        hidden: &[PathBuf],
        token: &str,
        workspaces: &Workspaces,
    ) -> Result<Self> {
        let mut chosen = Self { isolation: Isolation::None, hidden: open_all(hidden)? };
        let scratch = workspaces.scratch()?;
        if let Some((path, _)) = chosen.hidden.iter().find(|it| scratch.path().starts_with(&it.0)) {
            bail!("{} is hidden from agents; pass --workspaces outside it", path.display());
        }
        if let Some(wanted) = wanted {
            chosen.isolation = wanted;
            let refused = "this machine does not give that isolation; leave --isolation out";
            return chosen.try_in(scratch.path()).map(|()| chosen).context(refused);
        }
        for isolation in [Isolation::Namespaces, Isolation::Landlock] {
            chosen.isolation = isolation;
            if chosen.try_in(scratch.path()).is_ok() {
                return Ok(chosen);
            }
        }
        if let Some(place) = exposure::find(token, &chosen.paths(), Path::new("/proc")) {
            let fault = format!("an agent could read the pool's token in {}", place.display());
            ensure!(
                !cfg!(target_os = "linux"),
                "{fault}, and this machine allows neither user namespaces nor Landlock. Give the \
                 token to the runner alone, in CLEW_TOKEN, or accept that with --isolation none"
            );
            say(&format!("Take care: {fault}."));
        }
        Ok(Self { isolation: Isolation::None, ..chosen })
    }

    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    pub(crate) fn plan(&self, command: Vec<String>, folder: &Path) -> Plan {
        Plan { command, folder: folder.into(), isolation: self.isolation, hidden: self.paths() }
    }

    /// Where each was, in case it has been replaced, and where it now is.
    fn paths(&self) -> Vec<PathBuf> {
        let now = |file: &File| fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok();
        let both = self.hidden.iter().flat_map(|(path, file)| [Some(path.clone()), now(file)]);
        let mut paths: Vec<_> = both.flatten().filter_map(|it| it.canonicalize().ok()).collect();
        paths.dedup();
        paths
    }

    fn try_in(&self, folder: &Path) -> Result<()> {
        let mut guard = self.plan(Vec::new(), folder).guarded()?;
        let tried = guard.env_clear().stdin(Stdio::null()).output()?;
        ensure!(tried.status.success(), "{}", String::from_utf8_lossy(&tried.stderr).trim());
        Ok(())
    }
}

/// A pipe has been read and is empty, so only files and folders count.
fn open_all(paths: &[PathBuf]) -> Result<Vec<(PathBuf, File)>> {
    let open = |path: &PathBuf| io::Result::Ok((path.canonicalize()?, File::open(path)?));
    let lasting = paths.iter().filter(|path| path.is_file() || path.is_dir());
    lasting.map(|it| open(it).with_context(|| format!("cannot hide {}", it.display()))).collect()
}

/// Closes our memory, environment and open files to the user's other processes.
pub fn shield_this_process() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
impl Isolation {
    pub(crate) fn prepare(self) -> Result<()> {
        ensure!(self == Self::None, "it takes Linux");
        Ok(())
    }

    pub(crate) fn apply(self, _: &Plan) -> Result<()> {
        Ok(())
    }
}
