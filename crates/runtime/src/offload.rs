//! Keeps heavy work off the threads that serve everyone's calls.

use std::{
    sync::{Arc, LazyLock},
    thread,
};

use clew_protocol::Problem;
use clew_telemetry::Span;
use tokio::sync::Semaphore;

use crate::Place;

/// Below this, parsing or hashing an input costs less than moving it to another thread.
const LARGE_BYTES: usize = 32 * 1024;

/// Bounds the memory that heavy work holds at once, and the share of the processor it takes.
static SLOTS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(2 * slots_per_tenant()));

pub(crate) fn slots_per_tenant() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// Within a [`Place`], the work first waits its turn among its own tenant's.
pub async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let place = Place::current();
    let turn = match place.as_ref().map(|place| Arc::clone(&place.heavy_work)) {
        Some(share) => Some(share.acquire_owned().await.map_err(Problem::internal)?),
        None => None,
    };
    let slot = SLOTS.acquire().await.map_err(Problem::internal)?;
    let span = Span::current();
    let task = tokio::task::spawn_blocking(move || {
        // Work goes on when its caller hangs up, so it must go on counting too.
        let _held = (place, turn, slot);
        span.cover_blocking(work)
    });
    task.await.map_err(Problem::internal)
}

pub fn is_large(input_bytes: usize) -> bool {
    input_bytes >= LARGE_BYTES
}

/// For work whose cost follows the size of its input.
pub async fn offload_if_large<T: Send + 'static>(
    input_bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    if is_large(input_bytes) { Box::pin(offload(work)).await } else { Ok(work()) }
}
