//! The way to a run for a trigger, which an administrator has let act.

use clew_protocol::{
    Actor, CheckStart, Command, ExecutionId, Fired, Prepare, Result, RunAccess, Start, Started,
    VersionId,
};
use clew_workflow::Outside;

use crate::{Runs, door::anybodys};

impl Runs {
    /// The firing's id is that of the start, so a repeat finds the first one's run.
    pub async fn start_for_trigger(
        &self,
        by: Actor,
        fired: Fired,
        asked: Prepare,
    ) -> Result<Started> {
        let attempt = fired.firing.uuid().into();
        self.send(by, Start { attempt, asked: Prepare { fired: Some(Box::new(fired)), ..asked } })
            .await
    }

    pub async fn check_start(&self, by: Actor, version: VersionId) -> Result<()> {
        self.send(by, CheckStart(version)).await
    }

    /// It reaches anybody's run. If `by` is no member, the history has the run's owner.
    pub async fn ask_for_trigger<C: Command<Access = RunAccess>>(
        &self,
        by: Actor,
        run: ExecutionId,
        command: C,
    ) -> Result<C::Reply> {
        let mut access = anybodys(&self.store, by, run).await?;
        if by.is_operator() {
            access.by.user = access.owner;
        }
        self.send(access, command).await
    }
}

pub(crate) fn outside(fired: &Fired) -> Outside {
    Outside {
        event: fired.firing.to_string(),
        code: hex::encode(rand::random::<[u8; 4]>()),
        texts: fired.texts.clone().unwrap_or_default(),
    }
}
