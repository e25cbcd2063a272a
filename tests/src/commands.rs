//! The `clew` commands that call a server, as an author at a terminal uses them.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Server, assert_contains, clew, workflows};

/// A folder to work in, which is also the home of the saved logins.
struct Terminal(TempDir);

impl Terminal {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = clew();
        command
            .args(line.split(' '))
            .current_dir(self.0.path())
            .env("XDG_CONFIG_HOME", self.0.path());
        command
    }

    /// All that it printed, having exited with `code`.
    #[track_caller]
    fn run(&self, line: &str, code: i32) -> String {
        let output = self.command(line).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "clew {line}\n{text}");
        text
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"), 0)).unwrap()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.0.path().join(file), text).unwrap();
    }

    fn log_in(&self, server: &Server) {
        let token = fs::File::open(server.data_dir.join("agent-token")).unwrap();
        let mut login = self.command(&format!("login --with-token --server {}/mcp", server.url));
        assert!(login.stdin(token).output().unwrap().status.success());
    }
}

#[tokio::test]
async fn an_author_pushes_pulls_and_compares_files() {
    let (mut server, terminal) = (Server::start().await, Terminal::new());
    let at = format!("--server {}", server.url);
    assert_contains(&terminal.run(&format!("run list {at}"), 3), &["clew login"]);
    terminal.write("wrong", "clew_0\n");
    terminal.run(&format!("login --token-file wrong {at}"), 3);
    terminal.log_in(&server);
    let saved = fs::metadata(terminal.0.path().join("clew/logins.json")).unwrap();
    assert_eq!(saved.permissions().mode() & 0o777, 0o600);

    terminal.run("workflow new review.yaml", 0);
    terminal.run("workflow new deploy.json", 0);
    terminal.run("workflow new deploy.json", 1);
    terminal.write("broken.json", "{\"nodes\": [}");
    assert_contains(
        &terminal.run("workflow push .", 1),
        &["broken.json:1:12: error[invalid-json]"],
    );
    terminal.write("broken.json", &terminal.read("deploy.json"));
    assert_contains(&terminal.run("workflow push .", 1), &["are both the workflow 'deploy'"]);
    terminal.write("broken.json", r#"{"steps": []}"#);
    assert_eq!(terminal.run("workflow push . --dry-run", 0).matches("would be created").count(), 2);
    assert_eq!(server.audited("workflow.create").await, 0);
    assert_eq!(terminal.run("workflow push .", 0).matches(": created").count(), 2);

    let original = format!("# Ours\n{}", terminal.read("review.yaml"));
    terminal.write("review.yaml", &original);
    assert_eq!(terminal.run("workflow push .", 0).matches(": unchanged").count(), 2);
    assert_eq!(terminal.run("workflow diff review.yaml", 0), "");
    assert_eq!(terminal.json("workflow pull review review.yaml")["outcome"], "unchanged");
    assert_eq!(terminal.read("review.yaml"), original);
    terminal.run("workflow pull review again.yml", 0);
    assert_eq!(terminal.read("again.yml"), original);

    terminal.write("review.yaml", &original.replace("The task is done.", "It works."));
    let diff = terminal.run("workflow diff review.yaml", 1);
    assert_contains(
        &diff,
        &["-    completionCondition: The task is", "+    completionCondition: It"],
    );
    assert_contains(&terminal.run("workflow pull review review.yaml", 1), &["--force"]);
    assert_eq!(terminal.json("workflow push review.yaml")["revision"], 2);
    terminal.run("workflow pull review review.yaml --revision 1 --force", 0);
    assert_eq!(terminal.read("review.yaml"), original);
    terminal.run("workflow pull owner/review copy.json", 0);
    assert_eq!(terminal.json("workflow push copy.json")["outcome"], "unchanged");
    terminal.write("copy.json", &terminal.read("copy.json").replace("private", "public"));
    assert_contains(&terminal.run("workflow push copy.json", 0), &["updated (review, revision 2)"]);
    assert_eq!(terminal.run("workflow diff copy.json", 0), "");

    assert_contains(&terminal.run("workflow graph clew/quick-task --format svg", 0), &["</svg>"]);
    assert_contains(
        &terminal.run("workflow pull nothing --json", 4),
        &[r#""code":"WORKFLOW_NOT_FOUND""#],
    );
    assert_contains(&terminal.run("completions bash", 0), &["--dry-run"]);
    server.end(rustix::process::Signal::TERM);
    terminal.run("run list", 6);
    assert_eq!(terminal.json("logout")["changed"], true);
    terminal.run(&format!("run list {at}"), 3);
}

#[tokio::test]
async fn a_run_is_followed_stopped_and_exported_as_a_test() {
    let (server, terminal) = (Server::start().await, Terminal::new());
    terminal.log_in(&server);
    let agent = server.agent().await;
    let mut jump = workflows::ask("jump", "After {{ask.text}}", "end");
    (jump["type"], jump["hint"]) = (json!("teleport"), json!("To finish"));
    let ask = workflows::ask("ask", "{{task}} in {{executionId}}", "ask");
    let workflow = workflows::of("Export", &[ask, jump]);
    terminal.write("w.json", &workflow.to_string());
    let id = agent.create(workflow).await;

    let first = agent.start_with(&id, json!({"task": "Talk", "note": "Red \u{1b}[31m"})).await;
    let mut follow = terminal.command(&format!("run follow {} --json", first.run()));
    let mut follow = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_contains(&lines.next().unwrap(), &[r#""kind":"start""#]);
    let refused = agent.answer(&first, json!({"text": 1})).await;
    let again = agent.answer(&refused, workflows::text(first.run())).await;
    let teleport =
        json!({"processId": again.run(), "attemptId": again.attempt(), "teleportTo": "jump"});
    let last = crate::support::Step(agent.call("step", teleport).await);
    assert!(agent.answer(&last, workflows::text("Bye")).await.is_complete());
    let rest: Vec<_> = lines.collect();
    assert_eq!((rest.len(), &*rest[4]), (5, r#"{"displayStatus":"completed"}"#));
    assert!(follow.wait().unwrap().success());

    terminal.write("t.json", &terminal.run(&format!("run export {}", first.run()), 0));
    assert_contains(&terminal.run("workflow test w.json t.json", 0), &["ok, 4 steps"]);
    terminal.write("w.json", &terminal.read("w.json").replace("After", "Since"));
    assert_contains(&terminal.run("workflow test w.json t.json --json", 1), &[r#""passed":false"#]);

    let second = agent.start_with(&id, json!({"task": "Wait"})).await;
    assert_eq!(terminal.json("run list --status running")[0]["executionId"], second.run());
    assert_eq!(terminal.json("run list --status waiting")[0]["executionId"], second.run());
    assert_eq!(
        terminal.run(&format!("run stop {} --reason Enough", second.run()), 0),
        "Stopped.\n"
    );
    assert_contains(
        &terminal.run(&format!("run show {}", second.run()), 0),
        &["stopped", "Enough"],
    );
    assert_contains(&terminal.run(&format!("run follow {}", second.run()), 1), &["is stopped"]);
    assert_eq!(terminal.json("run list --status failed")[0]["executionId"], second.run());
    terminal.run(&format!("run stop {}", first.run()), 5);
    let table = terminal.run("run list", 0);
    assert!(table.lines().count() == 3 && table.contains("Red  [31m"), "{table}");
}
