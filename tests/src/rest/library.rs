//! Workflows, notes and settings.

use reqwest::Method;
use serde_json::{Value, json};

use super::{assert_problem, send};
use crate::support::{Server, assert_contains, workflows};

const YAML: &str = "\
slug: review
metadata: {name: Проверка кода, description: Reviews, version: 1.0.0}
nodes:
  - {id: start, type: start, connections: {default: on}}
  - id: on
    type: agent-directive
    directive: |
      Review
      {{task}}
    connections: {success: no}
  - {id: no, type: end}
";

#[tokio::test]
async fn a_file_is_uploaded_as_it_was_saved_and_edited_under_its_etag() {
    let server = Server::start().await;
    let http = server.agent().await.http;
    let post = async |query: &str, body: &[u8]| {
        send(&http, Method::POST, &format!("/workflows{query}"), "", body).await
    };

    let typo =
        post("", YAML.replace("{{task}}", "{{tsak}}").replace("1.0.0", "1.0").as_bytes()).await;
    assert_problem(&typo, 400, "INVALID_WORKFLOW");
    assert_contains(&typo.text, &["line 2, column 64: ", "must be a string"]);
    let twice = post("", format!("{YAML}slug: again").as_bytes()).await;
    assert_contains(&twice.text, &["line 12, column 1: This key is on line 1 too."]);
    assert_eq!(post("?dryRun=true", YAML.as_bytes()).await.json()["outcome"], "created");
    assert_problem(&http.get("/api/v1/workflows/review").await, 404, "WORKFLOW_NOT_FOUND");

    let created = post("", YAML.as_bytes()).await;
    assert_eq!(created.status, 201, "{}", created.text);
    assert_problem(&post("", YAML.as_bytes()).await, 409, "ALREADY_EXISTS");
    let read = http.get("/api/v1/workflows/owner%2Freview").await;
    let (first, definition) = (read.header("etag"), &read.json()["definition"]);
    assert_eq!(first, created.header("etag"));
    assert_eq!(definition["nodes"][1]["connections"], json!({"success": "no"}));

    let windows = format!("\u{feff}// Pulled\n{definition:#}").replace('\n', "\r\n");
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(post("?overwrite=true", &utf16).await.json()["outcome"], "unchanged");
    assert_contains(
        &http.get("/api/v1/workflows/review/file?format=json").await.text,
        &["// Pulled"],
    );

    let edit = async |method, etag, body: String| {
        send(&http, method, "/workflows/review", etag, body).await
    };
    let replaced = edit(Method::PUT, first, YAML.replace("Review\n", "Read\n")).await;
    assert_eq!(replaced.json()["revision"], 2, "{}", replaced.text);
    let patch = json!({"metadata": {"version": "2.0.0"}}).to_string();
    for (method, body) in [(Method::PUT, YAML), (Method::PATCH, &patch), (Method::DELETE, "")] {
        assert_problem(&edit(method, first, body.into()).await, 412, "REVISION_CONFLICT");
    }
    assert_eq!(edit(Method::PATCH, replaced.header("etag"), patch).await.json()["revision"], 3);
    let versions = http.items("/api/v1/workflows/review/versions?limit=2").await;
    assert_eq!(workflows::column(&versions, "revision"), json!([3, 2, 1]));
    let oldest = http.get("/api/v1/workflows/review/versions/1").await.json();
    assert_eq!(oldest["definition"]["nodes"], definition["nodes"]);

    let found = http.items("/api/v1/workflows?search=ПРОВЕРКА").await;
    assert_eq!(workflows::column(&found, "id"), json!(["owner/review"]));
    let all = http.items("/api/v1/workflows?limit=100").await;
    assert!(all.len() > 2 && all.is_sorted_by_key(|workflow| workflow["id"].as_str()));
    assert_eq!(http.items("/api/v1/workflows?limit=2").await, all);

    // The slug's next workflow counts its revisions from 1 too.
    assert_eq!(edit(Method::DELETE, "*", String::new()).await.status, 204);
    assert_eq!(post("", YAML.as_bytes()).await.status, 201);
    assert_problem(&edit(Method::DELETE, first, String::new()).await, 412, "REVISION_CONFLICT");

    // Two names can make the same slug.
    let unnamed = YAML.replace("slug: review\n", "");
    assert_eq!(post("?overwrite=true", unnamed.as_bytes()).await.status, 201);
    let other = post("?overwrite=true", unnamed.replace("Проверка", "Proverka").as_bytes()).await;
    assert_problem(&other, 409, "ALREADY_EXISTS");
}

#[tokio::test]
async fn notes_and_settings_are_those_of_the_tools() {
    let server = Server::start().await;
    let admin = server.tenant("acme").await;
    let http = &admin.http;
    let put = async |key: &str, etag: &str, body: Value| {
        send(http, Method::PUT, &format!("/notes/{key}"), etag, body.to_string()).await
    };
    let created = put("b", "", json!({"value": "one", "tags": ["x"]})).await;
    assert_eq!(created.status, 201, "{}", created.text);
    let long = "я".repeat(40_000);
    assert_eq!(put("b", created.header("etag"), json!({"value": long})).await.status, 200);
    assert_problem(
        &put("b", created.header("etag"), json!({"value": ""})).await,
        412,
        "REVISION_CONFLICT",
    );
    assert_eq!(http.get("/api/v1/notes/b").await.json()["value"], long);
    assert_eq!(http.get("/api/v1/notes/b/versions/1").await.json()["value"], "one");
    assert_eq!(http.get("/api/v1/notes/b/versions").await.json()["versions"][0]["version"], 2);

    // A note that is added before the cursor does not shift the next page.
    put("c", "", json!({"value": "three"})).await;
    let page = http.get("/api/v1/notes?limit=1").await.json();
    put("a", "", json!({"value": "zero"})).await;
    let rest = format!("/api/v1/notes?cursor={}", page["nextCursor"].as_str().unwrap());
    let rest = http.get(&rest).await.json();
    assert_eq!((&rest["items"][0]["key"], &rest["nextCursor"]), (&json!("c"), &Value::Null));
    assert_eq!(http.items("/api/v1/notes?limit=1").await.len(), 3);
    assert_eq!(workflows::column(&http.items("/api/v1/notes?tag=x").await, "key"), json!(["b"]));
    assert_eq!(admin.json("notes", json!({"action": "get", "key": "c"})).await["value"], "three");
    assert_eq!(send(http, Method::DELETE, "/notes/c", "", "").await.status, 204);
    assert_problem(&http.get("/api/v1/notes/c").await, 404, "NOT_FOUND");

    let changed = http.put("/api/v1/settings/retention.days", json!({"value": 30})).await;
    assert_eq!(changed.status, 204, "{}", changed.text);
    let settings = http.get("/api/v1/settings").await.json();
    assert_eq!(settings["settings"]["retention.days"], 30);
    assert_eq!(send(http, Method::DELETE, "/settings/retention.days", "", "").await.status, 204);
    assert_ne!(http.get("/api/v1/settings").await.json(), settings);
}
