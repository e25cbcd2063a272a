//! The whole history with its seals, as it is stored. Judging it is left to the reader.

use std::{mem, sync::Arc};

use clew_chain::{ChainKey, Hash, Line, Removal, Seal};
use clew_protocol::{Result, TenantId, Timestamp};
use clew_runtime::offload;
use clew_store::{AuditQuery, AuditRow, AuditSnapshot, Position, SealRow, Span, Store};

use crate::{
    Record,
    list::read_page,
    progress::{Progress, RECORDS_PER_PIECE},
    record::write_line,
};

pub(crate) struct ChainExport {
    tenant: TenantId,
    key: Arc<ChainKey>,
    /// What is left of the history as it was when the export began.
    rest: Span,
    last_batch: i64,
    /// The newest seal that has been written.
    written: Option<Seal>,
    /// Through the records that come after the last batch.
    progress: Progress,
    unsealed: Vec<Hash>,
    /// What the next piece begins with.
    lead: Vec<u8>,
}

impl ChainExport {
    pub(crate) async fn begin(store: &Store, id: TenantId, key: ChainKey) -> Result<Self> {
        let mut snapshot = store.audit_snapshot(id).await?;
        let mut lead = Vec::new();
        write_line(&mut lead, &Line::Chain(key.header()))?;
        Ok(Self {
            tenant: id,
            key: Arc::new(key),
            rest: Span { from: Position::MIN, before: snapshot.horizon().await?.present },
            last_batch: snapshot.last_seal().await?.map_or(0, |last| last.seal.batch),
            written: None,
            progress: Progress::Start,
            unsealed: Vec::new(),
            lead,
        })
    }

    pub(crate) async fn next_piece(&mut self, store: &Store) -> Result<Option<Vec<u8>>> {
        let Some(unsealed) = self.progress.query(self.rest) else { return Ok(None) };
        let mut snapshot = store.audit_snapshot(self.tenant).await?;
        let seals =
            snapshot.seals(self.written_batch(), self.last_batch, RECORDS_PER_PIECE).await?;
        let seals = filling_one_piece(seals);
        let piece = match seals.last() {
            Some(&last) => self.batches(snapshot, seals, last).await?,
            None => self.tail(snapshot, unsealed).await?,
        };
        Ok(Some([mem::take(&mut self.lead), piece].concat()))
    }

    fn written_batch(&self) -> i64 {
        self.written.map_or(0, |seal| seal.batch)
    }

    /// In one snapshot, so that retention cannot come between records and their removals.
    async fn batches(
        &mut self,
        mut snapshot: AuditSnapshot,
        seals: Vec<SealRow>,
        last: SealRow,
    ) -> Result<Vec<u8>> {
        let span = Span { before: last.ends_before, ..self.rest };
        let rows = snapshot.records(&AuditQuery::whole(span)).await?;
        let removals = snapshot.removals(self.written_batch(), last.seal.batch).await?;
        drop(snapshot);
        (self.rest.from, self.written) = (last.ends_before, Some(last.seal));
        let key = Arc::clone(&self.key);
        offload(move || interleave(seals, rows, removals, &key)).await?
    }

    async fn tail(
        &mut self,
        mut snapshot: AuditSnapshot,
        query: AuditQuery<'_>,
    ) -> Result<Vec<u8>> {
        let (rows, next) = read_page(&mut snapshot, query).await?;
        self.progress = Progress::at(next);
        let mut piece = Vec::new();
        for row in rows {
            self.unsealed.push(Record::new(row, Some(&self.key)).write(&mut piece)?);
        }
        if next.is_none() {
            let unsealed = mem::take(&mut self.unsealed);
            let end = self.key.end(self.written.as_ref(), unsealed, Timestamp::now());
            write_line(&mut piece, &Line::End(end))?;
        }
        Ok(piece)
    }
}

/// A batch is never split, so the first is taken however large it is.
pub(crate) fn filling_one_piece(seals: Vec<SealRow>) -> Vec<SealRow> {
    let mut records = 0_i64;
    let has_room = |row: &SealRow| {
        let taken = records;
        records = records.saturating_add(row.seal.records);
        taken < RECORDS_PER_PIECE
    };
    seals.into_iter().take_while(has_room).collect()
}

pub(crate) fn interleave(
    seals: Vec<SealRow>,
    rows: Vec<AuditRow>,
    removals: Vec<Removal>,
    key: &ChainKey,
) -> Result<Vec<u8>> {
    let (mut rows, mut removals) = (rows.into_iter().peekable(), removals.into_iter().peekable());
    let mut piece = Vec::new();
    for SealRow { seal, ends_before } in seals {
        while let Some(row) = rows.next_if(|row| row.position < ends_before) {
            Record::new(row, Some(key)).write(&mut piece)?;
        }
        while let Some(removal) = removals.next_if(|removal| removal.batch <= seal.batch) {
            write_line(&mut piece, &Line::Removal(removal))?;
        }
        write_line(&mut piece, &Line::Seal(seal))?;
    }
    Ok(piece)
}
