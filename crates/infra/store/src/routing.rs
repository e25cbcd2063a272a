//! What a branch, or a run with a pool or a spend limit, keeps on its row. Any other has none of it.

use clew_protocol::{ExecutionId, Parking, PoolName};

use crate::Visit;

/// The fields mirror the SQL type, in order. Each write to the run stores all of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "run_routing")]
pub struct Routing {
    /// The pool of the steps that name no other.
    pub home: Option<PoolName>,
    pub priority: i16,
    /// The pool that the current step belongs to.
    pub pool: Option<PoolName>,
    /// How many claims in a row have ended with no accepted answer.
    pub lapses: i32,
    /// How many answers were accepted since a cost was last reported. `None` with no `usd` limit.
    pub unreported: Option<i32>,
    pub parked: Option<Parking>,
    pub branch: Option<BranchOf>,
}

/// Which branch of which fan-out a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "run_branch")]
pub struct BranchOf {
    pub parent: ExecutionId,
    pub visit: i64,
    pub index: i32,
}

impl BranchOf {
    pub fn fan_out(self) -> Visit {
        Visit { run: self.parent, number: self.visit }
    }
}
