//! Bounds the calls that a process has in progress, and each tenant's part of them.
//!
//! Whatever a call waits for, it waits inside the room, so this bounds every queue behind it. Places
//! are divided as all [`Shares`] are, but nobody waits for one.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clew_protocol::{Problem, Result, TenantId};

use super::company::COMPANY;
use crate::{Share, Shares};

tokio::task_local! {
    static CURRENT: Arc<Place>;
}

#[derive(Clone, Debug)]
pub struct Room(Shares);

impl Room {
    pub fn new(places: u32) -> Self {
        Self(Shares::new(places as usize))
    }

    pub fn enter(&self, tenant: TenantId) -> Result<Place> {
        Ok(Place { seat: Mutex::new(self.seat(tenant)?), memory: Mutex::default() })
    }

    /// Moves the current call to a place of `tenant`'s, once it is known whose call it is.
    pub fn move_to(&self, tenant: TenantId) -> Result<()> {
        match Place::current() {
            Some(place) if place.tenant() != tenant => *lock(&place.seat) = self.seat(tenant)?,
            _ => {}
        }
        Ok(())
    }

    fn seat(&self, tenant: TenantId) -> Result<Seat> {
        let share = self.0.try_take(tenant, 1).ok_or_else(Problem::overloaded)?;
        COMPANY.note_call(tenant);
        Ok(Seat { tenant, share: Some(share) })
    }
}

/// One call's place. Dropping it makes room.
#[derive(Debug)]
pub struct Place {
    seat: Mutex<Seat>,
    memory: Mutex<Held>,
}

#[derive(Debug)]
struct Seat {
    tenant: TenantId,
    /// `None` once the place is vacant.
    share: Option<Share>,
}

impl Place {
    /// Runs the call here, so that its heavy work and its memory count against its tenant.
    pub fn run<F: Future>(self, call: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Arc::new(self), call)
    }

    /// Keeps the current call's place for `work`, which is to be spawned and may outlast the call.
    pub fn keep_for<F: Future>(work: F) -> impl Future<Output = F::Output> {
        let place = Self::current();
        async {
            match place {
                Some(place) => CURRENT.scope(place, work).await,
                None => work.await,
            }
        }
    }

    /// Gives up the current call's place, for a call that goes on to wait in another room.
    pub fn vacate() {
        if let Some(place) = Self::current() {
            lock(&place.seat).share = None;
            *place.memory() = Held::default();
        }
    }

    pub(crate) fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    pub(crate) fn tenant(&self) -> TenantId {
        lock(&self.seat).tenant
    }

    pub(crate) fn is_vacant(&self) -> bool {
        lock(&self.seat).share.is_none()
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Held> {
        lock(&self.memory)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What one call holds until it ends.
#[derive(Debug, Default)]
pub(crate) struct Held {
    pub(super) arrived: Option<Share>,
    pub(super) request: Option<Share>,
    pub(crate) stored: Option<Share>,
}

#[cfg(test)]
mod tests {
    use tokio::sync::{RwLock, mpsc};

    use super::super::offload::threads_per_tenant;
    use super::*;

    #[tokio::test]
    async fn a_call_that_is_moved_counts_against_its_new_tenant_alone() {
        let (room, stranger, tenant) = (Room::new(2), TenantId::generate(), TenantId::generate());
        let call = async {
            room.move_to(tenant).unwrap();
            (room.enter(stranger).is_ok(), room.enter(tenant).is_ok())
        };
        assert_eq!(room.enter(stranger).unwrap().run(call).await, (true, false));
    }

    #[tokio::test]
    async fn work_that_outlasts_its_call_keeps_its_place() {
        let (room, tenant) = (Room::new(2), TenantId::generate());
        let call = async { Some(Place::keep_for(async {})) };
        let work = room.enter(tenant).unwrap().run(call).await.unwrap();
        assert!(room.enter(tenant).is_err());

        work.await;
        assert!(room.enter(tenant).is_ok());
    }

    #[tokio::test]
    async fn one_tenants_heavy_work_leaves_slots_for_another() {
        let (room, greedy) = (Room::new(10_000), TenantId::generate());
        let brake = Arc::new(RwLock::new(()));
        let braking = brake.write().await;
        let (started, mut starts) = mpsc::unbounded_channel();
        for _ in 0..4 * threads_per_tenant() {
            let (brake, started) = (Arc::clone(&brake), started.clone());
            tokio::spawn(room.enter(greedy).unwrap().run(crate::offload(move || {
                let _ = started.send(());
                drop(brake.blocking_read());
            })));
        }
        for _ in 0..threads_per_tenant() {
            starts.recv().await;
        }

        let other = room.enter(TenantId::generate()).unwrap();
        assert_eq!(other.run(crate::offload(|| "done")).await, Ok("done"));
        assert!(starts.is_empty());
        drop(braking);
    }
}
