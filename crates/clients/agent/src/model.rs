//! A client of the Chat Completions API.

use std::{collections::HashSet, time::Duration};

use anyhow::{Context, Result, anyhow};
use clew_protocol::{Usd, excerpt};
use clew_rest::backoff;
use reqwest::Url;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Price,
    remedy::{REASONING, Remedy, breakdown, leave_out, remedy},
};

const MAX_TRIES: u32 = 7;

pub struct Model {
    http: reqwest::Client,
    endpoint: Url,
    key: Option<String>,
    /// The one that is used where a step prefers no other, or none of those is served.
    name: String,
    /// Of that model.
    price: Option<Price>,
    /// What the server has turned down: a model and a parameter, or a model and `model`.
    unsupported: HashSet<(String, &'static str)>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) model: String,
    pub(crate) text: String,
    /// As the server sent them, since some want their own fields back.
    pub(crate) tool_calls: Vec<Value>,
    /// The fields with its thinking, which go back unchanged too.
    pub(crate) reasoning: Map<String, Value>,
    pub(crate) is_cut_off: bool,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Usage {
    pub(crate) prompt_tokens: u64,
    pub(crate) completion_tokens: u64,
    /// As some gateways tell it, or else by the price.
    #[serde(skip)]
    pub(crate) cost: Option<Usd>,
}

#[derive(Debug, thiserror::Error)]
#[error("the conversation does not fit the model's context; pass a smaller --context-window")]
pub(crate) struct ContextFull;

impl Model {
    pub fn new(
        http: reqwest::Client,
        base_url: &Url,
        name: String,
        key: Option<String>,
        price: Option<Price>,
    ) -> Self {
        let mut endpoint = base_url.clone();
        let base = base_url.path().trim_end_matches('/').trim_end_matches("/chat/completions");
        endpoint.set_path(&format!("{base}/chat/completions"));
        Self { http, endpoint, key, name, price, unsupported: HashSet::new() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// With the first of `preferred` that answers, else with the run's own model.
    pub(crate) async fn complete(
        &mut self,
        preferred: &[String],
        request: &Map<String, Value>,
        on_retry: &impl Fn(&str),
    ) -> Result<Reply> {
        for model in preferred {
            if self.unsupported.contains(&(model.clone(), "model")) {
                continue;
            }
            match self.complete_with(model, request, on_retry).await {
                Err(error) if !error.is::<ContextFull>() => {
                    on_retry(&format!("Leaving {model} aside: {error:#}"));
                    self.unsupported.insert((model.clone(), "model"));
                }
                answered => return answered,
            }
        }
        self.complete_with(&self.name.clone(), request, on_retry).await
    }

    async fn complete_with(
        &mut self,
        model: &str,
        request: &Map<String, Value>,
        on_retry: &impl Fn(&str),
    ) -> Result<Reply> {
        let (mut body, mut tries) = (request.clone(), 0);
        body.insert("model".into(), model.into());
        loop {
            for (_, name) in self.unsupported.iter().filter(|it| it.0 == model && it.1 != "model") {
                leave_out(&mut body, name);
            }
            tries += 1;
            let (error, remedy) = match self.send(&body).await {
                Ok((200..300, asked, text)) => match breakdown(&text, asked, &body) {
                    None => {
                        return Reply::read(
                            model,
                            &text,
                            self.price.filter(|_| model == self.name),
                        );
                    }
                    Some(failure) => failure,
                },
                Ok((status, asked, text)) => {
                    let error =
                        anyhow!("the model's server answered {status}: {}", excerpt(&text, 500));
                    (error, remedy(status, &text, asked, &body))
                }
                Err(error) => {
                    let host = self.endpoint.origin().ascii_serialization();
                    let context = format!("no answer from {host}; check --base-url");
                    (anyhow!(error.without_url()).context(context), Remedy::Retry(None))
                }
            };
            match remedy {
                Remedy::Retry(asked) if tries < MAX_TRIES => {
                    on_retry(&format!("Trying again: {error:#}"));
                    backoff::pause(tries, asked).await;
                }
                Remedy::Without(name) => {
                    on_retry(&format!("Going on without {name}, which {model} does not take."));
                    self.unsupported.insert((model.into(), name));
                }
                Remedy::Shorten => return Err(ContextFull.into()),
                Remedy::Retry(_) | Remedy::None => return Err(error),
            }
        }
    }

    async fn send(
        &self,
        body: &Map<String, Value>,
    ) -> reqwest::Result<(u16, Option<Duration>, String)> {
        let request = self.http.post(self.endpoint.clone()).json(body);
        let response = self.key.iter().fold(request, |it, key| it.bearer_auth(key)).send().await?;
        Ok((
            response.status().as_u16(),
            backoff::asked_in(response.headers()),
            response.text().await?,
        ))
    }
}

impl Reply {
    fn read(model: &str, text: &str, price: Option<Price>) -> Result<Self> {
        let strange =
            || format!("the model's server sent no chat completion: {}", excerpt(text, 300));
        let completion: Value = serde_json::from_str(text).with_context(strange)?;
        let message = completion.pointer("/choices/0/message").with_context(strange)?;
        let text = match message.get("content") {
            Some(Value::Array(parts)) => {
                parts.iter().filter_map(|it| it.get("text")?.as_str()).collect()
            }
            content => content.and_then(Value::as_str).unwrap_or_default().into(),
        };
        let usage = completion.get("usage").and_then(|usage| Usage::deserialize(usage).ok());
        let told = completion.pointer("/usage/cost").and_then(Value::as_f64);
        let reckoned =
            price.zip(usage).map(|(price, it)| price.of(it.prompt_tokens, it.completion_tokens));
        Ok(Self {
            model: model.into(),
            text,
            tool_calls: message
                .get("tool_calls")
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default(),
            reasoning: REASONING
                .into_iter()
                .filter_map(|name| Some((name.into(), message.get(name)?.clone())))
                .filter(|(_, value): &(String, Value)| !value.is_null())
                .collect(),
            is_cut_off: completion
                .pointer("/choices/0/finish_reason")
                .is_some_and(|it| it == "length"),
            usage: Usage {
                cost: told.or(reckoned).and_then(|it| it.try_into().ok()),
                ..usage.unwrap_or_default()
            },
        })
    }
}
