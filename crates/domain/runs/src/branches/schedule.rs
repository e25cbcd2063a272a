//! When a fan-out has its rounds: at once if this engine has made the work, and else when it is due.

use std::{
    collections::{HashMap, hash_map::Entry},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use clew_protocol::TenantId;
use clew_store::Visit;
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::Engine;

const POLL_PERIOD: Duration = Duration::from_millis(250);
const POLLED_AT_ONCE: i32 = 64;
const ROUNDS_PER_TENANT: usize = 8;
/// A caller does not wait for a round for longer. The round goes on without them.
const PATIENCE: Duration = Duration::from_secs(2);

type Key = (TenantId, Visit);
type Waiters = Vec<oneshot::Sender<()>>;

/// The fan-outs that have a round on this engine. Wishes that come during one share the next.
pub(crate) struct Schedule {
    /// Each with those who wait for a further round, if one is wanted.
    busy: Mutex<HashMap<Key, Option<Waiters>>>,
    woken: mpsc::UnboundedSender<Key>,
    /// Until [`Engine::tend_branches`] takes it.
    queue: Mutex<Option<mpsc::UnboundedReceiver<Key>>>,
}

impl Schedule {
    pub(crate) fn new() -> Self {
        let (woken, queue) = mpsc::unbounded_channel();
        Self { busy: Mutex::default(), woken, queue: Mutex::new(Some(queue)) }
    }

    pub(crate) fn wake(&self, tenant: TenantId, at: Visit) {
        self.want((tenant, at), None);
    }

    /// Returns after a round that began after this call. A round itself must not call it.
    pub(crate) async fn wake_and_wait(&self, tenant: TenantId, at: Visit) {
        let (waiter, done) = oneshot::channel();
        self.want((tenant, at), Some(waiter));
        // What is left is due in the database.
        let _ = timeout(PATIENCE, done).await;
    }

    fn want(&self, key: Key, waiter: Option<oneshot::Sender<()>>) {
        match lock(&self.busy).entry(key) {
            Entry::Occupied(mut busy) => busy.get_mut().get_or_insert_default().extend(waiter),
            Entry::Vacant(idle) if self.woken.send(key).is_ok() => {
                idle.insert(Some(waiter.into_iter().collect()));
            }
            Entry::Vacant(_) => {}
        }
    }

    /// `None` if no further round is wanted, and the fan-out is idle from then on.
    fn next_round(&self, key: Key) -> Option<Waiters> {
        let mut busy = lock(&self.busy);
        let waiters = busy.get_mut(&key).and_then(mem::take);
        if waiters.is_none() {
            busy.remove(&key);
        }
        waiters
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Engine {
    /// Until the engine is [drained](Self::drain).
    pub async fn tend_branches(self: Arc<Self>) {
        let _busy = self.tasks.token();
        let Some(mut queue) = lock(&self.fan_outs.queue).take() else { return };
        let poll = async {
            loop {
                // If the database is away, the timers say so.
                let due = self.store.due_fan_outs(POLLED_AT_ONCE).await.unwrap_or_default();
                due.into_iter().for_each(|(tenant, at)| self.fan_outs.wake(tenant, at));
                sleep(POLL_PERIOD).await;
            }
        };
        let (mut tasks, mut shares) = (JoinSet::new(), HashMap::<_, Arc<Semaphore>>::new());
        let hand_out = async {
            while let Some(key @ (tenant, _)) = queue.recv().await {
                while tasks.try_join_next().is_some() {}
                shares.retain(|_, share| Arc::strong_count(share) > 1);
                let share = shares
                    .entry(tenant)
                    .or_insert_with(|| Semaphore::new(ROUNDS_PER_TENANT).into());
                tasks.spawn(Arc::clone(&self).hold_rounds(key, Arc::clone(share)));
            }
        };
        self.stopping.run_until_cancelled(async { tokio::join!(poll, hand_out) }).await;
        // The rounds in hand are finished, and no other begins.
        shares.values().for_each(|share| share.close());
        while tasks.join_next().await.is_some() {}
    }

    async fn hold_rounds(self: Arc<Self>, key @ (tenant, at): Key, share: Arc<Semaphore>) {
        while let Ok(_turn) = share.acquire().await
            && let Some(_waiters) = self.fan_outs.next_round(key)
        {
            if let Err(cause) = Box::pin(self.round(tenant, at)).await {
                tracing::warn!(run = %at.run, %cause, "a fan-out's round failed, and will be tried again");
            }
        }
    }
}
