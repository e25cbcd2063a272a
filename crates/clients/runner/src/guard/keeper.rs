//! Runs the command for as long as the runner vouches for its lease.

use std::{
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    net::unix::pipe,
    process::ChildStdin,
    signal::unix::{self, SignalKind},
    sync::mpsc,
    time::{Instant, sleep_until, timeout},
};

use super::{KILLED, Order, Plan, exit_code, orphans};
use crate::{isolation, workspace};

/// Between SIGTERM and SIGKILL: enough to remove a lock file.
const LAST_WORDS: Duration = Duration::from_millis(300);

type Orders = Lines<BufReader<pipe::Receiver>>;

pub(super) fn keep(plan: &Plan) -> Result<u8> {
    plan.isolation.apply(plan)?;
    isolation::shield_this_process()?;
    orphans::adopt()?;
    let Some((program, arguments)) = plan.command.split_first() else { return Ok(0) };
    let mut command = Command::new(program);
    // A group of its own, so that a script's `kill 0` spares us.
    command.args(arguments).process_group(0).stdin(Stdio::piped());
    command.current_dir(plan.folder.join(workspace::WORK));
    supervise(command).with_context(|| format!("cannot start {program}"))
}

#[tokio::main(flavor = "current_thread")]
async fn supervise(mut command: Command) -> Result<u8> {
    let lifeline = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
    let (mut orders, mut exits) =
        (BufReader::new(lifeline).lines(), unix::signal(SignalKind::child())?);
    let deadline = match next(&mut orders).await {
        Some(Order::LeaseUntil(time)) if time > SystemTime::now() => instant_of(time),
        _ => return Ok(KILLED),
    };
    let mut child = command.spawn()?;
    let (leader, input) = (Pid::from_child(&child), child.stdin.take().context("no input")?);
    let input = feed(ChildStdin::from_std(input)?);
    let code = tokio::select! {
        code = exit_of(leader, &mut exits) => code,
        () = obey(&mut orders, deadline, input) => {
            let _ = kill_process_group(leader, Signal::TERM);
            let _ = timeout(LAST_WORDS, exit_of(leader, &mut exits)).await;
            KILLED
        }
    };
    let _ = kill_process_group(leader, Signal::KILL);
    Ok(code)
}

/// Returns when the lease has run out, or the runner has hung up.
async fn obey(orders: &mut Orders, mut deadline: Instant, input: mpsc::UnboundedSender<String>) {
    let mut input = Some(input);
    loop {
        let order = tokio::select! {
            biased;
            order = next(orders) => order,
            () = sleep_until(deadline) => None,
        };
        match order {
            Some(Order::LeaseUntil(time)) => deadline = instant_of(time),
            Some(Order::Input(text)) => drop(input.as_ref().map(|input| input.send(text))),
            Some(Order::EndInput) => input = None,
            None => return,
        }
    }
}

async fn next(orders: &mut Orders) -> Option<Order> {
    serde_json::from_str(&orders.next_line().await.ok()??).ok()
}

fn instant_of(time: SystemTime) -> Instant {
    Instant::now() + time.duration_since(SystemTime::now()).unwrap_or_default()
}

/// In a task of its own, so that a command which does not read holds up no order.
fn feed(mut input: ChildStdin) -> mpsc::UnboundedSender<String> {
    let (sender, mut texts) = mpsc::unbounded_channel::<String>();
    tokio::spawn(async move {
        while let Some(text) = texts.recv().await
            && input.write_all(text.as_bytes()).await.is_ok()
        {}
    });
    sender
}

/// Reaps the orphans that end meanwhile, too.
async fn exit_of(leader: Pid, exits: &mut unix::Signal) -> u8 {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == leader => return exit_code(status),
            Ok(Some(_)) => {}
            Ok(None) => drop(exits.recv().await),
            Err(_) => return KILLED,
        }
    }
}
