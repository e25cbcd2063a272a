//! Group commit: the writes that are already waiting share one statement and one flush.
//!
//! A lone write goes at once, and a batch is whatever arrived while the previous one was being
//! written. Only a tenant whose steps are queuing for the cores waits for a batch to fill.

use std::{mem, pin::pin, time::Duration};

use clew_runtime::{METRICS, has_backlog};
use futures_util::{StreamExt, stream::FuturesUnordered};
use sqlx::{Postgres, pool::PoolConnection};
use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, MissedTickBehavior, interval, sleep},
};

use crate::{
    Committed, Result, StoreError,
    batch::{Batch, Write},
    connection::{KEEPALIVE_PERIOD, Link, Pool},
};

/// Two, so that one batch is prepared while the other waits for the disk.
pub(crate) const WRITERS: u32 = 2;
/// A statement costs as much as several rows, so fewer than this may wait for more.
const WORTH_A_BATCH: usize = 20;
/// They wait this long beside another batch, which may itself be waiting for one run's lock.
const OVERDUE: Duration = Duration::from_millis(25);
/// And this long from the last batch, if more of their tenants' work is queuing.
const LINGER: Duration = Duration::from_millis(5);
/// A batch is safe to repeat, so it need not wait as long as other statements. A stalled
/// transaction holds a run's row for half of this at most.
const BATCH_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BATCH: usize = 128;
const QUEUE_LENGTH: usize = 4096;

type Caller = oneshot::Sender<Result<Committed>>;

#[derive(Clone, Debug)]
pub(crate) struct Committer {
    queue: mpsc::Sender<(Write, Caller)>,
}

impl Committer {
    /// The writers stop when the last handle is dropped.
    pub(crate) fn spawn(pool: &Pool) -> Self {
        let (sender, queue) = mpsc::channel(QUEUE_LENGTH);
        let writers = (0..WRITERS).map(|_| Writer { pool: pool.clone(), kept: None });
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
    let (mut last_sent, mut timer) = (Instant::now(), pin!(sleep(OVERDUE)));
    let mut tidying = interval(KEEPALIVE_PERIOD);
    tidying.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let room = MAX_BATCH - waiting.len();
        tokio::select! {
            biased;
            _ = tidying.tick(), if idle.iter().any(|writer| writer.kept.is_some()) => {
                idle.iter_mut().for_each(Writer::hand_back_unused);
            }
            1.. = queue.recv_many(&mut waiting, room), if room > 0 => {}
            Some(writer) = busy.next() => idle.push(writer),
            () = &mut timer, if !waiting.is_empty() && !idle.is_empty() => {}
            else => return,
        }
        if waiting.is_empty() {
            continue;
        }
        let (now, due) = (Instant::now(), last_sent + gap(&waiting, !busy.is_empty()));
        if now < due {
            if timer.deadline() != due {
                timer.as_mut().reset(due);
            }
        } else if let Some(writer) = idle.pop() {
            busy.push(writer.write(mem::take(&mut waiting)));
            last_sent = now;
        }
    }
}

/// How long after the last batch these writes go.
fn gap(waiting: &[(Write, Caller)], is_beside_another: bool) -> Duration {
    match waiting.len() {
        WORTH_A_BATCH.. => Duration::ZERO,
        _ if is_beside_another => OVERDUE,
        _ if waiting.iter().all(|(write, _)| has_backlog(write.tenant())) => LINGER,
        _ => Duration::ZERO,
    }
}

struct Writer {
    pool: Pool,
    kept: Option<Kept>,
}

/// A connection that is kept between batches, since handing it back costs a round trip.
struct Kept {
    link: Link,
    connection: PoolConnection<Postgres>,
    used_at: Instant,
}

impl Writer {
    /// The pool keeps idle connections alive.
    fn hand_back_unused(&mut self) {
        self.kept.take_if(|kept| kept.used_at.elapsed() >= KEEPALIVE_PERIOD);
    }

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
        let began = Instant::now();
        let mut result = self.apply(batch).await;
        if result.as_ref().is_err_and(StoreError::is_transient) && began.elapsed() < BATCH_TIMEOUT {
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
        let (link, mut connection) = match self.kept.take().filter(|kept| !kept.link.is_lost()) {
            Some(Kept { link, connection, .. }) => (link, connection),
            None => {
                let link = self.pool.link().await?;
                let connection = link.within(BATCH_TIMEOUT, link.connections.acquire()).await?;
                (link, connection)
            }
        };
        let used_at = Instant::now();
        let verdicts = link.within(BATCH_TIMEOUT, batch.apply(&mut *connection)).await?;
        METRICS.group_commit(batch.len(), used_at.elapsed());
        self.kept = Some(Kept { link, connection, used_at });
        Ok(verdicts)
    }
}
