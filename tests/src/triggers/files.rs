//! `clew trigger`

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::{Shop, deliver, labelled};
use crate::support::{assert_contains, clew, hooks::SECRET};

const FIX: &str = "\
# Labelled issues
on:
  webhook: github
  secretEnv: HOOK_SECRET
workflowId: mend
runAs: robot
task: 'Fix: {{event.issue.title}}'
";

impl Shop {
    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.server.data_dir.join("triggers").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// What it prints, on both streams.
    #[track_caller]
    fn command(&self, words: &str, secret: &str, code: i32) -> String {
        let mut command = clew();
        command
            .args(words.split(' '))
            .current_dir(&self.server.data_dir)
            .env("HOOK_SECRET", secret);
        command.env("CLEW_SERVER", &self.server.url).env("CLEW_TOKEN", &self.admin.http.token);
        let output = command.output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{printed}");
        printed
    }
}

#[tokio::test]
async fn a_folder_is_pushed_watched_and_pulled_without_its_secret() {
    let shop = Shop::open().await;
    let file = shop.file("Fix_Issue.yaml", &FIX.replace('\n', "\r\n"));
    shop.file("nightly.json", "\u{feff}{\"on\": {\"cron\": \"0 3 29 2 *\"}, \"workflowId\": \"mend\", \"runAs\": \"robot\",}");
    assert_contains(
        &shop.command("trigger push triggers", "", 1),
        &["Fix_Issue.yaml:3:3", "Set HOOK_SECRET"],
    );
    let pushed = shop.command("trigger push triggers", SECRET, 0);
    assert_contains(&pushed, &["created (fix-issue, active)", "saved (nightly", "29 February"]);
    let url = pushed.lines().find_map(|line| line.strip_prefix("  URL: ")).unwrap();
    assert_contains(&shop.command("trigger push triggers", "", 0), &["keeps its secret"]);
    assert_contains(
        &shop.command("trigger push triggers --overlap 1h", "newer", 0),
        &["old secret works until"],
    );

    deliver(url, labelled(7, "A")).await;
    let run = shop.until("fix-issue", &["started"]).await[0]["executionId"].clone();
    let run = run.as_str().unwrap();
    assert_contains(
        &shop.command("trigger firings fix-issue", "", 0),
        &["started", "issues.labeled", run],
    );
    assert_eq!(shop.command("trigger firings fix-issue --outcome failed --json", "", 0), "[]\n");
    assert_contains(
        &shop.command(&format!("run show {run}"), "", 0),
        &["fix-issue, on issues.labeled"],
    );
    shop.file(".event.json", &labelled(8, "B").to_string());
    assert_contains(
        &shop.command("trigger test fix-issue triggers/.event.json", "", 0),
        &["started", "Fix: B"],
    );
    shop.command("trigger pause nightly", "", 0);
    assert_contains(
        &shop.command("trigger list", "", 0),
        &["Events from GitHub", "nightly    paused"],
    );

    let pull = "trigger pull fix-issue triggers/Fix_Issue.yaml";
    assert_contains(&shop.command(pull, SECRET, 0), &["unchanged"]);
    fs::write(&file, FIX.replace("Fix:", "Mend:")).unwrap();
    assert_contains(&shop.command(pull, SECRET, 1), &["--force"]);
    shop.command(&format!("{pull} --force"), SECRET, 0);
    let pulled = fs::read_to_string(&file).unwrap();
    assert!(
        pulled.contains("HOOK_SECRET") && pulled.contains("Fix:") && !pulled.contains("whsec"),
        "{pulled}"
    );
    let before: Value = shop.command("trigger pull fix-issue", "", 0).parse().unwrap();
    shop.command("trigger push triggers", "", 0);
    assert_eq!(shop.command("trigger pull fix-issue", "", 0).parse::<Value>().unwrap(), before);
    shop.command("trigger delete nightly", "", 0);
    shop.command("trigger show nightly", "", 4);
}

#[tokio::test]
async fn a_fault_is_shown_at_its_line_and_no_secret_is() {
    let shop = Shop::open().await;
    shop.file("good.yaml", FIX);
    shop.file("one.yaml", &FIX.replace("event.issue", "issue"));
    shop.file("two.json", r#"{"on": {"webhook": "github", "secret": "hunter2"}, "pol": "a", "workflowId": "mend", "runAs": "robot"}"#);
    let printed = shop.command("trigger push triggers", SECRET, 1);
    assert_contains(
        &printed,
        &["one.yaml:7:15", "event.issue.title", "two.json:1:52", "Did you mean \"pool\""],
    );
    assert!(!printed.contains("hunter2"), "{printed}");
    assert_eq!(shop.command("trigger list --json", "", 0), "[]\n");

    shop.file("one.yaml", &FIX.replace("runAs: robot", "runAs: owner"));
    assert_contains(
        &shop.command("trigger push triggers/one.yaml", SECRET, 1),
        &["one.yaml:6:8", "is a person"],
    );
}
