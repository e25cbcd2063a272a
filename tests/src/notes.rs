//! Note nodes and the `notes` tool, over the real store.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::{
    effects::with_channel,
    support::{
        Agent, Server, assert_contains, call,
        workflows::{self, ask, column, text},
    },
};

/// Saves its answer as the note `Daily_log`, then shows the version that it made.
fn writer() -> Value {
    let save = json!({
        "id": "save", "type": "write-note", "key": "Daily_log", "source": "{{first.text}}",
        "tags": ["день"], "connections": {"default": "saved"},
    });
    let saved = ask("saved", "{{save.writeNoteResults[0].version}}", "end");
    workflows::of("Writer", &[ask("first", "Write", "save"), save, saved])
}

fn reader(filter: Value) -> Value {
    let find = json!({"id": "find", "type": "read-note", "outputVariable": "hits", "filter": filter, "connections": {"default": "show"}});
    workflows::of("Reader", &[find, ask("show", "{{find.hits.length}} {{note:Daily_log}}", "end")])
}

#[tokio::test]
async fn a_note_outlives_its_run_and_belongs_to_one_person() {
    let server = Server::start().await;
    let agent = server.agent().await;
    agent.answer(&agent.run(writer()).await, text("$& {{userId}} \0")).await;

    let searches = [
        (json!({"tag": "день", "keySearch": "daily_"}), 1),
        (json!({"keySearch": "da_ly"}), 0),
        (json!({"tag": "День"}), 0),
    ];
    for (filter, hits) in searches {
        assert_eq!(agent.run(reader(filter)).await.task(), format!("{hits} $& {{{{userId}}}} \0"));
    }
    for other in [server.tenant("other").await, server.colleague("second", "member").await] {
        assert_eq!(other.run(reader(json!({}))).await.task(), "0 [NOTE NOT FOUND: Daily_log]");
    }
}

#[tokio::test]
async fn concurrent_runs_each_make_their_own_version_of_a_note() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let workflow = agent.create(writer()).await;
    let steps = join_all((0..16).map(|_| agent.start(&workflow))).await;

    let saved = join_all(steps.iter().map(|step| agent.answer(step, text("entry")))).await;
    let mut versions: Vec<u32> = saved.iter().map(|step| step.task().parse().unwrap()).collect();
    versions.sort();
    assert_eq!(versions, (1..=16).collect::<Vec<_>>());
}

/// In one step: reads the note `tally`, saves it with its answer added, and goes to `next`.
fn appender(next: &str, more: &[Value]) -> Value {
    let read = json!({
        "id": "read", "type": "read-note", "outputVariable": "found", "singleMode": true,
        "filter": {"keySearch": "tally"}, "connections": {"default": "save"},
    });
    let save = json!({
        "id": "save", "type": "write-note", "key": "tally",
        "source": "{{read.found.value}}{{first.text}}", "connections": {"default": next},
    });
    workflows::of("Appender", &[&[ask("first", "Write", "read"), read, save], more].concat())
}

#[tokio::test]
async fn concurrent_runs_that_read_a_note_and_write_it_back_lose_no_update() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let agents = [agent.clone(), agent.at(&replica.url)];
    notes(&agent, "save", json!({"key": "tally", "value": ">"})).await;
    let workflow = agent.create(appender("end", &[])).await;
    let steps = join_all((0..80).map(|_| agent.start(&workflow))).await;

    let calls = steps.iter().zip(agents.iter().cycle());
    join_all(calls.map(|(step, agent)| agent.answer(step, text("x")))).await;
    let tally = notes(&agent, "get", json!({"key": "tally"})).await;
    assert_eq!(tally["value"], format!(">{}", "x".repeat(80)));
}

#[tokio::test]
async fn a_note_that_changes_while_a_step_notifies_is_read_again_and_nothing_is_sent_twice() {
    let (_server, agent, receiver) = with_channel(&[]).await;
    let tell = json!({"id": "tell", "type": "user-notification", "message": "Saved", "connections": {"default": "end"}});
    let step = agent.run(appender("tell", &[tell])).await;
    notes(&agent, "save", json!({"key": "tally", "value": "old"})).await;

    receiver.hold();
    let meanwhile = async {
        receiver.wait_for(1).await;
        // It is at the same version as before, and is another note.
        notes(&agent, "delete", json!({"key": "tally"})).await;
        notes(&agent, "save", json!({"key": "tally", "value": "new"})).await;
        receiver.release();
    };
    let (done, ()) = tokio::join!(agent.answer(&step, text("+")), meanwhile);
    assert_contains(&done.0, &["Status: delivered"]);
    assert_eq!(notes(&agent, "get", json!({"key": "tally"})).await["value"], "new+");
    assert_eq!(receiver.received().len(), 1);
}

async fn notes(agent: &Agent, action: &str, arguments: Value) -> Value {
    agent.json("notes", call(action, arguments)).await
}

#[tokio::test]
async fn the_tool_keeps_the_same_notes_with_their_versions() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let key = json!({"key": "Daily_log"});
    agent.answer(&agent.run(writer()).await, text("from a run")).await;
    let long = "я".repeat(300);
    let saved = notes(&agent, "save", json!({"key": "Daily_log", "value": long})).await;
    assert_eq!((&saved["version"], &saved["created"]), (&json!(2), &json!(false)));
    assert_eq!(agent.run(reader(json!({"tag": "день"}))).await.task(), format!("1 {long}"));
    let plan = json!({"key": "plan", "value": {"steps": 2}, "tags": ["work", "день"]});
    assert_eq!(notes(&agent, "save", plan).await["created"], true);
    assert_eq!(notes(&agent, "get", json!({"key": "plan"})).await["value"], r#"{"steps":2}"#);

    let listed = notes(&agent, "list", json!({})).await;
    assert_eq!((&listed["total"], &listed["allTags"]), (&json!(2), &json!(["день", "work"])));
    assert_eq!(listed["notes"][1]["preview"], format!("{}…", "я".repeat(100)));
    assert_eq!(
        (&listed["notes"][1]["size"], &listed["notes"][1]["id"]),
        (&json!(600), &saved["id"])
    );
    for (filter, keys) in [
        (json!({"tag": "work"}), json!(["plan"])),
        (json!({"keySearch": "LY_"}), json!(["Daily_log"])),
        (json!({"limit": 1, "offset": 1}), json!(["Daily_log"])),
    ] {
        let page = notes(&agent, "list", filter).await;
        assert_eq!(column(page["notes"].as_array().unwrap(), "key"), keys);
    }
    let history = notes(&agent, "history", key.clone()).await;
    assert_eq!(column(history.as_array().unwrap(), "size"), json!([600, 10]));
    let first = notes(&agent, "get", json!({"key": "Daily_log", "version": 1})).await;
    assert_eq!(first["value"], "from a run");
    assert_eq!(
        notes(&agent, "stats", json!({})).await,
        json!({"totalNotes": 2, "totalSize": 611, "limit": 1 << 20, "usedPercent": 0.06})
    );

    let colleague = server.colleague("second", "admin").await;
    for action in ["get", "history", "delete"] {
        colleague.error("NOT_FOUND", "notes", call(action, key.clone())).await;
    }
    assert_eq!(
        notes(&agent, "delete", key.clone()).await,
        json!({"deleted": true, "key": "Daily_log"})
    );
    agent.error("NOT_FOUND", "notes", call("history", key)).await;
    let changes = "select count(*) from audit_events where kind like 'note:%' and outcome = 'ok'";
    assert_eq!(server.number(changes).await, 3);

    for bad in [
        json!({"key": "a b", "value": ""}),
        json!({"key": "a", "value": "x".repeat(102_401)}),
        json!({"key": "a", "value": "", "tags": vec!["t"; 11]}),
    ] {
        agent.error("INVALID_INPUT", "notes", call("save", bad)).await;
    }
    let full = |n| call("save", json!({"key": format!("full-{n}"), "value": "x".repeat(102_400)}));
    let saves = join_all((0..12).map(|n| agent.try_call("notes", full(n)))).await;
    let refusals: Vec<_> = saves.into_iter().filter_map(|save| save.unwrap().err()).collect();
    assert_eq!(refusals.len(), 2);
    assert_contains(&refusals[0], &["LIMIT_EXCEEDED", "1048576"]);
}

#[tokio::test]
async fn a_damaged_note_or_playbook_does_not_hold_a_run_up() {
    let server = Server::start().await;
    let agent = server.agent().await;
    notes(&agent, "save", json!({"key": "Daily_log", "value": "x"})).await;
    agent.json("manage", call("save-playbook", json!({"name": "style", "content": "x"}))).await;
    let show = ask("show", "{{note:Daily_log}} {{playbook:style}}", "show");
    let workflow = agent.create(workflows::of("Show", &[show])).await;
    let step = agent.start(&workflow).await;

    server.sql(r"update notes set value = '\xff'; update playbooks set content = '\xff'").await;
    let step = agent.answer(&step, text("")).await;
    assert_eq!(step.task(), "[NOTE ERROR: Daily_log] x");
    let by_task = workflows::of("By task", &[ask("show", "{{playbook:{{task}}}}", "show")]);
    let late = agent.start_with(&agent.create(by_task).await, json!({"task": "style"})).await;
    assert_eq!(late.task(), "[PLAYBOOK ERROR: style]");
    for run in [&step, &late] {
        assert_eq!(agent.context(run).await["errorCount"], 1);
    }
    let saving = agent.answer(&agent.run(writer()).await, text("new")).await;
    assert_contains(saving.task(), &["is damaged. Delete it."]);
    notes(&agent, "delete", json!({"key": "Daily_log"})).await;
    assert_eq!(agent.answer(&saving, json!({})).await.task(), "1");
}
