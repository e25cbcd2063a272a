//! What a form or a query says.

use std::{convert::Infallible, str::FromStr};

use axum::{extract::FromRequestParts, http::request::Parts};
use clew_edge::json;
use clew_protocol::{Code, Problem, Result};
use serde::de::DeserializeOwned;

use crate::view::HOME;

/// Each takes many times the two bytes that can spell it.
pub(crate) const MAX_FIELDS: usize = 10_000;

/// It has no `Debug`, since it may hold a password.
#[derive(Default)]
pub(crate) struct Fields(pub(crate) Vec<(String, String)>);

impl Fields {
    pub(crate) fn parse(encoded: &str) -> Self {
        Self(url::form_urlencoded::parse(encoded.as_bytes()).into_owned().collect())
    }

    pub(crate) fn of_form(encoded: &str) -> Result<Self> {
        if encoded.split('&').nth(MAX_FIELDS).is_some() {
            let message = format!("The form has more than the limit of {MAX_FIELDS} fields.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        Ok(Self::parse(encoded))
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it was not sent.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub(crate) fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    /// Whether a box was ticked, or an option chosen.
    pub(crate) fn has(&self, name: &str, value: impl ToString) -> bool {
        self.all(name).any(|it| it == value.to_string())
    }

    /// Whether it comes from the page of a [`Question`](crate::question::Question).
    pub(crate) fn is_sure(&self) -> bool {
        self.filled("sure").is_some()
    }

    /// One of an enum's names.
    pub(crate) fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        json::typed(name, self.get(name)).map_err(|_| not_offered(name))
    }

    /// `None` if it is empty.
    pub(crate) fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.filled(name).map(|text| text.trim().parse().map_err(|_| not_offered(name))).transpose()
    }

    /// With the line ends that were typed, and not those that a browser sends.
    pub(crate) fn text(&self, name: &str) -> String {
        self.get(name).replace("\r\n", "\n")
    }

    /// What a field holds as JSON, or the default if it is empty.
    pub(crate) fn json<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let read = |text| json::typed(name, json::parse(text, json::MAX_DEPTH + 1)?);
        let unfit = |why: Problem| {
            Problem::invalid(format!("`{name}` must be JSON, as its example is."))
                .with_details([why.message])
        };
        self.filled(name).map_or_else(|| Ok(T::default()), |text| read(text).map_err(unfit))
    }

    /// This query, with one parameter replaced.
    pub(crate) fn with(&self, name: &str, value: impl ToString) -> String {
        let others = self.0.iter().filter(|(key, value)| key != name && !value.is_empty());
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        format!("?{}", query.extend_pairs(others).append_pair(name, &value.to_string()).finish())
    }

    /// The page to go on to after signing in.
    pub(crate) fn next(&self) -> &str {
        own_page(self.get("next"))
    }
}

fn not_offered(name: &str) -> Problem {
    Problem::invalid(format!("`{name}` is not valid. Choose it on the page."))
}

/// `path` if it stays on this site, however a browser reads it, and else the home page.
pub(crate) fn own_page(path: &str) -> &str {
    let is_plain = path.bytes().all(|byte| byte.is_ascii_graphic());
    let is_local = path.starts_with('/') && !path.starts_with("//") && !path.starts_with("/\\");
    if is_plain && is_local { path } else { HOME }
}

impl<S: Sync> FromRequestParts<S> for Fields {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default()))
    }
}
