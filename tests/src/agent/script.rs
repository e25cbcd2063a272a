//! A model server on loopback, which speaks the Chat Completions API from a script.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{Json, http::StatusCode, response::IntoResponse};
use serde_json::{Value, json};

use super::KEY;
use crate::support::Receiver;

pub type Reply = (u16, Value);

fn completion(message: Value, finish_reason: &str) -> Reply {
    let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason});
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    (200, json!({"object": "chat.completion", "choices": [choice], "usage": usage}))
}

pub fn say(text: impl ToString) -> Reply {
    completion(json!({"role": "assistant", "content": text.to_string()}), "stop")
}

pub fn cut_off(text: &str) -> Reply {
    ended_by("length", text)
}

pub fn ended_by(finish_reason: &str, text: &str) -> Reply {
    completion(json!({"role": "assistant", "content": text}), finish_reason)
}

pub fn calls(tools: &[(&str, Value)]) -> Reply {
    let call = |(name, arguments): &(&str, Value)| {
        let function = json!({"name": name, "arguments": arguments.to_string()});
        json!({"id": uuid::Uuid::new_v4().to_string(), "type": "function", "function": function})
    };
    let calls = Vec::from_iter(tools.iter().map(call));
    completion(json!({"role": "assistant", "content": null, "tool_calls": calls}), "tool_calls")
}

pub fn error(status: u16, code: &str) -> Reply {
    (status, json!({"error": {"message": "It failed.", "type": "api_error", "code": code}}))
}

pub struct Model {
    receiver: Receiver,
    script: Arc<Mutex<VecDeque<Reply>>>,
}

impl Model {
    /// With its script used up it is overloaded, so the runner stays where it is.
    pub async fn start() -> Self {
        let (receiver, script) = (Receiver::start().await, Arc::<Mutex<VecDeque<_>>>::default());
        let replies = Arc::clone(&script);
        receiver.answer_with(move |request| {
            let (status, body) = match &*request.path {
                _ if request.header("authorization") != format!("Bearer {KEY}") => {
                    error(401, "invalid_api_key")
                }
                _ if !answers_each_call(&request.json()) => error(400, "tool_call_id"),
                "/v1/chat/completions" => {
                    replies.lock().unwrap().pop_front().unwrap_or(error(503, "overloaded"))
                }
                _ => error(404, "unknown_url"),
            };
            let wait = if status == 429 { "0" } else { "1" };
            (StatusCode::from_u16(status).unwrap(), [("retry-after", wait)], Json(body))
                .into_response()
        });
        Self { receiver, script }
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.receiver.url)
    }

    pub fn will(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().extend(replies);
    }

    /// Says DONE, and gives this result.
    pub fn will_finish(&self, result: Value) {
        self.will([say("DONE"), say(result)]);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.receiver.received().iter().map(|request| request.json()).collect()
    }

    /// The texts of the last request's messages that have this role.
    pub fn last(&self, role: &str) -> Vec<String> {
        let request = self.requests().pop().unwrap();
        let messages =
            request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().into()).collect()
    }
}

/// The API refuses a conversation in which a tool call is not followed by its result.
fn answers_each_call(request: &Value) -> bool {
    let mut open = VecDeque::new();
    let is_in_order = request["messages"].as_array().unwrap().iter().all(|message| {
        let is_expected = open.pop_front() == message.get("tool_call_id");
        open.extend(message["tool_calls"].as_array().into_iter().flatten().map(|call| &call["id"]));
        is_expected
    });
    is_in_order && open.is_empty()
}
