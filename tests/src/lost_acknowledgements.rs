//! The database commits a write, and the connection breaks before it has said so.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::{
    Step, assert_contains, call,
    cluster::{Cluster, Shape},
    workflows::{ask, column, of, text},
};

/// PostgreSQL's message that it is ready, and outside any transaction.
const IDLE: &[u8] = b"Z\0\0\0\x05I";

/// Stands between the services and the test's own database.
#[derive(Clone, Default)]
struct Relay {
    /// The next commit that has this text in it is not acknowledged.
    bait: Arc<Mutex<Option<&'static str>>>,
}

impl Relay {
    async fn in_front_of(self, cluster: &Cluster) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (port, own) = (cluster.postgres.port(), listener.local_addr().unwrap().port());
        let url =
            cluster.postgres.url("clew_service").replace(&format!(":{port}/"), &format!(":{own}/"));
        cluster.services().for_each(|service| cluster.set(service, "CLEW_DATABASE_URL", &url));
        let relay = self.clone();
        tokio::spawn(async move {
            while let Ok((service, _)) = listener.accept().await {
                let database = TcpStream::connect(format!("127.0.0.1:{port}")).await.unwrap();
                tokio::spawn(relay.clone().pass_on(service, database));
            }
        });
        self
    }

    async fn pass_on(self, mut service: TcpStream, mut database: TcpStream) -> std::io::Result<()> {
        service.set_nodelay(true)?;
        database.set_nodelay(true)?;
        let (mut up, mut down, mut is_doomed) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
        loop {
            tokio::select! {
                Ok(length @ 1..) = service.read(&mut up) => {
                    let sent = String::from_utf8_lossy(&up[..length]);
                    is_doomed |= self.bait.lock().unwrap().take_if(|bait| sent.contains(*bait)).is_some();
                    database.write_all(&up[..length]).await?;
                }
                Ok(length @ 1..) = database.read(&mut down) => {
                    if is_doomed && down[..length].ends_with(IDLE) {
                        return Ok(());
                    }
                    service.write_all(&down[..length]).await?;
                }
                else => return Ok(()),
            }
        }
    }

    async fn losing<T>(&self, bait: &'static str, call: impl Future<Output = T>) -> T {
        *self.bait.lock().unwrap() = Some(bait);
        let answer = call.await;
        assert_eq!(*self.bait.lock().unwrap(), None, "no acknowledgement was lost");
        answer
    }
}

#[tokio::test]
async fn a_write_whose_acknowledgement_is_lost_is_applied_once() {
    let cluster = Cluster::prepare(Shape::new(1, 1, 0), &[]).await;
    let relay = Relay::default().in_front_of(&cluster).await;
    cluster.launch_all().await;
    let agent = cluster.tenant("acme").await;
    let wait = |id, next| json!({"id": id, "type": "wait", "signal": "built", "connections": {"default": next}});
    let nodes = [
        ask("work", "Work", "one"),
        wait("one", "two"),
        wait("two", "three"),
        wait("three", "end"),
    ];
    let step = agent.run(of("Waits", &nodes)).await;
    let post = async |bait, path: &str, body| {
        let path = format!("/api/v1/runs/{}/{path}", step.run());
        let answer = relay.losing(bait, agent.http.post(&path, body)).await;
        assert!(answer.status < 300, "{}", answer.text);
    };

    let usage = json!({"nodeId": "work", "model": "bait-1", "calls": 1, "inputTokens": 2, "outputTokens": 3});
    post("bait-1", "usage", usage).await;
    let note = call("update-note", json!({"executionId": step.run(), "note": "bait-2"}));
    relay.losing("bait-2", agent.call("session", note)).await;
    // The first is kept for later, in a batch. The second ends a wait, in a transaction.
    post("bait-3", "signals/built", json!({"payload": {"id": "bait-3"}})).await;
    let refused = Step(
        relay.losing("bait-4", agent.call("step", step.answer(json!({"no": "bait-4"})))).await,
    );
    agent.answer(&refused, text("Done")).await;
    post("bait-5", "signals/built", json!({"payload": {"id": "bait-5"}})).await;

    let history = agent.history(&step).await;
    let kinds = ["start", "usage", "note", "signal", "step", "step", "signal"];
    assert_eq!(column(&history, "kind"), json!(kinds));
    assert_eq!(history[6]["nextNodeId"], "three");

    // Where the server cannot find out, it does not say that repeating the call is safe.
    let save = call("save", json!({"key": "plan", "value": "bait-6"}));
    let unsure = relay.losing("bait-6", agent.error("UNAVAILABLE", "notes", save)).await;
    assert_contains(&unsure, &["may or may not have taken effect"]);
    assert_eq!(agent.json("notes", call("get", json!({"key": "plan"}))).await["version"], 1);
}
