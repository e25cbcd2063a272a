//! Registering the endpoints and the issuers that evidence may come from.

use askama::Template;
use axum::extract::Path;
use clew_gates::{CiProvider, Credential, EndpointRow, IssuerRow, Sources};
use clew_protocol::{Result, links};

use crate::{
    console::{Console, Posted},
    view::{Notice, Page, go, render},
};

pub(crate) const TAB: &str = links::EVIDENCE;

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

async fn page(console: &Console, notice: Notice, typed: Typed) -> Page {
    let sources = console.edge.gates.sources(&console.permit()?).await?;
    render(notice.refusal(), &Settings { console, notice, sources, typed })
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
    let credential = match text("credential") {
        typed if !typed.is_empty() => Credential::New(typed.into()),
        _ if form.filled("anonymous").is_some() => Credential::None,
        _ => Credential::Kept,
    };
    let saved =
        console.edge.gates.set_endpoint(&console.permit()?, endpoint.clone(), credential).await;
    after(&console, saved, Typed { endpoint, ..Typed::default() }).await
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

pub(crate) async fn delete_endpoint(
    Path(name): Path<String>,
    Posted { console, .. }: Posted,
) -> Page {
    console.edge.gates.delete_endpoint(&console.permit()?, &name).await?;
    go(TAB)
}

pub(crate) async fn delete_issuer(
    Path(name): Path<String>,
    Posted { console, .. }: Posted,
) -> Page {
    console.edge.gates.delete_issuer(&console.permit()?, &name).await?;
    go(TAB)
}
