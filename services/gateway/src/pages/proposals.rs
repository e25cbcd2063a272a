//! The skills that agents have proposed, for a person to promote or dismiss.

use askama::Template;
use axum::extract::{Path, State};
use clew_identity::action::Promote;
use clew_library::Proposal;
use clew_protocol::{Code, Problem};

use super::{
    Page, Shared,
    console::{Console, Posted},
    view::{Notice, go, render},
};
use crate::Gateway;

const TAB: &str = "/proposals";

#[derive(Template)]
#[template(path = "proposals.html")]
struct Proposals<'a> {
    console: &'a Console,
    notice: Notice,
    proposals: Vec<Proposal>,
    may_decide: bool,
}

async fn page(gateway: &Gateway, console: &Console, notice: Notice) -> Page {
    let proposals = gateway.library.proposals(&console.permit()?).await?;
    let may_decide = console.may::<Promote>();
    render(notice.refusal(), &Proposals { console, notice, proposals, may_decide })
}

pub(super) async fn list(State(gateway): Shared, console: Console) -> Page {
    page(&gateway, &console, Notice::None).await
}

pub(super) async fn decide(
    State(gateway): Shared,
    Path(id): Path<String>,
    Posted { console, form }: Posted,
) -> Page {
    let permit = console.permit()?;
    let id = id.parse().map_err(|_| Problem::new(Code::NotFound, "There is no such proposal."))?;
    let decided = match form.get("action") {
        "promote" => gateway.library.promote_skill(&permit, id, form.parsed("over")?).await,
        "dismiss" => gateway.library.dismiss_skill(&permit, id).await,
        _ => Err(Problem::invalid("Choose Promote or Dismiss.")),
    };
    match decided {
        Ok(()) => go(TAB),
        Err(problem) => page(&gateway, &console, Notice::Failed(problem)).await,
    }
}
