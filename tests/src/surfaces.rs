//! MCP, REST and the console are asked the same questions, and give the same answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{
    Agent, Receiver, Server, Step,
    browser::Browser,
    call,
    workflows::{self, text},
};

#[derive(Clone, Copy, Debug)]
enum Surface {
    Mcp,
    Rest,
    Console,
}

const SURFACES: [Surface; 3] = [Surface::Mcp, Surface::Rest, Surface::Console];

/// One person, in a browser and through an agent.
struct Asker {
    person: Browser,
    agent: Agent,
}

impl Asker {
    async fn of(server: &Server) -> Self {
        let person = server.owner_of("acme").await;
        let agent = person.token(&["runs", "workflows"]).await;
        agent.create(workflows::echo()).await;
        Self { person, agent }
    }

    /// Each run's id and `displayStatus`.
    async fn list(&self, surface: Surface, status: &str) -> BTreeSet<(String, String)> {
        let of_json = |runs: &[Value]| {
            let field = |run: &Value, name| run[name].as_str().unwrap().to_owned();
            runs.iter()
                .map(|run| (field(run, "executionId"), field(run, "displayStatus")))
                .collect()
        };
        match surface {
            Surface::Mcp => {
                let list = self
                    .agent
                    .json("session", call("executions", json!({"status": [status]})))
                    .await;
                of_json(list["executions"].as_array().unwrap())
            }
            Surface::Rest => {
                of_json(&self.agent.http.items(&format!("/api/v1/runs?status={status}")).await)
            }
            Surface::Console => {
                let page = self.person.get(&format!("/runs?status={status}")).await;
                assert_eq!(page.status, 200, "{}", page.text);
                assert_eq!(page.text.matches(" selected>").count(), 1, "the menu shows {status}");
                let row = |row: &str| {
                    let tag = row.split_once("<span class=\"tag").unwrap().1;
                    let status = match tag.split(['>', '<']).nth(1).unwrap() {
                        "running" => "waiting-agent",
                        "waiting" => "waiting-user",
                        word => word,
                    };
                    (row[..36].to_owned(), status.to_owned())
                };
                page.text.split("<td class=\"lead\"><a href=\"/runs/").skip(1).map(row).collect()
            }
        }
    }

    /// The run's revision afterwards, in each place that tells it.
    async fn stop(&self, surface: Surface, step: &Step, revision: i32) -> Vec<Value> {
        let (run, mut told) = (step.run(), Vec::new());
        match surface {
            Surface::Mcp => {
                let stop =
                    json!({"executionId": run, "reason": "Enough", "expectedRevision": revision});
                told.push(self.agent.json("session", call("stop-execution", stop)).await);
            }
            Surface::Rest => {
                let path = format!("/api/v1/runs/{run}/stop");
                told.push(self.agent.http.post(&path, json!({"reason": "Enough"})).await.json());
            }
            Surface::Console => {
                self.person
                    .submit(&format!("/runs/{run}/stop"), &[("reason", "Enough")])
                    .await
                    .redirect();
            }
        }
        told.push(self.agent.context(step).await);
        for part in ["", "/decisions"] {
            told.push(self.agent.http.get(&format!("/api/v1/runs/{run}{part}")).await.json());
        }
        told.push(self.agent.http.items("/api/v1/runs?status=stopped").await.remove(0));
        told.iter().map(|answer| answer["revision"].clone()).collect()
    }
}

#[tokio::test]
async fn a_status_lists_the_same_runs() {
    let server = Server::with(&[("CLEW_OUTBOUND_ALLOW", "127.0.0.1/32")]).await;
    let (asker, receiver) = (Asker::of(&server).await, Receiver::start().await);
    let Asker { person, agent } = &asker;
    person.submit("/account/channels/webhook", &[("url", &receiver.url)]).await;

    let working = agent.start("echo").await;
    let asking = agent.start("echo").await;
    agent
        .call(
            "session",
            call("await-user", json!({"executionId": asking.run(), "question": "Which?"})),
        )
        .await;
    let gated = agent.run(workflows::gated(json!({"notify": "off"}))).await;
    agent.answer(&gated, text("Made")).await;
    let locked = agent.start("echo").await;
    agent.call("lock", call("lock", json!({"executionId": locked.run(), "reason": "Wait"}))).await;
    let complete = agent.start("echo").await;
    agent.answer(&agent.answer(&complete, text("a")).await, text("b")).await;
    let stopped = agent.start("echo").await;
    agent.stop(&stopped).await;

    let for_a_person = [(&asking, "waiting-user"), (&gated, "waiting-user")];
    let running = [&for_a_person[..], &[(&working, "waiting-agent")]].concat();
    for (status, runs) in [
        ("running", &running[..]),
        ("waiting", &running),
        ("waiting-user", &for_a_person),
        ("locked", &[(&locked, "locked")]),
        ("completed", &[(&complete, "completed"), (&stopped, "stopped")]),
        ("stopped", &[(&stopped, "stopped")]),
        ("failed", &[(&stopped, "stopped")]),
    ] {
        let expected =
            BTreeSet::from_iter(runs.iter().map(|(it, is)| (it.run().into(), is.to_string())));
        for surface in SURFACES {
            assert_eq!(asker.list(surface, status).await, expected, "{status} over {surface:?}");
        }
    }
}

#[tokio::test]
async fn a_stop_leaves_the_revision_and_can_be_repeated() {
    let server = Server::start().await;
    let asker = Asker::of(&server).await;
    for first in SURFACES {
        let step = asker.agent.answer(&asker.agent.start("echo").await, text("a")).await;
        for surface in [first].into_iter().chain(SURFACES) {
            let told = asker.stop(surface, &step, 2).await;
            assert!(told.iter().all(|revision| revision == 2), "{surface:?}: {told:?}");
        }
    }
}

/// The console has no teleports. The second surface's call is the first one's again, so it must get
/// the same receipt.
#[tokio::test]
async fn a_blank_teleport_is_none() {
    let server = Server::start().await;
    let Asker { agent, .. } = Asker::of(&server).await;
    for (target, is_rest_first) in [("", true), (" ", true), ("", false)] {
        let step = agent.start("echo").await;
        let path = format!("/api/v1/runs/{}/attempts/{}", step.run(), step.attempt());
        let mut arguments = step.answer(text("a"));
        arguments["teleportTo"] = json!(target);
        let over_mcp = async { json!(agent.call("step", arguments).await) };
        let over_rest = async {
            agent.http.put(&path, json!({"input": text("a"), "teleportTo": target})).await.json()["text"].take()
        };
        let (first, again) = match is_rest_first {
            true => (over_rest.await, over_mcp.await),
            false => (over_mcp.await, over_rest.await),
        };
        assert_eq!(first, again, "{target:?}");
        assert_eq!(agent.history(&step).await[1]["input"], text("a"));
    }
}
