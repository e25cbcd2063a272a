//! What acts in a person's name: connected applications, and API tokens.

use askama::Template;
use axum::extract::{Path, State};
use clew_accounts::{GrantSummaryRow, TokenRow};
use clew_identity::{Holder, IssuedToken, Permit, TokenRequest, action::KeepAccount};
use clew_oauth::Resource;
use clew_protocol::{Problem, Scope, UserId};

use super::{
    Page, Shared,
    console::{Console, Posted},
    form::Fields,
    view::{Notice, go, meaning, render},
};
use crate::{Gateway, json};

const TAB: &str = "/connections";
/// More than a member may have of tokens, and more grants than anybody reads.
const SHOWN: u32 = 200;

/// The part that this page shares with a member's.
pub(super) struct Credentials {
    /// Where its forms are posted.
    pub(super) path: String,
    pub(super) grants: Vec<GrantSummaryRow>,
    pub(super) tokens: Vec<TokenRow>,
    pub(super) may_revoke: bool,
    pub(super) may_issue: bool,
}

impl Credentials {
    pub(super) async fn of<A: Holder>(
        gateway: &Gateway,
        by: &Permit<A>,
        holder: UserId,
        path: String,
    ) -> Result<Self, Problem> {
        Ok(Self {
            path,
            grants: gateway.accounts.grants(by, Some(holder), None, SHOWN).await?,
            tokens: gateway.accounts.tokens(by, Some(holder), None, SHOWN).await?,
            may_revoke: true,
            may_issue: true,
        })
    }
}

#[derive(Template)]
#[template(path = "connections.html")]
struct Connections<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    mcp_url: &'a str,
    credentials: Credentials,
}

async fn page(gateway: &Gateway, console: &Console, notice: Notice, typed: &Fields) -> Page {
    let permit = console.permit::<KeepAccount>()?;
    let credentials = Credentials::of(gateway, &permit, permit.actor().user, TAB.into()).await?;
    let mcp_url = gateway.oauth.url_of(Resource::Mcp);
    render(notice.refusal(), &Connections { console, notice, typed, mcp_url, credentials })
}

pub(super) async fn show(State(gateway): Shared, console: Console) -> Page {
    page(&gateway, &console, Notice::None, &Fields::default()).await
}

pub(super) async fn create_token(State(gateway): Shared, Posted { console, form }: Posted) -> Page {
    let permit = console.permit::<KeepAccount>()?;
    let issued = async { gateway.identity.issue_token(&permit, token_request(&form)?).await };
    match issued.await {
        Ok(token) => page(&gateway, &console, reveal(&token), &Fields::default()).await,
        Err(problem) => page(&gateway, &console, Notice::Failed(problem), &form).await,
    }
}

pub(super) async fn revoke_token(
    State(gateway): Shared,
    Path(id): Path<String>,
    Posted { console, .. }: Posted,
) -> Page {
    gateway.identity.revoke_token(&console.permit::<KeepAccount>()?, &id).await?;
    go(TAB)
}

pub(super) async fn revoke_grant(
    State(gateway): Shared,
    Path(id): Path<String>,
    Posted { console, .. }: Posted,
) -> Page {
    gateway.accounts.revoke_grant(&console.permit::<KeepAccount>()?, &id).await?;
    go(TAB)
}

pub(super) fn token_request(form: &Fields) -> Result<TokenRequest, Problem> {
    Ok(TokenRequest {
        name: form.get("name").into(),
        scopes: Some(json::typed("scopes", serde_json::Value::from_iter(form.all("scope")))?),
        expires_in: Some(form.choice("expiresIn")?),
        agent: None,
    })
}

pub(super) fn reveal(token: &IssuedToken) -> Notice {
    Notice::secret("Copy the token now. It is not shown again.", token.secret.expose())
}
