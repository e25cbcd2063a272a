//! Queries and forms, and the checks that a form came from one of our own pages.

use std::{convert::Infallible, str::FromStr, sync::Arc};

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{
        header::{HOST, ORIGIN},
        request::Parts,
    },
};
use clew_protocol::{Code, Problem};
use clew_runtime::offload_if_large;
use serde::de::DeserializeOwned;

use super::{
    HOME,
    cookies::Visitor,
    unsent::{Sender, Unsent},
    view::Failure,
};
use crate::{Gateway, body, json};

const MAX_BODY_BYTES: usize = 32 * 1024;
/// Each takes many times the two bytes that can spell it.
const MAX_FIELDS: usize = 10_000;

/// Marks a request whose form may have this many bytes.
#[derive(Clone, Copy)]
pub(super) struct LongForm(pub(super) usize);

/// It has no `Debug`, since it may hold a password.
#[derive(Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(super) fn parse(encoded: &str) -> Self {
        Self(url::form_urlencoded::parse(encoded.as_bytes()).into_owned().collect())
    }

    fn of_form(encoded: &str) -> Result<Self, Problem> {
        if encoded.split('&').nth(MAX_FIELDS).is_some() {
            let message = format!("The form has more than the limit of {MAX_FIELDS} fields.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        Ok(Self::parse(encoded))
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it was not sent.
    pub(super) fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub(super) fn filled(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    /// One of an enum's names.
    pub(super) fn choice<T: DeserializeOwned>(&self, name: &str) -> Result<T, Problem> {
        json::typed(name, self.get(name))
    }

    /// `None` if it is empty.
    pub(super) fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Problem> {
        let invalid =
            |_| Problem::invalid(format!("`{name}` is not valid. Choose it on the page."));
        self.filled(name).map(|text| text.trim().parse().map_err(invalid)).transpose()
    }

    /// With the line ends that were typed, and not those that a browser sends.
    pub(super) fn text(&self, name: &str) -> String {
        self.get(name).replace("\r\n", "\n")
    }

    /// What a field holds as JSON, or the default if it is empty.
    pub(super) fn json<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, Problem> {
        let read = |text| json::typed(name, json::parse(text, json::MAX_DEPTH + 1)?);
        self.filled(name).map_or_else(|| Ok(T::default()), read)
    }

    /// This query, with one parameter replaced.
    pub(super) fn with(&self, name: &str, value: impl ToString) -> String {
        let others = self.0.iter().filter(|(key, value)| key != name && !value.is_empty());
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        format!("?{}", query.extend_pairs(others).append_pair(name, &value.to_string()).finish())
    }

    /// The page to go on to after signing in.
    pub(super) fn next(&self) -> &str {
        own_page(self.get("next"))
    }
}

/// `path` if it stays on this site, however a browser reads it, and else the home page.
pub(super) fn own_page(path: &str) -> &str {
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

/// A form from one of our own pages, which may be older than the browser's sign-in.
pub(super) struct Received {
    pub(super) visitor: Visitor,
    pub(super) form: Fields,
    /// Whether it was shown under this sign-in. No other may be acted on.
    pub(super) is_current: bool,
    path: String,
}

impl Received {
    /// Gives it back, to be sent again.
    pub(super) fn unsent(self, sender: Sender) -> Failure {
        let Self { visitor, form, path, .. } = self;
        Failure::Unsent(Box::new(Unsent { visitor, path, form, sender }))
    }
}

impl FromRequest<Arc<Gateway>> for Received {
    type Rejection = Failure;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut parts, gateway).await?;
        let limit = parts.extensions.get().map_or(MAX_BODY_BYTES, |LongForm(bytes)| *bytes);
        let text = body::read_text(&parts.headers, body, limit).await;
        let text = text.map_err(|error| error.problem())?;
        let form = offload_if_large(text.len(), move || Fields::of_form(&text)).await??;
        let is_current = visitor.form_token().is_spelt(form.get("csrf"));
        // With an old token, only the browser's word shows that no other site made the form up.
        if !is_from_here(gateway, &parts) || !(is_current || parts.headers.contains_key(ORIGIN)) {
            return Err(out_of_date());
        }
        Ok(Self { visitor, form, is_current, path: parts.uri.path().into() })
    }
}

/// A form that this browser got from us, and that needs no sign-in.
pub(super) struct Submitted {
    pub(super) visitor: Visitor,
    pub(super) form: Fields,
}

impl FromRequest<Arc<Gateway>> for Submitted {
    type Rejection = Failure;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self, Failure> {
        let Received { visitor, form, is_current, .. } =
            Received::from_request(request, gateway).await?;
        is_current.then_some(Self { visitor, form }).ok_or_else(out_of_date)
    }
}

fn out_of_date() -> Failure {
    let message = "This form is out of date, or came from another site. Go back, reload the page, \
                   and try again. Clew needs cookies.";
    Problem::new(Code::Forbidden, message).into()
}

/// Cookies do not tell ports apart, so a page on another port could plant one and know its token.
fn is_from_here(gateway: &Gateway, request: &Parts) -> bool {
    let text = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    text(ORIGIN).is_none_or(|origin| {
        origin == gateway.public_url.origin()
            || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST))
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use url::Url;

    use super::*;

    #[test]
    fn a_form_has_a_limited_number_of_fields() {
        let form = |fields| Fields::of_form(&vec!["a"; fields].join("&")).map(|form| form.0.len());
        assert_eq!(form(MAX_FIELDS), Ok(MAX_FIELDS));
        assert_eq!(form(MAX_FIELDS + 1).unwrap_err().code, Code::LimitExceeded);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_next_page_is_never_on_another_site(path in r"(https:)?[/\\\t\n .@]{0,4}example\.com") {
            let here = Url::parse("https://clew.example/login").unwrap();
            prop_assert_eq!(here.join(own_page(&path)).unwrap().origin(), here.origin());
        }
    }
}
