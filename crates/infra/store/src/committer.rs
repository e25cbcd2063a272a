//! Group commit: the writes that are already waiting share one statement and one flush.
//!
//! Nothing waits for a batch to fill. A lone write goes at once, and a batch is whatever arrived
//! while the previous one was being written.

use std::{mem, pin::pin, time::Duration};

use clew_runtime::METRICS;
use futures_util::{StreamExt, stream::FuturesUnordered};
use sqlx::{PgPool, Postgres, pool::PoolConnection};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep},
};

use crate::{
    Committed, Result, StoreError,
    batch::{Batch, Write},
};

/// Two, so that one batch is prepared while the other waits for the disk.
pub(crate) const WRITERS: u32 = 2;
/// A statement costs as much as several rows, so a second batch goes beside the first only when
/// this many are waiting.
const WORTH_A_SECOND_BATCH: usize = 20;
/// Or when the first has taken this long, since it may be waiting for one run's lock.
const OVERDUE: Duration = Duration::from_millis(25);
const MAX_BATCH: usize = 128;
const QUEUE_LENGTH: usize = 4096;

type Caller = oneshot::Sender<Result<Committed>>;

#[derive(Clone, Debug)]
pub(crate) struct Committer {
    queue: mpsc::Sender<(Write, Caller)>,
}

impl Committer {
    /// The writers stop when the last handle is dropped.
    pub(crate) fn spawn(pool: &PgPool) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
        let writers = (0..WRITERS).map(|_| Writer { pool: pool.clone(), connection: None });
        tokio::spawn(dispatch(queue, writers.collect()));
        Self { queue: sender }
    }

    pub(crate) async fn commit(&self, write: Write) -> Result<Committed> {
        let (caller, verdict) = oneshot::channel();
        self.queue.send((write, caller)).await.map_err(|_| StoreError::Closed)?;
        verdict.await.map_err(|_| StoreError::Closed)?
    }
}

async fn dispatch(mut queue: mpsc::Receiver<(Write, Caller)>, mut idle: Vec<Writer>) {
    let (mut waiting, mut busy) = (Vec::new(), FuturesUnordered::new());
    let mut overdue = pin!(sleep(OVERDUE));
    loop {
        let (room, mut is_overdue) = (MAX_BATCH - waiting.len(), false);
        tokio::select! {
            biased;
            1.. = queue.recv_many(&mut waiting, room), if room > 0 => {}
            Some(writer) = busy.next() => idle.push(writer),
            () = &mut overdue, if !waiting.is_empty() && !idle.is_empty() => is_overdue = true,
            else => return,
        }
        let enough = if busy.is_empty() || is_overdue { 1 } else { WORTH_A_SECOND_BATCH };
        if waiting.len() >= enough
            && let Some(writer) = idle.pop()
        {
            busy.push(writer.write(mem::take(&mut waiting)));
            overdue.as_mut().reset(Instant::now() + OVERDUE);
        }
    }
}

struct Writer {
    pool: PgPool,
    /// Kept between batches, since handing a connection back to the pool costs a round trip.
    connection: Option<PoolConnection<Postgres>>,
}

impl Writer {
    async fn write(mut self, mut waiting: Vec<(Write, Caller)>) -> Self {
        // Every batch locks its runs in the same order. Starts come last, as their verdicts do.
        waiting.sort_by_cached_key(|(write, _)| match write {
            Write::Run(write) => (false, Some(write.execution_id)),
            Write::Start(_) => (true, None),
        });
        let (mut runs, mut starts) = (Vec::with_capacity(waiting.len()), Vec::new());
        let mut callers = Vec::with_capacity(waiting.len());
        for (write, caller) in waiting {
            callers.push(caller);
            match write {
                Write::Run(write) => runs.push(*write),
                Write::Start(write) => starts.push(*write),
            }
        }
        let verdicts = self.settle(Batch { runs: &runs, starts: &starts }).await;
        for (caller, verdict) in callers.into_iter().zip(verdicts) {
            // A caller that has gone away learns the result from its receipt.
            let _ = caller.send(verdict);
        }
        self
    }

    async fn settle(&mut self, batch: Batch<'_>) -> Vec<Result<Committed>> {
        let mut result = self.apply(batch).await;
        if result.as_ref().is_err_and(StoreError::is_transient) {
            // The kept connection may be older than the server's last restart.
            result = self.apply(batch).await;
        }
        match result {
            Ok(verdicts) => verdicts.into_iter().map(Ok).collect(),
            Err(error) if error.is_transient() || batch.len() == 1 => vec![Err(error); batch.len()],
            Err(_) => self.settle_singly(batch).await,
        }
    }

    /// One bad write must not fail its neighbours.
    async fn settle_singly(&mut self, batch: Batch<'_>) -> Vec<Result<Committed>> {
        let mut verdicts = Vec::with_capacity(batch.len());
        for write in batch.singly() {
            match self.apply(write).await {
                Ok(verdict) => verdicts.extend(verdict.into_iter().map(Ok)),
                Err(error) => verdicts.push(Err(error)),
            }
        }
        verdicts
    }

    async fn apply(&mut self, batch: Batch<'_>) -> Result<Vec<Committed>> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.pool.acquire().await?,
        };
        let began = Instant::now();
        let verdicts = batch.apply(&mut connection).await?;
        METRICS.group_commit(batch.len(), began.elapsed());
        self.connection = Some(connection);
        Ok(verdicts)
    }
}
