//! Bounds the memory that calls hold, and each tenant's part of it.
//!
//! Bytes that have arrived cannot wait anywhere else, so past a tenant's share they are refused.
//! Working on them takes many times as much, and for that a call waits its turn. Small amounts are
//! not counted: the [`Room`](crate::Room) bounds how many of those there are.

use std::{sync::LazyLock, time::Duration};

use clew_protocol::{Problem, Result};
use tokio::time::timeout;

use crate::{Place, Share, Shares};

const MIB: usize = 1024 * 1024;
const UNCOUNTED_BYTES: usize = 8 * 1024;
/// The values of one JSON document from a caller. In a tree, even `0` takes 72 bytes.
pub const MAX_JSON_VALUES: usize = 250_000;
/// How often JSON may be held at once: as it came, parsed, as it is stored, and on its way there.
const COPIES: usize = 8;
/// What a value takes beside its text in a tree, with its key and its container's spare room. An
/// answer never becomes one, but a workflow does, and so does a run that is being looked at.
const VALUE_BYTES: usize = 150;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

static ARRIVED: LazyLock<Shares> = LazyLock::new(|| Shares::new(192 * MIB));
/// These two are apart, and always taken in this order, so that no two calls wait for each other.
static FOR_REQUESTS: LazyLock<Shares> = LazyLock::new(|| Shares::new(384 * MIB));
static FOR_STORED: LazyLock<Shares> = LazyLock::new(|| Shares::new(384 * MIB));

/// How much JSON there is, which says what it takes in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bulk {
    pub bytes: usize,
    /// At least as many as it has. Punctuation in text counts too, since text may be JSON again.
    pub values: usize,
}

impl Bulk {
    pub fn of<T: AsRef<[u8]>>(documents: impl IntoIterator<Item = T>) -> Self {
        documents.into_iter().fold(Self::default(), |sum, json| {
            let json = json.as_ref();
            let marks = memchr::memchr_iter(b',', json).count()
                + memchr::memchr_iter(b'[', json).count()
                + memchr::memchr_iter(b'{', json).count();
            Self { bytes: sum.bytes + json.len(), values: sum.values + marks + 1 }
        })
    }

    fn working_bytes(self) -> usize {
        self.bytes * COPIES + self.values * VALUE_BYTES
    }
}

/// Counts `more` bytes of the current call's request, of which `so_far` came before.
pub fn count_arrival(so_far: usize, more: usize) -> Result<()> {
    let Some(place) = Place::current().filter(|_| so_far + more > UNCOUNTED_BYTES) else {
        return Ok(());
    };
    let tenant = place.tenant();
    let has_room = match &mut place.memory().arrived {
        Some(share) => share.try_grow(more),
        none => {
            *none = ARRIVED.try_take(tenant, so_far + more);
            none.is_some()
        }
    };
    if has_room { Ok(()) } else { Err(Problem::overloaded()) }
}

/// Waits until the current call may work on its request.
pub async fn room_for_request(body: &[u8]) -> Result<()> {
    let Some(place) = Place::current().filter(|_| body.len() > UNCOUNTED_BYTES) else {
        return Ok(());
    };
    let bulk = Bulk::of([body]);
    // No more than these are ever parsed.
    let bulk = Bulk { values: bulk.values.min(MAX_JSON_VALUES), ..bulk };
    let share = Box::pin(wait(&FOR_REQUESTS, &place, bulk)).await?;
    place.memory().request = Some(share);
    Ok(())
}

/// Waits until the current call may work on what it has read from the database. This takes the
/// place of what it read before.
pub async fn room_for_stored(bulk: Bulk) -> Result<()> {
    let Some(place) = Place::current().filter(|_| bulk.bytes > UNCOUNTED_BYTES) else {
        return Ok(());
    };
    place.memory().stored = None;
    let arrived = ARRIVED.try_take(place.tenant(), bulk.bytes).ok_or_else(Problem::overloaded)?;
    let share = Box::pin(wait(&FOR_STORED, &place, bulk)).await?;
    drop(arrived);
    // A call that has left its place goes on to wait, and keeps nothing meanwhile.
    place.memory().stored = Some(share).filter(|_| !place.is_vacant());
    Ok(())
}

async fn wait(shares: &Shares, place: &Place, bulk: Bulk) -> Result<Share> {
    let share = timeout(LONGEST_WAIT, shares.take(place.tenant(), bulk.working_bytes()));
    share.await.map_err(|_| Problem::overloaded())
}

#[cfg(test)]
mod tests {
    use clew_protocol::{Code, TenantId};
    use tokio::sync::mpsc;

    use super::*;
    use crate::Room;

    #[test]
    fn no_value_goes_uncounted() {
        assert_eq!(Bulk::of([r#"{"a":[1,[2]],"b":null}"#]), Bulk { bytes: 22, values: 6 });
    }

    /// One test, since the bounds are the process's.
    #[tokio::test]
    async fn a_tenants_large_calls_wait_and_then_are_refused_while_anothers_go_on() {
        let (room, greedy) = (Room::new(100), TenantId::generate());
        let body: &[u8] = vec![b' '; 8 * MIB].leak();
        let receive = move || async move {
            count_arrival(0, body.len())?;
            room_for_request(body).await
        };
        let (report, mut reports) = mpsc::unbounded_channel();
        let calls = [(); 14].map(|()| {
            let report = report.clone();
            tokio::spawn(room.enter(greedy).unwrap().run(async move {
                let result = receive().await.map_err(|problem| problem.code);
                report.send(result).unwrap();
                if result.is_ok() {
                    std::future::pending::<()>().await;
                }
            }))
        });
        let mut results = Vec::new();
        while results.len() < 5 {
            results.push(reports.recv().await.unwrap());
        }
        // Half of each bound: three are worked on, and twelve are in hand.
        assert_eq!(results, [Ok(()), Ok(()), Ok(()), Err(Code::Overloaded), Err(Code::Overloaded)]);
        assert_eq!(room.enter(TenantId::generate()).unwrap().run(receive()).await, Ok(()));
        assert!(reports.is_empty());

        calls[0].abort();
        assert_eq!(reports.recv().await, Some(Ok(())));
    }
}
