//! `--model`: the loop of `clew agent`, against a scripted model.

use serde_json::json;

use super::{Host, Running};
use crate::{
    agent::{
        KEY,
        script::{Model, calls},
    },
    support::{
        Server, assert_contains,
        workflows::{echo, text},
    },
};

fn runner(host: &Host, model: &Model, options: &[&str]) -> Running {
    let mut command = host.command(&[&["--once", "--model", "usual"], options].concat());
    command.env("OPENAI_BASE_URL", model.url()).env("OPENAI_API_KEY", KEY);
    Running::start(command)
}

#[tokio::test]
async fn the_loop_takes_a_run_over_and_reports_what_it_cost() {
    let server = Server::start().await;
    let (host, model) = (Host::at(&server, json!({})).await, Model::start().await);
    let run = host.start(echo()).await;
    host.runner(&["--once"], "echo Begun >notes").exits(1).await;

    model.will([calls(&[("run_command", json!({"command": "cat notes"}))])]);
    model.will_finish(text("Hello"));
    model.will_finish(text("Goodbye"));
    runner(&host, &model, &["--allow", "cat notes", "--price", "1000,5000"]).exits(0).await;
    assert_eq!(host.endings(&run, 2).await, ["released", "completed"]);
    let requests = Vec::from_iter(model.requests().iter().map(ToString::to_string));
    assert_contains(&requests[1], &["half done", "Begun"]);
    assert_contains(&requests[3], &["You said: Hello"]);
    let spent = host.hosting(&run).await["spent"].take();
    assert_eq!([&spent["calls"], &spent["inputTokens"], &spent["usd"]], [5., 500., 0.75]);
    assert_contains(&host.output(&run).await, &["run_command cat notes"]);
}

#[tokio::test]
async fn a_step_that_runs_away_is_ended_at_the_cost_that_the_gateway_tells() {
    let server = Server::start().await;
    let (host, model) = (Host::at(&server, json!({"leaseSeconds": 4})).await, Model::start().await);
    let run = host.start_with(echo(), json!({"spendLimit": {"usd": 1}})).await;
    let mut costly = calls(&[("list_files", json!({}))]);
    costly.1["usage"]["cost"] = json!(0.4);
    model.will(vec![costly; 20]);
    runner(&host, &model, &[]).exits(1).await;
    assert_eq!(host.endings(&run, 1).await, ["parked"]);
    assert!(host.hosting(&run).await["spent"]["usd"].as_f64().unwrap() >= 1.2);
}
