//! A person who is signed in, and the tenant that they are looking at.

use std::sync::Arc;

use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use clew_edge::Edge;
use clew_identity::{Action, Membership, Permit, Principal};
use clew_protocol::{Code, Problem, Result, TenantId, links};

use crate::{
    cookies::Visitor,
    failure::Failure,
    fields::Fields,
    form::{LongForm, Received},
    once,
    unsent::Sender,
    view::{HOME, Page, go},
};

const MAX_LONG_FORM_BYTES: usize = 10_000_000;
/// Anybody can send this much, and gets it back in a page.
const MAX_UNSENT_BYTES: usize = 1 << 20;

pub(crate) struct Console {
    pub(crate) edge: Arc<Edge>,
    pub(crate) visitor: Visitor,
    pub(crate) memberships: Vec<Membership>,
    pub(crate) current: Membership,
}

impl Console {
    /// In `tenant` if that is given, and else in the one that they chose last. `here` is where
    /// they come back to if they must sign in first.
    pub(crate) async fn enter(
        edge: &Arc<Edge>,
        visitor: Visitor,
        tenant: Option<&str>,
        here: &str,
    ) -> Result<Self, Failure> {
        let memberships = edge.identity.memberships(&visitor.session, visitor.address).await?;
        let first = memberships.first().ok_or_else(|| Failure::SignedOut { next: here.into() })?;
        let find = |id| memberships.iter().find(|each| each.principal.actor().tenant == id);
        let current = match tenant {
            None => visitor.tenant.and_then(find).unwrap_or(first),
            Some(named) => named.parse().ok().and_then(find).ok_or_else(|| {
                Problem::new(Code::NotFound, "This sign-in does not open that organization.")
            })?,
        };
        let admitted = edge.limiter.admit(current.principal.actor(), 1).await;
        admitted.map_err(|limited| limited.problem)?;
        edge.room.move_to(current.principal.actor().tenant)?;
        visitor.learnt.entered.get_or_init(|| (memberships.clone(), current.clone()));
        Ok(Self { edge: Arc::clone(edge), current: current.clone(), visitor, memberships })
    }

    /// `None` if this request has not got that far.
    pub(crate) fn as_entered(edge: &Arc<Edge>, visitor: &Visitor) -> Option<Self> {
        let (memberships, current) = visitor.learnt.entered.get()?.clone();
        Some(Self { edge: Arc::clone(edge), visitor: visitor.clone(), memberships, current })
    }

    pub(crate) fn caller(&self) -> &Principal {
        &self.current.principal
    }

    pub(crate) fn tenant(&self) -> TenantId {
        self.current.principal.actor().tenant
    }

    pub(crate) fn permit<A: Action>(&self) -> Result<Permit<A>> {
        self.current.principal.permit()
    }

    pub(crate) fn may<A: Action>(&self) -> bool {
        self.caller().may::<A>()
    }

    /// The sections that their role can open, each with its pages.
    fn sections(&self) -> Vec<(&'static str, Vec<(&'static str, &'static str)>)> {
        use clew_identity::action::{Protect, ReadAudit, ReadMembers, ReadSetup, ReadTriggers};
        let allowed = |pages: &[(bool, _, _)]| {
            pages.iter().filter_map(|&(may, path, name)| may.then_some((path, name))).collect()
        };
        let admin = allowed(&[
            (self.may::<ReadMembers>(), "/members", "Members"),
            (self.may::<ReadSetup>(), "/settings/sso", "Single sign-on"),
            (self.may::<ReadSetup>(), "/settings/provisioning", "Provisioning"),
            (self.may::<ReadSetup>(), links::EVIDENCE, "Evidence"),
            (self.may::<ReadSetup>(), "/webhooks", "Webhooks"),
            (self.may::<ReadAudit>(), "/audit", "Audit"),
            (self.may::<ReadAudit>(), "/usage", "Usage"),
        ]);
        let workflows = allowed(&[
            (true, "/workflows", "Workflows"),
            (self.may::<Protect>(), links::PROTECTION, "Protection"),
        ]);
        vec![
            ("Runs", vec![(HOME, "Runs")]),
            ("Inbox", vec![("/inbox", "Inbox")]),
            ("Pools", vec![("/pools", "Pools"), ("/spend", "Spend")]),
            ("Triggers", allowed(&[(self.may::<ReadTriggers>(), "/triggers", "Triggers")])),
            ("Workflows", workflows),
            (
                "Knowledge",
                vec![
                    ("/knowledge", "Knowledge"),
                    ("/prompts", "Prompts"),
                    ("/proposals", "Proposed skills"),
                ],
            ),
            ("You", vec![("/connections", "Connections"), ("/account", "Account")]),
            ("Admin", admin),
            ("Manual", vec![("/docs", "Manual")]),
        ]
    }

    pub(crate) fn tabs(&self, here: &str) -> Vec<Tab> {
        let tab = |(name, pages): (_, Vec<(&'static str, _)>)| {
            let is_current = pages.iter().any(|(path, _)| *path == here);
            Some(Tab { path: pages.first()?.0, name, is_current })
        };
        self.sections().into_iter().filter_map(tab).collect()
    }

    /// The pages of the section that this one is in, unless it is alone there.
    pub(crate) fn neighbours(&self, here: &str) -> Vec<Tab> {
        let sections = self.sections().into_iter().map(|(_, pages)| pages);
        let section = sections.filter(|it| it.len() > 1 && it.iter().any(|page| page.0 == here));
        section.flatten().map(|(path, name)| Tab { path, name, is_current: path == here }).collect()
    }
}

pub(crate) struct Tab {
    pub(crate) path: &'static str,
    pub(crate) name: &'static str,
    pub(crate) is_current: bool,
}

impl FromRequestParts<Arc<Edge>> for Console {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, edge: &Arc<Edge>) -> Result<Self, Failure> {
        let visitor = Visitor::from_request_parts(parts, edge).await?;
        let here = parts.uri.path_and_query().map_or(HOME, |here| here.as_str());
        Self::enter(edge, visitor, None, here).await
    }
}

/// A form names its tenant, so that a switch in another tab cannot turn it on the wrong one.
pub(crate) struct Posted {
    pub(crate) console: Console,
    pub(crate) form: Fields,
}

impl FromRequest<Arc<Edge>> for Posted {
    type Rejection = Failure;

    async fn from_request(request: Request, edge: &Arc<Edge>) -> Result<Self, Failure> {
        let received = Received::from_request(request, edge).await?;
        let (visitor, tenant) = (received.visitor.clone(), received.form.get("tenant"));
        let sender = match Console::enter(edge, visitor, Some(tenant), HOME).await {
            Ok(console) if received.is_current => {
                once::begin(edge, console.permit()?, &received).await?;
                return Ok(Self { console, form: received.form });
            }
            Ok(console) => Sender::SignedIn(console.current.email.to_string()),
            // Each form of somebody who was signed in names a tenant.
            Err(Failure::SignedOut { .. }) if !tenant.is_empty() => Sender::SignedOut("/login"),
            Err(_) if !received.is_current => Sender::SignedOut("/login"),
            Err(failure) => return Err(failure),
        };
        Err(received.unsent(sender))
    }
}

/// A form that may hold a file's worth of text.
pub(crate) struct LongPosted(pub(crate) Posted);

impl FromRequest<Arc<Edge>> for LongPosted {
    type Rejection = Failure;

    async fn from_request(request: Request, edge: &Arc<Edge>) -> Result<Self, Failure> {
        let (mut parts, body) = request.into_parts();
        let visitor = Visitor::from_request_parts(&mut parts, edge).await?;
        let is_known =
            !edge.identity.memberships(&visitor.session, visitor.address).await?.is_empty();
        parts.extensions.insert(LongForm(if is_known {
            MAX_LONG_FORM_BYTES
        } else {
            MAX_UNSENT_BYTES
        }));
        match Posted::from_request(Request::from_parts(parts, body), edge).await {
            Err(Failure::Problem(problem)) if !is_known && problem.code == Code::LimitExceeded => {
                let message = "Your sign-in has ended. Sign in, in another tab, and then reload this \
                               one. Your browser will send the text again.";
                Err(Problem::new(Code::Forbidden, message).into())
            }
            posted => posted.map(Self),
        }
    }
}

pub(crate) async fn switch(Posted { console, .. }: Posted) -> Page {
    Ok(console.visitor.prefer(go(HOME)?, console.tenant()))
}
