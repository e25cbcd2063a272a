//! A run over its workflow's outline: in `session`, and in notifications.

use serde_json::{Value, json};

use crate::support::{
    ALLOW_LOOPBACK, Server, assert_contains, call,
    chats::{self, BOT_TOKEN, CHAT, telegram_fields},
    workflows::{self, ask, column, text},
};

/// Plans, tells the person with this node, works, and reports.
fn outlined(mut tell: Value) -> Value {
    let (mut plan, mut work) = (ask("plan", "Plan", "tell"), ask("work", "Work", "end"));
    plan["connectionLabels"] = json!({"success": "Planned"});
    work["connectionLabels"] = json!({"success": "Done"});
    work["progressActiveLabel"] = "Working on {{plan.text}}".into();
    tell["id"] = "tell".into();
    tell["message"] = "Started".into();
    tell["connections"] = json!({"default": "work"});
    let mut workflow =
        workflows::of(&format!("Outlined {}", uuid::Uuid::new_v4()), &[plan, tell, work]);
    for (index, block) in ["think", "think", "act", "act", "finish"].into_iter().enumerate() {
        workflow["nodes"][index]["progressNodeId"] = block.into();
    }
    let steps = json!([{"name": "Read"}, {"name": "Write *it*"}, {"name": "Check"}]);
    workflow["variableRegistry"] = json!({
        "steps": {"type": "array", "description": "The plan", "default": steps},
        "at": {"type": "number", "description": "The item in hand", "default": 2},
    });
    workflow["progress"] = json!({
        "title": "Fix {{plan.text}}",
        "facts": [{"label": "Steps", "value": "{{steps.length}}"}],
        "nodes": [
            {"id": "think", "label": "Think", "content": {"summary": "Decide", "outcome": "{{plan.text}}"}},
            {"id": "act", "label": "Act", "content": {"summary": "Do it"},
             "list": {"items": "steps", "current": "at", "title": "name"}},
            {"id": "finish", "label": "Finish", "content": {"summary": "The end"}},
        ],
    });
    workflow
}

#[tokio::test]
async fn a_run_is_shown_on_its_outline() {
    let telegram = chats::telegram().await;
    let server = Server::with(&[ALLOW_LOOPBACK, ("CLEW_TELEGRAM_API_URL", &telegram.url)]).await;
    server.set_channel("telegram", json!({"botToken": BOT_TOKEN, "chatId": CHAT})).await;
    let agent = server.agent().await;
    let sent = || telegram_fields(&telegram.received().pop().unwrap());

    let run = agent.run(outlined(json!({"type": "user-notification"}))).await;
    let progress = async |at: Value| {
        agent.json("session", call("progress", json!({"executionId": run.run(), "at": at}))).await
    };
    let statuses = |progress: &Value| column(progress["blocks"].as_array().unwrap(), "status");
    let first = progress(Value::Null).await;
    assert_eq!(statuses(&first), json!(["current", "pending", "pending"]));
    assert_eq!((&first["title"], &first["facts"][0]["value"]), (&Value::Null, &json!("3")));

    let working = agent.answer(&run, text("login")).await;
    assert_eq!(sent()["text"], "Started\n\nPlan: 1 of 3 done\n→ Write *it*");
    let now = progress(Value::Null).await;
    assert_eq!(statuses(&now), json!(["done", "current", "pending"]));
    assert_eq!(
        (&now["title"], &now["blocks"][0]["outcome"]),
        (&json!("Fix login"), &json!("login"))
    );
    assert_eq!(now["blocks"][1]["label"], "Working on login");
    assert_eq!(now["blocks"][1]["list"]["current"], "Write *it*");
    agent.answer(&working, text("done")).await;
    assert_eq!(statuses(&progress(Value::Null).await), json!(["done", "done", "done"]));
    assert_eq!(statuses(&progress(1.into()).await), statuses(&first));
    assert_eq!(progress(0.into()).await, progress(Value::Null).await);
    let too_early = call("progress", json!({"executionId": run.run(), "at": -1}));
    agent.error("INVALID_INPUT", "session", too_early).await;

    let notify = async |node| agent.answer(&agent.run(outlined(node)).await, text("<вход>")).await;
    notify(json!({"type": "user-notification", "planList": "none"})).await;
    assert_eq!(sent()["text"], "Started");
    notify(json!({"type": "user-notification", "planList": "full", "format": "markdown"})).await;
    assert_eq!(sent()["text"], "Started\n\nPlan: 1 of 3 done\n✓ Read\n→ Write *it*\n○ Check");
    for kind in ["user-notification", "telegram-notification"] {
        notify(json!({"type": kind, "attachProgressImage": true})).await;
        let picture = &sent()["document"];
        assert_contains(picture["head"].as_str().unwrap(), &["progress.svg"]);
        assert_contains(
            picture["content"].as_str().unwrap(),
            &["Fix &lt;вход&gt;", "Act (1 of 3)"],
        );
    }

    // It is long enough for the picture to cut it, after which no pattern would know it.
    let answer = text(&format!("the login that fails with ghp_{}", "a1B2".repeat(9)));
    let drawing = outlined(json!({"type": "user-notification", "attachProgressImage": true}));
    agent.answer(&agent.run(drawing).await, answer).await;
    let picture = sent()["document"]["content"].to_string();
    assert!(picture.contains("fails with [REDACTED:") && !picture.contains("ghp_"), "{picture}");
}

#[tokio::test]
async fn an_agent_gets_the_outline_first_and_then_one_line() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let workflow = agent.create(outlined(json!({"type": "user-notification"}))).await;
    let first = agent.start_with(&workflow, json!({"skipNotificationCheck": true})).await;
    let outline = "\n\nOutline: Think > Act > Finish\n";
    assert_contains(&first.0, &[&format!("{outline}Stage 1 of 3: Think\n\n")]);
    let (second, stage) =
        (agent.answer(&first, text("it")).await, "Stage 2 of 3: Act, item 2 of 3");
    assert!(second.0.contains(stage) && !second.0.contains("Outline"), "{}", second.0);
    assert_eq!(agent.answer(&first, text("it")).await.0, second.0);
    assert_contains(&agent.current_step(&second).await.0, &[&format!("{outline}{stage}")]);
    let over_rest = agent.http.get(&format!("/api/v1/runs/{}/step", first.run())).await.json();
    let expected = json!({"number": 2, "of": 3, "label": "Act", "items": {"done": 1, "of": 3}});
    assert_eq!(over_rest["step"]["stage"], expected);
    assert!(!agent.answer(&second, text("done")).await.0.contains("Stage"));
}

#[tokio::test]
async fn a_runs_picture_is_behind_a_short_lived_url_and_has_no_secret() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let workflow = agent.create(outlined(json!({"type": "user-notification"}))).await;
    let run = agent.start_with(&workflow, json!({"skipNotificationCheck": true})).await;
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    agent.answer(&run, text(&format!("<b> {secret}"))).await;
    let asked = |run: &str| call("progress-image-token", json!({"executionId": run}));
    let issued = agent.json("session", asked(run.run())).await;
    let path = issued["downloadUrl"].as_str().unwrap().strip_prefix(&server.url).unwrap();
    let anybody = server.http("");
    for _ in 0..2 {
        let picture = anybody.get(path).await;
        assert_eq!(picture.header("content-type"), "image/svg+xml");
        assert_contains(&picture.text, &["Working on &lt;b&gt; [REDACTED", "(1 of 3)"]);
        assert!(!picture.text.contains("a1B2"));
    }
    agent.stop(&run).await;
    let stopped = agent.json("session", asked(run.run())).await;
    let stopped = stopped["downloadUrl"].as_str().unwrap().strip_prefix(&server.url).unwrap();
    let stopped = anybody.get(stopped).await.text;
    assert!(stopped.contains(">Stopped: Fix") && !stopped.contains('✓'), "{stopped}");
    server.sql("update tickets set expires_at = expires_at - interval '5 minutes'").await;
    assert_eq!(anybody.get(path).await.status, 404);

    let colleague = server.colleague("second", "admin").await;
    colleague.error("EXECUTION_NOT_FOUND", "session", asked(run.run())).await;
    let plain = agent.run(workflows::echo()).await;
    assert_contains(
        &agent.error("NOT_FOUND", "session", asked(plain.run())).await,
        &["no `progress`"],
    );
}
