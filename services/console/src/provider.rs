//! Setting up single sign-on.

use askama::Template;
use clew_accounts::{ProviderRow, ProviderSetup};
use clew_protocol::Role;

use crate::{
    console::{Console, Posted},
    fields::Fields,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/settings/sso";

#[derive(Template)]
#[template(path = "provider.html")]
struct Settings<'a> {
    console: &'a Console,
    notice: Notice,
    is_on: bool,
    shown: ProviderRow,
    redirect_url: String,
    sign_in_url: String,
}

async fn page(console: &Console, notice: Notice, typed: Option<ProviderRow>) -> Page {
    let (stored, slug) =
        (console.edge.accounts.sso(&console.permit()?).await?, &console.current.slug);
    let settings = Settings {
        is_on: stored.is_some(),
        shown: typed.or(stored).unwrap_or_default(),
        redirect_url: console.edge.accounts.sso_redirect_url(slug),
        sign_in_url: format!("{}/sso?organization={slug}", console.edge.public_url),
        console,
        notice,
    };
    render(settings.notice.refusal(), &settings)
}

pub(crate) async fn show(console: Console, query: Fields) -> Page {
    let done = "Saved. The provider answered.";
    let notice = query.filled("saved").map_or(Notice::None, |_| Notice::Done(done.into()));
    page(&console, notice, None).await
}

pub(crate) async fn save(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    let domains = form.get("domains").split([',', ' ']).filter(|domain| !domain.is_empty());
    let provider = ProviderRow {
        issuer: form.get("issuer").into(),
        client_id: form.get("clientId").into(),
        domains: domains.map(Into::into).collect(),
        join_as: form.filled("joinAs").map(|_| form.choice("joinAs")).transpose()?,
    };
    let client_secret = form.filled("clientSecret").map(|secret| secret.trim().to_owned().into());
    let setup = ProviderSetup { provider: provider.clone(), client_secret };
    match console.edge.accounts.set_sso(&permit, setup).await {
        Ok(_) => go("/settings/sso?saved=1"),
        Err(problem) => page(&console, Notice::Failed(problem), Some(provider)).await,
    }
}

pub(crate) async fn delete(Posted { console, .. }: Posted) -> Page {
    console.edge.accounts.delete_sso(&console.permit()?).await?;
    go(TAB)
}
