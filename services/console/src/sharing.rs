//! Who owns a workflow, who else edits it, and who may run it.

use askama::Template;
use axum::extract::Path;
use clew_accounts::MemberRow;
use clew_identity::action::Author;
use clew_library::{AccessList, InviteList, Visibility, routes};
use clew_protocol::{Problem, Result};

use crate::{
    console::{Console, Posted},
    fields::Fields,
    members,
    people::People,
    question::Question,
    show,
    view::{Notice, Page, go, render},
    workflows::{Subject, TAB},
};

const PART: &str = "/sharing";
const SHOWN: clew_protocol::Page = clew_protocol::Page { limit: 100, offset: 0 };

#[derive(Template)]
#[template(path = "workflow_sharing.html")]
struct Sharing<'a> {
    console: &'a Console,
    notice: Notice,
    workflow: Subject,
    access: AccessList,
    invites: InviteList,
    typed: &'a Fields,
    /// As they are, or as they were typed.
    maintainers: String,
    /// Those whom it can be transferred to.
    members: Vec<MemberRow>,
    people: People,
}

async fn page(console: &Console, name: &str, notice: Notice, typed: &Fields) -> Page {
    let (permit, workflow) = (console.permit()?, Subject::find(console, name).await?);
    let access = console.edge.library.access(&permit, &workflow.reference(), SHOWN).await?;
    let invites = console.edge.library.invites(&permit, &workflow.reference(), true, SHOWN).await?;
    let maintainers = console.edge.library.maintainers(permit.actor(), &workflow.located).await?;
    let maintainers =
        typed.all("maintainers").next().map_or_else(|| maintainers.join(", "), Into::into);
    let owner = workflow.located.owner.unwrap_or(permit.actor().user);
    let members = members::able_to_own(console, owner).await?;
    let people = People::named(console, vec![&workflow.located.owner_handle]).await?;
    render(
        notice.refusal(),
        &Sharing {
            typed,
            people,
            console,
            notice,
            workflow,
            access,
            invites,
            maintainers,
            members,
        },
    )
}

pub(crate) async fn show(Path(name): Path<String>, console: Console) -> Page {
    page(&console, &name, Notice::None, &Fields::default()).await
}

/// Deleting has none, since it takes the slug typed out.
async fn question<'a>(
    console: &Console,
    form: &'a Fields,
    workflow: &Subject,
) -> Result<Option<Question<'a>>> {
    let (deed, effect) = match (form.get("do"), form.get("visibility")) {
        ("revoke-invite", _) => ("Revoke the invite", "Its link stops working.".into()),
        ("revoke-access", _) => (
            "Take the access back",
            format!(
                "{} can start no more runs, unless they maintain it or it is open to everybody. Those that they have started go on.",
                form.get("name")
            ),
        ),
        ("transfer", _) => (
            "Transfer the workflow",
            format!("{} owns it from then on.", members::chosen(console, form).await?),
        ),
        (_, "private") => (
            "Make it private",
            "Only its owner, its maintainers and those who are invited can start it. Runs in progress go on.".into(),
        ),
        _ => return Ok(None),
    };
    Ok(Some(Question::new(form, deed, &workflow.located.slug).effect(effect)))
}

pub(crate) async fn change(Path(name): Path<String>, Posted { console, form }: Posted) -> Page {
    let permit = &console.permit::<Author>()?;
    let workflow = Subject::find(&console, &name).await?;
    let (library, reference) = (&console.edge.library, &workflow.reference());
    if !form.is_sure()
        && let Some(question) = question(&console, &form, &workflow).await?
    {
        return question.ask();
    }
    match form.get("do") {
        "invite" => {
            let invite = library.create_invite(permit, reference, None).await?;
            let lead = "Pass this link on. One colleague can accept it, within 7 days.";
            let notice =
                Notice::secret(lead, invite.token.url(&console.edge.public_url, routes::INVITE));
            return page(&console, &name, notice, &form).await;
        }
        "delete" if form.get("slug") == workflow.located.slug => {
            let deletion = library.delete(permit, reference, None).await?;
            // The one who has just typed its slug is the person that a deletion would wait for,
            // unless they only maintain it.
            if let Some(waiting) = deletion.draft {
                if workflow.located.owner != Some(permit.actor().user) && !permit.oversees() {
                    return page(&console, &name, Notice::Done(waiting), &form).await;
                }
                library.decide_on_deletion(&console.permit()?, deletion.workflow_id, true).await?;
            }
            return go(TAB);
        }
        "delete" => {
            let problem =
                Problem::invalid("That is not this workflow's slug, so it was not deleted.");
            return page(&console, &name, Notice::Failed(problem), &form).await;
        }
        "maintainers" => {
            let typed = form.get("maintainers");
            let members: Vec<_> =
                typed.split([',', ' ']).filter(|it| !it.is_empty()).map(Into::into).collect();
            if let Err(problem) = library.set_maintainers(permit, reference, &members).await {
                return page(&console, &name, Notice::Failed(problem), &form).await;
            }
            // They may just have taken themselves off.
            let is_theirs = library.find_to_edit(permit, reference).await.is_ok();
            return go(&if is_theirs { format!("{}{PART}", workflow.path) } else { TAB.into() });
        }
        "transfer" => {
            match library.transfer(&console.permit()?, reference, form.get("member")).await {
                Ok(transferred) => transferred.workflow_id,
                Err(problem) => return page(&console, &name, Notice::Failed(problem), &form).await,
            }
        }
        "revoke-invite" => library.revoke_invite(permit, form.get("id")).await?,
        "revoke-access" => library.revoke_access(permit, reference, form.get("id")).await?,
        _ => {
            library.set_visibility(permit, reference, form.choice("visibility")?).await?.workflow_id
        }
    };
    go(&format!("{}{PART}", workflow.path))
}
