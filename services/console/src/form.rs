//! Queries and forms, and the checks that a form came from one of our own pages.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{
        header::{HOST, ORIGIN},
        request::Parts,
    },
    response::IntoResponse,
};
use clew_edge::{Edge, body};
use clew_identity::Ticket;
use clew_protocol::{Code, Problem};
use clew_runtime::offload_if_large;
use serde_json::json;

use crate::{
    cookies::Visitor,
    failure::Failure,
    fields::Fields,
    unsent::{Sender, Unsent, is_secret},
    view::render,
};

const MAX_BODY_BYTES: usize = 32 * 1024;
/// The fields that no person has typed or chosen.
const GUARDS: [&str; 4] = ["csrf", "tenant", "showing", "sure"];

/// Marks a request whose form may have this many bytes.
#[derive(Clone, Copy)]
pub(crate) struct LongForm(pub(crate) usize);

/// A form from one of our own pages, which may be older than the browser's sign-in.
pub(crate) struct Received {
    pub(crate) visitor: Visitor,
    pub(crate) form: Fields,
    /// Whether it was shown under this sign-in. No other may be acted on.
    pub(crate) is_current: bool,
    pub(crate) path: String,
    /// The same for a repeat, and for nothing else. `None` for a form that may be repeated.
    pub(crate) hash: Option<[u8; 32]>,
}

impl Received {
    /// Gives it back, to be sent again.
    pub(crate) fn unsent(self, sender: Sender) -> Failure {
        let Self { visitor, form, path, .. } = self;
        Failure::Instead(Box::new(
            render(Some(Code::Forbidden), &Unsent { visitor, path, form, sender }).into_response(),
        ))
    }
}

impl FromRequest<Arc<Edge>> for Received {
    type Rejection = Failure;

    async fn from_request(request: Request, edge: &Arc<Edge>) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut parts, edge).await?;
        let limit = parts.extensions.get().map_or(MAX_BODY_BYTES, |LongForm(bytes)| *bytes);
        let text = body::read_text(&parts.headers, body, limit).await;
        let text = text.map_err(|error| error.problem())?;
        let (path, size) = (parts.uri.path().to_owned(), text.len());
        let to = path.clone();
        let read = move || Fields::of_form(&text).map(|form| (hash_of(&form, &to), form));
        let (hash, form) = offload_if_large(size, read).await??;
        let is_current = visitor.form_token().is_spelt(form.get("csrf"));
        // With an old token, only the browser's word shows that no other site made the form up.
        if !is_from_here(edge, &parts) || !(is_current || parts.headers.contains_key(ORIGIN)) {
            return Err(out_of_date());
        }
        let is_typed = |(name, value): &&(String, String)| {
            !(value.is_empty() || is_secret(name) || GUARDS.contains(&name.as_str()))
        };
        visitor.learnt.typed.get_or_init(|| form.0.iter().filter(is_typed).cloned().collect());
        Ok(Self { visitor, form, is_current, path, hash })
    }
}

/// It leaves out the token, which changes when the browser signs in to one more tenant.
fn hash_of(form: &Fields, path: &str) -> Option<[u8; 32]> {
    let showing = Ticket::parse(form.get("showing"))?;
    let fields: Vec<_> = form.pairs().filter(|(name, _)| *name != "csrf").collect();
    Some(showing.derive(json!([path, fields]).to_string()).hash())
}

/// A form that this browser got from us, and that needs no sign-in.
pub(crate) struct Submitted {
    pub(crate) visitor: Visitor,
    pub(crate) form: Fields,
}

impl FromRequest<Arc<Edge>> for Submitted {
    type Rejection = Failure;

    async fn from_request(request: Request, edge: &Arc<Edge>) -> Result<Self, Failure> {
        let Received { visitor, form, is_current, .. } =
            Received::from_request(request, edge).await?;
        is_current.then_some(Self { visitor, form }).ok_or_else(out_of_date)
    }
}

fn out_of_date() -> Failure {
    let message = "This form is out of date, or came from another site. Go back, reload the page, \
                   and try again. Clew needs cookies.";
    Problem::new(Code::Forbidden, message).into()
}

/// Cookies do not tell ports apart, so a page on another port could plant one and know its token.
fn is_from_here(edge: &Edge, request: &Parts) -> bool {
    let text = |name| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    text(ORIGIN).is_none_or(|origin| {
        origin == edge.public_url.origin()
            || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(HOST))
    })
}

#[cfg(test)]
mod tests {
    use crate::fields::MAX_FIELDS;
    use crate::fields::own_page;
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
