//! Ending every process below this one, whatever session or group it has moved to.

use std::{fs, io, thread, time::Duration};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait, waitpid};

/// A descendant that loses its parent becomes our child. Only Linux can do that.
pub(super) fn adopt() -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(())
}

/// Kills our children, then those that we inherit from them, until there are none.
pub(super) fn end_all() {
    // A child may come to us just after we have looked, so one fruitless look proves nothing.
    let mut fruitless_looks = 0;
    while wait(WaitOptions::NOHANG).is_ok() && fruitless_looks < 1_000 {
        let killed = processes().filter(is_live_child).map(|it| kill_process(it, Signal::KILL));
        if killed.flatten().count() == 0 {
            fruitless_looks += 1;
        }
        thread::sleep(Duration::from_millis(1));
    }
}

fn processes() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

/// A child keeps its id until we reap it, so no stranger is ever signalled in its place.
fn is_live_child(pid: &Pid) -> bool {
    matches!(waitpid(Some(*pid), WaitOptions::NOHANG), Ok(None))
}
