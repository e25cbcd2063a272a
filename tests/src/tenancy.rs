//! The operator suspends, limits, measures, exports and erases tenants.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use crate::support::{
    ALLOW_LOOPBACK, Agent, QUICK_WORKER, Receiver, Server, assert_contains, eventually,
    workflows::{column, counter, echo, text},
};

#[tokio::test]
async fn a_suspended_tenant_makes_no_calls_and_gets_no_deliveries_until_it_is_resumed() {
    let mut server = Server::with(&[ALLOW_LOOPBACK]).await;
    let receiver = Receiver::start().await;
    let created = server.operate_json("tenant create acme --owner lead@example.com");
    let acme = Agent::connect(server.http(created["token"].as_str().unwrap())).await;
    let other = server.tenant("other").await;
    for (agent, path) in [(&acme, "acme"), (&other, "other")] {
        agent
            .http
            .post("/api/v1/webhooks", json!({"url": format!("{}/{path}", receiver.url)}))
            .await;
    }

    for slug in ["acme", "acme", "default"] {
        assert_eq!(
            server.operate(&format!("tenant suspend {slug}")),
            format!("{slug} is suspended.\n")
        );
    }
    let tenants = server.operate_json("tenant list");
    assert_eq!(
        column(tenants.as_array().unwrap(), "state"),
        json!(["suspended", "suspended", "active"])
    );
    let waiting =
        "insert into jobs (tenant_id, kind, receiver_id, execution_id, sequence, workflow_id)
                   select tenant_id, 'run.started', id, id, 1, id from webhooks";
    server.sql(waiting).await;
    assert_eq!(receiver.wait_for(1).await[0].path, "/other");
    let untouched = "select count(*) from jobs where tenant_id = find_tenant('acme') and fence = 0";
    assert_eq!(server.number(untouched).await, 1);

    // Not even a suspended first tenant keeps the server from starting.
    server.restart_with(&[]).await;
    let acme = acme.at(&server.url);
    let refused = acme.http.bodiless(Method::GET, "/api/v1/webhooks").await;
    assert_eq!((refused.status, &refused.json()["code"]), (403, &json!("TENANT_SUSPENDED")));
    server.operate(&format!("tenant resume {}", created["id"].as_str().unwrap()));
    assert_eq!(receiver.wait_for(2).await[1].path, "/acme");
    acme.call("list", json!({})).await;

    let actions = server.records("acme", "--kind admin");
    let kinds = ["admin:tenant_create", "admin:tenant_suspend", "admin:tenant_resume"];
    assert_eq!(column(&actions, "kind"), json!(kinds));
    assert!(actions.iter().all(|it| it["actor"] == "operator" && it["address"] == "127.0.0.1"));
    assert_eq!(server.refused_operation("tenant suspend nobody").0, 4);
}

#[tokio::test]
async fn quotas_hold_for_their_tenant_alone() {
    let server = Server::with(&[("CLEW_RATE_LIMIT_PER_MINUTE", "1000")]).await;
    let (acme, other) = (server.tenant("acme").await, server.tenant("other").await);
    let set = server.operate_json("tenant quotas acme liveRuns=1 tokensPerUser=1");
    assert_eq!(set["changed"], json!(["liveRuns", "tokensPerUser"]));
    assert_eq!([&set["quotas"]["liveRuns"], &set["quotas"]["credentialCallsPerMinute"]], [1, 1000]);

    let workflow = acme.create(counter()).await;
    acme.start(&workflow).await;
    let second = acme.prepare(&workflow, json!({})).await;
    assert_contains(
        &acme.error("LIMIT_EXCEEDED", "start", second.clone()).await,
        &["limit of 1 live"],
    );
    for (agent, status) in [(&acme, 400), (&other, 201)] {
        assert_eq!(agent.http.post("/api/v1/tokens", json!({"name": "more"})).await.status, status);
    }
    server.operate("tenant quotas acme liveRuns=default");
    acme.call("start", second).await;

    for quota in ["credentialCallsPerMinute", "callsPerMinute"] {
        server.operate(&format!("tenant quotas acme {quota}=1"));
        acme.http.legacy("ping", json!({})).await;
        assert_eq!(acme.http.legacy("ping", json!({})).await.status, 429, "{quota}");
        other.call("list", json!({})).await;
        server.operate(&format!("tenant quotas acme {quota}=0"));
        acme.call("list", json!({})).await;
    }

    let (_, message) = server.refused_operation("tenant quotas other liveRuns=5 nonsense=1");
    assert_contains(&message, &["no quota named `nonsense`"]);
    assert_eq!(server.operate_json("tenant quotas other")["changed"], json!([]));
    let changes = server.records("acme", "--kind admin:quotas_set");
    assert_eq!(changes[1]["detail"], json!({"liveRuns": null}));
}

#[tokio::test]
async fn usage_counts_each_run_and_step_once_on_its_day() {
    let mut server = Server::with(&[("CLEW_AUDIT_SEAL_SECONDS", "3600")]).await;
    let agent = server.tenant("acme").await;
    let workflow = agent.create(counter()).await;
    let (first, _) = (agent.start(&workflow).await, agent.start(&workflow).await);
    let second = agent.answer(&first, text("small")).await;
    agent.answer(&first, text("small")).await;
    agent.answer(&second, text(&"x".repeat(100_000))).await;
    server
        .sql(
            "update history set at = '2026-01-01 23:59Z';
         update history set at = '2026-01-02 00:00Z' where sequence = 3",
        )
        .await;
    server.restart_with(&[QUICK_WORKER]).await;

    let days = eventually("the history and the run's large value are both weighed", async || {
        let days = server.operate_json("tenant usage acme --from 2026-01-01 --to 2026-01-03");
        (days[1]["storedBytes"].as_i64() > Some(200_000)).then_some(days)
    })
    .await;
    let days = days.as_array().unwrap();
    assert_eq!([column(days, "runs"), column(days, "steps")], [json!([2, 0, 0]), json!([1, 1, 0])]);
    assert_eq!(days[2]["storedBytes"], days[1]["storedBytes"]);
    let idle = server.operate_json("tenant usage default");
    assert_eq!(column(idle.as_array().unwrap(), "steps"), json!([0; 30].to_vec()));
    let (_, message) = server.refused_operation("tenant usage acme --from 2020-01-01");
    assert_contains(&message, &["1 to 366 days"]);
}

/// Tables that no release knows of: they refer to each other, and one has no key.
const LATER_TABLES: &str = r"
    set role clew_owner;
    create table later (
        tenant_id uuid references tenants, id bytea, partner bytea, words bytea[],
        key_hash text default 'hidden', key_salt text default 'hidden',
        secret text default 'hidden', primary key (tenant_id, id)
    );
    create table keyless (tenant_id uuid, id bytea, filler text, unique (tenant_id, id),
        foreign key (tenant_id, id) references later);
    alter table later add foreign key (tenant_id, partner) references keyless (tenant_id, id);
    reset role;
    insert into later select tenant_id, int4send(n), null, array['я'::bytea, '\xff']
    from tenants, generate_series(1, 2500) n;
    insert into keyless select tenant_id, id, repeat('x', 500) from later;
    update later set partner = id where id = int4send(1);
    call isolate_by_tenant('later');
    call isolate_by_tenant('keyless')";

/// How many rows a tenant has in each table that has any, as the superuser sees it.
async fn rows_of(server: &Server, tenant: &Value) -> BTreeMap<String, i64> {
    let tables = "
        select table_name::text from information_schema.columns
        join pg_class on relname = table_name and relkind in ('r', 'p') and not relispartition
        where column_name = 'tenant_id'";
    let mut database = server.database("postgres").await;
    let mut counts = BTreeMap::new();
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut database).await.unwrap() {
        let count = format!("select count(*) from {table} where tenant_id = $1::uuid");
        let count = sqlx::query_scalar(AssertSqlSafe(count)).bind(tenant.as_str());
        counts.insert(table, count.fetch_one(&mut database).await.unwrap());
    }
    counts.retain(|_, count| *count > 0);
    counts
}

#[tokio::test]
async fn export_and_erasure_cover_every_table_even_one_that_is_added_later() {
    let mut server = Server::with(&[ALLOW_LOOPBACK, ("CLEW_AUDIT_SEAL_SECONDS", "3600")]).await;
    let receiver = Receiver::start().await;
    let mut ids = Vec::new();
    for slug in ["acme", "other"] {
        let agent = server.tenant(slug).await;
        agent.answer(&agent.run(echo()).await, text(&format!("{slug} said я").repeat(500))).await;
        agent.http.post("/api/v1/webhooks", json!({"url": receiver.url})).await;
        server.seal(slug).await;
        ids.push(
            server.operate_json(&format!("audit checkpoint --tenant {slug}"))["tenantId"].clone(),
        );
    }
    let shared = "insert into members (tenant_id, user_id, role, handle, name)
                  select find_tenant('acme'), user_id, 'member', 'guest', name from members
                  where tenant_id = find_tenant('other')";
    server.sql(&format!("{shared}; {LATER_TABLES}")).await;

    let export = server.operate("tenant export acme");
    let lines: Vec<Value> =
        export.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let mut exported = BTreeMap::new();
    for table in lines.iter().filter_map(|line| line["table"].as_str()) {
        *exported.entry(table.to_owned()).or_default() += 1;
    }
    assert_eq!(lines.last().unwrap(), &json!({"type": "end", "rows": lines.len() - 2}));
    assert_eq!(exported.remove("people"), Some(2));
    let mut stored = rows_of(&server, &ids[0]).await;
    assert!(stored.remove("dictionaries").is_some());
    assert_eq!(exported, stored);
    assert_contains(&export, &["acme said я", "acme@example.com", r#"["я",{"base64":"/w=="}]"#]);
    for hidden in
        ["hidden", "_hash\"", "_salt\"", "ciphertext", "other said", ids[1].as_str().unwrap()]
    {
        assert!(!export.contains(hidden), "{hidden}");
    }

    assert_eq!(server.refused_operation("tenant erase acme --yes").0, 5);
    server.operate("tenant suspend acme");
    assert_contains(&server.refused_operation("tenant erase acme").1, &["--yes"]);
    assert_eq!(server.operate_json("tenant erase acme --yes")["state"], "erasing");
    assert_contains(&server.refused_operation("tenant resume acme").1, &["cannot be undone"]);
    let others = rows_of(&server, &ids[1]).await;
    server.restart_with(&[QUICK_WORKER]).await;
    let erasure = eventually("the erasure has finished", async || {
        Some(server.operate_json("tenant erasures")[0].clone())
            .filter(|it| it["finishedAt"].is_string())
    })
    .await;

    let recorded = [&erasure["id"], &erasure["slug"], &erasure["address"]];
    assert_eq!(json!(recorded), json!([ids[0], "acme", "127.0.0.1"]));
    assert_eq!(rows_of(&server, &ids[0]).await, BTreeMap::new());
    assert_eq!(rows_of(&server, &ids[1]).await, others);
    let people = "select count(*) from people where email like '%@example.com'";
    assert_eq!(server.number(people).await, 1);
    server.operate("audit verify --tenant other");
    server.tenant("acme").await;

    // The services' role can erase no tenant that the operator has not given up.
    let uninvited = "select set_config('clew.tenant', find_tenant('other')::text, true);
                     select request_erasure(null); select erase_some_rows(100)";
    sqlx::raw_sql(uninvited).execute(&mut server.database("clew_service").await).await.unwrap();
    assert_eq!(rows_of(&server, &ids[1]).await["history"], 2);
}
