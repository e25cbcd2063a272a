//! Setting up provisioning over SCIM, and seeing whether it works.

use askama::Template;
use clew_accounts::ProvisioningRow;
use clew_identity::action::ConfigureProvisioning;

use crate::{
    console::{Console, Posted},
    question::Question,
    show,
    view::{Notice, Page, go, render},
};

pub(crate) const TAB: &str = "/settings/provisioning";

#[derive(Template)]
#[template(path = "provisioning.html")]
struct Provisioning<'a> {
    console: &'a Console,
    notice: Notice,
    status: Option<ProvisioningRow>,
    url: String,
    may_manage: bool,
}

async fn page(console: &Console, notice: Notice) -> Page {
    let status = console.edge.accounts.provisioning(&console.permit()?).await?;
    let (url, may_manage) =
        (console.edge.accounts.scim_url(), console.may::<ConfigureProvisioning>());
    render(None, &Provisioning { console, notice, status, url, may_manage })
}

pub(crate) async fn show(console: Console) -> Page {
    page(&console, Notice::None).await
}

pub(crate) async fn make_token(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    if !form.is_sure() && console.edge.accounts.provisioning(&console.permit()?).await?.is_some() {
        return Question::new(&form, "Replace the token", "Provisioning")
            .effect("Your provider is refused until you give it the new one. Whoever leaves meanwhile keeps their access.")
            .ask();
    }
    let token = console.edge.identity.issue_scim_token(&permit).await?;
    let lead = "Give this token to your provider. Copy it now: it is not shown again.";
    page(&console, Notice::secret(lead, token.expose())).await
}

pub(crate) async fn turn_off(Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    if !form.is_sure() {
        return Question::new(&form, "Turn provisioning off", &console.current.slug)
            .effect("Your provider's token is revoked. Whoever it deactivates from then on keeps their access.")
            .effect("The members stay as they are.")
            .ask();
    }
    console.edge.identity.revoke_scim_token(&permit).await?;
    go(TAB)
}
