//! What people see of hosted runs, and do about them: in the console, and with `clew`.

use serde_json::json;

use super::*;
use crate::support::{call, clew, workflows::echo};

impl Fleet {
    /// Whether `clew` succeeded with this token, and all that it printed.
    fn clew(&self, token: &str, words: &str) -> (bool, String) {
        let mut command = clew();
        command
            .args(words.split(' '))
            .env("CLEW_SERVER", &self.server.url)
            .env("CLEW_TOKEN", token);
        let output = command.env("CLEW_DATA_DIR", &self.server.data_dir).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    }

    /// A run of `quick-task` that the service account `backend` has started.
    async fn unattended_run(&self) -> String {
        let start = json!({"workflowId": "quick-task", "task": "Add a flag", "pool": "coders"});
        let started = expect(self.account("backend").await.post("/api/v1/runs", start).await, 201);
        started["executionId"].as_str().unwrap().into()
    }
}

#[tokio::test]
async fn a_built_in_runs_unattended_and_asks_the_pools_watchers() {
    let fleet = Fleet::start(json!({})).await;
    let watcher = fleet.server.joined(&fleet.owner, "watcher@home.example", "member").await;
    expect(fleet.set_pool("coders", json!({"watchers": ["watcher"]})).await, 200);
    let run = fleet.unattended_run().await;
    let inbox = format!("/inbox/{run}");

    let asker = fleet.claim().await;
    assert_contains(&asker.step().0, &["Add a flag", "Nobody is watching", "await-user"]);
    let question = call("await-user", json!({"executionId": run, "question": "Which flag?"}));
    assert_contains(&asker.agent.call("session", question).await, &["stop now"]);
    assert_lost(asker.heartbeat().await);
    assert!(fleet.has_no_work().await);
    assert!(!fleet.owner.get("/inbox").await.text.contains(&inbox));
    assert_contains(&watcher.get("/inbox").await.text, &[&inbox]);
    let reply = [("kind", "note"), ("text", "--verbose")];
    watcher.submit(&format!("/runs/{run}/decisions"), &reply).await.redirect();

    let planner = fleet.claim().await;
    assert_contains(&planner.step().0, &["Asked: Which flag?", "Reply: --verbose"]);
    let plan =
        json!({"goal": "A flag", "steps": ["Add it"], "checks": ["It is in --help"], "risks": []});
    assert_released(&expect(planner.send(&planner.body, plan).await, 200));
    assert!(fleet.has_no_work().await);
    let form = watcher.get(&inbox).await;
    assert!(!form.text.contains("Open the run"));
    let words = form.between("<textarea name=\"", '"')[0];
    let approval = [("attempt", form.field("attempt")), ("ready", "0"), (words, "Go ahead")];
    watcher.submit(&format!("{inbox}/answer"), &approval).await.redirect();

    let builder = fleet.claim().await;
    let built = json!({"status": "done", "summary": "Added --verbose"});
    assert_released(&expect(builder.send(&builder.body, built).await, 200));
    let reviewer = fleet.claim().await;
    assert_eq!(reviewer.body["step"]["nodeId"], "review");
    let results =
        json!([{"check": "It is in --help", "result": "pass", "evidence": "It is listed there"}]);
    let report = expect(
        reviewer.send(&reviewer.body, json!({"results": results, "verdict": "pass"})).await,
        200,
    );
    assert_released(&expect(
        reviewer.send(&report, json!({"summary": "Done", "remaining": []})).await,
        200,
    ));
    assert_eq!(fleet.get(&format!("/runs/{run}/result")).await["status"], "completed");
}

#[tokio::test]
async fn the_console_shows_pools_claims_output_and_spend_and_lets_a_parked_run_go_on() {
    let fleet = Fleet::start(json!({})).await;
    let (owner, workflow) = (&fleet.owner, fleet.boss.create(echo()).await);
    let run = fleet.run(&workflow, json!({"spendLimit": {"tokens": 100}})).await;
    let page = format!("/runs/{run}");
    assert_contains(&owner.get("/pools").await.text, &["coders", "no runner"]);
    assert_contains(&owner.get(&page).await.text, &["clew runner --pool coders"]);

    fleet.claim().await.release().await;
    let claim = fleet.claim().await;
    let printed = json!({"offset": 0, "text": "<b>compiling</b>\n"});
    expect(fleet.coder.post(&format!("{}/output", claim.path()), printed).await, 204);
    claim.report("one", 40, None).await;
    let shown = owner.get(&page).await.text;
    assert_contains(
        &shown,
        &["holds it", "gave it up", "host-1", "40 tokens, cost unknown", "compiling"],
    );
    assert!(!shown.contains("<b>compiling"));
    assert_contains(
        &owner.get("/spend?groupBy=pool").await.text,
        &["coders", "<td>40</td>", "unknown"],
    );

    claim.report("two", 60, None).await;
    let decisions = format!("{page}/decisions");
    assert_eq!(owner.get(&format!("/inbox/{run}")).await.redirect(), decisions);
    assert_eq!(owner.get(&decisions).await.field("tokens"), "100");
    owner
        .submit(&decisions, &[("action", "unpark"), ("tokens", "1,000")])
        .await
        .refuses(400, "digits alone");
    owner
        .submit(&decisions, &[("action", "unpark"), ("tokens", "100")])
        .await
        .refuses(400, "Raise");
    owner
        .submit(&decisions, &[("action", "unpark"), ("tokens", "1000"), ("text", "Be brief")])
        .await
        .redirect();
    assert_contains(&fleet.claim().await.step().0, &["Be brief"]);

    let settings = [("name", "testers"), ("members", "coder, owner"), ("usdPerDay", "$2.50")];
    owner.submit("/pools", &settings).await.redirect();
    owner.submit("/pools", &settings).await.refuses(400, "exists");
    assert_eq!(owner.get("/pools/testers").await.field("usdPerDay"), "2.50");
    owner.submit("/pools/testers", &[("members", "nobody")]).await.refuses(400, "no member");
    owner.submit("/pools/testers", &[("action", "delete")]).await.redirect();
    assert_eq!(fleet.get("/pools").await["items"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn the_command_changes_only_what_it_names_and_shows_what_holds_a_run_up() {
    let fleet = Fleet::start(json!({"maxLapses": 1, "spendLimit": {"usdPerDay": 9}})).await;
    let run_as_boss = |words: &str| {
        let (is_success, printed) = fleet.clew(&fleet.boss.http.token, words);
        assert!(is_success, "{words}: {printed}");
        printed
    };
    assert_contains(
        &run_as_boss("pool set coders --lease-seconds 30"),
        &["coder\n", "30s", "$9.00"],
    );
    let run = fleet.run(&fleet.boss.create(echo()).await, json!({"spendLimit": {"usd": 5}})).await;
    let claim = fleet.claim().await;
    claim.report("one", 7, Some(1.5)).await;
    expect(
        fleet
            .coder
            .post(&format!("{}/output", claim.path()), json!({"offset": 0, "text": "oops\n"}))
            .await,
        204,
    );
    claim.release().await;

    assert_contains(
        &run_as_boss(&format!("run claims {run}")),
        &["Parked", "coder on host-1, from first: released"],
    );
    assert_contains(&run_as_boss(&format!("run output {run}")), &["oops"]);
    assert_contains(
        &run_as_boss(&format!("run resume {run} --max-tokens 50")),
        &["50 tokens, $5.00"],
    );
    assert_contains(&run_as_boss("usage --group-by model"), &["MODEL", "$1.50"]);
    assert_contains(&run_as_boss("pool list"), &["coders", "$1.50"]);
    assert!(!run_as_boss("pool set coders --member coder --reset --tenant home").contains("$9.00"));

    let (is_success, printed) = fleet.clew(&fleet.coder.token, "pool set coders --max-active 1");
    assert!(!is_success && printed.contains("may not manage pools"), "{printed}");
}
