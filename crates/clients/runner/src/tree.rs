//! A command and all the processes that it starts, as the runner sees them through their guard.

use std::{
    io,
    process::Stdio,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe,
    process::{ChildStdin, ChildStdout, Command},
    sync::{mpsc, watch},
    task::JoinHandle,
    time::{Instant, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{guard::Order, outbox::Outbox, shift::Shift, transcript::Lines};

/// For output that is still in the pipe when its writers have ended.
const DRAINING: Duration = Duration::from_secs(2);

/// Dropping it ends the processes. The claim's `trees` tell when they have gone.
pub(crate) struct Tree {
    pub(crate) input: mpsc::UnboundedSender<Order>,
    /// Only of one that was started with [`Stdout::Protocol`].
    pub(crate) stdout: Option<ChildStdout>,
    exit: JoinHandle<Option<i32>>,
    _end: DropGuard,
}

#[derive(PartialEq)]
pub(crate) enum Stdout {
    /// It is kept as output, with the standard error.
    Output,
    Protocol,
}

impl Tree {
    pub(crate) fn start(
        shift: &Shift<'_>,
        words: &[String],
        variables: &[(&str, String)],
        stdout: Stdout,
    ) -> Result<Self> {
        let (output, writer) = io::pipe()?;
        let plan = shift.runner.setup.confinement.plan(words.into(), &shift.folder);
        let mut guard = Command::from(plan.guarded()?);
        guard.env_clear().envs(shift.variables()).envs(variables.iter().cloned());
        guard.stdin(Stdio::piped()).stderr(writer.try_clone()?);
        guard.stdout(if stdout == Stdout::Output { writer.into() } else { Stdio::piped() });
        let mut guard = guard.spawn().context("cannot start a guard")?;

        let output = pipe::Receiver::from_owned_fd(output.into())?;
        let (lifeline, stdout) = (guard.stdin.take().context("no input")?, guard.stdout.take());
        let ((input, orders), end) = (mpsc::unbounded_channel(), CancellationToken::new());
        let mut reading = tokio::spawn(keep(output, Arc::clone(&shift.outbox)));
        let vouching = vouch(lifeline, shift.lease.deadlines(), orders);
        let vouching = end.clone().run_until_cancelled_owned(vouching);
        let exit = shift.trees.spawn(async move {
            // Either way the lifeline is dropped, and so the keeper ends all that is left.
            tokio::select! {
                _ = vouching => {}
                _ = guard.wait() => {}
            }
            let status = guard.wait().await;
            let _ = timeout(DRAINING, &mut reading).await;
            reading.abort();
            status.ok()?.code()
        });
        Ok(Self { input, stdout, exit, _end: end.drop_guard() })
    }

    /// Gives it all of its input, and waits. The exit code is `None` if its guard was killed.
    pub(crate) async fn finish(mut self, input: &str) -> Option<i32> {
        let _ = (self.input.send(Order::Input(input.into())), self.input.send(Order::EndInput));
        (&mut self.exit).await.ok().flatten()
    }
}

/// Passes on each renewal of the lease, and the command's input.
async fn vouch(
    mut lifeline: ChildStdin,
    mut deadlines: watch::Receiver<Instant>,
    mut orders: mpsc::UnboundedReceiver<Order>,
) -> Option<()> {
    deadlines.mark_changed();
    loop {
        let order = tokio::select! {
            biased;
            changed = deadlines.changed() => {
                changed.ok()?;
                // In this order, a pause between the two clocks only shortens the lease.
                let now = SystemTime::now();
                Order::LeaseUntil(now + deadlines.borrow().checked_duration_since(Instant::now())?)
            }
            order = orders.recv() => order?,
        };
        let line = serde_json::to_string(&order).ok()? + "\n";
        lifeline.write_all(line.as_bytes()).await.ok()?;
    }
}

async fn keep(mut output: pipe::Receiver, outbox: Arc<Outbox>) {
    let (mut lines, mut bytes) = (Lines::default(), Vec::with_capacity(8 * 1024));
    while output.read_buf(&mut bytes).await.is_ok_and(|count| count > 0) {
        outbox.write(lines.push(&bytes));
        bytes.clear();
        // However much an agent prints, heartbeats get their turn.
        tokio::task::yield_now().await;
    }
    outbox.write(lines.finish());
}
