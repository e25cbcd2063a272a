//! What runs have in common is stored once, and leaves with the last run that needs it.

use clew_load::{KnowledgeFile, prose};
use serde_json::{Value, json};

use crate::{
    context::push,
    retention::{age, keep_for},
    support::{
        Agent, Server, Step, assert_contains, eventually, receipts::has_text, workflows::text,
    },
};

const DICTIONARIES: &str = "select count(*) from dictionaries";

/// Two tasks, of which the second is shown the first's answer.
fn workflow(name: &str, role: Option<&str>) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    let mut workflow = json!({
        "metadata": {"name": name, "description": "Asks twice", "version": "1.0.0"},
        "nodes": [
            {"id": "start", "type": "start", "connections": {"default": "first"}},
            {"id": "first", "type": "agent-directive", "directive": format!("{name}: {}", prose(1, 200)),
             "completionCondition": "Done", "inputSchema": schema, "connections": {"success": "second"}},
            {"id": "second", "type": "agent-directive",
             "directive": format!("{} You said: {{{{first.text}}}}. {}", prose(2, 200), prose(3, 200)),
             "completionCondition": "Done", "inputSchema": schema, "connections": {"success": "end"}},
            {"id": "end", "type": "end"},
        ],
    });
    if let Some(role) = role {
        workflow["nodes"][2]["role"] = role.into();
        workflow["nodes"][2]["inputs"] =
            json!([{"from": "first"}, {"from": "first", "mode": "ref"}]);
    }
    workflow
}

/// Returns the second step, once a repeat of the call has given the same bytes.
async fn advance(agent: &Agent, workflow: &str, said: &str) -> Step {
    let first = agent.start(workflow).await;
    let second = agent.answer(&first, text(said)).await;
    assert_contains(&second.0, &[&format!("You said: {said}.")]);
    assert_eq!(agent.answer(&first, text(said)).await.0, second.0);
    second
}

async fn receipt_bytes(server: &Server, step: &Step) -> i64 {
    let query = format!(
        "select sum(length(receipt) + coalesce(length(provenance), 0)) from history
         where execution_id = '{}' and sequence = 2",
        step.run()
    );
    server.number(&query).await
}

#[tokio::test]
async fn runs_share_their_tasks_and_their_knowledge_and_nothing_of_their_own() {
    let server = Server::start().await;
    let admin = server.tenant("acme").await;
    let plain = admin.create(workflow("Plain", None)).await;
    advance(&admin, &plain, "a private word").await;
    let step = advance(&admin, &plain, "another word").await;
    assert!(step.0.len() > 3_000 && receipt_bytes(&server, &step).await < 150);
    assert_eq!(server.number(DICTIONARIES).await, 2);

    let files: Vec<_> = (0..100).map(KnowledgeFile::numbered).collect();
    let paths: Vec<_> = files.iter().map(KnowledgeFile::path).collect();
    let files: Vec<_> = paths.iter().zip(&files).map(|(path, it)| (&**path, &*it.text)).collect();
    push(&admin, "", &files).await;
    let guided = admin.create(workflow("Guided", Some("implementation"))).await;
    advance(&admin, &guided, "a private word").await;
    let step = advance(&admin, &guided, "a longer word, which leaves less room").await;
    let bytes = receipt_bytes(&server, &step).await;
    assert!(step.0.len() > 45_000 && bytes < 3_000, "{bytes} of {}", step.0.len());

    let dictionaries = server.dictionaries().await;
    assert_eq!(dictionaries.len(), 4);
    assert!(
        !dictionaries
            .iter()
            .any(|it| has_text(it, "private word") || has_text(it, "`artifact:first"))
    );
    let export = server.operate("tenant export acme");
    assert_eq!(export.matches("You said: a private word.").count(), 2);
}

#[tokio::test]
async fn a_step_stores_again_a_dictionary_that_is_lost_or_too_old() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let id = agent.create(workflow("Plain", None)).await;
    advance(&agent, &id, "before").await;
    // As when a backup is restored under an engine that goes on running.
    server.sql("delete from history; delete from executions; delete from dictionaries").await;
    advance(&agent, &id, "after").await;
    assert_eq!((server.number(DICTIONARIES).await, server.receipts().await.len()), (2, 2));

    // As when the engine's machine has slept. Retention would take these from under a new run.
    server.sql("update dictionaries set used_on = used_on - 2").await;
    advance(&agent, &id, "later").await;
    assert_eq!(server.number(DICTIONARIES).await, 4);
}

#[tokio::test]
async fn an_export_has_no_secret_of_a_dictionary_and_goes_on_past_a_damaged_one() {
    let server = Server::start().await;
    let admin = server.tenant("acme").await;
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let reminder = format!("Use the token {secret} for git");
    let setting = json!({"action": "set", "key": "mcp.systemReminder", "value": reminder});
    admin.call("settings", setting).await;
    advance(&admin, &admin.create(workflow("Plain", None)).await, "a word").await;
    assert!(server.dictionaries().await.iter().all(|it| has_text(it, &secret)));
    let damage = "update dictionaries set frame = 'x'
                  where digest = (select dictionary_of(receipt) from history where sequence = 1)";
    server.sql(damage).await;

    let export = server.operate("tenant export acme");
    assert_contains(&export, &["You said: a word.", r#""receipt":{"unreadable":"the dictionary"#]);
    assert!(!export.contains(&secret) && !export.contains("dictionaries"));
}

#[tokio::test]
async fn retention_takes_a_dictionary_with_the_last_run_that_needs_it() {
    let mut server = Server::start().await;
    let admin = server.tenant("acme").await;
    keep_for(&admin, "7").await;
    let [ended, live] =
        [admin.create(workflow("Ended", None)).await, admin.create(workflow("Live", None)).await];
    let last = admin.answer(&advance(&admin, &ended, "a").await, text("b")).await;
    let waiting = admin.start(&live).await;
    age(&server, &last, 20).await;
    // A run's id has its time, so the live one is given an older id.
    let old_id = "first_uuid_at(date_trunc('month', now()) - interval '20 days')";
    let run = waiting.run();
    let backdate = format!(
        "update dictionaries set used_on = current_date - 20;
         update executions set id = {old_id} where id = '{run}';
         update history set execution_id = {old_id} where execution_id = '{run}'"
    );
    server.sql(&backdate).await;
    server.seal("acme").await;

    server.restart_with(&[]).await;
    eventually("one is left", async || (server.number(DICTIONARIES).await == 1).then_some(()))
        .await;
    let receipts = server.receipts().await;
    assert!(receipts.len() == 1 && has_text(&receipts[0].receipt, "Live: "));
}

#[tokio::test]
async fn an_old_partition_is_dropped_once_it_is_empty() {
    let mut server = Server::start().await;
    server.agent().await.run(workflow("Plain", None)).await;
    let make = |month: u8| {
        let (from, to) = (format!("'2020-0{month}-01Z'"), format!("'2020-0{}-01Z'", month + 1));
        format!(
            "create table history_2020_0{month} partition of history
             for values from (first_uuid_at({from})) to (first_uuid_at({to}));"
        )
    };
    let one_row = "
        insert into history (tenant_id, execution_id, sequence, user_id, credential_id, kind, outcome, path)
        select tenant_id, first_uuid_at('2020-01-31 23:59Z'), 1, user_id, credential_id, kind, outcome, path
        from history";
    server.sql(&format!("{}{}{one_row}", make(1), make(2))).await;
    let partitions = "select count(*) from pg_inherits where inhparent = 'history'::regclass";
    let before = server.number(partitions).await;

    server.restart_with(&[]).await;
    let is_dropped = async || (server.number(partitions).await < before).then_some(());
    eventually("the empty one is dropped", is_dropped).await;
    server.sql("set role clew_app; select drop_empty_history_partition()").await;
    // Last month's is empty too, and stays.
    assert_eq!(server.number(partitions).await, before - 1);
    assert_eq!(server.number("select count(*) from history_2020_01").await, 1);
}
