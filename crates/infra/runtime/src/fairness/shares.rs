//! Divides something scarce among tenants: connections, threads or bytes.
//!
//! A tenant gets more only while it holds less than is free. Alone it gets half, and it leaves some
//! for the next one. What is given back goes to the waiting tenant that holds least, so a long queue
//! of one tenant's is never ahead of another tenant.

use std::{
    collections::{HashMap, VecDeque, hash_map::Entry},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use clew_protocol::TenantId;
use tokio::sync::oneshot;

#[derive(Clone, Debug)]
pub struct Shares(Arc<Mutex<Ledger>>);

#[derive(Debug)]
struct Ledger {
    total: usize,
    most_each: usize,
    /// The last one to be let in may take this past `total`, so that no amount is too large.
    used: usize,
    held: HashMap<TenantId, usize>,
    /// No queue is empty.
    waiting: HashMap<TenantId, VecDeque<Waiter>>,
    arrivals: u64,
}

#[derive(Debug)]
struct Waiter {
    arrival: u64,
    amount: usize,
    reply: oneshot::Sender<Share>,
}

/// What one tenant holds. Dropping it gives that back.
#[derive(Debug)]
pub struct Share {
    of: Shares,
    tenant: TenantId,
    amount: usize,
}

impl Shares {
    pub fn new(total: usize) -> Self {
        Self::capped(total, total)
    }

    /// A tenant that holds `most_each` gets no more, however much is free.
    pub fn capped(total: usize, most_each: usize) -> Self {
        let (held, waiting) = Default::default();
        Self(Arc::new(Mutex::new(Ledger { total, most_each, used: 0, held, waiting, arrivals: 0 })))
    }

    /// `None` if the tenant would have to wait.
    pub(crate) fn try_take(&self, tenant: TenantId, amount: usize) -> Option<Share> {
        let is_taken = self.ledger().take(tenant, amount);
        is_taken.then(|| self.share(tenant, amount))
    }

    /// A tenant's own calls are served in their order. Dropping the future leaves the queue.
    pub async fn take(&self, tenant: TenantId, amount: usize) -> Share {
        let granted = {
            let mut ledger = self.ledger();
            if ledger.take(tenant, amount) {
                return self.share(tenant, amount);
            }
            ledger.enqueue(tenant, amount)
        };
        match granted.await {
            Ok(share) => share,
            // A waiter leaves the ledger only with its share, and `self` keeps the ledger alive.
            Err(_) => std::future::pending().await,
        }
    }

    pub(crate) fn has_queue(&self, tenant: TenantId) -> bool {
        self.ledger().waiting.contains_key(&tenant)
    }

    fn share(&self, tenant: TenantId, amount: usize) -> Share {
        Share { of: self.clone(), tenant, amount }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Share {
    /// Whether its tenant is waiting for more.
    pub(crate) fn has_queue(&self) -> bool {
        self.of.has_queue(self.tenant)
    }

    /// Adds to it, unless its tenant's other shares leave no room. So one alone can always grow.
    pub(crate) fn try_grow(&mut self, amount: usize) -> bool {
        let mut ledger = self.of.ledger();
        ledger.give_back(self.tenant, self.amount);
        let has_room = ledger.has_room_for(self.tenant);
        self.amount += if has_room { amount } else { 0 };
        ledger.add(self.tenant, self.amount);
        has_room
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        // A share that nobody waits for any more comes back here with nothing left in it.
        if self.amount == 0 {
            return;
        }
        let mut ledger = self.of.ledger();
        ledger.give_back(self.tenant, self.amount);
        while let Some((tenant, Waiter { amount, reply, .. })) = ledger.next_waiter() {
            ledger.add(tenant, amount);
            if let Err(mut unwanted) = reply.send(self.of.share(tenant, amount)) {
                ledger.give_back(tenant, std::mem::take(&mut unwanted.amount));
            }
        }
    }
}

impl Ledger {
    fn held_by(&self, tenant: TenantId) -> usize {
        self.held.get(&tenant).copied().unwrap_or(0)
    }

    fn has_room_for(&self, tenant: TenantId) -> bool {
        self.held_by(tenant) < self.total.saturating_sub(self.used).min(self.most_each)
    }

    /// Nobody waits while there is room for them, so this overtakes none of the tenant's own.
    fn take(&mut self, tenant: TenantId, amount: usize) -> bool {
        let has_room = self.has_room_for(tenant);
        if has_room {
            self.add(tenant, amount);
        }
        has_room
    }

    fn add(&mut self, tenant: TenantId, amount: usize) {
        if amount > 0 {
            self.used += amount;
            *self.held.entry(tenant).or_default() += amount;
        }
    }

    fn give_back(&mut self, tenant: TenantId, amount: usize) {
        self.used -= amount;
        if let Entry::Occupied(mut held) = self.held.entry(tenant) {
            *held.get_mut() -= amount;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }

    fn enqueue(&mut self, tenant: TenantId, amount: usize) -> oneshot::Receiver<Share> {
        let (reply, granted) = oneshot::channel();
        self.arrivals += 1;
        let queue = self.waiting.entry(tenant).or_default();
        // Callers who have given up must not pile up behind a holder that is slow.
        while queue.front().is_some_and(|waiter| waiter.reply.is_closed()) {
            queue.pop_front();
        }
        queue.push_back(Waiter { arrival: self.arrivals, amount, reply });
        granted
    }

    /// The first in the queue of the tenant that holds least, if there is room for it.
    fn next_waiter(&mut self) -> Option<(TenantId, Waiter)> {
        let firsts = self.waiting.iter().filter_map(|(id, queue)| Some((*id, queue.front()?)));
        let (tenant, _) = firsts.min_by_key(|(id, first)| (self.held_by(*id), first.arrival))?;
        if !self.has_room_for(tenant) {
            return None;
        }
        let Entry::Occupied(mut queue) = self.waiting.entry(tenant) else { return None };
        let waiter = queue.get_mut().pop_front()?;
        if queue.get().is_empty() {
            queue.remove();
        }
        Some((tenant, waiter))
    }
}

#[cfg(test)]
mod tests {
    use std::{
        iter,
        pin::{Pin, pin},
        task::{Context, Poll, Waker},
    };

    use super::*;

    fn poll(waiting: Pin<&mut impl Future<Output = Share>>) -> Option<Share> {
        match waiting.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(share) => Some(share),
            Poll::Pending => None,
        }
    }

    fn grab(shares: &Shares, tenant: TenantId) -> Vec<Share> {
        iter::from_fn(|| shares.try_take(tenant, 1)).collect()
    }

    #[test]
    fn each_greedy_tenant_leaves_some_for_the_next() {
        let shares = Shares::new(8);
        let held = [(); 5].map(|()| grab(&shares, TenantId::generate()));
        assert_eq!(held.each_ref().map(Vec::len), [4, 2, 1, 1, 0]);

        drop(held);
        assert!(shares.ledger().held.is_empty());
        assert_eq!(grab(&Shares::capped(8, 3), TenantId::generate()).len(), 3);
    }

    #[test]
    fn what_is_given_back_goes_to_the_tenant_that_holds_least() {
        let (shares, [greedy, other, quiet]) =
            (Shares::new(3), [(); 3].map(|()| TenantId::generate()));
        let (mut hoard, others) = (grab(&shares, greedy), grab(&shares, other));
        let (mut more, mut little) = (pin!(shares.take(greedy, 1)), pin!(shares.take(quiet, 1)));
        assert!(poll(more.as_mut()).is_none() && poll(little.as_mut()).is_none());
        assert!(hoard[0].has_queue() && !others[0].has_queue());

        hoard.pop();
        let served = poll(little.as_mut());
        assert!(served.is_some() && poll(more.as_mut()).is_none());
        drop((served, others));
        assert!(poll(more).is_some());
    }

    #[test]
    fn a_caller_who_gives_up_keeps_nothing() {
        let (shares, tenant) = (Shares::new(1), TenantId::generate());
        let held = grab(&shares, tenant);
        let [mut early, mut late, mut patient] = [(); 3].map(|()| Box::pin(shares.take(tenant, 1)));
        for waiter in [&mut early, &mut late, &mut patient] {
            assert!(poll(waiter.as_mut()).is_none());
        }
        // One gives up before its turn, and one after it was served.
        drop(early);
        drop(held);
        drop(late);
        assert!(poll(patient.as_mut()).is_some());
        assert_eq!(shares.ledger().used, 0);
    }

    #[test]
    fn one_share_alone_may_outgrow_the_whole() {
        let (shares, tenant) = (Shares::new(10), TenantId::generate());
        let (mut first, mut second) =
            (shares.try_take(tenant, 1).unwrap(), shares.try_take(tenant, 1).unwrap());
        assert!(first.try_grow(5) && first.try_grow(50));
        assert!(!second.try_grow(1));
        drop(first);
        assert!(second.try_grow(1));
        assert_eq!(shares.ledger().used, 2);
    }
}
