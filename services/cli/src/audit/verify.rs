//! `clew audit verify`. A live tenant is verified here too, from its export: a server's own word
//! that it has not been tampered with would be worth nothing.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clew_chain::{Checkpoint, Failure, PublicKey, Report, Trust, Verifier};
use serde_json::json;

use super::history::History;
use crate::remote::{Exit, Output};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// An export, which needs no server [default: the live tenant]
    file: Option<PathBuf>,
    /// An earlier checkpoint. It vouches for the key, and for all that was sealed by then
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The key that must have signed it
    #[arg(long, value_name = "HEX")]
    public_key: Option<PublicKey>,
}

pub(super) async fn run(
    history: impl Future<Output = Result<History<'_>>>,
    output: Output,
    args: &Args,
) -> Result<Exit> {
    let checkpoint = args.checkpoint.as_deref().map(read_checkpoint).transpose()?;
    let trust = Trust { public_key: args.public_key, checkpoint };
    let mut reading = Reading { trust, verifier: None, line: Vec::new() };
    let read = match &args.file {
        Some(path) => reading.take_file(path),
        None => {
            let history = history.await?;
            history.client.stream(history.get(&["export"]), |piece| Ok(reading.take(piece)?)).await
        }
    };

    match read.and_then(|()| Ok(reading.finish()?)) {
        Ok(report) => {
            output.show(&json!({"verified": true, "history": report}), describe(report, trust))?;
            Ok(Exit::Success)
        }
        Err(error) => {
            let Some(&Failure::Tampered { batch, flaw }) = error.downcast_ref() else {
                return Err(error);
            };
            let detail = flaw.to_string();
            let verdict =
                json!({"verified": false, "batch": batch, "flaw": flaw, "detail": detail});
            output.show(&verdict, format!("NOT VERIFIED. Batch {batch}: {detail}."))?;
            Ok(Exit::Failure)
        }
    }
}

fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&bytes))
        .with_context(|| format!("{} is not from `clew audit checkpoint`", path.display()))
}

/// Cuts an export into lines for its verifier.
struct Reading {
    trust: Trust,
    verifier: Option<Verifier>,
    line: Vec<u8>,
}

impl Reading {
    fn take_file(&mut self, path: &Path) -> Result<()> {
        let unreadable = || format!("cannot read {}", path.display());
        let mut file = BufReader::new(File::open(path).with_context(unreadable)?);
        while let piece @ [_, ..] = file.fill_buf().with_context(unreadable)? {
            let length = piece.len();
            self.take(piece)?;
            file.consume(length);
        }
        Ok(())
    }

    fn take(&mut self, piece: &[u8]) -> Result<(), Failure> {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(part);
            if part.ends_with(b"\n") {
                self.end_line()?;
            }
        }
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), Failure> {
        let line = self.line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.line);
        match &mut self.verifier {
            Some(verifier) => verifier.read(line)?,
            None if line.trim_ascii().is_empty() => {}
            None => self.verifier = Some(Verifier::begin(line, self.trust)?),
        }
        self.line.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Report, Failure> {
        self.end_line()?;
        self.verifier.ok_or(Failure::NotAChain)?.finish()
    }
}

fn describe(report: Report, trust: Trust) -> String {
    let Report { tenant_id, public_key, batches, records, removed, unsealed } = report;
    let caveat = match trust {
        Trust { checkpoint: Some(known), .. } => {
            format!("It has all that the checkpoint covers: batches 1 to {}.", known.seal.batch)
        }
        Trust { public_key: Some(_), .. } => {
            "Only --checkpoint can show that the newest batches were not removed.".into()
        }
        Trust { .. } => "The key is the export's own. Only --checkpoint can show that the history \
                         was not cut short or signed anew."
            .into(),
    };
    format!(
        "Verified.\n\
         Tenant          {tenant_id}\n\
         Key             {public_key}\n\
         Batches         {batches}\n\
         Sealed records  {records}\n\
         Expired         {removed}\n\
         Not sealed yet  {unsealed}\n\
         {caveat}"
    )
}
