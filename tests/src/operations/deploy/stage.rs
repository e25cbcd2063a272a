//! Runs containers' commands as local processes. Only addresses are changed, to ports on loopback.

use std::{collections::BTreeMap, process::Command};

use reqwest::Method;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::{
    operations::succeed,
    support::{
        Agent, Http,
        cluster::{Port, Postgres, Process},
        eventually, pools, program,
        workflows::{echo, text},
    },
};

#[derive(Clone, Debug)]
pub(super) struct Container {
    /// Also the name by which others reach it.
    pub(super) name: String,
    pub(super) command: Vec<String>,
    pub(super) variables: BTreeMap<String, String>,
    pub(super) ports: Vec<String>,
}

pub(super) struct Stage {
    running: Vec<Process>,
    postgres: Postgres,
    /// From `name:port` to the local port.
    addresses: BTreeMap<String, String>,
    reserved: Vec<Port>,
}

impl Stage {
    /// Does what PostgreSQL's image does at its first start.
    pub(super) async fn with_postgres(container: &Container, init_script: &str) -> Self {
        let (postgres, script) = (Postgres::bare(None).await, NamedTempFile::new().unwrap());
        std::fs::write(&script, init_script).unwrap();
        succeed(
            postgres.client("psql").envs(&container.variables).arg("--file").arg(script.path()),
        );
        let address = format!("{}:{}", container.name, container.ports[0]);
        let addresses = [(address, postgres.port())].into();
        Self { running: Vec::new(), postgres, addresses, reserved: Vec::new() }
    }

    /// Start a container before those that call it.
    pub(super) fn start(&mut self, container: &Container) {
        for number in &container.ports {
            let port = Port::reserve();
            self.addresses.insert(format!("{}:{number}", container.name), port.to_string());
            self.reserved.push(port);
        }
        let process = Process::new();
        process.spawn(self.exec(container, &container.command));
        self.running.push(process);
    }

    /// A command as it would run in the container.
    pub(super) fn exec(&self, container: &Container, words: &[impl AsRef<str>]) -> Command {
        let mut words = words.iter().map(|word| self.localize(container, word.as_ref()));
        let name = words.next().unwrap();
        let mut command = if name == "redis-server" { Command::new(&name) } else { program(&name) };
        command.args(words).current_dir(std::env::temp_dir());
        for (variable, value) in &container.variables {
            command.env(variable, self.localize(container, value));
        }
        if name == "redis-server" {
            let port = &self.addresses[&format!("{}:6379", container.name)];
            command.args(["--bind", "127.0.0.1", "--port", port]);
        }
        command
    }

    fn localize(&self, container: &Container, text: &str) -> String {
        let mut text = text.to_owned();
        for (address, local) in &self.addresses {
            let (host, port) = address.split_once(':').unwrap();
            let own = ["0.0.0.0", "127.0.0.1"].into_iter().filter(|_| host == container.name);
            for host in own.chain([host]) {
                text = text.replace(&format!("{host}:{port}"), &format!("127.0.0.1:{local}"));
            }
        }
        assert!(
            !text.contains("0.0.0.0:"),
            "{} does not declare the port of {text}",
            container.name
        );
        text
    }

    pub(super) fn address(&self, container: &Container, port: &str) -> String {
        format!("127.0.0.1:{}", self.addresses[&format!("{}:{port}", container.name)])
    }

    pub(super) async fn answers(&self, container: &Container, port: &str, path: &str) {
        let http = Http::new(&format!("http://{}", self.address(container, port)), "");
        eventually(&format!("{} answers {path}", container.name), async || {
            self.assert_all_run();
            let answer = Http::try_send(http.request(Method::GET, path)).await;
            answer.ok().filter(|answer| answer.status == 200).map(drop)
        })
        .await;
    }

    pub(super) fn assert_all_run(&self) {
        for process in &self.running {
            let output = process.output();
            assert!(process.exit_status().is_none() && !output.contains("no setting"), "{output}");
        }
    }

    /// Gets the first token with the command that the `instructions` give, and completes a run.
    pub(super) async fn serve_an_agent(&self, gateway: &Container, instructions: &str) {
        let line = instructions.lines().find_map(|line| Some(&line[line.find("clew tenant ")?..]));
        let words: Vec<_> = line.unwrap().split(' ').collect();
        let url = format!("http://{}", self.address(gateway, "8400"));
        let printed = succeed(self.exec(gateway, &words).env("CLEW_SERVER", &url));
        let token = printed.split_whitespace().find(|word| word.starts_with("clew_")).unwrap();

        let agent = Agent::connect(Http::new(&url, token)).await;
        let step = agent.answer(&agent.run(echo()).await, text("Hello")).await;
        assert_eq!(step.task(), "You said: Hello");
        assert!(agent.answer(&step, text("Goodbye")).await.is_complete());
        // So that the dashboard has a pool to show.
        pools::with_member(&agent.http, "coders", json!({})).await;
        let mut seals = self.postgres.client("psql");
        seals.args(["--dbname=clew", "--tuples-only", "--command=select 1 from audit_seals"]);
        eventually("the worker has sealed", async || {
            succeed(&mut seals).contains('1').then_some(())
        })
        .await;
        self.assert_all_run();
    }
}
