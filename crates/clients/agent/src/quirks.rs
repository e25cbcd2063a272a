//! How one model wants to be asked, as its server's refusals have shown. Pure.

use serde_json::{Map, Value, json};

use crate::{remedy::Remedy, responses::ITEMS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Api {
    Chat,
    /// The user has chosen it, or it has answered.
    Responses,
    /// Chat Completions has referred to it.
    ResponsesByReferral,
    /// That led nowhere, as behind a gateway that passes on only Chat Completions.
    ChatWithoutEffort,
}

impl Api {
    pub(crate) fn is_responses(self) -> bool {
        matches!(self, Self::Responses | Self::ResponsesByReferral)
    }
}

#[derive(Debug)]
pub(crate) struct Quirks {
    pub(crate) api: Api,
    /// In tokens.
    pub(crate) window: Option<u32>,
    /// The size past which its server cuts a conversation, and says nothing of it.
    pub(crate) cut_at: Option<u32>,
    pub(crate) has_answered: bool,
    pub(crate) is_left_aside: bool,
    /// Parameters, and fields of the messages.
    refused: Vec<&'static str>,
    demands_reasoning: bool,
}

impl Quirks {
    pub(crate) fn new(api: Api) -> Self {
        Self {
            api,
            window: None,
            cut_at: None,
            has_answered: false,
            is_left_aside: false,
            refused: Vec::new(),
            demands_reasoning: false,
        }
    }

    pub(crate) fn fit(&self, model: &str, request: &Map<String, Value>) -> Map<String, Value> {
        let mut request = request.clone();
        request.insert("model".into(), model.into());
        if self.api.is_responses() {
            request.insert("include".into(), json!(["reasoning.encrypted_content"]));
        } else if self.api == Api::ChatWithoutEffort {
            request.insert("reasoning_effort".into(), "none".into());
        }
        let is_taken = |name: &str| {
            !self.refused.contains(&name) && (name != ITEMS || self.api.is_responses())
        };
        request.retain(|name, _| is_taken(name));
        let messages = request.get_mut("messages").and_then(Value::as_array_mut);
        for message in messages.into_iter().flatten().filter_map(Value::as_object_mut) {
            if self.demands_reasoning && message.get("role").is_some_and(|it| it == "assistant") {
                message.entry("reasoning_content").or_insert("".into());
            }
            message.retain(|name, _| is_taken(name));
        }
        request
    }

    /// From then on, a refusal is no sign that the API is missing.
    pub(crate) fn confirm_api(&mut self) {
        if self.api.is_responses() {
            self.api = Api::Responses;
        }
    }

    pub(crate) fn narrow(&mut self, window: u32) {
        self.window = Some(self.window.map_or(window, |known| known.min(window)));
    }

    /// What to tell the user, or `None` if asking again would change nothing.
    pub(crate) fn adopt(&mut self, remedy: &Remedy, model: &str) -> Option<String> {
        match (remedy, self.api) {
            (Remedy::Without(name), _) => {
                self.refused.push(name);
                Some(format!("Going on without {name}, which {model} does not take."))
            }
            (Remedy::WithReasoning, _) if !self.demands_reasoning => {
                self.demands_reasoning = true;
                Some(format!("Giving each reply a reasoning_content, which {model} demands."))
            }
            (Remedy::UseResponses, Api::Chat) => {
                self.api = Api::ResponsesByReferral;
                Some(format!("Going on with the Responses API, which {model} needs."))
            }
            (Remedy::NotServed | Remedy::None, Api::ResponsesByReferral) => {
                self.api = Api::ChatWithoutEffort;
                Some(format!("The Responses API is not served here, so {model} will not reason."))
            }
            _ => None,
        }
    }
}
