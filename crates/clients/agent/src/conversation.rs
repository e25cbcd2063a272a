//! One step's talk with the model. It is saved after each turn, so that a run can resume. Pure.

use clew_protocol::{AttemptId, TokenUsage, Usd, excerpt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    ledger::Ledger,
    reply::Reply,
    responses::ITEMS,
    window::{BYTES_PER_TOKEN, bytes_of},
};

const TRIMMED: &str = "[This result was removed to save room. Ask again if you need it.]";
const HALVED: &str = "\n[The rest was removed to save room.]";
const DROPPED: &str =
    "[Some of your earlier turns were removed to save room. Their calls were made:";
const SHORTEST_HALF: usize = 500;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Conversation {
    pub(crate) attempt: AttemptId,
    pub(crate) node: String,
    pub(crate) phase: Phase,
    pub(crate) messages: Vec<Value>,
    /// How many of the messages are in the log.
    pub(crate) logged: usize,
    pub(crate) counts: Counts,
    pub(crate) ledger: Ledger,
    /// The time of the last note or rule that the model is known to have been told.
    #[serde(default)]
    pub(crate) notes_told_until: Option<clew_protocol::Timestamp>,
    /// For each model, since the last report.
    pub(crate) usage: Vec<TokenUsage>,
    /// Reports that the server may or may not have, each with the key under which it counts once.
    #[serde(default)]
    pub(crate) reports: Vec<(Uuid, TokenUsage)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Phase {
    Working,
    /// It waits for a person, and then goes on working.
    Parked,
    /// The model has been asked for the result.
    Reporting,
    /// The result may have reached the server, so it must not change.
    Submitting(Value),
}

/// What the limits are held against. A person's grant begins them anew.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub(crate) model_calls: u32,
    pub(crate) tool_calls: u32,
    pub(crate) idle_replies: u32,
    pub(crate) failed_checks: u32,
    pub(crate) repairs: u32,
}

impl Conversation {
    pub(crate) fn open(attempt: AttemptId, node: String, system: &str, task: &str) -> Self {
        let messages = vec![
            json!({"role": "system", "content": system}),
            json!({"role": "user", "content": task}),
        ];
        let (counts, ledger, usage, reports) = Default::default();
        Self {
            attempt,
            node,
            phase: Phase::Working,
            messages,
            logged: 0,
            notes_told_until: None,
            counts,
            ledger,
            usage,
            reports,
        }
    }

    pub(crate) fn tell(&mut self, text: &str) {
        self.messages.push(json!({"role": "user", "content": text}));
    }

    pub(crate) fn has_been_told(&self, text: &str) -> bool {
        let told =
            self.messages.iter().filter(|it| it.get("role").is_some_and(|role| role == "user"));
        told.filter_map(|it| it.get("content")?.as_str()).any(|content| content.contains(text))
    }

    /// `tool_calls` are those that will be answered.
    pub(crate) fn hear(&mut self, reply: &Reply, tool_calls: &[Value]) {
        let Reply { text, reasoning, .. } = reply;
        let mut message = match tool_calls {
            [] => json!({"role": "assistant", "content": text}),
            calls => {
                json!({"role": "assistant", "content": Some(text).filter(|it| !it.is_empty()), "tool_calls": calls})
            }
        };
        if let Some(fields) = message.as_object_mut() {
            fields.extend(reasoning.clone());
            // They would bring back the calls that get no answer.
            if tool_calls.len() < reply.tool_calls.len() {
                fields.shift_remove(ITEMS);
            }
        }
        self.messages.push(message);
    }

    pub(crate) fn answer(&mut self, call: &Value, result: &str) {
        self.messages
            .push(json!({"role": "tool", "tool_call_id": call.get("id"), "content": result}));
    }

    pub(crate) fn count(&mut self, Reply { model, usage, .. }: &Reply) {
        if self.usage.iter().all(|known| known.model != *model) {
            self.usage.push(TokenUsage {
                node_id: self.node.clone(),
                model: model.clone(),
                usd: Some(Usd::default()),
                ..TokenUsage::default()
            });
        }
        for total in self.usage.iter_mut().filter(|known| known.model == *model) {
            total.calls += 1;
            // One call of unknown cost makes the sum unknown.
            total.usd = total.usd.zip(usage.cost).map(|(sum, cost)| sum.plus(cost));
            total.input_tokens = total.input_tokens.saturating_add(usage.prompt_tokens);
            total.output_tokens = total.output_tokens.saturating_add(usage.completion_tokens);
        }
    }

    /// Past three quarters of the window it goes down to half, so that a cache seldom breaks.
    pub(crate) fn make_room(&mut self, window_tokens: u32) {
        let window = (f64::from(window_tokens) * BYTES_PER_TOKEN) as usize;
        if self.bytes() > window / 4 * 3 {
            self.trim_to(window / 2);
        }
    }

    /// For a conversation that was refused as too long. False if nothing more can go.
    pub(crate) fn shorten(&mut self) -> bool {
        self.trim_to(0) || self.halve_results() || self.drop_turns()
    }

    /// Removes the oldest results, but none that the model has yet to see. False if it has none.
    fn trim_to(&mut self, bytes: usize) -> bool {
        let seen = self.messages.iter().rposition(|it| has_role(it, "assistant")).unwrap_or(0);
        let (before, results) = (self.bytes(), self.messages.iter_mut().take(seen));
        let mut now = before;
        for content in
            results.filter(|it| has_role(it, "tool")).filter_map(|it| it.get_mut("content"))
        {
            let saved = content.as_str().map_or(0, str::len).saturating_sub(TRIMMED.len());
            if now > bytes && saved > 0 {
                (*content, now) = (TRIMMED.into(), now - saved);
            }
        }
        if now < before {
            self.ledger.forget_pages();
        }
        now < before
    }

    /// For when those that the model has yet to see are too long by themselves. False if all are short.
    fn halve_results(&mut self) -> bool {
        let before = self.bytes();
        for message in self.messages.iter_mut().filter(|it| it.get("tool_call_id").is_some()) {
            if let Some(Value::String(result)) = message.get_mut("content")
                && result.len() / 2 >= SHORTEST_HALF
            {
                result.truncate(result.floor_char_boundary(result.len() / 2));
                result.push_str(HALVED);
                self.ledger.forget_pages();
            }
        }
        self.bytes() < before
    }

    /// For when the model's own words are too long: the older half of its turns goes. They go
    /// whole, since providers refuse reasoning that was edited, and a call without its result.
    fn drop_turns(&mut self) -> bool {
        let is_reply =
            |at: &usize| self.messages.get(*at).is_some_and(|it| has_role(it, "assistant"));
        let replies: Vec<_> = (0..self.messages.len()).filter(is_reply).collect();
        let Some(&first) = replies.first() else { return false };
        let end = replies.get(replies.len().div_ceil(2)).map_or(self.messages.len(), |at| *at);
        let dropped: Vec<_> =
            self.messages.extract_if(first..end, |it| !has_role(it, "user")).collect();
        let calls = dropped.iter().filter_map(|it| it.get("tool_calls")?.as_array()).flatten();
        let calls: String = calls.filter_map(line_of).collect();
        self.messages
            .insert(first, json!({"role": "user", "content": format!("{DROPPED}{calls}]")}));
        self.logged = (self.logged + 1).saturating_sub(dropped.len());
        self.ledger.forget_pages();
        true
    }

    fn bytes(&self) -> usize {
        bytes_of(&self.messages)
    }
}

fn has_role(message: &Value, role: &str) -> bool {
    message.get("role").is_some_and(|it| it == role)
}

fn line_of(call: &Value) -> Option<String> {
    let text = |field: &str| call.get("function")?.get(field)?.as_str();
    let arguments = text("arguments")?;
    let path = serde_json::from_str::<Value>(arguments).ok().and_then(|it| it.get("path").cloned());
    let subject = path.map_or_else(|| arguments.into(), |path| path.to_string());
    Some(format!("\n{} {}", text("name")?, excerpt(&subject, 100)))
}
