//! Checks an export line by line, holding only the hashes of one batch.

use std::{cmp::Ordering, mem};

use clew_protocol::TenantId;
use serde::{Serialize, de::IgnoredAny};

use crate::{
    Checkpoint, Failure, Flaw, Hash, Header, Line, PublicKey, Removal, Seal,
    seal::{Purpose, VERSION, count},
};

/// What the reader knows from elsewhere. With neither, the export's own key is taken on trust.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trust {
    pub public_key: Option<PublicKey>,
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub tenant_id: TenantId,
    pub public_key: PublicKey,
    pub batches: i64,
    /// In those batches, and still there.
    pub records: i64,
    /// Taken out of them by retention.
    pub removed: i64,
    /// In no batch yet. They are as they were exported, which says nothing of the time before.
    pub unsealed: i64,
}

#[derive(Debug)]
pub struct Verifier {
    chain: Header,
    checkpoint: Option<Seal>,
    last: Option<Seal>,
    /// Of the batch that is being read.
    hashes: Vec<Hash>,
    report: Report,
    has_ended: bool,
}

impl Verifier {
    pub fn begin(first_line: &[u8], trust: Trust) -> Result<Self, Failure> {
        let Ok(Line::<IgnoredAny>::Chain(chain)) = serde_json::from_slice(first_line) else {
            return Err(Failure::NotAChain);
        };
        let Header { version, tenant_id, public_key } = chain;
        if version != VERSION {
            return Err(Failure::NewerFormat(version));
        }
        let trusted = trust.public_key.or(trust.checkpoint.map(|known| known.public_key));
        let trusted = Header { public_key: trusted.unwrap_or(public_key), ..chain };
        match trust.checkpoint {
            Some(known) if known.tenant_id != tenant_id => return Err(Failure::ForeignCheckpoint),
            Some(known) if !known.seal.is_signed(trusted, Purpose::Batch) => {
                return Err(Failure::ForgedCheckpoint);
            }
            _ if trusted != chain => {
                return Err(Failure::Tampered { batch: 1, flaw: Flaw::WrongKey });
            }
            _ => {}
        }
        Ok(Self {
            checkpoint: trust.checkpoint.map(|known| known.seal),
            ..Self::after(chain, None)
        })
    }

    /// For the part of a chain that follows a seal, which is taken on trust.
    pub fn after(chain: Header, last: Option<Seal>) -> Self {
        let (Header { tenant_id, public_key, .. }, batches) =
            (chain, last.map_or(0, |it| it.batch));
        let report = Report { tenant_id, public_key, batches, records: 0, removed: 0, unsealed: 0 };
        Self { chain, checkpoint: None, last, hashes: Vec::new(), report, has_ended: false }
    }

    /// Takes the next line, with or without its ending.
    pub fn read(&mut self, line: &[u8]) -> Result<(), Failure> {
        let line = line.trim_ascii();
        if line.is_empty() {
            return Ok(());
        }
        let taken = match serde_json::from_slice::<Line<IgnoredAny>>(line) {
            _ if self.has_ended => Err(Flaw::Inserted),
            Ok(Line::Record(_)) => {
                self.hashes.push(Hash::of(line));
                Ok(())
            }
            Ok(Line::Removal(removal)) => self.take_removal(removal),
            Ok(Line::Seal(seal)) => self.take_seal(seal),
            Ok(Line::End(end)) => self.take_end(end),
            Ok(Line::Chain(_)) | Err(_) => Err(Flaw::Damaged),
        };
        taken.map_err(|flaw| self.failure(flaw))
    }

    pub fn finish(self) -> Result<Report, Failure> {
        if self.has_ended { Ok(self.report) } else { Err(self.failure(Flaw::Truncated)) }
    }

    fn batch(&self) -> i64 {
        self.report.batches + 1
    }

    fn failure(&self, flaw: Flaw) -> Failure {
        Failure::Tampered { batch: self.batch(), flaw }
    }

    fn take_removal(&mut self, removal: Removal) -> Result<(), Flaw> {
        match removal.batch.cmp(&self.batch()) {
            _ if !removal.is_signed(self.chain) => return Err(Flaw::RemovalForged),
            Ordering::Less => return Err(Flaw::RemovalForged),
            Ordering::Greater => return Err(Flaw::SealMissing),
            Ordering::Equal => {}
        }
        self.report.removed += count(&removal.hashes);
        self.report.records -= count(&removal.hashes);
        self.hashes.extend(removal.hashes);
        Ok(())
    }

    fn take_seal(&mut self, seal: Seal) -> Result<(), Flaw> {
        self.check(&seal, Purpose::Batch)?;
        if self.checkpoint.is_some_and(|known| known.batch == seal.batch && known != seal) {
            return Err(Flaw::Rewritten);
        }
        self.report.batches += 1;
        self.report.records += seal.records;
        self.last = Some(seal);
        Ok(())
    }

    fn take_end(&mut self, end: Seal) -> Result<(), Flaw> {
        self.check(&end, Purpose::End)?;
        if self.checkpoint.is_some_and(|known| known.batch >= end.batch) {
            return Err(Flaw::TailRemoved);
        }
        self.report.unsealed = end.records;
        self.has_ended = true;
        Ok(())
    }

    fn check(&mut self, seal: &Seal, purpose: Purpose) -> Result<(), Flaw> {
        let (batch, previous) = Seal::after(self.last.as_ref(), self.chain.tenant_id);
        if !seal.is_signed(self.chain, purpose) {
            return Err(Flaw::SealForged);
        }
        if (seal.batch, seal.previous) != (batch, previous) {
            return Err(if seal.batch > batch { Flaw::SealMissing } else { Flaw::SealForged });
        }
        let hashes = mem::take(&mut self.hashes);
        match count(&hashes).cmp(&seal.records) {
            Ordering::Less => Err(Flaw::Removed),
            Ordering::Greater => Err(Flaw::Inserted),
            Ordering::Equal if Hash::of_set(hashes) != seal.digest => Err(Flaw::Changed),
            Ordering::Equal => Ok(()),
        }
    }
}
