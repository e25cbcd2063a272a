//! Lists of runs: their orders, and how much they read.

use serde_json::{Value, json};

use crate::support::{
    Agent, Server, call,
    workflows::{column, counter, text},
};

async fn page(agent: &Agent, arguments: Value) -> Value {
    agent.json("session", call("executions", arguments)).await
}

#[tokio::test]
async fn live_and_ended_runs_are_paged_as_one_list_in_every_order() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let workflow = agent.create(counter()).await;
    let mut runs = Vec::new();
    for _ in 0..5 {
        runs.push(agent.start(&workflow).await);
    }
    agent.stop(&runs[3]).await;
    agent.answer(&runs[0], text("later")).await;
    agent.stop(&runs[1]).await;
    agent.answer(&runs[2], text("latest")).await;

    for (sort, mut order) in [("createdAt", [0, 1, 2, 3, 4]), ("updatedAt", [4, 3, 0, 1, 2])] {
        for direction in ["asc", "desc"] {
            for (offset, places) in (0..).step_by(2).zip(order.chunks(2)) {
                let status = ["running", "completed"];
                let asked = json!({"status": status, "sort": sort, "sortOrder": direction, "limit": 2, "offset": offset});
                let page = page(&agent, asked).await;
                let expected: Value = places.iter().map(|&place| runs[place].run()).collect();
                let listed = column(page["executions"].as_array().unwrap(), "executionId");
                assert_eq!(listed, expected, "{sort} {direction} from {offset}");
                assert_eq!((&page["total"], &page["hasMore"]), (&json!(5), &json!(offset < 4)));
            }
            order.reverse();
        }
    }
    let newest_first: Value = runs.iter().rev().map(|step| step.run()).collect();
    assert_eq!(
        column(&agent.http.items("/api/v1/runs?limit=2").await, "executionId"),
        newest_first
    );
}

#[tokio::test]
async fn a_list_reads_its_page_and_not_the_runs_behind_it() {
    let server = Server::start().await;
    let agent = server.agent().await;
    agent.stop(&agent.run(counter()).await).await;
    server
        .sql(
            "insert into executions (
                 tenant_id, id, user_id, workflow_id, version_id, start_attempt_id, row_version,
                 revision, state, error_count, completed_at)
             select tenant_id, gen_random_uuid(), user_id, workflow_id, version_id,
                    gen_random_uuid(), 1, 1, state, 0, now()
             from executions, generate_series(1, 20000)",
        )
        .await;
    server.sql("vacuum analyze executions").await;
    // Weighing a tenant reads all of its rows.
    server.sql("create or replace function measure_tenant() returns void language sql as ''").await;
    let before = server.rows_read("executions").await;

    assert_eq!(
        agent.http.get("/api/v1/runs?limit=20").await.json()["items"][19]["status"],
        "completed"
    );
    for sort in ["createdAt", "updatedAt"] {
        let page = page(&agent, json!({"status": ["running", "completed"], "sort": sort})).await;
        assert_eq!((&page["total"], &page["returnedCount"]), (&json!(1_000), &json!(20)));
    }
    let read = server.rows_read("executions").await - before;
    assert!((60..200).contains(&read), "{read} rows were read for three pages of 20");
}
