//! Namespaces, and giving up the rights that would undo an isolation.

use std::{
    fs::{self, File},
    os::fd::AsRawFd,
    path::Path,
};

use anyhow::{Context, Result};
use rustix::{
    mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change},
    process::{getegid, geteuid},
    thread::{self, CapabilitySet, CapabilitySets, UnshareFlags},
};

use super::{Isolation, unreadable};
use crate::guard::Plan;

/// What an agent that runs as root keeps: enough to install packages, and nothing that mounts, or
/// reads another process.
const KEPT_BY_ROOT: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

impl Isolation {
    /// In the guard. Its next child is the first process of the new namespaces, and when that ends
    /// the kernel kills all the others.
    pub(crate) fn prepare(self) -> Result<()> {
        if self != Self::Namespaces {
            return Ok(());
        }
        if !thread::capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN) {
            enter_user_namespace().context("cannot make a user namespace")?;
        }
        unshare(UnshareFlags::NEWNS | UnshareFlags::NEWPID).context("cannot make namespaces")?;
        // Or what the keeper mounts would show outside.
        Ok(mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
    }

    /// In the keeper, from which the command inherits it.
    pub(crate) fn apply(self, plan: &Plan) -> Result<()> {
        match self {
            Self::Namespaces => cover(plan).context("cannot mount in a namespace")?,
            Self::Landlock => unreadable::make(plan).context("cannot use Landlock")?,
            Self::None => {}
        }
        // So neither `sudo` nor being root brings a capability back.
        thread::set_no_new_privs(true)?;
        let kept = thread::capabilities(None)?.permitted & KEPT_BY_ROOT;
        let inheritable = CapabilitySet::empty();
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable };
        Ok(thread::set_capabilities(None, sets)?)
    }
}

fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    #[expect(deprecated, reason = "it is unsound only with `FILES`, which is never passed")]
    thread::unshare(flags)
}

/// As the same user, with the right to mount, which the keeper inherits.
fn enter_user_namespace() -> Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    unshare(UnshareFlags::NEWUSER)?;
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    let inheritable = CapabilitySet::SYS_ADMIN;
    thread::set_capabilities(None, CapabilitySets { inheritable, ..thread::capabilities(None)? })?;
    Ok(thread::configure_capability_in_ambient_set(inheritable, true)?)
}

/// Covers the other processes, the other runs' folders, and the hidden paths.
fn cover(Plan { folder, hidden, .. }: &Plan) -> Result<()> {
    let inert = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let empty = |path: &Path, flags| mount("tmpfs", path, "tmpfs", inert | flags, c"mode=700");
    mount("proc", "/proc", "proc", inert, None)?;

    let own = File::open(folder)?;
    empty(folder.parent().context("a run's folder has no parent")?, MountFlags::empty())?;
    fs::create_dir(folder)?;
    mount_bind(format!("/proc/self/fd/{}", own.as_raw_fd()), folder)?;

    // One may lie in another that is covered by now.
    for path in hidden.iter().filter(|path| path.exists()) {
        if path.is_dir() {
            empty(path, MountFlags::RDONLY)
        } else {
            mount_bind("/dev/null", path)
        }?;
    }
    Ok(())
}
