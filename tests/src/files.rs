//! Files that go around the model: those of materialize nodes, and workflows by one-time URL.

use std::{fs, process::Command};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Http, Server, Step, assert_contains, call,
    links::{fetch, post_form},
    workflows::{self, ask, echo, text},
};

fn handing_out(body: &str) -> Value {
    let files = json!({
        "id": "files", "type": "materialize", "basePath": "{{first.text}}",
        "files": [{"path": format!("{}/план.md", "deep".repeat(40)), "from": "body"}, {"path": "log", "content": ""}],
        "connections": {"success": "after"},
    });
    let mut workflow = workflows::of(
        "Files",
        &[ask("first", "Where?", "files"), files, ask("after", "After", "end")],
    );
    workflow["variableRegistry"] =
        json!({"body": {"type": "string", "description": "A file", "default": body}});
    workflow
}

fn url_in(step: &Step) -> &str {
    step.task().split_once("curl -fsS '").unwrap().1.split_once('\'').unwrap().0
}

#[tokio::test]
async fn a_materialize_node_hands_over_its_files_while_the_run_waits_there() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let folder = "-it's $(here)";
    let step =
        agent.answer(&agent.run(handing_out("In {{first.text}}\n")).await, text(folder)).await;

    let home = TempDir::new().unwrap();
    let command = step.task().lines().find(|line| line.starts_with("mkdir")).unwrap();
    let shell =
        Command::new("sh").args(["-c", command]).env("no_proxy", "*").current_dir(&home).status();
    assert!(shell.unwrap().success());
    let read = |path: &str| fs::read_to_string(home.path().join(folder).join(path)).unwrap();
    assert_eq!(read(&format!("{}/план.md", "deep".repeat(40))), format!("In {folder}\n"));
    assert_eq!(read("log"), "");
    assert_eq!(fetch(url_in(&step)).await.status, 200);

    let inline = call("materialize", json!({"executionId": step.run()}));
    let blocks = format!("план.md =====\nIn {folder}\n\n===== FILE: log =====\n");
    assert_contains(&agent.call("session", inline.clone()).await, &["- log (0 bytes)", &blocks]);
    server
        .colleague("second", "admin")
        .await
        .error("EXECUTION_NOT_FOUND", "session", inline.clone())
        .await;

    server.sql("update bundles set expires_at = now()").await;
    assert_eq!(fetch(url_in(&step)).await.status, 404);
    agent.error("NOT_FOUND", "session", inline.clone()).await;
    let anew = agent.answer(&step, json!({"expired": true})).await;
    assert_eq!((fetch(url_in(&step)).await.status, fetch(url_in(&anew)).await.status), (404, 200));
    assert_eq!(agent.answer(&anew, json!({})).await.task(), "After");
    assert_eq!(fetch(url_in(&anew)).await.status, 404);
    agent.error("NOT_FOUND", "session", inline).await;

    let large =
        agent.answer(&agent.run(handing_out(&"x".repeat(300_000))).await, text("out")).await;
    agent
        .error(
            "LIMIT_EXCEEDED",
            "session",
            call("materialize", json!({"executionId": large.run()})),
        )
        .await;
    assert!(fetch(url_in(&large)).await.text.len() > 300_000);
}

#[tokio::test]
async fn a_workflows_url_works_once_and_for_its_purpose_only() {
    let server = Server::start().await;
    let agent = server.tenant("acme").await;
    let upload = async || Step(agent.call("token", call("upload", json!({}))).await);
    let issued = upload().await;
    let url = issued.field("Upload URL");
    assert!(url.ends_with(issued.field("Token")) && issued.field("Expires").ends_with('Z'));

    let broken =
        post_form(url, ("workflow", "a.json", b"{\n\"nodes\": 1,\n\"nodes\": 2}"), &[]).await;
    assert_contains(&broken.text, &["INVALID_WORKFLOW", "line 3"]);
    let invalid = post_form(url, ("workflow", "a.json", b"{\"nodes\": []}"), &[]).await;
    assert_contains(&invalid.text, &["INVALID_WORKFLOW", "metadata"]);
    let from_windows: Vec<u8> = format!("\u{feff}// Mine\r\n{:#}", echo())
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let file = ("workflow", "echo.json", from_windows.as_slice());
    let saved = post_form(url, file, &[("visibility", "public")]).await;
    assert_eq!((saved.status, &saved.json()["slug"]), (201, &json!("echo")));
    assert_eq!(post_form(url, file, &[]).await.status, 404);

    let yaml = "slug: echo\nmetadata: {name: Echo, version: 2.0.0, description: Short}\nnodes:\n\
                - {id: start, type: start, connections: {default: end}}\n- {id: end, type: end}\n";
    let (again, file) = (upload().await, ("workflow", "echo.yaml", yaml.as_bytes()));
    assert_eq!(post_form(again.field("Upload URL"), file, &[]).await.status, 409);
    let replaced = post_form(again.field("Upload URL"), file, &[("overwrite", "true")]).await;
    assert_eq!(replaced.json()["revision"], 2);
    assert_eq!(
        agent.json("list", json!({"search": "short"})).await["workflows"][0]["visibility"],
        "public"
    );

    let download = call("download", json!({"workflowId": "echo", "ttlMinutes": 5}));
    let issued = Step(agent.call("token", download.clone()).await);
    let url = issued.field("Download URL");
    assert_eq!(post_form(&url.replace("downloads", "uploads"), file, &[]).await.status, 404);
    assert_eq!(Http::new(url, "").bodiless(Method::HEAD, "").await.status, 200);
    let (one, other) = tokio::join!(fetch(url), fetch(url));
    let (got, refused) = if one.status == 200 { (one, other) } else { (other, one) };
    assert_eq!((&got.json()["metadata"]["version"], refused.status), (&json!("2.0.0"), 404));
    assert_eq!(got.header("content-disposition"), "attachment; filename=\"echo.json\"");
    server.agent().await.error("WORKFLOW_NOT_FOUND", "token", download).await;
    for minutes in [-1, 1_441, 70_000] {
        agent.error("INVALID_INPUT", "token", call("upload", json!({"ttlMinutes": minutes}))).await;
    }

    for end in ["update tickets set expires_at = now()", "update api_tokens set revoked_at = now()"]
    {
        let issued = upload().await;
        server.sql(end).await;
        assert_eq!(
            post_form(issued.field("Upload URL"), file, &[("overwrite", "true")]).await.status,
            404
        );
    }
}
