//! `/api/v1/runs` and `/api/v1/starts`: the engine's commands, under the same rules as the tools.

mod branches;
mod control;
mod drive;
mod events;
mod hosting;
mod read;
mod result;

use super::Route;

pub(super) fn routes() -> Vec<Route> {
    [
        drive::routes(),
        read::routes(),
        events::routes(),
        result::routes(),
        control::routes(),
        hosting::routes(),
        branches::routes(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
