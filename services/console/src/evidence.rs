//! Registering the endpoints and the issuers that evidence may come from.

use askama::Template;
use axum::extract::Path;
use clew_delivery::Courier;
use clew_gates::{CiProvider, Credential, EndpointRow, IssuerRow, SourceKind, Sources};
use clew_identity::action::TrustEvidence;
use clew_protocol::{Result, links};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    show,
    view::{Notice, Page, go, render},
};

pub(crate) const TAB: &str = links::EVIDENCE;

/// What was typed into a form that was refused.
#[derive(Default)]
struct Typed {
    endpoint: EndpointRow,
    is_anonymous: bool,
    issuer: IssuerRow,
    /// The form of an endpoint's test.
    test: Fields,
}

#[derive(Template)]
#[template(path = "evidence.html")]
struct Settings<'a> {
    console: &'a Console,
    notice: Notice,
    sources: Sources,
    typed: Typed,
    may_manage: bool,
}

async fn page(console: &Console, notice: Notice, typed: Typed) -> Page {
    let sources = console.edge.gates.sources(console.caller()).await?;
    let may_manage = console.may::<TrustEvidence>();
    render(notice.refusal(), &Settings { console, notice, sources, typed, may_manage })
}

async fn after(console: &Console, saved: Result<()>, typed: Typed) -> Page {
    match saved {
        Ok(()) => go(TAB),
        Err(problem) => page(console, Notice::Failed(problem), typed).await,
    }
}

pub(crate) async fn show(console: Console) -> Page {
    page(&console, Notice::None, Typed::default()).await
}

pub(crate) async fn set_endpoint(Posted { console, form }: Posted) -> Page {
    let text = |name| form.get(name).trim().to_owned();
    let header = form.filled("header").map(|_| text("header"));
    let endpoint = EndpointRow { name: text("name"), url: text("url"), header };
    let is_anonymous = form.filled("anonymous").is_some();
    let credential = match text("credential") {
        typed if !typed.is_empty() => Credential::New(typed.into()),
        _ if is_anonymous => Credential::None,
        _ => Credential::Kept,
    };
    let saved =
        console.edge.gates.set_endpoint(&console.permit()?, endpoint.clone(), credential).await;
    after(&console, saved, Typed { endpoint, is_anonymous, ..Typed::default() }).await
}

pub(crate) async fn trust_issuer(Posted { console, form }: Posted) -> Page {
    let (permit, text) = (console.permit()?, |name| form.get(name).trim().to_owned());
    let issuer = IssuerRow {
        name: text("name"),
        provider: form.choice("provider")?,
        url: text("url"),
        repository: text("repository"),
        definition: text("definition"),
    };
    let saved = console.edge.gates.trust_issuer(&permit, issuer.clone()).await;
    after(&console, saved, Typed { issuer, ..Typed::default() }).await
}

pub(crate) async fn test_endpoint(
    Path(name): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let given = form.pairs().filter_map(|(key, it)| Some((key.strip_prefix("with.")?, it.trim())));
    let parameters = given.map(|(name, value)| (name.into(), value.into())).collect();
    let tested = console.edge.gates.test_endpoint(&console.permit()?, &name, &parameters).await;
    page(&console, tested.into(), Typed { test: form, ..Typed::default() }).await
}

pub(crate) async fn test_issuer(Path(name): Path<String>, Posted { console, .. }: Posted) -> Page {
    let tested = console.edge.gates.test_issuer(&console.permit()?, &name).await;
    page(&console, tested.into(), Typed::default()).await
}

async fn delete(Posted { console, form }: Posted, kind: SourceKind, name: &str) -> Page {
    let (permit, gates) = (console.permit()?, &console.edge.gates);
    if !form.is_sure() {
        let users = match gates.users_of_source(&permit, kind, name).await?.as_slice() {
            [] => "No workflow names it in its current revision.".into(),
            slugs => format!("These workflows take evidence from it: {}.", slugs.join(", ")),
        };
        return Question::new(&form, "Delete the source", name)
            .effect(users)
            .effect("No gate that names it can pass, in a live run or a new one, until another source has its name.")
            .ask();
    }
    match kind {
        SourceKind::Endpoint => gates.delete_endpoint(&permit, name).await?,
        SourceKind::Issuer => gates.delete_issuer(&permit, name).await?,
    }
    go(TAB)
}

pub(crate) async fn delete_endpoint(Path(name): Path<String>, posted: Posted) -> Page {
    delete(posted, SourceKind::Endpoint, &name).await
}

pub(crate) async fn delete_issuer(Path(name): Path<String>, posted: Posted) -> Page {
    delete(posted, SourceKind::Issuer, &name).await
}
