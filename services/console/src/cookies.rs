//! What a browser keeps for us.

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock},
};

use axum::{
    extract::FromRequestParts,
    http::{
        HeaderMap, HeaderValue,
        header::{COOKIE, SET_COOKIE},
        request::Parts,
    },
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use clew_accounts::SentForm;
use clew_edge::Edge;
use clew_identity::{Membership, Ticket};
use clew_protocol::{Actor, Problem, TenantId};
use cookie::{Cookie, SameSite, time::Duration};

use crate::failure::Failure;

const SESSION: &str = "clew_session";
const TENANT: &str = "clew_tenant";
const SSO: &str = "clew_sso";
const OPERATOR: &str = "clew_operator";

/// A browser. It has a session cookie from its first page on, to which its forms are bound.
/// Signing in replaces the cookie, so one that was planted earlier opens nothing.
#[derive(Clone)]
pub(crate) struct Visitor {
    pub(crate) session: Ticket,
    pub(crate) address: Option<IpAddr>,
    /// Which of their tenants they chose last. It is a preference, and grants nothing.
    pub(crate) tenant: Option<TenantId>,
    /// The secret of a single sign-on that is under way, and the page that it is for.
    pub(crate) sso: Option<(Ticket, String)>,
    pub(crate) operator_pass: Option<String>,
    pub(crate) learnt: Arc<Learnt>,
    /// Names this showing of a page. Its forms carry that, so that a repeat differs from a new wish.
    pub(crate) showing: Ticket,
    is_new: bool,
    is_https: bool,
}

/// What a request turns out to be as it is served, for the frame to finish it with.
#[derive(Default)]
pub(crate) struct Learnt {
    /// All that their sign-in opens, and the one that they are in.
    pub(crate) entered: OnceLock<(Vec<Membership>, Membership)>,
    /// What a failure must give back.
    pub(crate) typed: OnceLock<Vec<(String, String)>>,
    /// One that this request is the first to act on.
    pub(crate) form: OnceLock<SentForm>,
}

impl Visitor {
    pub(crate) fn of(edge: &Edge, request: &Parts) -> Self {
        let is_https = edge.public_url.is_https();
        let read = |name| {
            let name = full_name(name, is_https);
            let lines = request.headers.get_all(COOKIE).iter();
            let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()));
            let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
            cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
        };
        let session = read(SESSION).and_then(|text| Ticket::parse(&text));
        Self {
            is_new: session.is_none(),
            session: session.unwrap_or_else(Ticket::generate),
            address: edge.source_of(request),
            tenant: read(TENANT).and_then(|text| text.parse().ok()),
            sso: read(SSO).and_then(|text| {
                let (secret, next) = text.split_once('.')?;
                let next = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).ok()?).ok()?;
                Some((Ticket::parse(secret)?, next))
            }),
            operator_pass: read(OPERATOR),
            learnt: Arc::default(),
            showing: Ticket::generate(),
            is_https,
        }
    }

    /// In whose name a refusal is recorded.
    pub(crate) fn actor(&self) -> Option<Actor> {
        self.learnt.entered.get().map(|(_, current)| current.principal.actor())
    }

    /// A page of another site can make this browser post a form, but cannot know this.
    pub(crate) fn form_token(&self) -> Ticket {
        self.session.derive("form")
    }

    /// Gives a new visitor their cookie, unless the page has set cookies of its own.
    pub(crate) fn greet(&self, headers: &mut HeaderMap) {
        if self.is_new && !headers.contains_key(SET_COOKIE) {
            self.set(headers, SESSION, self.session.expose(), None);
        }
    }

    pub(crate) fn go_with_session(&self, to: &str, session: &Ticket) -> Response {
        let mut page = self.go(to, SESSION, session.expose(), None);
        if self.sso.is_some() {
            self.set(page.headers_mut(), SSO, String::new(), Some(Duration::ZERO));
        }
        page
    }

    pub(crate) fn prefer(&self, mut page: Response, tenant: TenantId) -> Response {
        self.set(page.headers_mut(), TENANT, tenant.to_string(), Some(Duration::days(365)));
        page
    }

    pub(crate) fn go_as_operator(&self, to: &str, pass: String) -> Response {
        self.go(to, OPERATOR, pass, None)
    }

    pub(crate) fn go_with_sso(&self, to: &str, secret: &Ticket, next: &str) -> Response {
        let value = format!("{}.{}", secret.expose(), BASE64_URL_SAFE_NO_PAD.encode(next));
        self.go(to, SSO, value, Some(Duration::minutes(15)))
    }

    fn go(&self, to: &str, name: &str, value: String, lifetime: Option<Duration>) -> Response {
        let mut page = Redirect::to(to).into_response();
        self.set(page.headers_mut(), name, value, lifetime);
        page
    }

    fn set(&self, headers: &mut HeaderMap, name: &str, value: String, lifetime: Option<Duration>) {
        // Lax, since clients and providers send people here from other sites.
        let mut cookie = Cookie::build((full_name(name, self.is_https), value))
            .path("/")
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.is_https)
            .build();
        cookie.set_max_age(lifetime);
        if let Ok(line) = HeaderValue::try_from(cookie.to_string()) {
            headers.append(SET_COOKIE, line);
        }
    }
}

/// The prefix keeps a sibling domain from setting the cookie. Browsers take it only over HTTPS.
fn full_name(name: &str, is_https: bool) -> String {
    if is_https { format!("__Host-{name}") } else { name.into() }
}

impl FromRequestParts<Arc<Edge>> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &Arc<Edge>) -> Result<Self, Failure> {
        let unframed = || Problem::internal("a page is served without `frame`");
        Ok(parts.extensions.get().cloned().ok_or_else(unframed)?)
    }
}
