//! No tenant reads or changes another's data, and no person another's runs.

use serde_json::json;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::support::{
    Server,
    workflows::{counter, echo, text},
};

async fn names(database: &mut PgConnection, query: &'static str) -> Vec<String> {
    sqlx::query_scalar(query).fetch_all(database).await.unwrap()
}

#[tokio::test]
async fn another_persons_run_reads_as_not_found() {
    let server = Server::start().await;
    let owner = server.agent().await;
    let mut public = echo();
    public["visibility"] = "public".into();
    let workflow = owner.create(public).await;
    let execute = owner.prepare(&workflow, json!({})).await;
    let unused = owner.prepare(&workflow, json!({})).await;
    let answered = crate::support::Step(owner.call("start", execute.clone()).await);
    let open = owner.answer(&answered, text("secret")).await;

    let stranger = server.tenant("other").await;
    for reference in [&workflow, "echo", "owner/echo"] {
        stranger
            .error(
                "WORKFLOW_NOT_FOUND",
                "manage",
                json!({"action": "get", "workflowId": reference}),
            )
            .await;
        stranger
            .error(
                "WORKFLOW_NOT_FOUND",
                "start",
                json!({"action": "prepare", "workflowId": reference}),
            )
            .await;
    }
    assert_eq!(stranger.json("list", json!({"search": "for a test"})).await["total"], 0);

    for other in [stranger, server.colleague("second", "member").await] {
        for step in [&answered, &open] {
            other.error("ATTEMPT_INVALID_OR_EXPIRED", "step", step.answer(text("secret"))).await;
        }
        for start in [&execute, &unused] {
            other.error("ATTEMPT_INVALID_OR_EXPIRED", "start", start.clone()).await;
        }
        for action in
            ["current_step", "execution_context", "history", "update-note", "stop-execution"]
        {
            let call = json!({"action": action, "executionId": open.run(), "note": "", "reason": "r", "expectedRevision": 2});
            other.error("EXECUTION_NOT_FOUND", "session", call).await;
        }
        let child = json!({"action": "prepare", "workflowId": "quick-task", "parentExecutionId": open.run()});
        other.error("EXECUTION_NOT_FOUND", "start", child).await;
        assert_eq!(other.json("session", json!({"action": "executions"})).await["total"], 0);
    }
    assert_eq!(owner.history(&open).await.len(), 2);
}

#[tokio::test]
async fn every_table_is_under_forced_row_level_security() {
    let server = Server::start().await;
    let mut database = server.database("postgres").await;

    let unguarded = "
        select relname::text from pg_class c
        where relnamespace = 'public'::regnamespace and relkind in ('r', 'p')
          and not (relrowsecurity and relforcerowsecurity
                   and exists (select from pg_policy where polrelid = c.oid))
        order by 1";
    let of_no_tenant =
        ["_sqlx_migrations", "builtin_versions", "oauth_clients", "signing_keys", "throttles"];
    assert_eq!(names(&mut database, unguarded).await, of_no_tenant);

    let tenant_not_first = "
        select conrelid::regclass::text from pg_constraint
        join pg_attribute on attrelid = conrelid and attname = 'tenant_id'
        where contype = 'p' and conkey[1] <> attnum";
    let direct_grants = "
        select relname::text from pg_class
        where relkind = 'r' and relispartition and has_table_privilege('clew_app', oid, 'select, insert')";
    let rewritable = "
        select name from unnest('{history,audit_events,audit_seals,audit_removals,erasures,workflow_versions,builtin_versions}'::text[]) name
        where has_table_privilege('clew_app', name, 'update, delete, truncate')";
    let careless_definers = "
        select proname::text from pg_proc
        where pronamespace = 'public'::regnamespace and prosecdef
          and (coalesce(proconfig::text, '') not like '%search_path=%'
               or has_function_privilege('public', oid, 'execute'))";
    let privileged_sessions = "
        select rolname::text from pg_stat_activity join pg_roles on oid = usesysid
        where datname = 'clew' and backend_type = 'client backend' and pid <> pg_backend_pid()
          and (rolsuper or rolbypassrls)";
    for query in
        [tenant_not_first, direct_grants, rewritable, careless_definers, privileged_sessions]
    {
        assert_eq!(names(&mut database, query).await, [""; 0], "{query}");
    }
    let durability =
        "select setting from pg_settings where name in ('fsync', 'synchronous_commit')";
    assert_eq!(names(&mut database, durability).await, ["on", "on"]);
}

#[tokio::test]
async fn a_query_without_its_tenant_filter_still_sees_one_tenant() {
    let server = Server::start().await;
    for slug in ["acme", "other"] {
        let agent = server.tenant(slug).await;
        agent.answer(&agent.run(counter()).await, text(&"large".repeat(1_000))).await;
    }
    let mut service = server.database("clew_service").await;
    let tables =
        "select table_name::text from information_schema.columns where column_name = 'tenant_id'";
    let tables = names(&mut service, tables).await;
    assert!(tables.contains(&"history".into()));
    let count = async |service: &mut PgConnection, table: &str| -> i64 {
        let query = AssertSqlSafe(format!("select count(distinct tenant_id) from {table}"));
        sqlx::query_scalar(query).fetch_one(service).await.unwrap()
    };

    for table in &tables {
        assert_eq!(count(&mut service, table).await, 0, "{table}");
    }
    let enter = "begin; select set_config('clew.tenant', find_tenant('acme')::text, true)";
    sqlx::raw_sql(enter).execute(&mut service).await.unwrap();
    for table in &tables {
        assert!(count(&mut service, table).await <= 1, "{table}");
    }
    assert_eq!(count(&mut service, "history").await, 1);
    assert_eq!(names(&mut service, "select email from people").await, ["acme@example.com"]);

    let forge =
        "insert into execution_values values (find_tenant('other'), gen_random_uuid(), 1, '')";
    let refusal = sqlx::query(forge).execute(&mut service).await.unwrap_err();
    assert!(refusal.to_string().contains("row-level security"), "{refusal}");
}

#[tokio::test]
async fn a_batch_reaches_only_the_tenants_that_it_names_and_only_a_steps_tables() {
    let server = Server::start().await;
    for slug in ["acme", "second", "other"] {
        server.tenant(slug).await.run(counter()).await;
    }
    let mut service = server.database("clew_service").await;
    let enter = "begin;
        select set_config('clew.tenant', find_tenant('acme') || ',' || find_tenant('second'), true)";
    sqlx::raw_sql(enter).execute(&mut service).await.unwrap();
    let seen = "select slug from unnest('{acme,second,other}'::text[]) slug
                where find_tenant(slug) in (select tenant_id from executions union select tenant_id from history)
                order by slug";
    assert_eq!(names(&mut service, seen).await, ["acme", "second"]);
    let moved = sqlx::query("update executions set revision = 9").execute(&mut service).await;
    assert_eq!(moved.unwrap().rows_affected(), 2);

    for (statement, refusal) in [
        (
            "insert into history (tenant_id, execution_id, sequence, user_id, credential_id, kind, outcome, path)
             select find_tenant('other'), id, 9, user_id, user_id, 'step', 'accepted', '{}' from executions",
            "row-level security",
        ),
        ("select from workflows", "invalid input syntax for type uuid"),
    ] {
        sqlx::raw_sql("rollback").execute(&mut service).await.unwrap();
        sqlx::raw_sql(enter).execute(&mut service).await.unwrap();
        let error = sqlx::query(statement).execute(&mut service).await.unwrap_err();
        assert!(error.to_string().contains(refusal), "{error}");
    }
}

#[tokio::test]
async fn the_policies_hold_even_when_the_url_names_a_superuser() {
    let server = Server::start().await;
    let replica = server.replica().await;
    let agent = server.agent().await;
    let step = agent.run(echo()).await;

    let hide = "create policy hide on executions as restrictive using (false)";
    sqlx::query(hide).execute(&mut server.database("postgres").await).await.unwrap();
    let read = json!({"action": "current_step", "executionId": step.run()});
    agent.at(&replica.url).error("EXECUTION_NOT_FOUND", "session", read).await;
    // The step path too, where the run is cached and only the commit meets the policy.
    agent.error("ATTEMPT_INVALID_OR_EXPIRED", "step", step.answer(text("a"))).await;
}
