//! The programs that the benchmark starts, and what they use of the machine.

use std::{
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rustix::process::{self, Resource, Rlimit, Signal};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tempfile::TempDir;

/// It is stopped when it is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::null()).spawn();
        Ok(Self(child.with_context(|| format!("cannot run {}", command.get_program().display()))?))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) && terminate(self.0.id()).is_ok() {
            let _ = self.0.wait();
        }
    }
}

pub(crate) fn terminate(id: u32) -> Result<()> {
    let id = process::Pid::from_raw(id.try_into()?).context("0 is no process id")?;
    Ok(process::kill_process(id, Signal::TERM)?)
}

/// Runs a program to its end, and returns what it printed.
pub(crate) async fn output(command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = tokio::process::Command::from(command).output().await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", complaint.trim());
    Ok(String::from_utf8(output.stdout)?)
}

/// Not in `/tmp`, which is often held in memory, where `fsync` costs nothing.
pub(crate) fn folder_on_disk() -> Result<TempDir> {
    Ok(TempDir::with_prefix_in("clew-bench.", "/var/tmp")?)
}

pub(crate) fn allow_many_connections() -> Result<()> {
    let maximum = process::getrlimit(Resource::Nofile).maximum;
    let current = Some(maximum.unwrap_or(u64::MAX).min(20_000));
    Ok(process::setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}

/// All processes, at one moment.
pub(crate) struct Usage(System);

impl Usage {
    pub(crate) fn now() -> Result<Self> {
        let mut system = System::new()?;
        let wanted = ProcessRefreshKind::nothing().with_cpu().with_memory().without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        Ok(Self(system))
    }

    pub(crate) fn resident_megabytes(&self, id: u32) -> Result<f64> {
        let process = self.0.process(Pid::from_u32(id)).context("the server has ended")?;
        Ok(process.memory() as f64 / 1e6)
    }

    /// The processor time that a process has had since `earlier`.
    pub(crate) fn time_of(&self, id: u32, earlier: &Self) -> Duration {
        self.time_where(earlier, |process| process.pid().as_u32() == id)
    }

    pub(crate) fn time_of_children(&self, id: u32, earlier: &Self) -> Duration {
        self.time_where(earlier, |process| process.parent() == Some(Pid::from_u32(id)))
    }

    fn time_where(&self, earlier: &Self, counts: impl Fn(&sysinfo::Process) -> bool) -> Duration {
        let spent = self.0.processes().values().filter(|it| counts(it)).map(|process| {
            let before = earlier.0.process(process.pid()).map_or(0, |it| it.accumulated_cpu_time());
            process.accumulated_cpu_time().saturating_sub(before)
        });
        Duration::from_millis(spent.sum())
    }
}
