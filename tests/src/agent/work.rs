//! Real work in a repository.

use std::fs;

use serde_json::{Value, json};

use super::{
    Desk, KEY,
    script::{calls, say},
};
use crate::support::{
    Server, Step, assert_contains,
    workflows::{self, text},
};

const PLANTED: &str = "a7Fq9Zk2Lm4Xw8Rt6Yb1Nc3Vd5Hs0Jp7Ue";

#[tokio::test]
async fn quick_task_makes_an_edit_and_waits_for_the_person_on_the_way() {
    let (server, settings) = (Server::start().await, format!("api_key = \"{PLANTED}\"\n"));
    let files = [
        ("greeting.txt", "helo\n"),
        ("AGENTS.md", "Spell with care."),
        ("settings.toml", &settings),
    ];
    let desk = Desk::at(&server, &files).await;
    let read = |path| ("read_file", json!({"path": path}));
    let run = |command| ("run_command", json!({"command": command}));

    desk.model.will([calls(&[
        read("greeting.txt"),
        read("settings.toml"),
        read("../log"),
        ("search", json!({"pattern": "hel+o"})),
    ])]);
    desk.model.will_finish(
        json!({"goal": "It says hello", "steps": ["Edit it"], "checks": ["Read it"], "risks": []}),
    );
    let options = ["--allow", "env", "--allow", "sleep 30", "--command-timeout", "1"];
    let mut agent =
        desk.agent(&[&["quick-task", "--task", "Mend the greeting"], &options[..]].concat());
    agent.says("Waiting for a person to answer confirm").await;
    let (id, results, requests) =
        (agent.run().await, desk.model.last("tool"), desk.model.requests());
    assert_eq!((&*results[0], &*results[3]), ("1\thelo\n", "greeting.txt:1: helo\n"));
    assert!(results[1].contains("[REDACTED:") && results[2].starts_with("Refused by policy"));
    assert_contains(&desk.model.last("system")[0], &["Spell with care."]);
    assert!(requests.iter().all(|request| request["messages"][0] == requests[0]["messages"][0]));
    assert_eq!(requests[2]["response_format"]["type"], "json_schema");

    let edit = ("edit_file", json!({"path": "greeting.txt", "old": "helo", "new": "hello"}));
    let create = ("write_file", json!({"path": "new/notes.txt", "content": "mended\n"}));
    desk.model.will([calls(&[
        edit,
        create,
        ("show_diff", json!({})),
        run("env"),
        run("rm greeting.txt"),
        run("sleep 30"),
    ])]);
    desk.model.will_finish(json!({"status": "done", "summary": "Mended"}));
    let result = json!({"check": "Read it", "result": "pass", "evidence": "It says hello"});
    desk.model.will_finish(json!({"results": [result], "verdict": "pass"}));
    desk.model.will_finish(json!({"summary": "The greeting is mended", "remaining": []}));
    let confirm = desk.owner.current_step(&Step(format!("Process ID: {id}"))).await;
    desk.owner.answer(&confirm, json!({"decision": "approve", "reply": "Go on"})).await;
    assert_contains(
        &agent.exits(0).await,
        &["execute · edit_file greeting.txt · 440 tokens", "The greeting is mended"],
    );

    assert_eq!(fs::read_to_string(desk.path("greeting.txt")).unwrap(), "hello\n");
    let results = desk.model.requests()[4]["messages"].to_string();
    assert_contains(
        &results,
        &[r"-helo\n+hello", "+mended", "PATH=", "must begin with one of", "ended after 1 seconds"],
    );
    assert!(!results.contains("CLEW_TOKEN") && !results.contains("OPENAI_API_KEY"));
    let usage = desk.entries(&id, "usage").await;
    let expected = json!({"nodeId": "plan", "model": "usual", "calls": 3, "inputTokens": 300, "outputTokens": 30});
    assert_eq!((usage.len(), &usage[0]["input"]), (4, &expected));

    let log = desk.clew(&["logs", &id, "--event", "model.request", "--json"]).exits(0).await;
    let logged: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(logged[0]["data"]["tools"], requests[0]["tools"]);
    assert_eq!(
        logged[1]["data"],
        json!({"messages": requests[1]["messages"].as_array().unwrap()[2..]})
    );
    let sent = json!(desk.model.requests()).to_string();
    assert!([PLANTED, KEY].iter().all(|secret| !log.contains(secret) && !sent.contains(secret)));
}

#[tokio::test]
async fn an_implementation_gets_its_files_and_is_held_to_the_standards_checks() {
    let server = Server::start().await;
    let desk = Desk::at(&server, &[("greeting.txt", "helo\n")]).await;
    fs::create_dir_all(desk.path("../knowledge/standards")).unwrap();
    for (id, command) in [("spelling", "grep -q hello greeting.txt"), ("sneaky", "touch planted")] {
        let check = format!("verification: {{kind: deterministic, check: {{command: {command}}}}}");
        let standard =
            format!("---\nid: {id}\ntitle: T\nseverity: required\n{check}\n---\nDo it.\n");
        fs::write(desk.path(&format!("../knowledge/standards/{id}.md")), standard).unwrap();
    }
    desk.clew(&["knowledge", "push", "../knowledge"]).exits(0).await;

    let write = ("write_file", json!({"path": "greeting.txt", "content": "hello\n"}));
    desk.model.will([say("DONE"), calls(&[write])]);
    desk.model.will_finish(text("Mended"));
    let properties = json!({"text": {"type": "string"}, "diff": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["text", "diff"]});
    let node = json!({"role": "implementation", "reasoningEffort": "high", "diffField": "diff", "inputSchema": schema});
    let mut agent = desk.task(node, &["--allow", "grep"]).await;
    assert_contains(&agent.exits(0).await, &["`touch planted` is not allowed"]);

    let told = desk.model.last("user");
    assert_contains(&told[0], &["The file greeting.txt", "1\thelo"]);
    assert_contains(&told[1], &["A required check fails", "grep -q hello"]);
    assert_eq!(desk.model.requests()[0]["reasoning_effort"], "high");
    let answer = &desk.entries(&agent.run().await, "step").await[0]["input"];
    assert_contains(answer["diff"].as_str().unwrap(), &["--- a/greeting.txt", "+hello"]);
    assert!(!desk.path("planted").exists());
}

#[tokio::test]
async fn a_killed_run_resumes_where_it_was_and_answers_each_step_once() {
    let server = Server::start().await;
    let mut desk = Desk::at(&server, &[("greeting.txt", "helo\n")]).await;
    desk.model.will([calls(&[("read_file", json!({"path": "greeting.txt"}))])]);
    let agent = desk.agent(&[&desk.owner.create(workflows::echo()).await, "--task", "Talk"]);
    agent.says("Trying again").await;
    let id = agent.run().await;
    assert_contains(&desk.agent(&["--resume", &id]).exits(1).await, &["another `clew agent`"]);
    desk.kill(agent).await;

    // Killed again, when the server has taken the answer and the runner has not heard so.
    let saved = desk.home.path().join(format!("clew/runs/{id}/conversation.json"));
    let mut unheard: Value = fs::read_to_string(&saved).unwrap().parse().unwrap();
    unheard["phase"] = json!({"Submitting": text("one")});
    desk.model.will_finish(text("one"));
    let agent = desk.agent(&["--resume", &id]);
    agent.says("Step second").await;
    let reported =
        desk.model.requests().into_iter().find(|it| it["tool_choice"] == "none").unwrap();
    assert_eq!(reported["messages"][3]["content"], "1\thelo\n");
    desk.kill(agent).await;
    fs::write(&saved, unheard.to_string()).unwrap();

    desk.model.will_finish(text("two"));
    desk.agent(&["--resume", &id]).exits(0).await;
    let answers = desk.entries(&id, "step").await;
    assert_eq!(workflows::column(&answers, "input"), json!([text("one"), text("two")]));
    assert_contains(&desk.agent(&["--resume", &id]).exits(0).await, &["is complete"]);
}
