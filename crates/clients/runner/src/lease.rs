//! Keeping a claim alive, and knowing when it no longer is.

use std::time::Duration;

use anyhow::{Result, anyhow};
use clew_protocol::{ClaimEnding, ClaimId};
use clew_rest::Refusal;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use crate::server::Server;

/// However long the lease is, an agent outlives a run that is stopped by no more than this.
const LONGEST_PERIOD: Duration = Duration::from_secs(10);

pub(crate) struct Lease {
    server: Server,
    claim: ClaimId,
    length: Duration,
    /// Counted from when a heartbeat was sent, so it is never later than the server's.
    deadline: watch::Sender<Instant>,
    ending: watch::Sender<Option<ClaimEnding>>,
    loss: watch::Sender<Option<String>>,
}

impl Lease {
    /// Renew it before relying on it: nobody knows how long the claim took to arrive.
    pub(crate) fn new(server: Server, claim: ClaimId, length: Duration) -> Self {
        let (deadline, (ending, loss)) =
            (watch::Sender::new(Instant::now() + length), Default::default());
        Self { server, claim, length, deadline, ending, loss }
    }

    pub(crate) fn deadlines(&self) -> watch::Receiver<Instant> {
        self.deadline.subscribe()
    }

    /// How the claim has ended, as last heard. It is still held, until it is released.
    pub(crate) fn ending(&self) -> Option<ClaimEnding> {
        *self.ending.borrow()
    }

    pub(crate) async fn ended(&self) {
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
    }

    /// Sends heartbeats, and returns why the claim is lost. All work on it must then be dropped.
    pub(crate) async fn keep(&self) -> String {
        let beat = async {
            loop {
                sleep(self.period()).await;
                self.renew().await;
            }
        };
        let mut loss = self.loss.subscribe();
        tokio::select! {
            why = loss.wait_for(Option::is_some) => why.ok().and_then(|it| it.clone()).unwrap_or_default(),
            never = beat => never,
        }
    }

    /// If the claim is lost this never returns, and [`Self::keep`] does.
    pub(crate) async fn renew(&self) {
        if let Err(why) = self.try_until_the_deadline().await {
            self.loss.send_replace(Some(format!("{why:#}")));
            std::future::pending().await
        }
    }

    async fn try_until_the_deadline(&self) -> Result<()> {
        let mut failure = anyhow!("the runner was held up");
        loop {
            let (sent, deadline) = (Instant::now(), *self.deadline.borrow());
            if sent >= deadline {
                return Err(failure.context("its lease has run out"));
            }
            match timeout_at(deadline, self.server.heartbeat(self.claim, self.period() * 2)).await {
                // Past the deadline the agent has been ended, whatever the server says.
                Ok(Ok(renewed)) if Instant::now() < *self.deadline.borrow() => {
                    self.deadline.send_modify(|it| *it = (sent + self.length).max(*it));
                    self.ending.send_modify(|it| *it = renewed.ending.or(*it));
                    return Ok(());
                }
                Ok(Err(error)) if is_final(&error) => return Err(error),
                Ok(Err(error)) => failure = error,
                Ok(Ok(_)) | Err(_) => {}
            }
            sleep(self.period() / 4).await;
        }
    }

    fn period(&self) -> Duration {
        LONGEST_PERIOD.min(self.length / 4)
    }
}

/// A proxy's answer, which has no code, says nothing of the claim.
fn is_final(error: &anyhow::Error) -> bool {
    let refusal = error.downcast_ref::<Refusal>().filter(|it| it.code.is_some());
    refusal.is_some_and(|it| matches!(it.status, 401 | 403 | 404 | 409))
}
