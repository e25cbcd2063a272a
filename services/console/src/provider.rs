//! Setting up single sign-on.

use askama::Template;
use clew_accounts::{Delivery, ProviderRow, ProviderSetup, Requirement, RequirementRow};
use clew_identity::action::ConfigureSso;
use clew_protocol::{Problem, Role};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    show,
    view::{Notice, Page, go, render},
};

pub(crate) const TAB: &str = "/settings/sso";

#[derive(Template)]
#[template(path = "provider.html")]
struct Settings<'a> {
    console: &'a Console,
    notice: Notice,
    is_on: bool,
    deliveries: Vec<Delivery>,
    requirement: RequirementRow,
    shown: ProviderRow,
    redirect_url: String,
    sign_in_url: String,
    may_manage: bool,
}

async fn page(console: &Console, notice: Notice, typed: Option<ProviderRow>) -> Page {
    let (stored, slug) =
        (console.edge.accounts.sso(&console.permit()?).await?, &console.current.slug);
    let settings = Settings {
        is_on: stored.is_some(),
        deliveries: console.edge.accounts.sso_deliveries(&console.permit()?).await?,
        requirement: console
            .edge
            .accounts
            .sso_requirement(&console.permit()?)
            .await?
            .unwrap_or_default(),
        shown: typed.or(stored).unwrap_or_default(),
        redirect_url: console.edge.accounts.sso_redirect_url(slug),
        sign_in_url: format!("{}/sso?organization={slug}", console.edge.public_url),
        may_manage: console.may::<ConfigureSso>(),
        console,
        notice,
    };
    render(settings.notice.refusal(), &settings)
}

pub(crate) async fn show(console: Console, query: Fields) -> Page {
    let done = "Saved. The issuer answered. Test it, and then sign in through it.";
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

pub(crate) async fn test(Posted { console, .. }: Posted) -> Page {
    let tested = console.edge.accounts.test_sso(&console.permit()?).await;
    page(&console, tested.into(), None).await
}

pub(crate) async fn delete(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    if !form.is_sure() {
        return Question::new(&form, "Turn single sign-on off", &console.current.slug)
            .effect("Whoever has used the provider is signed out, and that may be you. Those with no password then need a reset link.")
            .effect("Its settings, its client secret, its ties to members and the recovery key are deleted.")
            .ask();
    }
    match console.edge.accounts.delete_sso(&permit).await {
        Ok(()) => go(TAB),
        Err(problem) => page(&console, Notice::Failed(problem), None).await,
    }
}

pub(crate) async fn require(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    let unsaid = || Problem::invalid("`required` must be true or false.");
    let is_required: bool = form.parsed("required")?.ok_or_else(unsaid)?;
    if !form.is_sure() {
        let (deed, effect) = match is_required {
            true => (
                "Require single sign-on",
                "Once both tests are done, passwords open nothing here, and whoever has signed in with one is signed out.",
            ),
            false => (
                "Allow passwords",
                "Somebody whom your provider has disabled can get in with a password, and their tokens no longer run out.",
            ),
        };
        return Question::new(&form, deed, &console.current.slug).effect(effect).ask();
    }
    console.edge.accounts.require_sso(&permit, is_required).await?;
    go(TAB)
}

pub(crate) async fn make_key(Posted { console, .. }: Posted) -> Page {
    let key = console.edge.accounts.make_recovery_key(&console.permit()?).await?;
    let lead = "Keep this key where you can reach it without your provider. It is not shown again, \
                and counts once you have signed in with it.";
    page(&console, Notice::secret(lead, key.expose()), None).await
}
