//! What is kept of a run on this machine: its log, and the conversation in progress.

use std::{
    fs::{self, DirBuilder, File},
    io::{BufRead, BufReader, ErrorKind, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clew_protocol::{ExecutionId, Timestamp};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::conversation::Conversation;

const LOG: &str = "log.jsonl";
const CONVERSATION: &str = "conversation.json";

pub(crate) struct Record {
    folder: PathBuf,
    /// It is locked, so that two agents do not edit one workspace for one run.
    log: File,
}

impl Record {
    pub(crate) fn open(state_dir: &Path, run: ExecutionId) -> Result<Self> {
        let folder = state_dir.join(run.to_string());
        let unusable = || format!("cannot write to {}; set XDG_STATE_HOME", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).with_context(unusable)?;
        let log = File::options()
            .create(true)
            .append(true)
            .open(folder.join(LOG))
            .with_context(unusable)?;
        log.try_lock().context("another `clew agent` is working on this run")?;
        Ok(Self { folder, log })
    }

    pub(crate) fn log(&self, event: &str, fields: Value) -> Result<()> {
        let line = json!({"at": Timestamp::now(), "event": event, "data": fields});
        (&self.log).write_all(format!("{line}\n").as_bytes()).context("cannot write the run's log")
    }

    /// The file is whole or as it was, whenever the process is killed.
    pub(crate) fn save(&self, conversation: &Conversation) -> Result<()> {
        let mut file = NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(conversation)?)?;
        file.persist(self.folder.join(CONVERSATION))?;
        Ok(())
    }

    /// One that cannot be read only means that its step begins again.
    pub(crate) fn conversation(&self) -> Option<Conversation> {
        serde_json::from_slice(&fs::read(self.folder.join(CONVERSATION)).ok()?).ok()
    }

    pub(crate) fn forget_conversation(&self) -> Result<()> {
        match fs::remove_file(self.folder.join(CONVERSATION)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// Oldest first, without a line that a kill has cut short.
pub fn read_log(state_dir: &Path, run: ExecutionId) -> Result<impl Iterator<Item = Value>> {
    let file = File::open(state_dir.join(run.to_string()).join(LOG));
    let file = file.with_context(|| {
        format!("`clew agent` has kept no log of {run} in {}", state_dir.display())
    })?;
    Ok(BufReader::new(file)
        .split(b'\n')
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok()))
}
