//! What a claim has yet to send: its output, and its reports of usage.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use clew_protocol::{ClaimId, ExecutionId, TokenUsage};
use clew_rest::backoff;
use tokio::time::sleep;
use uuid::Uuid;

use crate::{say, server::Server, transcript::Transcript};

const PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Outbox {
    run: ExecutionId,
    claim: ClaimId,
    transcript: Mutex<Transcript>,
    /// Each with the key under which it counts once.
    reports: Mutex<VecDeque<(Uuid, TokenUsage)>>,
}

/// No code that holds one of these locks leaves its value half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Outbox {
    pub(crate) fn new(run: ExecutionId, claim: ClaimId, transcript: Transcript) -> Self {
        Self { run, claim, transcript: transcript.into(), reports: Mutex::default() }
    }

    pub(crate) fn write(&self, lines: impl IntoIterator<Item = String>) {
        let mut transcript = lock(&self.transcript);
        lines.into_iter().for_each(|line| transcript.add(&line));
    }

    /// To whoever watches the runner, and whoever reads the run's page.
    pub(crate) fn say(&self, text: &str) {
        let text = lock(&self.transcript).redacted(text);
        say(&format!("Run {}: {text}", self.run));
        self.write([format!("[runner] {}", clew_rest::printable(&text))]);
    }

    /// So that a runner's own log shows why its agent failed.
    pub(crate) fn show_last_lines(&self) {
        lock(&self.transcript).last_lines().for_each(|line| say(&format!("  | {line}")));
    }

    pub(crate) fn report(&self, usage: impl IntoIterator<Item = TokenUsage>) {
        lock(&self.reports).extend(usage.into_iter().map(|usage| (Uuid::new_v4(), usage)));
    }

    /// Output takes the `member`'s token, and usage that of the claim's `holder`.
    pub(crate) async fn keep_sending<Never>(&self, member: &Server, holder: &Server) -> Never {
        loop {
            sleep(PERIOD).await;
            let _ = self.send(member, holder).await;
        }
    }

    /// What fails for a passing reason stays, for the next time.
    pub(crate) async fn send(&self, member: &Server, holder: &Server) -> Result<()> {
        let next_report = || lock(&self.reports).front().cloned();
        while let Some((key, usage)) = next_report() {
            self.settle("A report of usage", holder.report(self.run, key, &usage).await)?;
            lock(&self.reports).pop_front();
        }
        // All that waits now, and no more, or a flood of output would be one of calls too.
        for _ in 0..Transcript::MOST_PIECES {
            let Some(piece) = lock(&self.transcript).piece() else { break };
            self.settle("Some output", member.add_output(self.claim, &piece).await)?;
            lock(&self.transcript).piece_is_stored();
        }
        Ok(())
    }

    fn settle(&self, what: &str, sent: Result<()>) -> Result<()> {
        match sent {
            Err(error) if !backoff::is_passing(&error) => {
                say(&format!("Run {}: {what} was refused: {error:#}", self.run));
                Ok(())
            }
            sent => sent,
        }
    }
}
