//! The people and service accounts of a tenant.

use askama::Template;
use axum::extract::Path;
use clew_accounts::{Change, MemberRow, MemberStatus, TiesRow};
use clew_identity::action::{Administer, ManageMembers, ReadMembers, Reassign, Vouch};
use clew_library::Estate;
use clew_protocol::{Problem, Result, Role, Scope, UserId};

use crate::{
    connections::{Credentials, disconnecting, reveal, revoking, token_request},
    console::{Console, Posted},
    fields::Fields,
    question::Question,
    view::{Notice, Page, go, meaning, render},
};

const TAB: &str = "/members";
const PER_PAGE: u32 = 100;
const MAX_CHOICES: u32 = 1_000;

#[derive(Template)]
#[template(path = "members.html")]
struct Members<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    members: Vec<MemberRow>,
    /// The handle after which the next page starts.
    more: Option<String>,
    roles: Vec<Role>,
}

#[derive(Template)]
#[template(path = "member.html")]
struct Member<'a> {
    console: &'a Console,
    notice: Notice,
    typed: &'a Fields,
    member: MemberRow,
    credentials: Credentials,
    roles: Vec<Role>,
    estate: Estate,
    /// Those who can get the estate, the usual heir first.
    heirs: Vec<MemberRow>,
    ties: TiesRow,
}

/// Those besides `owner` whom something can be given to. None, unless this is an administrator.
pub(crate) async fn able_to_own(console: &Console, owner: UserId) -> Result<Vec<MemberRow>> {
    if !console.may::<Reassign>() {
        return Ok(Vec::new());
    }
    let mut members = console.edge.accounts.members(&console.permit()?, "", MAX_CHOICES).await?;
    members.retain(|it| {
        it.id != owner && it.status == MemberStatus::Active && it.role != Role::Auditor
    });
    Ok(members)
}

/// The one whom a form has chosen as a new owner, in words.
pub(crate) async fn chosen(console: &Console, form: &Fields) -> Result<String> {
    console.permit::<Reassign>()?;
    Ok(in_words(&console.edge.accounts.member(&console.permit()?, form.get("member")).await?))
}

fn in_words(member: &MemberRow) -> String {
    format!("{} ({})", member.name, member.handle)
}

/// The roles that this person may give, which are also those that they may act on.
fn roles_under(console: &Console) -> Vec<Role> {
    let is_owner = console.current.principal.role() == Role::Owner;
    let may_give = |role: &Role| console.may::<Vouch>() && (is_owner || *role != Role::Owner);
    Role::ALL.iter().copied().filter(may_give).collect()
}

async fn list_page(console: &Console, notice: Notice, typed: &Fields) -> Page {
    let mut members =
        console.edge.accounts.members(&console.permit()?, typed.get("after"), PER_PAGE + 1).await?;
    let has_more = members.len() > PER_PAGE as usize && members.pop().is_some();
    let more = members.last().filter(|_| has_more).map(|last| last.handle.clone());
    let roles = roles_under(console);
    render(notice.refusal(), &Members { console, notice, typed, members, more, roles })
}

async fn member_page(console: &Console, member: &str, notice: Notice, typed: &Fields) -> Page {
    let permit = console.permit::<ReadMembers>()?;
    let member = console.edge.accounts.member(&permit, member).await?;
    let may_revoke = console.may::<Administer>();
    let credentials = Credentials {
        may_revoke,
        may_issue: may_revoke && member.email.is_none(),
        ..Credentials::of(&console.edge, &permit, member.id, path_of(&member)).await?
    };
    let roles = roles_under(console);
    let estate = console.edge.library.estate(&permit, member.id).await?;
    let usual = console.edge.accounts.usual_heir(&permit, member.id).await?;
    let mut heirs = able_to_own(console, member.id).await?;
    heirs.retain(|it| usual.as_ref().is_none_or(|usual| usual.id != it.id));
    heirs.splice(..0, usual);
    let ties = console.edge.accounts.ties(&permit, member.id).await?;
    render(
        notice.refusal(),
        &Member { console, notice, typed, member, credentials, roles, estate, heirs, ties },
    )
}

fn path_of(member: &MemberRow) -> String {
    format!("{TAB}/{}", member.id)
}

pub(crate) async fn list(console: Console, query: Fields) -> Page {
    list_page(&console, Notice::None, &query).await
}

pub(crate) async fn show(Path(member): Path<String>, console: Console) -> Page {
    member_page(&console, &member, Notice::None, &Fields::default()).await
}

pub(crate) async fn invite(Posted { console, form }: Posted) -> Page {
    let (permit, role) = (console.permit()?, form.choice("role")?);
    match console.edge.accounts.invite(&permit, form.get("email"), role).await {
        Ok(invitation) => {
            let lead = match invitation.is_mailed {
                true => "The invitation is in the mail. Its link works once, for 7 days.",
                false => "No mail was sent, so pass this link on. It works once, for 7 days.",
            };
            let notice = Notice::secret(lead, invitation.url);
            list_page(&console, notice, &Fields::default()).await
        }
        Err(problem) => list_page(&console, Notice::Failed(problem), &form).await,
    }
}

pub(crate) async fn create_service_account(Posted { console, form }: Posted) -> Page {
    let (permit, role) = (console.permit()?, form.choice("role")?);
    match console.edge.accounts.create_service_account(&permit, form.get("name"), role).await {
        Ok(account) => go(&path_of(&account)),
        Err(problem) => list_page(&console, Notice::Failed(problem), &form).await,
    }
}

/// `None` for a change that ends nothing.
async fn question<'a>(
    Posted { console, form }: &'a Posted,
    member: &str,
    change: Change<'_>,
) -> Result<Option<Question<'a>>> {
    let permit = console.permit()?;
    let member = console.edge.accounts.member(&permit, member).await?;
    let asking = |deed| Question::new(form, deed, in_words(&member));
    let question = match change {
        Change::Role(_, role) if role != member.role => asking("Change the role").effect(format!(
            "The role becomes {role}, in place of {}, for tokens and applications too.",
            member.role
        )),
        Change::Role(..) | Change::Unblock(_) => return Ok(None),
        Change::Block(_) => asking("Block the member").effect(
            "They are signed out, and their tokens and applications stop until you unblock them.",
        ),
        Change::Remove(..) => asking("Remove the member")
            .effect("Their tokens, applications, password and channels go for good.")
            .effect("Their runs go on, and their workflows and playbooks go to the heir."),
    };
    let ties = console.edge.accounts.ties(&permit, member.id).await?;
    let void =
        |email| format!("The open link for {email} stops working. Make a new one afterwards.");
    let key = "Their recovery key for single sign-on stops working. An owner must make another.";
    let key = ties.has_recovery_key.then(|| key.into());
    Ok(Some(question.effects(ties.linked.iter().map(void).chain(key))))
}

async fn change(posted: &Posted, member: &str, change: Change<'_>) -> Page {
    let Posted { console, form } = posted;
    if !form.is_sure()
        && let Some(question) = question(posted, member, change).await?
    {
        return question.ask();
    }
    match console.edge.accounts.change_member(member, change).await {
        // They may just have given up the right to see these pages.
        Ok(changed) if changed.id == console.current.principal.actor().user => go("/account"),
        Ok(changed) if changed.status == MemberStatus::Removed => go(TAB),
        Ok(changed) => go(&path_of(&changed)),
        Err(problem) => member_page(console, member, Notice::Failed(problem), form).await,
    }
}

pub(crate) async fn set_role(Path(member): Path<String>, posted: Posted) -> Page {
    let permit = posted.console.permit()?;
    change(&posted, &member, Change::Role(&permit, posted.form.choice("role")?)).await
}

pub(crate) async fn block(Path(member): Path<String>, posted: Posted) -> Page {
    change(&posted, &member, Change::Block(&posted.console.permit()?)).await
}

pub(crate) async fn unblock(Path(member): Path<String>, posted: Posted) -> Page {
    change(&posted, &member, Change::Unblock(&posted.console.permit()?)).await
}

pub(crate) async fn remove(Path(member): Path<String>, posted: Posted) -> Page {
    let permit = posted.console.permit()?;
    change(&posted, &member, Change::Remove(&permit, posted.form.filled("heir"))).await
}

pub(crate) async fn reset_link(
    Path(member): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let link = console.edge.accounts.reset_link(&console.permit()?, &member).await;
    let lead =
        "Pass this link on. It sets their password for this organization, once, within a day.";
    let notice = link.map(|url| Notice::secret(lead, url)).into();
    member_page(&console, &member, notice, &form).await
}

pub(crate) async fn create_token(
    Path(member): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let permit = console.permit::<ManageMembers>()?;
    let issued = async {
        let token =
            console.edge.identity.issue_service_token(&permit, &member, token_request(&form)?);
        Ok::<_, Problem>(reveal(&token.await?))
    };
    member_page(&console, &member, issued.await.into(), &form).await
}

pub(crate) async fn revoke_token(
    Path((member, id)): Path<(String, String)>,
    Posted { console, form }: Posted,
) -> Page {
    let permit = console.permit::<Administer>()?;
    let member = console.edge.accounts.member(&console.permit()?, &member).await?;
    if !form.is_sure() {
        return revoking(&form).ask();
    }
    console.edge.identity.revoke_token(&permit, &id).await?;
    go(&path_of(&member))
}

pub(crate) async fn revoke_grant(
    Path((member, id)): Path<(String, String)>,
    Posted { console, form }: Posted,
) -> Page {
    let permit = console.permit::<Administer>()?;
    let member = console.edge.accounts.member(&console.permit()?, &member).await?;
    if !form.is_sure() {
        return disconnecting(&form).ask();
    }
    console.edge.accounts.revoke_grant(&permit, &id).await?;
    go(&path_of(&member))
}
