//! What acts in a person's name: connected applications, and API tokens.

use askama::Template;
use axum::extract::Path;
use clew_accounts::{GrantSummaryRow, TokenRow};
use clew_edge::{Edge, json};
use clew_identity::{Holder, IssuedToken, Permit, TokenRequest, action::KeepAccount};
use clew_oauth::Resource;
use clew_protocol::{Result, Scope, UserId};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    view::{Notice, Page, go, meaning, render},
};

const TAB: &str = "/connections";
/// More than a member may have of tokens, and more grants than anybody reads.
const SHOWN: u32 = 200;

/// The part that this page shares with a member's.
pub(crate) struct Credentials {
    /// Where its forms are posted.
    pub(crate) path: String,
    pub(crate) grants: Vec<GrantSummaryRow>,
    pub(crate) tokens: Vec<TokenRow>,
    pub(crate) may_revoke: bool,
    pub(crate) may_issue: bool,
}

impl Credentials {
    pub(crate) async fn of<A: Holder>(
        edge: &Edge,
        by: &Permit<A>,
        holder: UserId,
        path: String,
    ) -> Result<Self> {
        Ok(Self {
            path,
            grants: edge.accounts.grants(by, Some(holder), None, SHOWN).await?,
            tokens: edge.accounts.tokens(by, Some(holder), None, SHOWN).await?,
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

async fn page(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let permit = console.permit::<KeepAccount>()?;
    let credentials =
        Credentials::of(&console.edge, &permit, permit.actor().user, TAB.into()).await?;
    let mcp_url = console.edge.oauth.url_of(Resource::Mcp);
    render(notice.refusal(), &Connections { console, notice, typed, mcp_url, credentials })
}

pub(crate) async fn show(console: Console) -> Page {
    page(&console, Notice::None, &Fields::default()).await
}

pub(crate) async fn create_token(Posted { console, form }: Posted) -> Page {
    let permit = console.permit::<KeepAccount>()?;
    let issued = async { console.edge.identity.issue_token(&permit, token_request(&form)?).await };
    match issued.await {
        Ok(token) => page(&console, reveal(&token), &Fields::default()).await,
        Err(problem) => page(&console, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn revoke_token(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    if !form.is_sure() {
        return revoking(&form).ask();
    }
    console.edge.identity.revoke_token(&console.permit::<KeepAccount>()?, &id).await?;
    go(TAB)
}

pub(crate) async fn revoke_grant(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    if !form.is_sure() {
        return disconnecting(&form).ask();
    }
    console.edge.accounts.revoke_grant(&console.permit::<KeepAccount>()?, &id).await?;
    go(TAB)
}

pub(crate) fn revoking(form: &Fields) -> Question<'_> {
    Question::new(form, "Revoke the token", form.get("name"))
        .effect("Whatever uses it is refused within 2 seconds. It cannot be brought back.")
        .effect("The runs that it has started stay, and another token can go on with them.")
}

pub(crate) fn disconnecting(form: &Fields) -> Question<'_> {
    Question::new(form, "Disconnect the application", form.get("name"))
        .effect("It is refused within 2 seconds, until it is allowed again in a browser.")
}

pub(crate) fn token_request(form: &Fields) -> Result<TokenRequest> {
    Ok(TokenRequest {
        name: form.get("name").into(),
        scopes: Some(json::typed("scopes", serde_json::Value::from_iter(form.all("scope")))?),
        expires_in: Some(form.choice("expiresIn")?),
        agent: None,
    })
}

pub(crate) fn reveal(token: &IssuedToken) -> Notice {
    let lead = "Copy the token now. It is not shown again. To give it to an agent, run \
                “clew login --with-token”, and then “clew connect”.";
    Notice::secret(lead, token.secret.expose())
}
