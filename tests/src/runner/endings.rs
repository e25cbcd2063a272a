//! No process of an agent's outlives its claim.

use futures_util::future::join_all;
use rustix::process::Signal;
use serde_json::json;

use super::{ANSWER, Host, Pulse};
use crate::support::{
    Server, assert_contains,
    cluster::{Port, Relay},
    eventually,
    workflows::echo,
};

#[derive(Clone, Copy, Debug)]
enum Blow {
    StopRun,
    Kill,
    Pause,
    CutOff,
}

async fn strike(server: &Server, blow: Blow, options: &[&str]) {
    // Where the lease is long, it is not what ends the agent.
    let lease = if matches!(blow, Blow::Kill) { 3600 } else { 4 };
    let host = Host::at(server, json!({"leaseSeconds": lease})).await;
    let (pulse, relay) = (Pulse::on(&host), Relay::to(&server.url).await);
    let run = host.start(echo()).await;
    let more = ["--once", "--server", &relay.url, "--after", r#"touch "$HOST/pushed""#];
    let runner = host.runner(&[options, &more].concat(), Pulse::AGENT);
    host.has("started").await;
    assert!(pulse.beats());
    match blow {
        Blow::StopRun => host.stop(&run).await,
        Blow::Kill => runner.0.end(Signal::KILL),
        Blow::Pause => runner.0.signal(Signal::STOP),
        Blow::CutOff => relay.cut(),
    }
    pulse.stops().await;
    let ending = match blow {
        Blow::Kill => return,
        Blow::StopRun => "stopped",
        Blow::Pause | Blow::CutOff => "lapsed",
    };
    assert_eq!(host.endings(&run, 1).await, [ending], "{blow:?}");
    relay.mend();
    if matches!(blow, Blow::Pause) {
        runner.0.signal(Signal::CONT);
    }
    assert_contains(&runner.exits(1).await, &["The claim is lost"]);
    assert!(!host.path("pushed").exists());
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux finds a process that has left its group")]
async fn the_whole_tree_ends_with_its_claim_or_its_runner() {
    let server = Server::start().await;
    for options in [&[][..], &["--isolation", "none"]] {
        let blows = [Blow::StopRun, Blow::Kill, Blow::Pause, Blow::CutOff];
        join_all(blows.map(|blow| strike(&server, blow, options))).await;
    }
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux finds a process that has left its group")]
async fn nothing_is_left_by_an_agent_that_exits_or_turns_on_its_keeper() {
    let server = Server::start().await;
    for last in ["exit", "kill -KILL $PPID; sleep 200", "kill -STOP $PPID; sleep 200"] {
        let host = Host::at(&server, json!({})).await;
        let pulse = Pulse::on(&host);
        host.start(echo()).await;
        let orphan = Pulse::AGENT.strip_suffix("sleep 200").unwrap();
        let agent =
            format!(r#"{orphan} until [ -e "$HOST/started" ]; do sleep 0.05; done; {last}"#);
        host.runner(&["--once", "--isolation", "none"], &agent).exits(1).await;
        assert!(host.path("started").exists() && !pulse.beats(), "{last}");
    }
}

#[tokio::test]
async fn on_sigterm_the_step_in_hand_is_finished_and_the_run_is_handed_back() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({})).await;
    let (run, other) = (host.start(echo()).await, host.start(echo()).await);
    let agent =
        format!(r#"touch "$HOST/started"; until [ -e "$HOST/go" ]; do sleep 0.05; done; {ANSWER}"#);
    let runner = host.runner(&["--after", r#"echo $CLEW_ENDING >"$HOST/after""#], &agent);
    host.has("started").await;
    runner.0.signal(Signal::TERM);
    runner.says("Stopping").await;
    host.script("go", "");
    runner.exits(0).await;
    assert_eq!(host.endings(&run, 1).await, ["released"]);
    assert_eq!((host.entries(&run, "step").await.len(), &*host.read("after")), (1, "released\n"));
    assert_eq!(host.hosting(&other).await["claims"], json!([]));

    // An agent that takes too long is ended, and its work is still pushed.
    let host = Host::at(&server, json!({})).await;
    let (pulse, run) = (Pulse::on(&host), host.start(echo()).await);
    let agent = r#"exec 9>"$HOST/pulse"; touch "$HOST/started"; sleep 200"#;
    let runner =
        host.runner(&["--drain-timeout", "0", "--after", r#"touch "$HOST/pushed""#], agent);
    host.has("started").await;
    runner.0.signal(Signal::TERM);
    runner.exits(0).await;
    assert!(!pulse.beats() && host.path("pushed").exists());
    assert_eq!(host.endings(&run, 1).await, ["released"]);
}

#[tokio::test]
async fn a_runner_outlasts_the_server_and_its_agent_is_told_of_a_takeover() {
    let server = Server::start().await;
    let host = Host::at(&server, json!({"leaseSeconds": 4})).await;
    let run = host.start(echo()).await;
    let dead = host.runner(&[], r#"touch "$HOST/started"; sleep 200"#);
    host.has("started").await;
    dead.0.end(Signal::KILL);

    let port = Port::reserve();
    let (url, agent) =
        (format!("http://127.0.0.1:{port}"), format!(r#"cat >>"$HOST/told"; {ANSWER}"#));
    let runner = host.runner(&["--server", &url], &agent);
    runner.says("Trying again").await;
    let _relay = Relay::on(&port.to_string(), &server.url).await;
    assert_eq!(host.endings(&run, 2).await, ["lapsed", "completed"]);
    assert_contains(&host.read("told"), &["half done"]);
}

#[tokio::test]
async fn a_runner_goes_on_after_a_claim_whose_reply_never_came() {
    let server = Server::start().await;
    let (host, port) = (Host::at(&server, json!({"leaseSeconds": 3})).await, Port::reserve());
    let relay = Relay::on(&port.to_string(), &server.url).await;
    let _runner = host.runner(&["--server", &relay.url], ANSWER);
    eventually("the runner waits", async || {
        (host.owner.http.get("/api/v1/pools/coders").await.json()["runners"] == 1).then_some(())
    })
    .await;
    relay.cut();
    let run = host.start(echo()).await;
    assert_eq!(host.endings(&run, 1).await, ["lapsed"]);
    relay.hang_up().await;
    let _relay = Relay::on(&port.to_string(), &server.url).await;
    assert_eq!(host.endings(&run, 2).await, ["lapsed", "completed"]);
}
