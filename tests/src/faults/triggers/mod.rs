//! Schedules that are due each second, and a provider that delivers until it hears a 200.

mod check;
mod evidence;

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub use self::{check::check, evidence::Evidence};
use super::{journal::Journal, plan::LEASE, tally::Count};
use crate::support::{
    Http, client,
    cluster::{Cluster, Service},
    hooks::{Delivery, SECRET},
    workflows,
};

const PAUSE: Duration = Duration::from_millis(100);
const SCHEDULES: [&str; 2] = ["each", "alone"];

pub struct Triggers {
    owner: Http,
    gateways: [String; 2],
    /// The paths of the trigger that starts runs, and of the one that signals them.
    hooks: [String; 2],
}

impl Triggers {
    pub async fn set_up(cluster: &Cluster) -> Self {
        let owner = cluster.tenant("triggered").await;
        let wait = |name, mut node: Value| {
            (node["id"], node["type"], node["connections"]) =
                (json!("wait"), json!("wait"), json!({"default": "end"}));
            let mut workflow = workflows::of(name, &[node]);
            workflow["visibility"] = "public".into();
            workflow
        };
        owner.create(wait("Pausing", json!({"duration": "2s"}))).await;
        owner.create(wait("Listening", json!({"signal": "close"}))).await;
        let owner = owner.http;
        assert_eq!(
            owner.post("/api/v1/service-accounts", json!({"name": "robot"})).await.status,
            201
        );

        let put = async |name: &str, mut settings: Value| {
            settings["runAs"] = "robot".into();
            let saved = owner.put(&format!("/api/v1/triggers/{name}"), settings).await;
            assert_eq!(saved.status, 201, "{}", saved.text);
            saved.json()["url"].as_str().map(|url| url[url.find("/hooks/").unwrap()..].to_owned())
        };
        let (each_second, hook) =
            (json!({"cron": "* * * * * *"}), json!({"webhook": "github", "secret": SECRET}));
        let [by_time, by_number] =
            ["{{event.time}}", "{{event.number}}"].map(|key| json!({"key": key}));
        put("each", json!({"on": each_second, "workflowId": "pausing", "concurrency": by_time}))
            .await;
        put("alone", json!({"on": each_second, "workflowId": "pausing"})).await;
        let hooks = [
            put("open", json!({"on": hook, "workflowId": "listening", "concurrency": by_number}))
                .await,
            put("close", json!({"on": hook, "signal": {"name": "close", "key": by_number["key"]}}))
                .await,
        ];
        let gateways = [0, 1].map(|number| cluster.url(Service::Gateway(number)));
        Self { owner, gateways, hooks: hooks.map(Option::unwrap) }
    }

    /// Until the trial winds down: an event that starts a run, and then one that ends it. Each goes
    /// to both gateways at once, under new ids. Returns how many pairs were accepted.
    pub async fn feed(&self, journal: &Journal) -> usize {
        let (client, mut pairs) = (client().timeout(LEASE).build().unwrap(), 0);
        while !journal.is_winding_down() {
            for hook in &self.hooks {
                let event = json!({"number": pairs, "sender": {"login": pairs.to_string()}});
                let send = async |gateway: &str| {
                    let request =
                        Delivery::new("github", &event).by(&client, &format!("{gateway}{hook}"));
                    Http::try_send(request).await.is_ok_and(|answer| answer.status == 200)
                };
                while tokio::join!(send(&self.gateways[0]), send(&self.gateways[1]))
                    == (false, false)
                {
                    sleep(PAUSE).await;
                }
                journal.count(Count::AcceptedEvents);
            }
            pairs += 1;
            sleep(PAUSE).await;
        }
        pairs
    }

    /// With all faults healed, once the work is done or the time is up.
    pub async fn gather(&self, cluster: &Cluster, pairs: usize, time: Duration) -> Evidence {
        let (mut database, deadline) = (cluster.database().await, Instant::now() + time);
        for name in SCHEDULES {
            // A pause would hold the open firings, so it is given a time that is far off.
            let (path, mut settings) = (
                format!("/api/v1/triggers/{name}"),
                json!({"workflowId": "pausing", "runAs": "robot"}),
            );
            settings["on"] = json!({"cron": "0 0 29 2 *"});
            while self.owner.put(&path, settings.clone()).await.status != 200 {
                sleep(PAUSE).await;
            }
        }
        loop {
            let evidence = Evidence::read(&mut database, pairs).await;
            if evidence.is_at_rest() || Instant::now() > deadline {
                return evidence;
            }
            sleep(PAUSE).await;
        }
    }
}
