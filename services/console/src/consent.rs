//! Asking a person whether an application may act for them. It is never skipped.

use askama::Template;
use axum::extract::{RawQuery, State};
use clew_oauth::{Authorization, Params, Refusal, path};
use clew_protocol::Problem;

use crate::{
    console::Console,
    cookies::Visitor,
    form::Submitted,
    view::{Page, Shared, go, meaning, render},
};

#[derive(Template)]
#[template(path = "consent.html")]
struct Consent<'a> {
    console: Console,
    asked: Authorization,
    /// The client's query. It comes back with the answer, and is checked again.
    request: &'a str,
    here: &'a str,
}

pub(crate) async fn ask(State(edge): Shared, visitor: Visitor, RawQuery(query): RawQuery) -> Page {
    let request = query.unwrap_or_default();
    let here = format!("{}?{request}", path::AUTHORIZE);
    match edge.oauth.check_authorization(&Params::parse(&request), visitor.address).await {
        Ok(asked) => {
            let console = Console::enter(&edge, visitor, None, &here).await?;
            render(None, &Consent { console, asked, request: &request, here: &here })
        }
        Err(Refusal::Show(error)) => Err(Problem::from(error).into()),
        Err(Refusal::Redirect { url, is_local }) => {
            // Anybody can register a site, so strangers are not sent on to one (RFC 9700).
            if !is_local {
                Console::enter(&edge, visitor, None, &here).await?;
            }
            go(&url)
        }
    }
}

pub(crate) async fn answer(State(edge): Shared, Submitted { visitor, form }: Submitted) -> Page {
    let (request, address) = (form.get("request"), visitor.address);
    let here = format!("{}?{request}", path::AUTHORIZE);
    let console = Console::enter(&edge, visitor, Some(form.get("tenant")), &here).await?;
    let permit = console.permit()?;
    match edge.oauth.check_authorization(&Params::parse(request), address).await {
        Ok(asked) if form.get("decision") == "allow" => {
            go(&edge.oauth.allow(&permit, asked).await?)
        }
        Ok(asked) => go(&edge.oauth.deny(&permit, asked).await?),
        Err(Refusal::Show(error)) => Err(Problem::from(error).into()),
        Err(Refusal::Redirect { url, .. }) => go(&url),
    }
}
