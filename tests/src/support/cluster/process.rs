//! A child process that can be ended and started again, and never outlives its test.

use std::{
    fs,
    process::{Child, Command, ExitStatus, Stdio},
    sync::Mutex,
};

use rustix::process::Signal;
use tempfile::NamedTempFile;

use crate::support::signal;

pub struct Process {
    child: Mutex<Option<Child>>,
    output: NamedTempFile,
}

impl Process {
    pub fn new() -> Self {
        Self { child: Mutex::new(None), output: NamedTempFile::new().unwrap() }
    }

    pub fn spawn(&self, mut command: Command) {
        assert!(self.pid().is_none(), "{:?} is already running", command.get_program());
        let output = || fs::File::options().append(true).open(&self.output).unwrap();
        let child = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn();
        let child = child.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        *self.child.lock().unwrap() = Some(child);
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid().expect("the process is not running"), which);
    }

    /// Does nothing if it is not running.
    pub fn end(&self, how: Signal) {
        if let Some(pid) = self.pid() {
            signal(pid, how);
            self.child.lock().unwrap().as_mut().unwrap().wait().unwrap();
        }
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().unwrap().as_mut()?.try_wait().unwrap()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into()
    }

    pub fn pid(&self) -> Option<u32> {
        let mut child = self.child.lock().unwrap();
        let child = child.as_mut()?;
        child.try_wait().unwrap().is_none().then(|| child.id())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(Signal::KILL);
    }
}
