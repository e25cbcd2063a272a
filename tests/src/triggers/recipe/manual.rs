//! An organization that has followed the manual's page, with the page's own commands and files.

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use super::github::{self, GitHub};
use crate::support::{
    ALLOW_LOOPBACK, Http, Server, browser::Browser, clew, cluster::Process, eventually,
    hooks::Delivery,
};

const PAGE: &str = include_str!("../../../../docs/issue-to-merge.md");

pub struct Shop {
    /// First, so that they end before the server does.
    runners: Vec<(Process, TempDir)>,
    pub github: GitHub,
    pub owner: Browser,
    pub admin: Http,
    /// The webhook's settings at GitHub.
    url: String,
    secret: String,
    /// Where the administrator types.
    desk: TempDir,
    server: Server,
}

impl Shop {
    pub async fn open() -> Self {
        let (server, github) = (Server::with(&[ALLOW_LOOPBACK]).await, GitHub::start().await);
        let owner = server.owner_of("acme").await;
        let admin = owner.token(&["runs", "admin"]).await.http;
        let (url, secret, desk) = (String::new(), String::new(), TempDir::new().unwrap());
        let mut shop =
            Self { runners: Vec::new(), github, owner, admin, url, secret, desk, server };

        shop.type_in(&shop.block("clew pool set")).await;
        let (endpoint, credential) = (shop.block("head_sha="), format!("Bearer {}", github::CLEW));
        let fields = [
            ("name", "github-actions"),
            ("url", endpoint.trim()),
            ("header", "Authorization"),
            ("credential", &credential),
        ];
        shop.owner.submit("/settings/evidence/endpoints", &fields).await.redirect();

        fs::write(shop.desk.path().join("labelled-issue.yaml"), shop.block("secretEnv")).unwrap();
        let printed = shop.type_in(&shop.block("clew trigger push")).await;
        let after = |label| printed.split_once(label).expect(&printed).1.lines().next().unwrap();
        (shop.url, shop.secret) = (after("URL: ").into(), after("Secret: ").into());
        shop
    }

    /// The page's one block of code that has these words, aimed at the stand-in.
    fn block(&self, words: &str) -> String {
        let blocks = PAGE.split("```").skip(1).step_by(2).filter(|block| block.contains(words));
        let [block] = Vec::from_iter(blocks)[..] else { panic!("not one block has {words:?}") };
        let code = block.split_once('\n').unwrap().1;
        let code = code.replace("https://api.github.com", &self.github.api);
        assert!(!code.contains("https://"), "this would leave loopback: {code}");
        code
    }

    fn shell(&self, folder: &Path, script: &str) -> Command {
        let programs = Path::new(clew().get_program()).with_file_name("");
        let path = format!("{}:{}", programs.display(), env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(folder).env_clear().envs(github::GIT_SETTINGS);
        shell.env("PATH", path).env("HOME", folder).env("CLEW_SERVER", &self.server.url);
        shell
    }

    /// All that a script of the administrator's prints.
    pub async fn type_in(&self, script: &str) -> String {
        let mut shell = self.shell(self.desk.path(), script);
        shell.env("CLEW_TOKEN", &self.admin.token);
        succeed(shell).await
    }

    /// On a machine of its own, to which the account's token is moved.
    pub fn start_runner(&mut self, account: &str, agent: &str, variables: &[(&str, &str)]) {
        let (machine, token) = (TempDir::new().unwrap(), format!("{account}.token"));
        fs::rename(self.desk.path().join(&token), machine.path().join(&token)).unwrap();
        let script = machine.path().join("agent.sh");
        fs::write(&script, agent).unwrap();
        fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();

        let line = format!("exec {}", self.block(&format!("--token-file {token}")));
        let mut shell = self.shell(machine.path(), &line);
        shell.env("XDG_STATE_HOME", machine.path().join("state")).envs(variables.iter().copied());
        shell.env("GITHUB_API", &self.github.api).env("GITHUB_GIT", self.github.folder.path());
        let runner = Process::new();
        runner.spawn(shell);
        self.runners.push((runner, machine));
    }

    /// Runs it once, and returns all that it prints.
    pub async fn merge_job(&self) -> String {
        let token = fs::read_to_string(self.desk.path().join("merger.token")).unwrap();
        let mut shell = self.shell(self.desk.path(), &self.block("clew run verify"));
        shell.env("CLEW_TOKEN", token.trim()).env("GITHUB_TOKEN", github::MERGER);
        succeed(shell).await
    }

    /// Has GitHub deliver an event, and returns its firing.
    pub async fn deliver(&self, kind: &'static str, event: Value) -> Value {
        let delivery =
            Delivery { kind, secret: self.secret.clone(), ..Delivery::new("github", event) };
        let answer = Http::send(delivery.to(&self.url)).await;
        assert!((200..300).contains(&answer.status), "{} {}", answer.status, answer.text);
        eventually("the event has an outcome", async || {
            let firings = self.admin.items("/api/v1/triggers/labelled-issue/firings").await;
            firings
                .into_iter()
                .find(|it| it["deliveryId"] == delivery.id && it["outcome"] != "queued")
        })
        .await
    }

    /// Meanwhile Clew asks the CI again at once, and not after 30 seconds.
    pub async fn hurry_until<T>(&self, what: &str, check: impl AsyncFn() -> Option<T>) -> T {
        let hurry = "update holds set due_at = now(), remark = null \
                     where result is null and remark is not null";
        eventually(what, async || {
            self.server.sql(hurry).await;
            check().await
        })
        .await
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.runners.iter().for_each(|(runner, _)| eprintln!("A runner:\n{}", runner.output()));
        }
    }
}

/// Off the test's thread, on which the stand-in answers.
async fn succeed(mut command: Command) -> String {
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    printed
}
