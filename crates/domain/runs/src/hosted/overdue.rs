//! Claims whose leases have run out, and runs whose time is up or whose branches have spent their limit.
//!
//! Every engine takes part. Two may find the same one, and the run's guarded write lets one act.

use std::{sync::Arc, time::Duration};

use clew_protocol::{Actor, Code, Result};
use clew_store::Overdue;
use tokio::{task::JoinSet, time::sleep};

use crate::{Engine, door::anybodys};

const POLL_PERIOD: Duration = Duration::from_millis(250);
const AT_ONCE: u8 = 16;

impl Engine {
    /// Until the engine is [drained](Self::drain).
    pub async fn watch_claims(self: Arc<Self>) {
        let _busy = self.tasks.token();
        let watch = async {
            loop {
                // If the database is away, the timers say so.
                let due = self.store.overdue_runs(AT_ONCE.into()).await.unwrap_or_default();
                let tasks: JoinSet<_> =
                    due.into_iter().map(|it| Arc::clone(&self).attend_to(it)).collect();
                let done = tasks.join_all().await.into_iter().filter(|is_done| *is_done).count();
                if done < usize::from(AT_ONCE) {
                    sleep(POLL_PERIOD).await;
                }
            }
        };
        self.stopping.run_until_cancelled(watch).await;
    }

    /// False if it is still due.
    async fn attend_to(self: Arc<Self>, due: Overdue) -> bool {
        let result = self.act_on(due).await;
        if let Some(cause) = result.as_ref().err().filter(|it| it.code != Code::AttemptProcessing) {
            tracing::warn!(run = %due.run, %cause, "a lapse or a time limit will be tried again");
        }
        result.is_ok()
    }

    async fn act_on(&self, Overdue { tenant, run, claim }: Overdue) -> Result<()> {
        let access = anybodys(&self.store, Actor::operator(tenant, None), run).await?.by_server();
        match claim {
            Some(claim) => self.lapse_claim(access, claim).await,
            None => self.park_if_at_limit(access).await,
        }
    }
}
