//! A real Prometheus reads the services' metrics, the alerts and the dashboard's queries.

use std::{
    collections::BTreeSet,
    fs,
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{items, string};
use crate::{
    operations::read,
    support::{
        Http, Receiver,
        cluster::{Port, Process},
        eventually,
    },
};

struct Prometheus {
    process: Process,
    http: Http,
    _own: (TempDir, Port),
}

impl Prometheus {
    fn start(targets: &[String], alerts: &str) -> Self {
        let (folder, port, process) = (TempDir::new().unwrap(), Port::reserve(), Process::new());
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["alerts.yaml"],
            "scrape_configs": [{"job_name": "clew", "static_configs": [{"targets": targets}]}],
        });
        fs::write(folder.path().join("alerts.yaml"), alerts).unwrap();
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.current_dir(&folder).arg(format!("--web.listen-address=127.0.0.1:{port}"));
        process.spawn(command);
        let http = Http::new(&format!("http://127.0.0.1:{port}/api/v1/"), "");
        Self { process, http, _own: (folder, port) }
    }

    async fn ask(&self, path: &str, query: &str) -> Option<Value> {
        assert!(self.process.exit_status().is_none(), "{}", self.process.output());
        let request = self.http.request(Method::GET, path).query(&[("query", query)]);
        let answer = Http::try_send(request).await.ok().filter(|answer| answer.status != 503)?;
        assert_eq!(answer.status, 200, "{query}: {}", answer.text);
        Some(answer.json()["data"].take())
    }
}

pub(super) async fn takes_the_alerts_and_the_dashboard(targets: &[String]) {
    let prometheus = Prometheus::start(targets, &read("deploy/alerts.yaml"));
    let dashboard: Value = serde_json::from_str(&read("deploy/dashboard.json")).unwrap();
    for panel in items(&dashboard["panels"]) {
        // Nothing has failed, and there is no webhook and no claim.
        let may_be_empty =
            ["Tool errors", "Deliveries", "How claims end"].contains(&&*string(&panel["title"]));
        for target in items(&panel["targets"]) {
            let query =
                string(&target["expr"]).replace("$job", "clew").replace("$__rate_interval", "1m");
            eventually(&format!("{query} has data"), async || {
                (!items(&prometheus.ask("query", &query).await?["result"]).is_empty()
                    || may_be_empty)
                    .then_some(())
            })
            .await;
        }
    }
    eventually("every alert is evaluated, and is quiet", async || {
        let rules = prometheus.ask("rules", "").await?["groups"][0]["rules"].take();
        // On a busy machine a step may be slow indeed.
        let is_quiet =
            |rule: &Value| rule["state"] == "inactive" || rule["name"] == "ClewStepsSlow";
        rules.as_array()?.iter().all(|rule| rule["health"] == "ok" && is_quiet(rule)).then_some(())
    })
    .await;
}

/// On figures that are made up, and with minutes cut to seconds.
#[tokio::test]
#[ignore = "run by ./dev test-deploy"]
async fn each_alert_of_pools_fires_for_the_pool_that_has_its_trouble() {
    let (worker, scrapes) = (Receiver::start().await, AtomicU32::new(0));
    worker.answer_with(move |_| {
        let n = scrapes.fetch_add(1, Ordering::Relaxed);
        let pools = [
            ("idle", 0, 0, 0),
            ("busy", 500, 60, 9),
            ("deserted", 1, 60, 0),
            ("slow", 1, 2000, 9),
            ("swamped", 500 + n, 60, 9),
        ];
        let gauges = pools.map(|(pool, waiting, age, runners)| {
            let figures =
                [("waiting", waiting), ("oldest_wait_seconds", age), ("runners", runners)];
            figures.map(|(name, it)| {
                format!("clew_pool_{name}{{tenant=\"a\",pool=\"{pool}\"}} {it}\n")
            })
        });
        let claims = [("lapsed", 2 * n), ("completed", 10 * n)]
            .map(|(ending, count)| format!("clew_claims_total{{ending=\"{ending}\"}} {count}\n"));
        gauges.as_flattened().concat() + &claims.concat()
    });
    let hurried = ["30m", "15m", "10m", "5m"]
        .iter()
        .fold(read("deploy/alerts.yaml"), |alerts, time| alerts.replace(time, "3s"));
    let prometheus = Prometheus::start(&[worker.url.replace("http://", "")], &hurried);
    let expected = [
        "ClewClaimsLapsing null",
        "ClewPoolDeepening swamped",
        "ClewPoolHasNoRunner deserted",
        "ClewPoolWaitLong slow",
    ];
    eventually("just those alerts fire", async || {
        let query = r#"ALERTS{alertstate="firing",alertname!="ClewServiceMissing"}"#;
        let firing = prometheus.ask("query", query).await?["result"].take();
        let name =
            |it: &Value| ["alertname", "pool"].map(|label| string(&it["metric"][label])).join(" ");
        (BTreeSet::from_iter(items(&firing).iter().map(name)).iter().eq(expected)).then_some(())
    })
    .await;
}
