//! Keeps heavy work off the threads that serve everyone's calls.

use std::{sync::LazyLock, thread};

use clew_protocol::Problem;
use clew_telemetry::Span;
use uuid::Uuid;

use crate::{Place, Shares};

/// Below this, parsing or hashing an input costs less than moving it to another thread.
const LARGE_BYTES: usize = 32 * 1024;

static THREADS: LazyLock<Shares> =
    LazyLock::new(|| Shares::capped(4 * threads_per_tenant(), threads_per_tenant()));

/// Half of the cores, so that one tenant's heavy work leaves the others a processor.
pub(crate) fn threads_per_tenant() -> usize {
    thread::available_parallelism().map_or(1, usize::from).div_ceil(2)
}

/// The work waits for a thread of its [`Place`]'s tenant. All work outside a place shares as many.
pub async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let place = Place::current();
    let tenant = place.as_ref().map_or(Uuid::max().into(), |place| place.tenant());
    let thread = THREADS.take(tenant, 1).await;
    let span = Span::current();
    let task = tokio::task::spawn_blocking(move || {
        // Work goes on when its caller hangs up, so it must go on counting too.
        let _held = (place, thread);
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
