//! `clew run follow`: reading a run's event stream, across any number of connections.

use std::time::Duration;

use anyhow::Result;
use clew_protocol::{Basis, DisplayStatus, FanOutSummary, HistoryEntry, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use crate::remote::{Exit, Output, Remote, output::how_it_ended};

const RECONNECT_PAUSE: Duration = Duration::from_secs(1);
/// Enough to outlast a server's restart.
const MAX_FAILED_CONNECTIONS: u32 = 60;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct End {
    display_status: DisplayStatus,
}

pub(super) async fn run(remote: &Remote, run: &str) -> Result<Exit> {
    // `None` until the first connection, whose failure is not worth waiting out.
    let (mut last_id, mut failures) = (String::new(), None);
    loop {
        // Asked for each time, since a login's token may have to be renewed.
        let connected = async {
            let client = remote.member().await?;
            client
                .send(client.get(&["runs", run, "events"]).header("Last-Event-ID", &last_id))
                .await
        };
        match (connected.await, failures) {
            (Ok(mut response), _) => {
                failures = Some(0);
                let mut stream = EventStream::default();
                while let Ok(Some(chunk)) = response.chunk().await {
                    for event in stream.feed(&chunk) {
                        if let Some(exit) = print(&event, remote.output())? {
                            return Ok(exit);
                        }
                        last_id = event.id.unwrap_or(last_id);
                    }
                }
            }
            (Err(error), Some(count @ ..MAX_FAILED_CONNECTIONS))
                if Exit::of(&error) == Exit::Unavailable =>
            {
                failures = Some(count + 1);
            }
            (Err(error), _) => return Err(error),
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

/// Returns how to exit, once the run has ended.
fn print(event: &Event, output: Output) -> Result<Option<Exit>> {
    let data = || serde_json::from_str::<Value>(&event.data);
    match event.name.as_str() {
        "entry" => output.show(&data()?, describe(serde_json::from_value(data()?)?))?,
        "branches" => {
            let fan_out: FanOutSummary = serde_json::from_value(data()?)?;
            let (now, node) = (Timestamp::now(), &fan_out.node_id);
            output.show(&data()?, format!("{now}  branches  {node}: {fan_out}"))?;
        }
        "end" => {
            let End { display_status } = serde_json::from_value(data()?)?;
            output.show(&data()?, format!("The run {}.", how_it_ended(display_status)))?;
            return Ok(Some(Exit::from_check(display_status == DisplayStatus::Completed)));
        }
        // A problem shows again, as a status, on the next connection.
        _ => {}
    }
    Ok(None)
}

fn describe(entry: HistoryEntry) -> String {
    let HistoryEntry { at, kind, outcome, node_id, next_node_id, errors, basis, by, .. } = entry;
    let person = by.filter(|_| basis == Some(Basis::Approved));
    let person = person.map_or(String::new(), |handle| format!("  (by {handle}, in the console)"));
    let nodes: Vec<_> = node_id.into_iter().chain(next_node_id).collect();
    let errors: String = errors.iter().map(|error| format!("\n    {error}")).collect();
    format!("{at}  {kind:8}  {outcome:8}  {}{person}{errors}", nodes.join(" -> "))
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Event {
    name: String,
    id: Option<String>,
    data: String,
}

/// Server-sent events as Clew writes them: each field once, on one line.
#[derive(Default)]
struct EventStream {
    line: Vec<u8>,
    event: Event,
}

impl EventStream {
    fn feed(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            let Some(line) = self.line.strip_suffix(b"\n") else { continue };
            match String::from_utf8_lossy(line).split_once(": ") {
                Some(("event", name)) => self.event.name = name.into(),
                Some(("id", id)) => self.event.id = Some(id.into()),
                Some(("data", data)) => self.event.data = data.into(),
                None if line.is_empty() => events.push(std::mem::take(&mut self.event)),
                _ => {}
            }
            self.line.clear();
        }
        events
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_may_be_cut_anywhere() {
        let wire = ":\nevent: entry\nid: 7\ndata: {\"я\": 1}\n\n".as_bytes();
        for cut in 0..wire.len() {
            let (head, tail) = wire.split_at(cut);
            let mut stream = EventStream::default();
            assert_eq!(stream.feed(head), []);
            let meant =
                Event { name: "entry".into(), id: Some("7".into()), data: "{\"я\": 1}".into() };
            assert_eq!(stream.feed(tail), [meant]);
        }
    }
}
