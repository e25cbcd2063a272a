//! The MCP endpoint on the wire, in both eras.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Http, Server, assert_contains};

fn help() -> Value {
    json!({"name": "help", "arguments": {}})
}

async fn set_accepted_catalog(server: &Server, revision: Option<i32>) -> Http {
    let agent =
        server.colleague(&format!("agent-{}", uuid::Uuid::new_v4().simple()), "member").await;
    let update =
        sqlx::query("update api_tokens set accepted_catalog = $1 where secret_hash = sha256($2)");
    let update = update.bind(revision).bind(agent.http.token.as_bytes());
    update.execute(&mut server.database("postgres").await).await.unwrap();
    agent.http
}

#[tokio::test]
async fn both_eras_get_the_same_instructions_and_tools() {
    let server = Server::start().await;
    let http = server.http(&server.token("agent-token"));

    let newest = "2025-11-25";
    let offers = [
        ("2025-03-26", "2025-03-26"),
        ("2025-06-18", "2025-06-18"),
        ("2024-11-05", newest),
        ("2026-07-28", newest),
    ];
    for (offered, agreed) in offers {
        let opened = http.legacy("initialize", json!({"protocolVersion": offered})).await;
        assert_eq!(opened.json()["result"]["protocolVersion"], agreed);
        assert_eq!(opened.header("mcp-session-id"), "");
    }
    let opened = http.legacy("initialize", json!({})).await.json();
    let discovered = http.modern("server/discover", json!({})).await.json();
    assert_eq!(opened["result"]["instructions"], discovered["result"]["instructions"]);
    let prompt = server.agent().await.call("help", json!({"topic": "system-prompt"})).await;
    let essentials = opened["result"]["instructions"].as_str().unwrap();
    assert!(essentials.len() <= 2_048, "{}", essentials.len());
    assert_contains(prompt.strip_prefix(essentials).unwrap(), &["## Recovering"]);
    assert_contains(
        essentials,
        &["quick-task", "robust-task", "AGENT INSTRUCTIONS", "retrospective", "system-prompt"],
    );

    let legacy = http.legacy("tools/list", json!({})).await.json();
    let modern = http.modern("tools/list", json!({})).await;
    assert!(modern.text.len() <= 13_800);
    let modern = modern.json();
    assert_eq!(legacy["result"]["tools"], modern["result"]["tools"]);
    for result in [&modern["result"], &discovered["result"]] {
        let marks = [&result["resultType"], &result["ttlMs"], &result["cacheScope"]];
        assert_eq!(json!(marks), json!(["complete", 0, "private"]));
    }
    assert_eq!(http.modern("tools/call", help()).await.json()["result"]["resultType"], "complete");
}

#[tokio::test]
async fn an_outdated_legacy_client_gets_426_until_it_initializes() {
    let server = Server::start().await;
    for accepted in [None, Some(0)] {
        let http = set_accepted_catalog(&server, accepted).await;
        for method in ["tools/call", "tools/list"] {
            let refused = http.legacy(method, help()).await;
            assert_eq!((refused.status, refused.header("upgrade").is_empty()), (426, false));
            let body = refused.json();
            assert_eq!(
                (&body["id"], &body["error"]["data"]["error"]),
                (&json!(7), &json!("upgrade_required"))
            );
            assert!(body["error"]["message"].as_str().unwrap().starts_with("upgrade_required"));
        }
        assert_eq!(http.legacy("ping", json!({})).await.json()["result"], json!({}));
        http.legacy("initialize", json!({})).await;
        assert_eq!(http.legacy("tools/call", help()).await.status, 200);
    }
}

#[tokio::test]
async fn a_modern_client_adopts_the_catalog_and_acceptance_only_rises() {
    let server = Server::start().await;
    let fresh = set_accepted_catalog(&server, None).await;
    assert_eq!(fresh.modern("tools/call", help()).await.status, 200);
    assert_eq!(fresh.legacy("tools/call", help()).await.status, 200);

    for reconnect in ["server/discover", "tools/list"] {
        let outdated = set_accepted_catalog(&server, Some(0)).await;
        assert_eq!(outdated.modern("tools/call", help()).await.status, 426);
        assert_eq!(outdated.modern(reconnect, json!({})).await.status, 200);
        assert_eq!(outdated.modern("tools/call", help()).await.status, 200);
    }

    let ahead = set_accepted_catalog(&server, Some(1_000)).await;
    ahead.legacy("initialize", json!({})).await;
    assert_eq!(ahead.legacy("tools/call", help()).await.status, 200);
    let highest = sqlx::query_scalar::<_, i32>("select max(accepted_catalog) from api_tokens");
    assert_eq!(highest.fetch_one(&mut server.database("postgres").await).await.unwrap(), 1_000);
}

#[tokio::test]
async fn protocol_faults_get_their_own_status_and_code() {
    let server = Server::start().await;
    let http = server.agent().await.http;
    let meta = |version| {
        json!({"name": "help", "_meta": {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }})
    };
    let modern = |method: &str, version, name| {
        let request = http.rpc(method, meta(version)).header("MCP-Protocol-Version", version);
        request.header("Mcp-Method", method).header("Mcp-Name", name)
    };
    let cases = [
        (modern("tools/call", "2026-07-28", "list"), 400, -32020),
        (modern("tools/call", "2099-01-01", "help"), 400, -32022),
        (modern("ping", "2026-07-28", ""), 404, -32601),
        (modern("initialize", "2026-07-28", ""), 404, -32601),
        (http.rpc("tools/list", meta("2026-07-28")), 400, -32020),
        (
            http.rpc("tools/list", json!({})).header("MCP-Protocol-Version", "2026-07-28"),
            400,
            -32602,
        ),
        (
            http.rpc("tools/list", json!({})).header("MCP-Protocol-Version", "1999-01-01"),
            400,
            -32022,
        ),
        (http.rpc("tools/call", json!({"name": "nope"})), 200, -32602),
        (http.rpc("completion/complete", json!({})), 200, -32601),
        (http.rpc("tools/call", json!([1])), 400, -32602),
    ];
    for (n, (request, status, code)) in cases.into_iter().enumerate() {
        let response = Http::send(request).await;
        let body = response.json();
        assert_eq!(
            json!([response.status, body["error"]["code"], body["id"]]),
            json!([status, code, 7]),
            "case {n}"
        );
    }
    let encoded_name = Http::send(modern("tools/call", "2026-07-28", "=?base64?aGVscA==?=")).await;
    assert_eq!(encoded_name.json()["result"]["resultType"], "complete");
}

#[tokio::test]
async fn http_is_spoken_as_real_clients_speak_it() {
    let server = Server::with(&[("CLEW_ALLOWED_ORIGINS", "https://app.example.com")]).await;
    let http = server.agent().await.http;
    let ping = |header, value| Http::send(http.rpc("ping", json!({})).header(header, value));

    for accept in ["application/json", "*/*", "application/json, text/event-stream"] {
        assert_eq!(ping("Accept", accept).await.header("content-type"), "application/json");
    }
    let event = ping("Accept", "text/event-stream").await;
    assert_eq!(
        event.text,
        "event: message\ndata: {\"jsonrpc\":\"2.0\",\"id\":7,\"result\":{}}\n\n"
    );

    let origins = [
        ("https://app.example.com", 200),
        ("http://localhost:6274", 200),
        ("https://evil.example.com", 403),
        ("http://localhost.example.com", 403),
        ("null", 403),
    ];
    for (origin, status) in origins {
        assert_eq!(ping("Origin", origin).await.status, status, "{origin}");
    }

    let notification = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let accepted = http.post("/mcp", notification.clone()).await;
    assert_eq!((accepted.status, accepted.text.as_str()), (202, ""));
    assert_eq!(http.bodiless(Method::GET, "/mcp").await.status, 405);

    let batch = json!([{"jsonrpc": "2.0", "id": "a", "method": "ping"}, notification, 5]);
    let replies = http.post("/mcp", batch.clone()).await.json();
    assert_eq!(
        json!([replies[0]["id"], replies[1]["error"]["code"], replies[2]]),
        json!(["a", -32600, null])
    );
    let too_new = http
        .request(Method::POST, "/mcp")
        .json(&batch)
        .header("MCP-Protocol-Version", "2025-06-18");
    assert_eq!(Http::send(too_new).await.status, 400);
}

#[tokio::test]
async fn every_help_topic_is_a_page() {
    let server = Server::start().await;
    let agent = server.agent().await;
    let index = agent.call("help", json!({})).await;
    let topics: Vec<_> =
        index.lines().filter_map(|line| line.strip_prefix("- `")?.split('`').next()).collect();
    for expected in [
        "tools",
        "introduction",
        "quickstart",
        "workflows",
        "nodes",
        "templates",
        "validation",
        "patterns",
    ] {
        assert!(topics.contains(&expected), "{index}");
    }
    for topic in topics {
        let length = agent.call("help", json!({"topic": topic})).await.len();
        assert!((500..40_000).contains(&length), "{topic} has {length} bytes");
    }
    let two = agent.call("help", json!({"topic": ["tools", "errors"]})).await;
    assert_contains(&two, &["- `startAttemptId` (string)", "# Attempts and errors"]);
    assert_contains(
        &agent.error("INVALID_INPUT", "help", json!({"topic": "nope"})).await,
        &["`quickstart`"],
    );
}

#[tokio::test]
async fn the_endpoint_takes_a_slash_at_its_end() {
    let server = Server::start().await;
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": help()});
    assert_contains(&server.agent().await.http.post("/mcp/", message).await.text, &["Help topics"]);
}

#[tokio::test]
async fn a_tool_that_only_moira_has_says_what_to_use() {
    let server = Server::start().await;
    let agent = server.agent().await;
    for (tool, instead) in [
        ("workflow", "`manage`"),
        ("execution", "`step`"),
        ("playbooks", "`save-playbook`"),
        ("communication", "`await-user`"),
        ("reconciliation", "`diff`"),
        ("codespace", "`pool`"),
        ("codespace_exec", "`pool`"),
    ] {
        let advice = agent.error("NOT_FOUND", tool, json!({"action": "list"})).await;
        assert_contains(&advice, &[&format!("Clew has no tool `{tool}`"), instead]);
    }
}
