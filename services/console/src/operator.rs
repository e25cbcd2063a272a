//! The operator's pages: the tenants of the installation.

use askama::Template;
use axum::extract::{Path, State};
use clew_accounts::{
    MemberRow, Period, Requirement, Tenant, TenantQuotas, TenantState, invitation_url,
};
use clew_edge::{Edge, json};
use clew_identity::{NewTenant, Operator, Owner};
use clew_protocol::{Code, Problem, Result, Role};
use serde_json::{Map, Value, json};

use crate::{
    cookies::Visitor,
    failure::Failure,
    fields::Fields,
    form::{Received, Submitted},
    once,
    question::Question,
    unsent::Sender,
    usage::{Chart, charts},
    view::{Notice, Page, Shared, go, render},
};

const HOME: &str = "/operator";
const PER_PAGE: u32 = 100;

#[derive(Template)]
#[template(path = "operator_login.html")]
struct Login<'a> {
    visitor: &'a Visitor,
    notice: Notice,
}

#[derive(Template)]
#[template(path = "tenants.html")]
struct Tenants<'a> {
    visitor: &'a Visitor,
    notice: Notice,
    typed: &'a Fields,
    tenants: Vec<Tenant>,
    more: Option<String>,
}

#[derive(Template)]
#[template(path = "tenant.html")]
struct OneTenant<'a> {
    visitor: &'a Visitor,
    notice: Notice,
    typed: &'a Fields,
    tenant: Tenant,
    owners: Vec<MemberRow>,
    requires_sso: bool,
    /// Each with its value, and whether that is the tenant's own.
    quotas: Vec<(String, Value, bool)>,
    charts: [Chart; 3],
}

fn operator(edge: &Edge, visitor: &Visitor) -> Result<Operator> {
    let Visitor { operator_pass, session, address, .. } = visitor;
    let known =
        operator_pass.as_ref().and_then(|it| edge.identity.operator_by_pass(it, session, *address));
    known.ok_or_else(|| Problem::new(Code::Forbidden, "Sign in as the operator, at /operator."))
}

/// The operator and their form, which they get back if their hour is over.
fn admit(edge: &Edge, received: Received) -> Result<(Operator, Received), Failure> {
    match operator(edge, &received.visitor) {
        Ok(by) if received.is_current => Ok((by, received)),
        Ok(_) => Err(received.unsent(Sender::SignedIn("the operator".into()))),
        Err(_) => Err(received.unsent(Sender::SignedOut(HOME))),
    }
}

pub(crate) async fn sign_in(State(edge): Shared, Submitted { visitor, form }: Submitted) -> Page {
    let known =
        edge.identity.authenticate_operator(form.get("token").trim(), visitor.address).await;
    match known.ok().and_then(|by| edge.identity.operator_pass(&by, &visitor.session)) {
        Some(pass) => Ok(visitor.go_as_operator(HOME, pass)),
        None => {
            let notice =
                Notice::Failed(Problem::new(Code::Forbidden, "That is not the operator's token."));
            render(notice.refusal(), &Login { visitor: &visitor, notice })
        }
    }
}

async fn list_page(edge: &Edge, visitor: &Visitor, notice: Notice, typed: &Fields) -> Page {
    let Ok(by) = operator(edge, visitor) else {
        return render(None, &Login { visitor, notice });
    };
    let mut tenants = edge.accounts.list(&by, typed.get("after"), PER_PAGE + 1).await?;
    let has_more = tenants.len() > PER_PAGE as usize && tenants.pop().is_some();
    let more = tenants.last().filter(|_| has_more).map(|last| last.slug.clone());
    render(notice.refusal(), &Tenants { visitor, notice, typed, tenants, more })
}

pub(crate) async fn list(State(edge): Shared, visitor: Visitor, query: Fields) -> Page {
    list_page(&edge, &visitor, Notice::None, &query).await
}

pub(crate) async fn create(State(edge): Shared, received: Received) -> Page {
    let (by, Received { visitor, form, .. }) = admit(&edge, received)?;
    let owner = Owner { email: form.get("email").into(), password: None };
    match edge.identity.create_tenant(&by, NewTenant { slug: form.get("slug").into(), owner }).await
    {
        Ok(tenant) => {
            let link = tenant.invitation.map(|secret| invitation_url(&edge.public_url, &secret));
            let lead = "Pass this link on to its owner. It works once, for 7 days.";
            let notice = link.map_or(Notice::None, |link| Notice::secret(lead, link));
            list_page(&edge, &visitor, notice, &Fields::default()).await
        }
        Err(problem) => list_page(&edge, &visitor, Notice::Failed(problem), &form).await,
    }
}

async fn tenant_page(
    edge: &Edge,
    visitor: &Visitor,
    name: &str,
    notice: Notice,
    typed: &Fields,
) -> Page {
    let (by, tenancy) = (operator(edge, visitor)?, &edge.accounts);
    let TenantQuotas { quotas, changed } = tenancy.quotas(&by, name).await?;
    let quotas: Map<_, _> = json::typed("quotas", json!(quotas))?;
    let quotas =
        quotas.into_iter().map(|(name, value)| (name.clone(), value, changed.contains(&name)));
    let sso = tenancy.sso_requirement(&edge.identity.permit_operator(&by, name).await?).await?;
    let page = OneTenant {
        owners: tenancy.owners(&edge.identity.permit_operator(&by, name).await?).await?,
        requires_sso: sso.is_some_and(|it| it.state == Requirement::On),
        typed,
        tenant: tenancy.show(&by, name).await?,
        quotas: quotas.collect(),
        charts: charts(&tenancy.usage(&by, name, &Period::default()).await?),
        visitor,
        notice,
    };
    render(page.notice.refusal(), &page)
}

pub(crate) async fn show(State(edge): Shared, Path(name): Path<String>, visitor: Visitor) -> Page {
    tenant_page(&edge, &visitor, &name, Notice::None, &Fields::default()).await
}

/// What an action is called and what it ends, if anything. Erasing takes the slug typed out instead.
fn loss(action: &str) -> Option<(&'static str, &'static str)> {
    Some(match action {
        "suspend" => (
            "Suspend the tenant",
            "Its people are shut out and its agents refused, and its webhooks wait, until you resume it.",
        ),
        "allow-passwords" => (
            "Allow passwords",
            "Somebody whom its provider has disabled can get in with a password, until an owner requires single sign-on again.",
        ),
        _ => return None,
    })
}

/// Returns a link to pass on, if it makes one.
async fn act(edge: &Edge, by: &Operator, tenant: &Tenant, form: &Fields) -> Result<Option<String>> {
    let (name, tenancy, identity) = (&tenant.id.to_string(), &edge.accounts, &edge.identity);
    match form.get("do") {
        action @ ("suspend" | "resume") => {
            tenancy.set_suspended(by, name, action == "suspend").await?;
        }
        "erase" if form.get("slug") == tenant.slug => drop(tenancy.erase(by, name).await?),
        "erase" => {
            return Err(Problem::invalid("That is not this tenant's slug, so it was not erased."));
        }
        "allow-passwords" => {
            tenancy.require_sso(&identity.permit_operator(by, name).await?, false).await?;
        }
        "reset-link" => {
            let permit = identity.permit_operator(by, name).await?;
            return tenancy.reset_link(&permit, form.get("member")).await.map(Some);
        }
        "invite" => {
            let permit = identity.permit_operator(by, name).await?;
            return Ok(Some(tenancy.invite(&permit, form.get("email"), Role::Owner).await?.url));
        }
        _ => {
            let quota = |name: &str| Ok((name.into(), json!(form.parsed::<u64>(name)?)));
            let quotas = form.all("quota").map(quota).collect::<Result<Map<_, _>>>()?;
            tenancy.change_quotas(by, name, json::typed("quotas", Value::Object(quotas))?).await?;
        }
    }
    Ok(None)
}

pub(crate) async fn change(
    State(edge): Shared,
    Path(name): Path<String>,
    received: Received,
) -> Page {
    let (by, received) = admit(&edge, received)?;
    let (tenant, Received { visitor, form, .. }) =
        (edge.accounts.show(&by, &name).await?, &received);
    if let Some((deed, effect)) = loss(form.get("do")).filter(|_| !form.is_sure()) {
        return Question::new(form, deed, tenant.slug).effect(effect).ask();
    }
    once::begin(&edge, edge.identity.permit_operator(&by, &name).await?, &received).await?;
    match act(&edge, &by, &tenant, form).await {
        Ok(None) if form.get("do") == "erase" => go(HOME),
        Ok(None) => go(&format!("{HOME}/tenants/{}", tenant.id)),
        Ok(Some(link)) => {
            let notice =
                Notice::secret("Pass this link on to that owner alone. It works once.", link);
            tenant_page(&edge, visitor, &name, notice, &Fields::default()).await
        }
        Err(problem) => tenant_page(&edge, visitor, &name, Notice::Failed(problem), form).await,
    }
}
