//! What each provider of models demands: its API, its reasoning, its window and its limits.

use std::{
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use axum::{Json, http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Desk,
    script::{Model, Reply, calls, error, respond, say},
    vendors::refusal,
};
use crate::support::{
    Received, Server, assert_contains,
    workflows::{column, text},
};

const REFERRAL: &str = "Function tools with reasoning_effort are not supported for this model in \
    /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.";

fn read(path: &str) -> Reply {
    calls(&[("read_file", json!({"path": path}))])
}

fn chat_in(request: &Received) -> Option<Value> {
    (request.path == "/v1/chat/completions").then(|| request.json())
}

/// The model reasons first.
fn response(status: &str, items: &[Value]) -> Reply {
    let reasoning =
        json!({"type": "reasoning", "summary": [], "encrypted_content": Uuid::new_v4()});
    let mut output = [&[reasoning], items].concat();
    output.iter_mut().for_each(|item| item["id"] = json!(Uuid::new_v4()));
    let details = (status == "incomplete").then(|| json!({"reason": "max_output_tokens"}));
    let error = (status == "failed").then(|| json!({"code": "server_error", "message": "Sorry."}));
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    (
        200,
        json!({"status": status, "output": output, "usage": usage, "error": error, "incomplete_details": details}),
    )
}

fn message(phase: &str, text: impl ToString) -> Value {
    let content = json!([{"type": "output_text", "text": text.to_string(), "annotations": []}]);
    json!({"type": "message", "role": "assistant", "phase": phase, "content": content})
}

fn call(id: &str) -> Value {
    json!({"type": "function_call", "call_id": id, "name": "read_file", "arguments": r#"{"path": "a"}"#})
}

fn ending() -> [Reply; 2] {
    let result = [message("commentary", "I give {this}."), message("final_answer", text("Read"))];
    [response("completed", &[message("final_answer", "DONE")]), response("completed", &result)]
}

#[tokio::test]
async fn each_provider_is_asked_as_it_demands() {
    let (server, long) = (Server::start().await, "a line of text\n".repeat(390));
    let mut desk = Desk::at(&server, &["a", "b", "c", "d", "e"].map(|name| (name, &*long))).await;
    a_model_that_needs_the_responses_api(&mut desk).await;
    models_of_both_apis_in_one_step(&mut desk).await;
    a_gateway_that_has_only_chat_completions(&mut desk).await;
    a_window_that_is_listed_or_only_refused(&mut desk).await;
    a_server_that_cuts_and_says_nothing(&mut desk).await;
    a_rate_limit_that_passes_or_lasts(&mut desk).await;
}

async fn a_model_that_needs_the_responses_api(desk: &mut Desk) {
    desk.model = Model::with_rules(|it| chat_in(it).map(|_| respond(refusal(REFERRAL)))).await;
    let first = response("completed", &[message("commentary", "Reading."), call("one")]);
    desk.model.will([first.clone(), response("failed", &[message("final_answer", "DONE")])]);
    desk.model.will([response("incomplete", &[call("cut")]), response("completed", &[])]);
    desk.model.will(ending());
    let mut agent = desk.task(json!({"reasoningEffort": "high"}), &[]).await;
    assert_contains(&agent.exits(0).await, &["with the Responses API", r#""text": "Read""#]);

    let requests = desk.model.requests();
    assert_eq!(requests.len(), 7, "only the first is refused");
    let last = &requests[6];
    let input = last["input"].as_array().unwrap();
    assert_eq!(json!(input[2..5]), first.1["output"]);
    assert_contains(input[5]["output"].as_str().unwrap(), &["a line of text"]);
    assert_eq!(
        json!([last["store"], last["include"], last["reasoning"], last["text"]["format"]["name"]]),
        json!([false, ["reasoning.encrypted_content"], {"effort": "high"}, "result"])
    );
    let usage = json!(desk.entries(&agent.run().await, "usage").await).to_string();
    assert_contains(&usage, &[r#""inputTokens":500"#, r#""outputTokens":50"#]);

    // The URL can choose it, for a model that does not reason too.
    desk.model = Model::with_rules(|request| {
        let asks = request.path == "/v1/responses" && request.json().get("include").is_some();
        asks.then(|| respond(refusal("Encrypted content is not supported with this model.")))
    })
    .await;
    desk.model.will(ending());
    desk.model.path = "/v1/responses";
    desk.task(json!({}), &[]).await.exits(0).await;
}

/// The last is as DeepSeek is, and demands reasoning of the others' replies too.
async fn models_of_both_apis_in_one_step(desk: &mut Desk) {
    desk.model = Model::with_rules(|request| {
        let request = chat_in(request)?;
        let lacks = |it: &Value| it["role"] == "assistant" && !it["reasoning_content"].is_string();
        let words = match request["model"].as_str().unwrap() {
            "newest" => REFERRAL,
            "usual" if request["messages"].as_array().unwrap().iter().any(lacks) => {
                "The `reasoning_content` in the thinking mode must be passed back to the API."
            }
            _ => return None,
        };
        Some(respond(refusal(words)))
    })
    .await;
    let (spent, mut thought) = (error(429, "project_spend_limit_exceeded"), read("c"));
    thought.1["choices"][0]["message"]["reasoning_content"] = "Now c.".into();
    desk.model.will([read("b"), spent.clone(), response("completed", &[call("one")]), spent]);
    desk.model.will([thought]);
    desk.model.will_finish(text("Read"));
    desk.task(json!({"models": ["older", "newest"]}), &[]).await.exits(0).await;

    let last = desk.model.requests().pop().unwrap();
    let replies =
        last["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant");
    let replies: Vec<_> = replies.cloned().collect();
    assert_eq!(column(&replies, "reasoning_content"), json!(["", "", "Now c.", ""]));
    assert_eq!(desk.model.last("tool").len(), 3);
}

async fn a_gateway_that_has_only_chat_completions(desk: &mut Desk) {
    desk.model = Model::with_rules(|request| match chat_in(request) {
        Some(chat) => (chat["reasoning_effort"] != "none").then(|| respond(refusal(REFERRAL))),
        None => Some(StatusCode::NOT_FOUND.into_response()),
    })
    .await;
    desk.model.will_finish(text("Read"));
    assert_contains(&desk.task(json!({}), &[]).await.exits(0).await, &["will not reason"]);
}

async fn a_window_that_is_listed_or_only_refused(desk: &mut Desk) {
    const WINDOW: usize = 6_000;
    let is_too_long = |request: &Value| request["messages"].to_string().len() > WINDOW * 7 / 2;
    let all = ["a", "b", "c", "d", "e"];
    let at_once = calls(&["a", "b", "c", "d"].map(|path| ("read_file", json!({"path": path}))));
    // No result is to blame for this one.
    let write = calls(&[("write_file", json!({"path": "f", "content": "word ".repeat(1_200)}))]);
    let in_turn = || all.iter().chain(&all).map(|path| read(path)).collect::<Vec<_>>();
    for (is_listed, replies, refusals) in [
        (true, in_turn(), 0),
        (false, in_turn(), 1),
        (false, vec![at_once], 1),
        (false, vec![write; 4], 1),
    ] {
        desk.model = Model::with_rules(move |request| match chat_in(request) {
            Some(chat) => is_too_long(&chat)
                .then(|| respond(refusal("Your input exceeds the context window of this model."))),
            None => {
                let model = json!({"id": "usual", "max_model_len": is_listed.then_some(WINDOW)});
                Some(Json(json!({"object": "list", "data": [model]})).into_response())
            }
        })
        .await;
        desk.model.will(replies);
        desk.model.will_finish(text("Read"));
        desk.task(json!({}), &[]).await.exits(0).await;
        assert_eq!(desk.model.requests().iter().filter(|it| is_too_long(it)).count(), refusals);
    }

    desk.model = Model::with_rules(|request| {
        let is_small = chat_in(request)?["model"] == "small";
        is_small.then(|| respond(refusal("Your input exceeds the context window of this model.")))
    })
    .await;
    desk.model.will_finish(text("Read"));
    desk.task(json!({"models": ["small"]}), &[]).await.exits(0).await;
}

/// As Ollama does, which has a model's window only once that is loaded.
async fn a_server_that_cuts_and_says_nothing(desk: &mut Desk) {
    let with_window = async |window: usize| {
        let is_loaded = AtomicBool::new(false);
        Model::with_rules(move |request| {
            let is_loaded = is_loaded.fetch_or(chat_in(request).is_some(), Ordering::Relaxed);
            let model =
                is_loaded.then(|| json!({"name": "usual:latest", "context_length": window}));
            let running = Json(json!({"models": Vec::from_iter(model)}));
            (request.path == "/api/ps").then(|| running.into_response())
        })
        .await
    };
    desk.model = with_window(4_096).await;
    desk.model.will(["a", "b", "c", "d", "e"].map(read));
    desk.model.will_finish(text("Read"));
    desk.task(json!({}), &[]).await.exits(0).await;
    let size = |it: &Value| json!([it["messages"], it["tools"]]).to_string().len();
    let longest = desk.model.requests().iter().map(size).max().unwrap();
    assert!(longest < 4_096 * 4, "{longest} bytes");

    // Not even the task fits, by its length or by the server's count, so the reply counts for nothing.
    for (window, counted) in [(512, 100), (8_192, 8_192)] {
        let mut reply = say("DONE");
        reply.1["usage"]["prompt_tokens"] = json!(counted);
        desk.model = with_window(window).await;
        desk.model.will([reply, say(text("Read"))]);
        let said = desk.task(json!({}), &[]).await.exits(1).await;
        assert_contains(&said, &[&format!("only {window} tokens"), "OLLAMA_CONTEXT_LENGTH"]);
        assert_eq!(desk.model.requests().len(), 1);
    }
}

async fn a_rate_limit_that_passes_or_lasts(desk: &mut Desk) {
    for (length, status, requests) in [(2, 0, 3), (7_200, 1, 1)] {
        let reset = OnceLock::new();
        desk.model = Model::with_rules(move |request| {
            chat_in(request)?;
            let reset = *reset.get_or_init(|| Instant::now() + Duration::from_secs(length));
            let left = reset.checked_duration_since(Instant::now())?.as_millis() + 1;
            let headers = [
                ("x-ratelimit-remaining-requests", "0".into()),
                ("x-ratelimit-reset-requests", format!("{left}ms")),
            ];
            let body = Json(error(429, "rate_limit_exceeded").1);
            Some((StatusCode::TOO_MANY_REQUESTS, headers, body).into_response())
        })
        .await;
        desk.model.will([say("DONE"), say(text("Read"))]);
        desk.task(json!({}), &[]).await.exits(status).await;
        assert_eq!(desk.model.requests().len(), requests);
    }
}
