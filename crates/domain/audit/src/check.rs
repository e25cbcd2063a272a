//! Verifying the stored history against its seals, on the server.
//!
//! It finds what was changed in the database by somebody without the key. Only an export, checked
//! elsewhere, can find more.

use std::time::{Duration, Instant};

use clew_chain::{Failure, Flaw, Verifier};
use clew_protocol::{Problem, Result, TenantId, Timestamp};
use clew_runtime::offload;
use clew_store::{AuditCheckRow, AuditKind, AuditQuery, Position, SealRow, Span};
use serde_json::json;

use crate::{
    Audit, Reader,
    chain_export::{filling_one_piece, interleave},
    progress::RECORDS_PER_PIECE,
};

/// A person waits.
const TIME_PER_CALL: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub struct Soundness {
    /// The first of the newest batches, which have just been checked, unless they are too large.
    pub newest_from: Option<i64>,
    /// What is wrong with those.
    pub flaw: Option<String>,
    pub whole: Option<AuditCheckRow>,
}

impl Audit {
    pub async fn soundness(&self, Reader { tenant: id, .. }: Reader) -> Result<Soundness> {
        let _place = self.exports.enter(id)?;
        let mut tenant = self.store.tenant(id).await?;
        let (last, whole) = (tenant.last_batch().await?, tenant.audit_check().await?);
        drop(tenant);
        let mut snapshot = self.store.audit_snapshot(id).await?;
        let mut seals = snapshot.seals(last - RECORDS_PER_PIECE, last, RECORDS_PER_PIECE).await?;
        drop(snapshot);
        let mut room = RECORDS_PER_PIECE;
        let too_many = seals.iter().rposition(|row| {
            room = room.saturating_sub(row.seal.records);
            room < 0
        });
        seals.drain(..too_many.map_or(0, |place| place + 1));
        let newest_from = seals.first().map(|first| first.seal.batch);
        let flaw = self.check(id, newest_from.unwrap_or(1) - 1, seals).await?.err();
        Ok(Soundness { newest_from, flaw: flaw.map(|it| it.to_string()), whole })
    }

    /// Checks the whole history, or goes on with a check that has run out of time.
    pub async fn verify(&self, Reader { tenant: id, by }: Reader) -> Result<()> {
        let (_place, began) = (self.exports.enter(id)?, Instant::now());
        let unfinished = self.store.tenant(id).await?.audit_check().await?.filter(|it| !it.is_over);
        let mut sound_through = unfinished.map_or(0, |check| check.sound_through);
        let (mut is_over, mut flaw) = (false, None);
        while !is_over && began.elapsed() < TIME_PER_CALL {
            let mut snapshot = self.store.audit_snapshot(id).await?;
            let seals = snapshot.seals(sound_through, i64::MAX, RECORDS_PER_PIECE).await?;
            drop(snapshot);
            let seals = filling_one_piece(seals);
            let last = seals.last().map(|last| last.seal.batch);
            flaw = self.check(id, sound_through, seals).await?.err().map(|it| it.to_string());
            is_over = last.is_none() || flaw.is_some();
            sound_through = last.filter(|_| !is_over).unwrap_or(sound_through);
        }
        let detail = json!({"soundThrough": sound_through, "flaw": flaw});
        let check = AuditCheckRow { sound_through, is_over, flaw, checked_at: Timestamp::now() };
        let mut tenant = self.store.tenant(id).await?;
        tenant.put_audit_check(&check).await?;
        tenant.audit_detail(by, AuditKind::AuditVerify, id.uuid(), detail).await?;
        Ok(tenant.commit().await?)
    }

    /// `seals` are those that follow the batch `after`.
    async fn check(
        &self,
        id: TenantId,
        after: i64,
        seals: Vec<SealRow>,
    ) -> Result<Result<(), Failure>> {
        let Some(&last) = seals.last() else { return Ok(Ok(())) };
        let key = self.key(id).await?;
        let _turn = self.export_connections.acquire().await.map_err(Problem::internal)?;
        let mut snapshot = self.store.audit_snapshot(id).await?;
        let previous = snapshot.seals(after - 1, after, 1).await?.pop();
        if previous.is_none() && after > 0 {
            return Ok(Err(Failure::Tampered { batch: after, flaw: Flaw::SealMissing }));
        }
        let from = previous.map_or(Position::MIN, |it| it.ends_before);
        let span = Span { from, before: last.ends_before };
        let rows = snapshot.records(&AuditQuery::whole(span)).await?;
        let removals = snapshot.removals(after, last.seal.batch).await?;
        drop(snapshot);
        offload(move || {
            let mut verifier = Verifier::after(key.header(), previous.map(|it| it.seal));
            let lines = interleave(seals, rows, removals, &key)?;
            Ok(lines.split(|byte| *byte == b'\n').try_for_each(|line| verifier.read(line)))
        })
        .await?
    }
}
