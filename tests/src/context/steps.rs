use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{about, brief, push, read, task};
use crate::support::{
    Server, Step, assert_contains, call,
    workflows::{self, text},
};

const SKILL: &str =
    "---\nname: ship\ndescription: How we ship\nmetadata: {clew/stacks: rust}\n---\nShip small.";
const STANDARD: &str =
    "---\nseverity: required\nverification: {check: {mustNot: dbg!}}\n---\nNo debugging.";

fn build_and_review() -> Value {
    let review = json!({
        "role": "review",
        "outcomes": ["fix"],
        "inputs": [{"from": "build"}],
        "connections": {"success": "end", "fix": "build"},
    });
    let build = json!({"role": "implementation", "diffField": "text", "models": ["big", "small"]});
    workflows::of("Build", &[task("build", "review", build), task("review", "end", review)])
}

fn diff(line: &str) -> Value {
    text(&format!("--- a/a.rs\n+++ b/a.rs\n@@ -1 +1 @@\n+{line}\n"))
}

#[tokio::test]
async fn a_run_keeps_its_knowledge_and_its_brief_and_records_what_it_was_given() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("completion.md"), "The operator's way.").unwrap();
    fs::write(folder.path().join("protocol.md"), "Broken, since it would replace.").unwrap();
    let server = Server::with(&[("CLEW_PROMPTS_DIR", folder.path().to_str().unwrap())]).await;
    let (agent, replica) = (server.tenant("acme").await, server.replica().await);
    let plain = agent.create(workflows::echo()).await;
    let bare = agent.start(&plain).await;
    assert!(!bare.0.contains("## "), "{}", bare.0);

    let long = format!("# Guide\n{}THE END", "Every word counts. ".repeat(3_000));
    let files = [
        ("skills/ship/SKILL.md", SKILL),
        ("skills/ship/scripts/go.sh", "echo go"),
        ("standards/quiet.md", STANDARD),
        ("docs/guide.md", &long),
        ("prompts/identity.md", "You are Acme's."),
    ];
    push(&agent, "", &files).await;
    push(&agent, "project=shop", &[("roles/review.md", "Review the shop's way.")]).await;
    let instructions = agent.call("help", json!({"topic": "system-prompt"})).await;
    assert_contains(&instructions, &["Clew leads you", "You are Acme's.", "Rules for every step"]);
    assert_contains(&server.output(), &["protocol.md", "passed over"]);
    assert!(!agent.answer(&bare, text("Still plain")).await.0.contains("## "));

    let workflow = agent.create(build_and_review()).await;
    let start = json!({
        "project": "shop",
        "agent": {"model": "gemini-3", "platform": "ci"},
        "systemMessage": "Mind the cache.",
        "contextFiles": [{"path": "AGENTS.md", "text": "Run make."}],
    });
    let first = agent.start_with(&workflow, start).await;
    assert!(first.0.len() <= 48_000);
    assert_contains(
        brief(&first),
        &["The operator's way.", "absolute paths", "acme", "Run make.", "Mind the cache."],
    );
    assert_contains(
        &first.0,
        &["No debugging.", "Ship small.", "scripts/go.sh", "[Cut. Read on from offset"],
    );

    // The work goes back by the server's check, and then by the review's outcome.
    let again = agent.answer(&first, diff("dbg!(x)")).await;
    assert_contains(
        &again.0,
        &["Do build", "standard:quiet@1: a.rs:1 matches", "Revise it", "artifact:build@1"],
    );
    assert!(!again.0.contains("What comes first"));
    let review = agent.answer(&again, diff("clean()")).await;
    assert_contains(&review.0, &["Review the shop's way.", "artifact:build@2", "clean()"]);
    assert_contains(&read(&agent, &review, "artifact:build@1").await, &["dbg!(x)"]);

    // Knowledge and memory change. The run, on any replica, has what it started with.
    push(
        &agent,
        "",
        &[
            ("skills/ship/SKILL.md", &SKILL.replace("small", "big")),
            ("prompts/completion.md", "New"),
        ],
    )
    .await;
    let fact = json!({"operations": [{"op": "add", "text": "Builds are slow"}]});
    agent.call("context", about(&review, "memory", fact)).await;
    let elsewhere = agent.at(&replica.url);
    assert_eq!(elsewhere.answer(&again, diff("clean()")).await, review);
    assert_eq!(brief(&elsewhere.current_step(&review).await), brief(&first));
    assert_contains(&read(&elsewhere, &review, "skill:ship@1/scripts/go.sh").await, &["echo go"]);
    agent
        .error("NOT_FOUND", "context", about(&review, "read", json!({"ref": "skill:ship@2"})))
        .await;
    let last_page = json!({"ref": "doc:guide@1", "offset": 50_000});
    for expected in ["THE END", "You have read this page", "THE END"] {
        assert_contains(
            &agent.call("context", about(&review, "read", last_page.clone())).await,
            &[expected],
        );
    }
    let fix = json!({"text": "No", "outcome": "fix", "reasons": [{"kind": "test", "summary": "It lacks one"}]});
    let third = elsewhere.answer(&review, fix).await;
    assert_contains(&third.0, &["test: It lacks one", "clean()", "Ship small.", "Builds are slow"]);
    assert_contains(&agent.start(&workflow).await.0, &["Ship big."]);

    let record = agent.json("context", about(&first, "inspect", json!({"step": 3}))).await;
    assert_eq!(
        (&record["nodeId"], record["reads"].as_array().unwrap().len()),
        (&json!("review"), 5)
    );
    assert_eq!(record["manifest"]["bytes"], review.0.len());
    let blocks = record["manifest"]["blocks"].as_array().unwrap();
    let block = |id: &str| {
        let block = blocks.iter().find(|block| block["id"] == id).unwrap();
        json!([block["source"], block["version"], block["state"]])
    };
    assert_eq!(block("role.review"), json!(["project", 1, "full"]));
    assert_eq!(block("doc:guide@1"), json!(["tenant", 1, "clipped"]));
    assert!(record["text"].is_null() && record["answeredIn"].as_i64() > Some(3));

    // A program gets the same in fields.
    let step = &agent.http.get(&format!("/api/v1/runs/{}/step", third.run())).await.json()["step"];
    let sections = step["sections"].as_array().unwrap();
    let joined: String = sections.iter().map(|section| section["text"].as_str().unwrap()).collect();
    assert_contains(&joined, &[brief(&first), "Builds are slow"]);
    assert_eq!(
        (&step["completionCondition"], &step["inputSchema"]["required"]),
        (&json!("Answered"), &json!(["text"]))
    );
    let advice = &step["advice"];
    assert_eq!(
        json!([advice["maxToolCalls"], advice["reasoningEffort"], advice["models"]]),
        json!([80, null, ["big", "small"]])
    );

    let stale = agent.error("ATTEMPT_CONFLICT", "step", review.answer(text("Late"))).await;
    assert_contains(&stale, &["a step that the run has left"]);
    let mut polled = Vec::new();
    for _ in 0..6 {
        polled.push(agent.current_step(&third).await);
    }
    assert_eq!(polled.iter().filter(|Step(text)| text.contains("retryAfter: 30")).count(), 1);

    let preview =
        call("preview", json!({"workflowId": workflow, "nodeId": "review", "project": "shop"}));
    assert_contains(
        agent.json("context", preview).await["text"].as_str().unwrap(),
        &["Do review", "the shop's way"],
    );
    push(&agent, "", &[("policy.yaml", "prompt: {log: off}")]).await;
    let unlogged = agent.start(&workflow).await;
    assert!(
        agent.json("context", about(&unlogged, "inspect", json!({}))).await["manifest"].is_null()
    );
    assert_eq!(agent.current_step(&unlogged).await, unlogged);
}
