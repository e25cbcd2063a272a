//! A run says what it is for, and what it needs.

use serde_json::{Value, json};

use super::{send, typed};
use crate::support::{
    Agent, Server, assert_contains, eventually, pools,
    workflows::{ask, column, echo, of, text},
};

const ALL: &[&str] = &["runs", "workflows", "admin"];

async fn concern(of: &Agent, run: &str) -> Value {
    let runs = of.http.items("/api/v1/attention").await;
    runs.into_iter().find(|it| it["executionId"] == run).unwrap_or_default()["concern"].clone()
}

#[tokio::test]
async fn each_way_to_be_stuck_is_named_and_comes_to_somebody() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let member = server.joined(&owner, "mira@acme.example", "member").await;
    let (agent, theirs) = (owner.token(ALL).await, member.token(&["runs", "workflows"]).await);
    let plain = agent.create(echo()).await;
    let (fresh, idle) = (agent.start(&plain).await, agent.start(&plain).await);
    let back = "update executions set updated_at = now() - interval '2 hours' where id =";
    server.sql(&format!("{back} '{}'", idle.run())).await;

    let sum = json!({
        "id": "sum", "type": "expression", "expressions": ["n = missing + 1"], "connections": {"default": "end"},
    });
    let mut failing = of("Failing", &[ask("work", "Work", "sum"), sum]);
    let number = json!({"type": "number", "description": "A number"});
    failing["variableRegistry"] = json!({"n": number, "missing": number});
    let failed = agent.answer(&agent.run(failing).await, text("Done")).await;

    let mut strict = ask("work", "Work", "end");
    (strict["role"], strict["maxRepairs"]) = (json!("plan"), json!(0));
    let parked = agent.answer(&agent.run(of("Strict", &[strict])).await, json!({"text": 5})).await;

    let review = json!({
        "id": "review", "type": "approval", "subject": "It", "approvers": ["owner", "mira"], "quorum": 2,
        "notStarter": true, "connections": {"approved": "end", "returned": "review"},
    });
    let pair = of("Pair", &[review]);
    let checked = agent.http.post("/api/v1/workflows", pair).await;
    assert_contains(&checked.text, &["It takes every approver"]);
    let unmet = agent.start("pair").await;
    let wait = json!({"action": "wait", "executionId": unmet.run(), "timeoutSeconds": 0});
    assert_contains(&agent.call("session", wait).await, &["Nobody can pass this gate"]);

    pools::with_member(&agent.http, "coders", json!({})).await;
    let offered = pools::start(&agent.http, &plain, "coders", json!({})).await;
    let withdrawn = agent.run(of("Gone", &[ask("work", "Work", "end")])).await;
    let call = json!({"id": "call", "type": "subgraph", "graphId": "gone", "connections": {"success": "end"}});
    let within = agent.run(of("Caller", &[call])).await;
    let gone = agent.context(&withdrawn).await["workflowId"].clone();
    let path = format!("/api/v1/workflows/{}/versions/1/withdraw", gone.as_str().unwrap());
    assert!(agent.http.bodiless(reqwest::Method::POST, &path).await.status < 300);
    assert_eq!(concern(&agent, within.run()).await, "withdrawn");
    let wait =
        json!({"id": "wait", "type": "wait", "signal": "go", "connections": {"default": "end"}});
    let unsignalled = agent.run(of("Waiting", &[wait])).await;
    server.sql(&format!("{back} '{}'", unsignalled.run())).await;
    assert_eq!(concern(&agent, unsignalled.run()).await, Value::Null);
    server.sql(&format!("{} '{}'", back.replace("hours", "days"), unsignalled.run())).await;
    assert_eq!(concern(&agent, unsignalled.run()).await, "idle");
    for run in [within.run(), unsignalled.run()] {
        agent.http.post(&format!("/api/v1/runs/{run}/stop"), json!({"reason": "Seen"})).await;
    }
    let orphaned = theirs.run(echo()).await;
    assert_eq!(theirs.http.items("/api/v1/attention").await, [Value::Null; 0]);
    owner.submit("/members/mira/remove", &[]).await;

    let (inbox, list) = (owner.get("/inbox").await.text, owner.get("/runs").await.text);
    for (run, why, word, is_in_inbox) in [
        (idle.run(), "idle", "idle", false),
        (failed.run(), "failed", "step failed", true),
        (parked.run(), "parked", "parked", true),
        (unmet.run(), "unmet", "cannot pass", true),
        (&offered, "no-runner", "no runner", false),
        (withdrawn.run(), "withdrawn", "withdrawn", true),
        (orphaned.run(), "orphaned", "owner gone", true),
    ] {
        assert_eq!(concern(&agent, run).await, why);
        assert_eq!(inbox.contains(&format!("/inbox/{run}")), is_in_inbox, "{why}");
        let tag = format!(">{word}</span>");
        assert_contains(&owner.get(&format!("/runs/{run}")).await.text, &[&tag, r#"id="concern""#]);
        let only = owner.get(&format!("/runs?status=attention-{why}")).await;
        assert_eq!(only.between(r#"<a href="/runs/"#, '"'), [run]);
    }
    assert_eq!(concern(&agent, fresh.run()).await, Value::Null);
    assert_contains(&list, &["Needs attention</h2>", "mira (removed)"]);
    let listed = async |query| owner.get(query).await.between(r#"<a href="/runs/"#, '"').join(" ");
    assert_eq!(listed("/runs?unchanged=1").await, idle.run());
    assert!(listed("/runs?order=oldest").await.starts_with(fresh.run()));

    let page = owner.get(&format!("/runs/{}/decisions", parked.run())).await;
    assert_contains(&page.text, &["What went wrong at this step", "text"]);
    let path = format!("/runs/{}", failed.run());
    let page = owner.get(&path).await;
    assert_contains(&page.text, &["missing", r#"<option value="work" selected>"#]);
    let mended = [("node", "work"), ("values", r#"{"missing": 1}"#)];
    send(&owner, &page, &format!("{path}/recover"), &mended).await.redirect();
    assert_eq!(concern(&agent, failed.run()).await, Value::Null);
}

#[tokio::test]
async fn a_run_is_known_by_its_task_and_can_be_started_again() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let member = server.joined(&owner, "mira@acme.example", "member").await;
    let agent = member.token(&["runs", "workflows"]).await;
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let task = format!("Mend the Cart with {secret}\nand more");
    let given = json!({"task": task, "project": "shop", "variables": {"max_fix_rounds": 7}});
    let (first, _) = (agent.start_with("quick-task", given).await, agent.start("quick-task").await);
    let (run, path) = (first.run(), format!("/runs/{}", first.run()));
    for (search, is_found) in
        [("the+cart", true), (&run[28..], true), (run, true), (&secret[..12], false)]
    {
        let page = owner.get(&format!("/runs?search={search}")).await;
        assert_eq!(
            page.between(r#"<a href="/runs/"#, '"'),
            Vec::from_iter(is_found.then_some(run))
        );
        assert!(!page.text.contains(&secret));
    }

    for note in ["Keep the API", "Never push"] {
        member.submit(&format!("{path}/decisions"), &[("kind", "note"), ("text", note)]).await;
    }
    let plan = json!({"goal": "G", "steps": ["s"], "checks": ["c"], "risks": []});
    agent.answer(&first, plan).await;
    let page = member.get(&path).await;
    let fork = member.submit(&format!("{path}/fork"), &[("step", page.field("step"))]).await;
    let link = |to: &str| format!(r#"<a href="{to}">"#);
    assert_contains(&member.get(fork.redirect()).await.text, &[&link(&path), "<bdi>Mend the Cart"]);
    assert_contains(&member.get(&path).await.text, &[&link(fork.redirect())]);

    member.submit(&format!("{path}/stop"), &[("reason", "Wrong branch")]).await.redirect();
    let page = member.get(&path).await;
    let start = format!("/workflows/{}", page.between(r#"<a href="/workflows/"#, '"')[0]);
    owner.get(&start).await.refuses(400, "cannot be started again");
    let form = member.get(&start).await;
    assert_eq!((typed(&form, "task"), form.field("field0")), (task.clone(), "7"));
    assert_eq!(typed(&form, "note"), "Keep the API");
    let fields = [("task", &*task), ("note", "Keep the API"), ("note", "")];
    let anew = send(&member, &form, &start, &fields).await;
    let step = agent.http.get(&format!("/api/v1{}/step", anew.redirect())).await.text;
    assert!(step.contains("Keep the API") && !step.contains("Never push"), "{step}");
    let history = agent.http.items(&format!("/api/v1{}/history", anew.redirect())).await;
    assert_eq!(history[0]["input"]["project"], "shop");
}

#[tokio::test]
async fn the_chosen_runs_migrate_and_the_figures_follow_them() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let agent = owner.token(ALL).await;
    let mut workflow = echo();
    (workflow["nodes"][2]["role"], workflow["nodes"][2]["maxRepairs"]) = (json!("plan"), json!(0));
    agent.create(workflow.clone()).await;
    let mut runs = Vec::new();
    for task in ["Moves", "Stays", "Is parked"] {
        let first = agent.start_with("echo", json!({"task": task})).await;
        // It names its model, and no agent.
        let call = json!({"name": "step", "arguments": first.answer(text("a"))});
        let request = agent.http.rpc("tools/call", call).header("x-model-name", "tiny");
        assert_eq!(crate::support::Http::send(request).await.status, 200);
        runs.push(agent.current_step(&first).await);
    }
    agent.answer(&runs[2], json!({"text": 5})).await;
    workflow["nodes"][1]["directive"] = json!("Say more");
    assert_eq!(agent.http.put("/api/v1/workflows/echo", workflow).await.status, 200);

    let path = "/workflows/echo/migration";
    let page = owner.get(path).await;
    assert_contains(
        &page.text,
        &[r#""Move Moves" checked"#, r#""Move Is parked">"#, "lets it go on"],
    );
    send(&owner, &page, path, &[("move", "1")]).await.refuses(400, "Choose the runs");
    send(&owner, &page, path, &[("move", "1"), ("run", runs[0].run())]).await;
    assert!(agent.answer(&agent.current_step(&runs[0]).await, text("b")).await.is_complete());
    assert_eq!(owner.get(path).await.between(r#"name="run" value=""#, '"').len(), 2);

    let page = eventually("the figures", async || {
        owner.get("/audit").await;
        let page = owner.get("/workflows/echo/insights").await;
        page.text.contains("<b>33%</b>").then_some(page)
    })
    .await;
    assert_contains(
        &page.text,
        &["<b>3</b><small>2 in progress", "1 repairs, 0 returns", ">tiny</a>"],
    );
    let runs_of =
        |revision| page.text.split(&format!("Revision {revision}</a></td>")).nth(1).unwrap();
    assert!(
        runs_of(1).trim().starts_with("<td>2</td>") && runs_of(2).trim().starts_with("<td>1</td>")
    );
    let versions = agent.http.items("/api/v1/workflows/echo/versions").await;
    assert_eq!(column(&versions, "author"), json!(["owner", "owner"]));
}

#[tokio::test]
async fn a_search_that_finds_thousands_of_runs_leads_with_the_newest() {
    let server = Server::start().await;
    let owner = server.owner_of("acme").await;
    let agent = owner.token(&["runs"]).await;
    let noted = agent.start_with("quick-task", json!({"note": "Mend the cart"})).await;
    let copies = "
        insert into executions (
            tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, row_version, revision,
            state, error_count, completed_at, note, folded_note)
        select tenant_id, first_uuid_at(created_at - n * interval '1 minute'), user_id, workflow_id,
               version_id, gen_random_uuid(), 1, 1, state, 0, now(), note, folded_note
        from executions, generate_series(1, 2500) n";
    server.sql(copies).await;
    let newest = agent.start_with("quick-task", json!({"task": "Fill the Cart"})).await;
    agent.start_with("quick-task", json!({"task": "Something else"})).await;
    let page = owner.get("/runs?search=the+cart").await;
    assert_eq!(page.between(r#"<a href="/runs/"#, '"')[..2], [newest.run(), noted.run()]);
}
