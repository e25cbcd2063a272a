//! The chart's runners, whose pods and scalers are tried on a real server.

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{OWN_SECRETS, TRIAL, find, helm, items, objects, pod_of, string, strings};
use crate::{
    operations::{outcome, read, succeed},
    support::{
        Http, Server, assert_contains, clew,
        cluster::Process,
        eventually, pools,
        workflows::{self, ask},
    },
};

const GATEWAY: &str = "http://clew-gateway.default.svc:8400";
const AGENT: &str =
    r#"until [ -e "$HOME/go" ]; do sleep 0.05; done; clew run answer '{"text": ""}'"#;

fn render(runners: &Value, more: &str) -> Command {
    let mut helm = helm(&format!("template clew helm/clew {TRIAL} {OWN_SECRETS} {more}"));
    helm.arg(format!("--set-json=runners={runners}"));
    helm
}

/// As a kubelet would run it, with each volume as a folder in `root`.
fn run_pod(pod: &Value, root: &Path, server: &Server, token: &str) -> Process {
    let (install, runner) = (&pod["spec"]["initContainers"][0], &pod["spec"]["containers"][0]);
    let mounts =
        Vec::from_iter(items(&runner["volumeMounts"]).iter().map(|it| string(&it["mountPath"])));
    mounts.iter().for_each(|path| fs::create_dir_all(root.join(&path[1..])).unwrap());
    assert_contains(&read("deploy/Dockerfile"), &["/programs/ /usr/local/bin/"]);
    let localize = |word: String| match &*word {
        "/usr/local/bin/clew" => clew().get_program().to_str().unwrap().into(),
        GATEWAY => server.url.clone(),
        _ if mounts.iter().any(|it| word.starts_with(it)) => format!("{}{word}", root.display()),
        _ => word,
    };
    let command = |container: &Value| {
        let words = [strings(&container["command"]), strings(&container["args"])].concat();
        let mut words = words.into_iter().map(localize);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().env("PATH", "/usr/bin:/bin");
        for variable in items(&container["env"]) {
            let is_token =
                variable["valueFrom"]["secretKeyRef"] == json!({"name": "own", "key": "token"});
            let value = if is_token { token.into() } else { localize(string(&variable["value"])) };
            command.env(string(&variable["name"]), value);
        }
        command
    };
    succeed(&mut command(install));
    let process = Process::new();
    process.spawn(command(runner));
    process
}

#[tokio::test]
#[ignore = "run by ./dev test-deploy"]
async fn both_forms_do_the_work_and_their_scaler_counts_a_busy_runner() {
    let server = Server::start().await;
    let owner = server.tenant("acme").await;
    let workflow = owner.create(workflows::of("One", &[ask("work", "Work", "end")])).await;
    for (pool, kind, scaler, each) in
        [("kept", "Deployment", "ScaledObject", "2"), ("jobs", "ScaledJob", "ScaledJob", "1")]
    {
        let values = json!({
            "image": "agent", "existingSecret": "own", "args": ["--", "sh", "-c", AGENT],
            "kind": kind, "concurrency": 2, "autoscaling": {"enabled": true},
        });
        let release = objects(&succeed(&mut render(&json!({pool: values}), "")));
        let [workload, scaler, authentication] = [kind, scaler, "TriggerAuthentication"]
            .map(|kind| find(&release, kind, &format!("clew-runner-{pool}")));
        let (trigger, token) = (
            &scaler["spec"]["triggers"][0],
            pools::with_member(&owner.http, pool, json!({})).await,
        );
        assert_eq!(trigger["authenticationRef"]["name"], authentication["metadata"]["name"]);
        let secret = json!([{"parameter": "token", "name": "own", "key": "token"}]);
        assert_eq!(authentication["spec"]["secretTargetRef"], secret);
        let asked = &trigger["metadata"];
        assert_eq!([&asked["authMode"], &asked["targetValue"]], ["bearer", each]);
        let load = async || {
            let url = string(&asked["url"]).replace(GATEWAY, &server.url);
            let pool = Http::new(&url, &token).get("").await.json();
            [&*string(&asked["valueLocation"]), "active"].map(|field| pool[field].as_i64().unwrap())
        };

        assert_eq!(load().await, [0, 0]);
        pools::start(&owner.http, &workflow, pool, json!({})).await;
        assert_eq!(load().await, [1, 0]);
        let (root, job) = (TempDir::new().unwrap(), &workload["spec"]["jobTargetRef"]["template"]);
        let pod = if job.is_null() { pod_of(workload) } else { job };
        let runner = run_pod(pod, root.path(), &server, &token);
        eventually("the run is claimed", async || {
            assert!(runner.exit_status().is_none(), "{}", runner.output());
            (load().await == [1, 1]).then_some(())
        })
        .await;
        // Scaled away while it is busy, it finishes first. A job ends by itself.
        if job.is_null() {
            eventually("it works", async || runner.output().contains("Claimed").then_some(()))
                .await;
            runner.signal(rustix::process::Signal::TERM);
        }
        fs::write(root.path().join("home/agent/go"), "").unwrap();
        let status = eventually("the pod ends", async || runner.exit_status()).await;
        assert!(status.success() && runner.output().contains("has ended"), "{}", runner.output());
        assert_eq!(load().await, [0, 0]);
    }
}

#[test]
#[ignore = "run by ./dev test-deploy"]
fn a_runner_reaches_only_the_gateway_and_a_missing_value_is_named() {
    let whole = json!({"image": "agent", "existingSecret": "own", "args": ["--", "agent"]});
    let closed = "--set=networkPolicy.gatewayFrom[0].ipBlock.cidr=10.0.0.0/8";
    let release = objects(&succeed(&mut render(&json!({"coders": whole}), closed)));
    assert!(release.iter().all(|object| object["apiVersion"] != "keda.sh/v1alpha1"));
    let labels = &pod_of(find(&release, "Deployment", "clew-runner-coders"))["metadata"]["labels"];
    let admitted = ["gateway", "engine", "postgresql", "redis"].map(|name| {
        let peers =
            &find(&release, "NetworkPolicy", &format!("clew-{name}"))["spec"]["ingress"][0]["from"];
        let mut selectors =
            items(peers).iter().filter_map(|it| it["podSelector"]["matchLabels"].as_object());
        selectors.any(|wanted| wanted.iter().all(|(name, value)| labels[name] == *value))
    });
    assert_eq!(admitted, [true, false, false, false]);

    for key in ["image", "existingSecret", "args"] {
        let mut lacking = whole.clone();
        lacking.as_object_mut().unwrap().remove(key);
        let (is_rendered, output) = outcome(&mut render(&json!({"coders": lacking}), ""));
        assert!(
            !is_rendered && output.contains(&format!("Set runners.coders.{key} to")),
            "{output}"
        );
    }
}
