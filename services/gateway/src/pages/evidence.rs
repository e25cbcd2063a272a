//! Registering the endpoints and the issuers that evidence may come from.

use askama::Template;
use axum::extract::{Path, State};
use clew_gates::{CiProvider, Credential, EndpointRow, IssuerRow, Sources};
use clew_protocol::{Problem, links};

use super::{
    Page, Shared,
    console::{Console, Posted},
    view::{Notice, go, render},
};
use crate::Gateway;

pub(super) const TAB: &str = links::EVIDENCE;

/// What was typed into a form that was refused.
#[derive(Default)]
struct Typed {
    endpoint: EndpointRow,
    issuer: IssuerRow,
}

#[derive(Template)]
#[template(path = "evidence.html")]
struct Settings<'a> {
    console: &'a Console,
    notice: Notice,
    sources: Sources,
    typed: Typed,
}

async fn page(gateway: &Gateway, console: &Console, notice: Notice, typed: Typed) -> Page {
    let sources = gateway.gates.sources(&console.permit()?).await?;
    render(notice.refusal(), &Settings { console, notice, sources, typed })
}

async fn after(
    gateway: &Gateway,
    console: &Console,
    saved: Result<(), Problem>,
    typed: Typed,
) -> Page {
    match saved {
        Ok(()) => go(TAB),
        Err(problem) => page(gateway, console, Notice::Failed(problem), typed).await,
    }
}

pub(super) async fn show(State(gateway): Shared, console: Console) -> Page {
    page(&gateway, &console, Notice::None, Typed::default()).await
}

pub(super) async fn set_endpoint(State(gateway): Shared, Posted { console, form }: Posted) -> Page {
    let text = |name| form.get(name).trim().to_owned();
    let header = form.filled("header").map(|_| text("header"));
    let endpoint = EndpointRow { name: text("name"), url: text("url"), header };
    let credential = match text("credential") {
        typed if !typed.is_empty() => Credential::New(typed.into()),
        _ if form.filled("anonymous").is_some() => Credential::None,
        _ => Credential::Kept,
    };
    let saved = gateway.gates.set_endpoint(&console.permit()?, endpoint.clone(), credential).await;
    after(&gateway, &console, saved, Typed { endpoint, ..Typed::default() }).await
}

pub(super) async fn trust_issuer(State(gateway): Shared, Posted { console, form }: Posted) -> Page {
    let (permit, text) = (console.permit()?, |name| form.get(name).trim().to_owned());
    let issuer = IssuerRow {
        name: text("name"),
        provider: form.choice("provider")?,
        url: text("url"),
        repository: text("repository"),
        definition: text("definition"),
    };
    let saved = gateway.gates.trust_issuer(&permit, issuer.clone()).await;
    after(&gateway, &console, saved, Typed { issuer, ..Typed::default() }).await
}

pub(super) async fn delete_endpoint(
    State(gateway): Shared,
    Path(name): Path<String>,
    Posted { console, .. }: Posted,
) -> Page {
    gateway.gates.delete_endpoint(&console.permit()?, &name).await?;
    go(TAB)
}

pub(super) async fn delete_issuer(
    State(gateway): Shared,
    Path(name): Path<String>,
    Posted { console, .. }: Posted,
) -> Page {
    gateway.gates.delete_issuer(&console.permit()?, &name).await?;
    go(TAB)
}
