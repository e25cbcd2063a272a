//! The skills that agents have proposed, for a person to promote or dismiss.

use askama::Template;
use axum::extract::Path;
use clew_identity::action::Promote;
use clew_knowledge::Proposal;
use clew_protocol::{Code, Problem};

use crate::{
    console::{Console, Posted},
    people::People,
    question::Question,
    view::{Notice, Page, go, render},
};

const TAB: &str = "/proposals";

#[derive(Template)]
#[template(path = "proposals.html")]
struct Proposals<'a> {
    console: &'a Console,
    notice: Notice,
    proposals: Vec<Proposal>,
    may_decide: bool,
    people: People,
}

async fn page(console: &Console, notice: Notice) -> Page {
    let proposals = console.edge.knowledge.proposals(&console.permit()?).await?;
    let may_decide = console.may::<Promote>();
    let people = People::named(console, proposals.iter().map(|it| &it.author).collect()).await?;
    render(notice.refusal(), &Proposals { people, console, notice, proposals, may_decide })
}

pub(crate) async fn list(console: Console) -> Page {
    page(&console, Notice::None).await
}

pub(crate) async fn decide(Path(id): Path<String>, Posted { console, form }: Posted) -> Page {
    let permit = console.permit()?;
    let id = id.parse().map_err(|_| Problem::new(Code::NotFound, "There is no such proposal."))?;
    let decided = match form.get("action") {
        "promote" => console.edge.knowledge.promote_skill(&permit, id, form.parsed("over")?).await,
        "dismiss" if !form.is_sure() => {
            return Question::new(&form, "Dismiss the proposal", form.get("name"))
                .effect("Its text is deleted. The agent can propose it again.")
                .ask();
        }
        "dismiss" => console.edge.knowledge.dismiss_skill(&permit, id).await,
        _ => Err(Problem::invalid("Choose Promote or Dismiss.")),
    };
    match decided {
        Ok(()) => go(TAB),
        Err(problem) => page(&console, Notice::Failed(problem)).await,
    }
}
