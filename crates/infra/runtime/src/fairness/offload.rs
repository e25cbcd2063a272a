//! Keeps heavy work off the threads that serve everyone's calls.

use std::{
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use clew_protocol::{Problem, Result, TenantId};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::company::COMPANY;
use crate::{Place, Share, Shares, Span};

/// Below this, parsing or hashing an input costs less than moving it to another thread.
const LARGE_BYTES: usize = 32 * 1024;
/// Timers are too coarse for less.
const SHORTEST_REST: Duration = Duration::from_millis(2);
const LONGEST_REST: Duration = Duration::from_millis(250);

static THREADS: LazyLock<Shares> =
    LazyLock::new(|| Shares::capped(4 * threads_per_tenant(), threads_per_tenant()));

/// Half of the cores, so that one tenant's heavy work leaves the others a processor.
pub(crate) fn threads_per_tenant() -> usize {
    thread::available_parallelism().map_or(1, usize::from).div_ceil(2)
}

/// The work waits for a thread of its [`Place`]'s tenant. All work outside a place shares as many.
pub async fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (done, result) = oneshot::channel();
    on_thread(Box::new(move || drop(done.send(work())))).await?;
    result.await.map_err(Problem::internal)
}

/// Not generic, or a task's machinery would be compiled again for each of the many callers.
async fn on_thread(work: Box<dyn FnOnce() + Send>) -> Result<()> {
    let place = Place::current();
    let tenant = place.as_ref().map_or(Uuid::max().into(), |place| place.tenant());
    let thread = THREADS.take(tenant, 1).await;
    let span = Span::current();
    let task = tokio::task::spawn_blocking(move || {
        // Work goes on when its caller hangs up, so it must go on counting too.
        let (_place, began) = (place, Instant::now());
        span.cover_blocking(work);
        give_back(thread, began.elapsed());
    });
    task.await.map_err(Problem::internal)
}

/// Half of the cores, used without a pause, would double the others' waits. So beside them, the
/// thread of a tenant that has more work waiting rests for as long as it has worked.
fn give_back(thread: Share, worked: Duration) {
    if worked >= SHORTEST_REST && thread.has_queue() && COMPANY.is_mixed(Instant::now()) {
        tokio::spawn(async move {
            tokio::time::sleep(worked.min(LONGEST_REST)).await;
            drop(thread);
        });
    }
}

/// Whether heavy work of the tenant's is waiting for a thread.
pub fn has_backlog(tenant: TenantId) -> bool {
    THREADS.has_queue(tenant)
}

pub fn is_large(input_bytes: usize) -> bool {
    input_bytes >= LARGE_BYTES
}

/// For work whose cost follows the size of its input.
pub async fn offload_if_large<T: Send + 'static>(
    input_bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if is_large(input_bytes) { Box::pin(offload(work)).await } else { Ok(work()) }
}
