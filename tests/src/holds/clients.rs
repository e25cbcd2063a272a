//! How a client waits at a gate: on a stream, by a task, and by sending its person there.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Team, decide, guarded, review};
use crate::support::{Http, Step, assert_contains, call};

const BOTH: &str = "application/json, text/event-stream";

async fn at_gate(team: &Team, gate: Value) -> Step {
    team.submit(&team.agent.create(guarded(review(gate), &[])).await, "it").await
}

fn wait(at: &Step, seconds: u32) -> Value {
    let arguments = json!({"executionId": at.run(), "timeoutSeconds": seconds});
    json!({"name": "session", "arguments": call("wait", arguments)})
}

fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap()
}

fn messages(stream: &str) -> Vec<Value> {
    let data = stream.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|json| serde_json::from_str(json).unwrap()).collect()
}

async fn opened(request: RequestBuilder, content_type: &str) -> reqwest::Response {
    let response = request.send().await.unwrap();
    assert_eq!(response.headers()["content-type"], content_type);
    response
}

#[tokio::test]
async fn a_wait_answers_at_once_and_shows_signs_of_life_until_the_run_moves() {
    let team = Team::start().await;
    let (at, http) = (at_gate(&team, json!({})).await, &team.agent.http);
    let mut followed = wait(&at, 600);
    followed["_meta"] = json!({"progressToken": "p1"});
    let request = |params, accept| http.rpc("tools/call", params).header("Accept", accept);
    let mut events = opened(request(followed, BOTH), "text/event-stream").await;
    let mut quiet = opened(request(wait(&at, 600), BOTH), "text/event-stream").await;
    let mut plain = opened(request(wait(&at, 600), "*/*"), "application/json").await;

    let message =
        |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": wait(&at, 600)});
    let batch = http.request(Method::POST, "/mcp").json(&[message(1), message(2)]);
    let batch = opened(batch.header("Accept", BOTH), "text/event-stream").await;

    let next = async |response: &mut reqwest::Response| {
        String::from_utf8(response.chunk().await.unwrap().unwrap().into()).unwrap()
    };
    assert_eq!(next(&mut events).await, ": waiting\n\n");
    for _ in 0..2 {
        assert_eq!(next(&mut quiet).await, ": waiting\n\n");
        assert_eq!(next(&mut plain).await, "\n");
    }
    let progress = messages(&next(&mut events).await).remove(0);
    assert_eq!(progress["method"], "notifications/progress");
    assert_eq!(progress["params"]["progressToken"], "p1");

    decide(&team.owner, &at, "approve", "").await;
    let streamed = messages(&events.text().await.unwrap()).pop().unwrap();
    assert_contains(text(&streamed["result"]), &["Your next task: Ship it"]);
    assert_eq!(plain.json::<Value>().await.unwrap(), streamed);
    let both = messages(&batch.text().await.unwrap()).remove(0);
    assert_eq!([&both[0]["result"], &both[1]["result"]], [&streamed["result"]; 2]);
}

#[tokio::test]
async fn a_client_with_tasks_polls_any_replica_for_its_own_wait() {
    let team = Team::start().await;
    let (at, http) = (at_gate(&team, json!({})).await, &team.agent.http);
    let tasks = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let ask = async |http: &Http, method: &str, params: Value| {
        http.declaring(tasks.clone(), method, params).await.json()
    };
    let named = |created: Value| {
        assert_eq!(created["result"]["resultType"], "task", "{created}");
        json!({"taskId": created["result"]["taskId"]})
    };
    let task = named(ask(http, "tools/call", wait(&at, 600)).await);
    let brief = named(ask(http, "tools/call", wait(&at, 1)).await);
    let replica = team.server.replica().await;
    let other = replica.http(&http.token);
    assert_eq!(ask(&other, "tasks/get", task.clone()).await["result"]["status"], "working");
    let timed_out = crate::support::eventually("the short task's end", async || {
        ask(http, "tasks/get", brief.clone()).await["result"].get("result").cloned()
    });
    assert_contains(text(&timed_out.await), &["STILL WAITING"]);

    let colleague = team.member("second", "admin").await.token(&["runs", "admin"]).await;
    let stranger = team.server.tenant("away").await;
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        for http in [&colleague.http, &stranger.http] {
            assert_eq!(ask(http, method, task.clone()).await["error"]["code"], -32602);
        }
        assert_eq!(http.modern(method, task.clone()).await.json()["error"]["code"], -32021);
    }
    let (run, attempt) = (at.run(), at.attempt());
    for id in
        ["x".into(), format!("{run}.{attempt}.0.600"), format!("{run}.{attempt}.{}.1", i64::MAX)]
    {
        assert_eq!(ask(http, "tasks/get", json!({"taskId": id})).await["error"]["code"], -32602);
    }

    decide(&team.owner, &at, "approve", "").await;
    let done = &ask(&other, "tasks/get", task).await["result"];
    assert_eq!(done["status"], "completed");
    assert_contains(text(&done["result"]), &["Your next task: Ship it"]);
    let moved = ask(http, "tools/call", wait(&at, 600)).await;
    assert_eq!(moved["result"]["resultType"], "complete");
}

#[tokio::test]
async fn a_person_is_sent_once_to_an_approval_that_they_can_decide() {
    let team = Team::start().await;
    let (at, http) = (at_gate(&team, json!({})).await, &team.agent.http);
    let waits = async |capabilities: Value, at: &Step| {
        http.declaring(capabilities, "tools/call", wait(at, 1)).await.json()["result"].take()
    };
    let opens_urls = || json!({"elicitation": {"url": {}}});
    assert_eq!(waits(json!({"elicitation": {}}), &at).await["resultType"], "complete");
    let asked = waits(opens_urls(), &at).await;
    assert_eq!(asked["resultType"], "input_required");
    let params = &asked["inputRequests"]["approval"]["params"];
    assert_eq!(
        (&params["mode"], &params["url"]),
        (&json!("url"), &json!(at.field("Approval link")))
    );
    assert_contains(text(&waits(opens_urls(), &at).await), &["STILL WAITING"]);

    // A legacy client declares it once, and is asked on the stream.
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": opens_urls()});
    let session = http.legacy("initialize", hello).await.header("mcp-session-id").to_owned();
    let streamed = async |at: &Step, session: &str| {
        let request = http.rpc("tools/call", wait(at, 1)).header("Mcp-Session-Id", session);
        messages(&Http::send(request.header("Accept", BOTH)).await.text)
    };
    let again = team.submit("guarded", "more").await;
    assert_eq!(streamed(&again, "other").await.len(), 1);
    let unstreamed = http.rpc("tools/call", wait(&again, 1)).header("Mcp-Session-Id", &session);
    assert_contains(text(&Http::send(unstreamed).await.json()["result"]), &["STILL WAITING"]);
    let [request, _] = &streamed(&again, &session).await[..] else { panic!("not asked") };
    assert_eq!(request["method"], "elicitation/create");
    assert_eq!(request["params"]["url"], again.field("Approval link"));
    let accepted = json!({"jsonrpc": "2.0", "id": request["id"], "result": {"action": "accept"}});
    assert_eq!(http.post("/mcp", accepted).await.status, 202);
    assert_eq!(team.node(&again).await, "review");

    team.member("second", "admin").await;
    let mut others = guarded(review(json!({"notStarter": true})), &[]);
    others["slug"] = "for-others".into();
    let not_theirs = team.submit(&team.agent.create(others).await, "it").await;
    assert_eq!(waits(opens_urls(), &not_theirs).await["resultType"], "complete");
}
