//! `clew up` and `clew bench`, as a newcomer meets them.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, sync::Arc};

use reqwest::Method;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::support::{
    Server, assert_contains, clew, eventually, is_running, program,
    workflows::{echo, text},
};

fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn it_prints_a_line_that_connects_a_client_and_logs_no_token() {
    // Deep inside a private folder, with a name that a shell or a socket address would trip on.
    let folder = format!("it's, {}/data", "long ".repeat(25));
    let server = Server::in_folder(Arc::new(TempDir::new().unwrap()), &folder, &[]).await;
    let output = server.output();

    let line = output.lines().find(|line| line.contains(" connect claude ")).unwrap();
    let home = TempDir::new().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).current_dir(&home).env_clear().env("HOME", home.path());
    assert!(shell.output().unwrap().status.success());
    assert_contains(
        &fs::read_to_string(home.path().join(".claude.json")).unwrap(),
        &[&format!("{}/mcp", server.url), &format!("Bearer {}", server.token("agent-token"))],
    );

    for file in ["agent-token", "operator-token"] {
        assert!(!output.contains(&server.token(file)));
        let mode = fs::metadata(server.data_dir.join(file)).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(server.http("").bodiless(Method::GET, probe).await.status, 200);
    }
    assert_contains(&server.agent().await.start("quick-task").await.0, &["Your next task: "]);
}

#[tokio::test]
async fn it_stops_its_postgres_and_keeps_its_data() {
    let mut server = Server::start().await;
    let agent = server.agent().await;
    let large = "я".repeat(50_000);
    let step = agent.answer(&agent.run(echo()).await, text(&large)).await;
    let (postgres, operator_token) = (server.postgres_pid(), server.token("operator-token"));

    assert!(server.end(Signal::TERM));
    assert!(!is_running(postgres));
    server.launch().await;

    let agent = agent.at(&server.url);
    assert_eq!(server.token("operator-token"), operator_token);
    assert_eq!(agent.current_step(&step).await, step);
    assert!(agent.answer(&step, text("bye")).await.is_complete());
    assert_eq!(agent.context(&step).await["context"]["variables"]["first"]["text"], large);
}

/// The process that has this folder of the data folder.
async fn pid_in(server: &Server, folder: &str) -> u32 {
    let file = server.data_dir.join(folder).join("pid");
    eventually("it has a pid", async || fs::read_to_string(&file).ok()?.trim().parse().ok()).await
}

#[tokio::test]
async fn as_a_cluster_it_stops_its_processes_and_those_that_a_kill_left_behind() {
    // Out of a socket address's reach, so that its services need another way in.
    let folder = "long ".repeat(25);
    let mut server = Server::in_folder(Arc::new(TempDir::new().unwrap()), &folder, &[]).await;
    let step = server.agent().await.run(echo()).await;
    let mut earlier = vec![pid_in(&server, "redis").await];
    server.is_cluster = true;

    for _ in 0..2 {
        server.end(Signal::KILL);
        assert!(earlier.iter().all(|pid| is_running(*pid)));
        server.launch().await;
        assert!(!earlier.iter().any(|pid| is_running(*pid)));
        assert_eq!(server.agent().await.current_step(&step).await, step);
        let is_connected = async || server.output().contains("connected to Redis").then_some(());
        eventually("a service has reached Redis", is_connected).await;

        earlier = vec![server.postgres_pid(), pid_in(&server, "redis").await];
        for name in ["gateway-1", "gateway-2", "engine-1", "engine-2", "worker-1", "worker-2"] {
            earlier.push(pid_in(&server, &format!("services/{name}")).await);
        }
    }
    assert!(server.end(Signal::INT));
    assert!(!earlier.iter().any(|pid| is_running(*pid)));
}

#[tokio::test]
async fn a_lost_agent_token_is_replaced_for_the_same_person() {
    let mut server = Server::start().await;
    let step = server.agent().await.run(echo()).await;
    server.end(Signal::TERM);
    fs::remove_file(server.data_dir.join("agent-token")).unwrap();
    server.launch().await;

    assert_eq!(server.agent().await.current_step(&step).await, step);
}

#[tokio::test]
async fn nothing_starts_without_the_key_of_the_stored_secrets() {
    let mut server = Server::start().await;
    server.seal("default").await;
    let (file, key, wrong) =
        (server.data_dir.join("encryption-key"), server.token("encryption-key"), "5a".repeat(32));
    let advice = ["Put it back", "`encryption-key`", "CLEW_LOST_KEY_IDS="];
    for name in ["clew-gateway", "clew-engine", "clew-worker"] {
        for keys in ["", &wrong] {
            let mut service = program(name);
            service.args(["--listen", "127.0.0.1:0"]).env("CLEW_ENCRYPTION_KEYS", keys);
            service.env("CLEW_DATABASE_URL", server.database_url("clew_service"));
            service.env("CLEW_ENGINES", &server.url["http://".len()..]);
            service.env("CLEW_SERVICE_TOKEN", "a-token-that-is-long-enough");
            assert_contains(&failure(&mut service), &advice);
        }
    }

    assert!(server.end(Signal::TERM));
    let mut up = clew();
    up.args(["up", "--listen", "127.0.0.1:0", "--data-dir"]).arg(&server.data_dir);
    fs::write(&file, "cut sh").unwrap();
    assert_contains(&failure(&mut up), &["encryption-key holds no key"]);
    fs::write(&file, &wrong).unwrap();
    assert_contains(&failure(&mut up), &advice);
    fs::remove_file(&file).unwrap();
    let refusal = failure(&mut up);
    assert_contains(&refusal, &advice);
    assert!(!file.exists(), "no new key takes the place of the missing one");

    fs::write(&file, key).unwrap();
    server.launch().await;
    server.operate("audit verify --tenant default");

    // The way on that the refusal names, for a key that is lost for good.
    fs::remove_file(&file).unwrap();
    let id = refusal.split_once("CLEW_LOST_KEY_IDS=").unwrap().1.split('.').next().unwrap();
    server.restart_with(&[("CLEW_LOST_KEY_IDS", id)]).await;
    server.tenant("later").await;
    server.operate("audit verify --tenant later");
}

#[tokio::test]
async fn what_keeps_it_from_starting_is_named_with_its_fix() {
    let server = Server::start().await;
    let spare = TempDir::new().unwrap();
    let up = |listen: &str| {
        let mut command = clew();
        command.args(["up", "--listen", listen]).env("CLEW_DATA_DIR", spare.path());
        command
    };

    let same_folder = failure(up("127.0.0.1:0").arg("--data-dir").arg(&server.data_dir));
    assert_contains(&same_folder, &["another `clew up`", "--data-dir"]);
    assert_contains(
        &failure(&mut up(&server.url["http://".len()..])),
        &["cannot listen", "--listen"],
    );
    let no_postgres = failure(up("127.0.0.1:0").env("CLEW_POSTGRES_BIN_DIR", spare.path()));
    assert_contains(&no_postgres, &["PostgreSQL 15 or newer", "CLEW_DATABASE_URL"]);

    let url = format!("postgres://clew:hunter2@localhost/clew?host={}", spare.path().display());
    let no_database = failure(up("127.0.0.1:0").env("CLEW_DATABASE_URL", url));
    assert!(
        no_database.contains("CLEW_DATABASE_URL") && !no_database.contains("hunter2"),
        "{no_database}"
    );
}

#[tokio::test]
async fn the_benchmark_counts_only_steps_that_are_stored() {
    let server = Server::start().await;
    let mut bench = clew();
    bench.args(["bench", "--url", &server.url, "--agents=4", "--tenants=2", "--seconds=1"]);
    let output = bench
        .arg("--operator-token-file")
        .arg(server.data_dir.join("operator-token"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    let figure = |label| -> f64 {
        let line = report.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    };

    let count = sqlx::query_scalar(
        "select count(*) from history where kind = 'step' and outcome = 'accepted'",
    );
    let stored: i64 = count.fetch_one(&mut server.database("postgres").await).await.unwrap();
    // Each agent finishes its last run of 20 steps off the clock.
    assert!(
        (0.0..=80.0).contains(&(stored as f64 - figure("steps/s:"))),
        "{stored} stored:\n{report}"
    );
    assert!(figure("p50:") <= figure("p99:"));
    assert!(figure("largest answer:") < 2_000.0);
}

#[tokio::test]
async fn the_flood_benchmark_measures_beside_real_refusals() {
    // The steady tenant makes at most 1,700 calls.
    let server = Server::with(&[("CLEW_RATE_LIMIT_PER_MINUTE", "1900")]).await;
    let mut bench = clew();
    bench.args(["bench", "--flood", "--url", &server.url, "--agents=8", "--seconds=1"]);
    bench.arg("--load=rate-limit");
    bench.arg("--operator-token-file").arg(server.data_dir.join("operator-token"));

    let output = bench.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    assert_contains(&report, &["refusals/s: ", "quiet p99: ", "flooded p99: ", "ratio: "]);
    assert!(!report.contains("refusals/s: 0"), "{report}");
}
