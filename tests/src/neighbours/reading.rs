//! A call reads and writes what it needs, whatever else its tenant has, and with no statistics.

use serde_json::json;

use crate::support::{
    Server, call,
    workflows::{column, counter, text},
};

/// Its worker reads nothing meanwhile, and PostgreSQL analyzes nothing.
async fn undisturbed() -> Server {
    let server = Server::with(&[("CLEW_AUDIT_SEAL_SECONDS", "3600")]).await;
    server.sql("alter system set autovacuum = off").await;
    server.sql("select pg_reload_conf()").await;
    server.sql("create or replace function measure_tenant() returns void language sql as ''").await;
    server
}

#[tokio::test]
async fn a_list_of_notes_reads_its_page_and_not_the_notes_behind_it() {
    let server = undisturbed().await;
    let agent = server.agent().await;
    let notes = async |action, arguments| agent.json("notes", call(action, arguments)).await;
    notes("save", json!({"key": "first", "value": "12345", "tags": ["all", "all"]})).await;
    server
        .sql(
            "insert into notes (tenant_id, user_id, key, version, value, tags)
             select tenant_id, user_id, 'n' || n, 1, 'x',
                    array['all', convert_to('own' || n, 'UTF8')]
             from notes, generate_series(1, 18000) n",
        )
        .await;
    let before = server.rows_read("note%").await;

    let listed = notes("list", json!({"limit": 20})).await;
    assert_eq!((&listed["total"], &listed["allTags"][0]), (&json!(18_001), &json!("all")));
    assert_eq!(listed["allTags"].as_array().unwrap().len(), 200);
    assert_eq!(notes("list", json!({"limit": 20, "tag": "all"})).await["total"], 18_001);
    let page = agent.http.get("/api/v1/notes?limit=2").await.json();
    assert_eq!(column(page["items"].as_array().unwrap(), "key"), json!(["first", "n1"]));
    assert_eq!(notes("stats", json!({})).await["totalSize"], 18_005);
    let read = server.rows_read("note%").await - before;
    assert!((40..800).contains(&read), "{read} rows were read for three pages and their tags");

    let before = server.rows_read("note%").await;
    notes("save", json!({"key": "n1", "value": "abc", "tags": ["own2"]})).await;
    notes("delete", json!({"key": "first"})).await;
    assert_eq!(notes("get", json!({"key": "n9999"})).await["value"], "x");
    let read = server.rows_read("note%").await - before;
    assert!((3..100).contains(&read), "{read} rows were read to save, delete and get a note");
    for (tag, total) in [("all", 17_999), ("own1", 0), ("own2", 2)] {
        assert_eq!(notes("list", json!({"tag": tag})).await["total"], total, "{tag}");
    }
    let tags = &notes("list", json!({"keySearch": "n1800"})).await["allTags"];
    assert_eq!(tags.as_array().unwrap()[..3], ["all", "own2", "own10"]);
    let stats = notes("stats", json!({})).await;
    assert_eq!([&stats["totalNotes"], &stats["totalSize"]], [18_000, 18_002]);

    // The last page says that it is the last, though more notes match before it.
    let keys = column(&agent.http.items("/api/v1/notes?limit=1&tag=own2").await, "key");
    assert_eq!(keys, json!(["n1", "n2"]));
}

#[tokio::test]
async fn a_list_of_runs_counts_only_a_thousand_ahead() {
    let server = undisturbed().await;
    let agent = server.agent().await;
    let run = agent.run(counter()).await;
    server
        .sql(&format!(
            "insert into executions (
                 tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, row_version,
                 revision, state, error_count, completed_at)
             select tenant_id, gen_random_uuid(), user_id, workflow_id, version_id, gen_random_uuid(),
                    1, 1, state, 0, now()
             from executions, generate_series(1, 20000) where id = '{}';
             analyze executions",
            run.run()
        ))
        .await;
    let list = async |offset: u32| {
        let query = json!({"status": ["completed"], "offset": offset});
        let page = agent.json("session", call("executions", query)).await;
        json!([page["total"], page["totalIsCapped"], page["nextOffset"]])
    };
    let before = server.rows_read("executions").await;
    assert_eq!(list(0).await, json!([1_000, true, 20]));
    let read = server.rows_read("executions").await - before;
    assert!(read < 1_200, "{read} rows");
    assert_eq!(list(18_999).await, json!([19_999, true, 19_019]));
    assert_eq!(list(19_000).await, json!([20_000, null, 19_020]));
}

#[tokio::test]
async fn the_last_page_of_a_long_history_reads_each_row_a_few_times() {
    let server = undisturbed().await;
    let agent = server.agent().await;
    let step = agent.answer(&agent.run(counter()).await, text("a")).await;
    server
        .sql(
            "insert into history (
                 tenant_id, execution_id, sequence, user_id, credential_id, kind, outcome, node_id,
                 presented_in, input, path, receipt, directive_start, directive_end)
             select tenant_id, execution_id, n, user_id, credential_id, kind, outcome, node_id,
                    n - 1, input, path, receipt, directive_start, directive_end
             from history, generate_series(3, 4000) n where sequence = 2;
             update executions set row_version = 4000",
        )
        .await;
    let before = server.rows_read("history%").await;

    let last = json!({"executionId": step.run(), "offset": 3_980, "limit": 20});
    let page = agent.json("session", call("history", last)).await;
    assert_eq!((&page["total"], &page["hasMore"]), (&json!(4_000), &json!(false)));
    assert_eq!(
        [&page["entries"][19]["sequence"], &page["entries"][19]["directive"]],
        [&json!(4_000), &json!("1")]
    );
    let read = server.rows_read("history%").await - before;
    // Once to skip to the page, once for the total, and the last 200 for news.
    assert!((4_000..8_400).contains(&read), "{read} rows were read");
}

#[tokio::test]
async fn a_dry_run_or_a_refused_push_of_knowledge_writes_nothing() {
    let server = undisturbed().await;
    let agent = server.agent().await;
    let push = async |place: &str, count: usize, dry_run: bool| {
        let file =
            |n| json!({"path": format!("docs/d{n}.md"), "text": format!("# Page {n}\n\nText.")});
        let body = json!({"files": (0..count).map(file).collect::<Vec<_>>(), "dryRun": dry_run});
        agent.http.post(&format!("/api/v1/knowledge?{place}"), body).await
    };
    let planned = push("", 3, true).await.json();
    assert_eq!(column(planned["items"].as_array().unwrap(), "change"), json!(vec!["added"; 3]));
    for dry_run in [true, false] {
        let refused = push("personal=true", 101, dry_run).await;
        assert!(refused.text.contains("limit of 100 items"), "{}", refused.text);
    }
    assert_eq!(server.number("select pg_relation_size('knowledge')").await, 0);
    assert_eq!(push("personal=true", 100, false).await.status, 200);
}
