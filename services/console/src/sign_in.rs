//! Signing in, with a password, through a provider or with a recovery key, and signing out.

use askama::Template;
use axum::extract::{Path, State};
use clew_accounts::{Arrival, Callback};
use clew_edge::Edge;
use clew_identity::Ticket;

use crate::{
    cookies::Visitor,
    fields::{Fields, own_page},
    form::{Received, Submitted},
    provider,
    view::{HOME, Notice, Page, Shared, render},
};

#[derive(Template)]
#[template(path = "login.html")]
struct Login<'a> {
    visitor: &'a Visitor,
    notice: Notice,
    next: &'a str,
    email: &'a str,
    organization: &'a str,
}

#[derive(Template)]
#[template(path = "recover.html")]
struct Recovery<'a> {
    visitor: &'a Visitor,
    notice: Notice,
    organization: &'a str,
}

fn login(visitor: &Visitor, notice: Notice, next: &str, typed: &Fields) -> Page {
    let (email, organization) = (typed.get("email"), typed.get("organization"));
    render(notice.refusal(), &Login { visitor, notice, next, email, organization })
}

pub(crate) async fn show(visitor: Visitor, query: Fields) -> Page {
    login(&visitor, Notice::None, query.next(), &query)
}

pub(crate) async fn with_password(
    State(edge): Shared,
    Submitted { visitor, form }: Submitted,
) -> Page {
    match edge.accounts.sign_in(form.get("email"), form.get("password"), visitor.address).await {
        Ok(session) => welcome(&edge, &visitor, &session, form.next()).await,
        Err(problem) => login(&visitor, Notice::Failed(problem), form.next(), &form),
    }
}

/// From any of our pages, however old.
pub(crate) async fn sign_out(
    State(edge): Shared,
    Received { visitor, form, .. }: Received,
) -> Page {
    let to = form.filled("next").map_or("/login", own_page);
    welcome(&edge, &visitor, &Ticket::generate(), to).await
}

pub(crate) async fn depart(State(edge): Shared, visitor: Visitor, query: Fields) -> Page {
    let slug = query.get("organization").trim().to_lowercase();
    match edge.accounts.start_sso(&slug, visitor.address).await {
        Ok(away) => Ok(visitor.go_with_sso(&away.url, &away.secret, query.next())),
        Err(problem) => login(&visitor, Notice::Failed(problem), query.next(), &query),
    }
}

pub(crate) async fn arrive(
    State(edge): Shared,
    Path(slug): Path<String>,
    visitor: Visitor,
    query: Fields,
) -> Page {
    let (secret, next) = visitor.sso.clone().unzip();
    let next = next.as_deref().map_or(HOME, own_page);
    let [state, code, iss, error] =
        ["state", "code", "iss", "error"].map(|name| query.filled(name));
    let callback = Callback { state, code, iss, error };
    match edge.accounts.finish_sso(&slug, secret, &callback, visitor.address).await {
        Ok(Arrival { cookie, needs_recovery_key }) => {
            let next = if needs_recovery_key && next == HOME { provider::TAB } else { next };
            welcome(&edge, &visitor, &cookie, next).await
        }
        Err(problem) => login(&visitor, Notice::Failed(problem), next, &Fields::default()),
    }
}

pub(crate) async fn recovery(visitor: Visitor, query: Fields) -> Page {
    let organization = query.get("organization");
    render(None, &Recovery { visitor: &visitor, notice: Notice::None, organization })
}

pub(crate) async fn with_key(State(edge): Shared, Submitted { visitor, form }: Submitted) -> Page {
    let organization = &form.get("organization").trim().to_lowercase();
    match edge
        .accounts
        .sign_in_with_key(organization, form.get("recoveryKey"), visitor.address)
        .await
    {
        Ok(session) => welcome(&edge, &visitor, &session, provider::TAB).await,
        Err(problem) => {
            let notice = Notice::Failed(problem);
            render(notice.refusal(), &Recovery { visitor: &visitor, notice, organization })
        }
    }
}

/// Gives the browser another cookie. Its old one opens nothing from then on.
pub(crate) async fn welcome(edge: &Edge, visitor: &Visitor, session: &Ticket, to: &str) -> Page {
    let entered =
        edge.accounts.replace_cookie((&visitor.session, session), visitor.address).await?;
    let page = visitor.go_with_session(to, session);
    Ok(entered.into_iter().fold(page, |page, tenant| visitor.prefer(page, tenant)))
}
