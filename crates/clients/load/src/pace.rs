//! When agents take their steps: as soon as they can, or by a timetable.

use std::{
    cell::RefCell,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::{TryStreamExt, stream::FuturesUnordered};
use tokio::sync::{Mutex, mpsc};

use crate::{Agent, Tally};

/// Each agent takes its next step `pause` after its last was answered. The runs that are in progress
/// at the end are finished but not counted, so that none is left live.
pub async fn closed_loop(
    agents: &mut [impl Agent],
    pause: Duration,
    duration: Duration,
) -> Result<Tally> {
    let (tally, deadline) = (RefCell::new(Tally::new()?), Instant::now() + duration);
    all(agents, async |agent| {
        while Instant::now() < deadline || agent.answered().is_some() {
            agent.get_ready().await?;
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            let sent = Instant::now();
            let bytes = agent.step().await?;
            let answered = Instant::now();
            if answered <= deadline {
                tally.borrow_mut().record(answered - sent, bytes)?;
            }
        }
        Ok(())
    })
    .await?;
    Ok(tally.into_inner())
}

/// Steps fall due at an even rate, whatever the server does, and the next free agent takes each.
/// Latency counts from when a step was due, so a stall counts against every step that it holds up.
pub async fn open_loop(
    agents: &mut [impl Agent],
    per_second: f64,
    duration: Duration,
) -> Result<Tally> {
    let (tally, due) = (RefCell::new(Tally::new()?), Mutex::new(timetable(per_second, duration)));
    all(agents, async |agent| {
        loop {
            agent.get_ready().await?;
            let Some(due) = due.lock().await.recv().await else { return Ok(()) };
            let bytes = agent.step().await?;
            tally.borrow_mut().record(due.elapsed(), bytes)?;
        }
    })
    .await?;
    Ok(tally.into_inner())
}

async fn all<A>(agents: &mut [A], work: impl AsyncFn(&mut A) -> Result<()>) -> Result<()> {
    agents.iter_mut().map(|agent| work(agent)).collect::<FuturesUnordered<_>>().try_collect().await
}

/// On a thread, since the runtime's timers are up to a millisecond late.
fn timetable(per_second: f64, duration: Duration) -> mpsc::UnboundedReceiver<Instant> {
    let (sender, receiver) = mpsc::unbounded_channel();
    thread::spawn(move || {
        let (began, steps) = (Instant::now(), (per_second * duration.as_secs_f64()) as u32);
        (0..steps).map(|step| began + duration * step / steps).try_for_each(|due| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            sender.send(due)
        })
    });
    receiver
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its runs have three steps, and its very first step stalls.
    struct Staller {
        stall: Duration,
        answered: Option<usize>,
    }

    impl Agent for Staller {
        fn answered(&self) -> Option<usize> {
            self.answered
        }

        async fn start(&mut self) -> Result<()> {
            self.answered = Some(0);
            Ok(())
        }

        async fn step(&mut self) -> Result<usize> {
            thread::sleep(std::mem::take(&mut self.stall));
            self.answered = self.answered.map(|steps| steps + 1).filter(|steps| *steps < 3);
            Ok(7)
        }
    }

    fn staller() -> [Staller; 1] {
        [Staller { stall: Duration::from_millis(300), answered: None }]
    }

    #[tokio::test]
    async fn an_open_loop_counts_a_stall_against_every_step_that_it_holds_up() {
        let tally = open_loop(&mut staller(), 1000.0, Duration::from_millis(100)).await.unwrap();
        assert_eq!((tally.steps(), tally.largest_answer_bytes), (100, 7));
        assert!(tally.millis_at(0.0) >= 199.0);
    }

    #[tokio::test]
    async fn a_closed_loop_finishes_its_runs_and_counts_no_late_step() {
        let mut agents = staller();
        let tally = closed_loop(&mut agents, Duration::ZERO, Duration::from_millis(200)).await;
        assert_eq!((tally.unwrap().steps(), agents[0].answered), (0, None));
    }
}
