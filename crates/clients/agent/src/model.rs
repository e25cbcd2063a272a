//! A client of a model's server, which learns from its refusals how each model wants to be asked.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, anyhow};
use clew_protocol::excerpt;
use clew_rest::backoff;
use jiff::Timestamp;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Map, Value};

use crate::{
    Price,
    quirks::{Api, Quirks},
    rate_limit,
    remedy::{Remedy, breakdown, remedy},
    reply::Reply,
    responses, window,
};

const MAX_TRIES: u32 = 7;
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Model {
    http: reqwest::Client,
    base_url: Url,
    /// The one in which a model is first asked.
    api: Api,
    key: Option<String>,
    /// The one that is used where a step prefers no other, or none of those is served.
    name: String,
    /// Of that model.
    price: Option<Price>,
    /// The user's word for all models, in tokens.
    window: Option<u32>,
    /// What the server's list says, once it has been asked.
    listed_windows: Option<HashMap<String, u32>>,
    quirks: HashMap<String, Quirks>,
}

#[derive(Debug, thiserror::Error)]
#[error("the step does not fit the model's context, even with no tool results; use a larger model")]
pub(crate) struct ContextFull;

type Failure = (anyhow::Error, Remedy);

impl Model {
    pub fn new(
        http: reqwest::Client,
        url: &Url,
        name: String,
        key: Option<String>,
        price: Option<Price>,
        window: Option<u32>,
    ) -> Self {
        let path = url.path().trim_end_matches('/');
        let (base, api) = match path.strip_suffix("/responses") {
            Some(base) => (base, Api::Responses),
            None => (path.trim_end_matches("/chat/completions"), Api::Chat),
        };
        let (mut base_url, quirks) = (url.clone(), HashMap::new());
        base_url.set_path(base);
        Self { http, base_url, api, key, name, price, window, listed_windows: None, quirks }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// In tokens, of the model that would be asked. `None` until something has told it.
    pub(crate) async fn window(&mut self, preferred: &[String]) -> Option<u32> {
        if self.window.is_none() && self.listed_windows.is_none() {
            // Many servers have no list, and then a refusal tells.
            let list = self.look_up("models").await.unwrap_or_default();
            self.listed_windows = Some(window::listed(&list));
        }
        let model = self.first_usable(preferred).unwrap_or(&self.name);
        let listed = self.listed_windows.as_ref().and_then(|it| it.get(model).copied());
        let learnt = self.quirks.get(model).into_iter().flat_map(|it| [it.window, it.cut_at]);
        [self.window, listed].into_iter().chain(learnt).flatten().min()
    }

    async fn look_up(&self, path: &str) -> reqwest::Result<Value> {
        self.request(Method::GET, path).timeout(LIST_TIMEOUT).send().await?.json().await
    }

    /// Ollama refuses no conversation. It tells where it cuts one only beside `/v1`, and only of a
    /// model that a request has loaded.
    async fn learn_cut(&mut self, model: &str) {
        let is_first = !std::mem::replace(&mut self.quirks_of(model).has_answered, true);
        if is_first && self.base_url.path().ends_with("/v1") {
            let running = self.look_up("../api/ps").await.unwrap_or_default();
            self.quirks_of(model).cut_at = window::loaded(&running, model);
        }
    }

    /// `counted` is the server's own figure for the request, once there is one.
    fn refuse_cut(&mut self, model: &str, body: &Map<String, Value>, counted: u64) -> Result<()> {
        let is_full =
            |size: &u32| counted.max(window::most_tokens_of(body) as u64) >= u64::from(*size);
        match self.quirks_of(model).cut_at.filter(is_full) {
            Some(size) => Err(anyhow!(ContextFull).context(format!(
                "Ollama gives {model} only {size} tokens; restart it with a larger OLLAMA_CONTEXT_LENGTH"
            ))),
            None => Ok(()),
        }
    }

    fn first_usable<'a>(&self, models: &'a [String]) -> Option<&'a String> {
        models.iter().find(|model| self.quirks.get(*model).is_none_or(|it| !it.is_left_aside))
    }

    /// With the first of `preferred` that answers, else with the run's own model.
    pub(crate) async fn complete(
        &mut self,
        preferred: &[String],
        request: &Map<String, Value>,
        on_retry: &impl Fn(&str),
    ) -> Result<Reply> {
        while let Some(model) = self.first_usable(preferred) {
            match self.complete_with(model, request, on_retry).await {
                Err(error) if !error.is::<ContextFull>() => {
                    on_retry(&format!("Leaving {model} aside: {error:#}"));
                    self.quirks_of(model).is_left_aside = true;
                }
                answered => return answered,
            }
        }
        self.complete_with(&self.name.clone(), request, on_retry).await
    }

    /// Leaves aside the one of `preferred` that would be asked. False if none is left.
    pub(crate) fn pass_over(&mut self, preferred: &[String], on_retry: &impl Fn(&str)) -> bool {
        let Some(model) = self.first_usable(preferred) else { return false };
        on_retry(&format!("Leaving {model} aside: the step does not fit in its context."));
        self.quirks_of(model).is_left_aside = true;
        true
    }

    fn quirks_of(&mut self, model: &str) -> &mut Quirks {
        self.quirks.entry(model.into()).or_insert_with(|| Quirks::new(self.api))
    }

    async fn complete_with(
        &mut self,
        model: &str,
        request: &Map<String, Value>,
        on_retry: &impl Fn(&str),
    ) -> Result<Reply> {
        let (mut failures, mut limits) = (0, 0);
        loop {
            let quirks = self.quirks_of(model);
            let (body, api) = (quirks.fit(model, request), quirks.api);
            self.refuse_cut(model, &body, 0)?;
            let (error, remedy) = match self.send(&body, api).await {
                Ok(text) => {
                    self.quirks_of(model).confirm_api();
                    self.learn_cut(model).await;
                    let reply =
                        Reply::read(model, &text, self.price.filter(|_| model == self.name))?;
                    return self
                        .refuse_cut(model, &body, reply.usage.prompt_tokens)
                        .map(|()| reply);
                }
                Err(failure) => failure,
            };
            match remedy {
                Remedy::Retry(asked) if failures + 1 < MAX_TRIES => {
                    failures += 1;
                    on_retry(&format!("Trying again: {error:#}"));
                    backoff::pause(failures, asked).await;
                }
                Remedy::Wait(asked) => {
                    limits += 1;
                    let Some(pause) = rate_limit::pause(limits, asked) else {
                        return Err(error.context("the model's rate limit lasts; resume later"));
                    };
                    on_retry(&format!("Waiting {:.0} s: {error:#}", pause.as_secs_f64().ceil()));
                    // Or the runners that share a key would all come back at once.
                    tokio::time::sleep(pause.mul_f64(rand::random_range(1.0..1.2))).await;
                }
                Remedy::Shorten(stated) => {
                    self.quirks_of(model).narrow(window::after_refusal(stated, &body));
                    return Err(error.context(ContextFull));
                }
                Remedy::Pay => {
                    return Err(
                        error.context("the key's quota is spent; raise it, or resume later")
                    );
                }
                other => match self.quirks_of(model).adopt(&other, model) {
                    Some(news) if api == Api::ResponsesByReferral => {
                        on_retry(&format!("{news} ({error:#})"));
                    }
                    Some(news) => on_retry(&news),
                    None => return Err(error),
                },
            }
        }
    }

    /// Takes a request of Chat Completions, and gives the text of a completion, in either API.
    async fn send(&self, body: &Map<String, Value>, api: Api) -> Result<String, Failure> {
        let request = match api.is_responses() {
            true => self.request(Method::POST, "responses").json(&responses::request(body)),
            false => self.request(Method::POST, "chat/completions").json(body),
        };
        let unanswered = |error: reqwest::Error| {
            let host = self.base_url.origin().ascii_serialization();
            let context = format!("no answer from {host}; check --base-url");
            (anyhow!(error.without_url()).context(context), Remedy::Retry(None))
        };
        let response = request.send().await.map_err(unanswered)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let text = response.text().await.map_err(unanswered)?;
        if status.is_success() {
            let text = responses::completion(&text).unwrap_or(text);
            return breakdown(&text, backoff::asked_in(&headers), body, api).map_or(Ok(text), Err);
        }
        let status = status.as_u16();
        let asked = match status {
            429 => rate_limit::asked(&headers, &text, Timestamp::now()),
            _ => backoff::asked_in(&headers),
        };
        let error = anyhow!("the model's server answered {status}: {}", excerpt(&text, 500));
        Err((error, remedy(status, &text, asked, body, api)))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        self.key.iter().fold(self.http.request(method, url), RequestBuilder::bearer_auth)
    }
}
