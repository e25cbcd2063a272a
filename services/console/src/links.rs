//! Choosing a password by a link, and asking for one.

use askama::Template;
use axum::extract::{Path, State};
use clew_accounts::Link;
use clew_edge::Edge;

use crate::{
    cookies::Visitor,
    form::Submitted,
    sign_in::welcome,
    view::{HOME, Notice, Page, Shared, render},
};

#[derive(Template)]
#[template(path = "forgot.html")]
struct Forgot<'a> {
    visitor: &'a Visitor,
    notice: Notice,
    can_mail: bool,
    email: &'a str,
}

#[derive(Template)]
#[template(path = "link.html")]
struct ChoosePassword<'a> {
    visitor: &'a Visitor,
    notice: Notice,
    link: Link,
}

fn forgot_page(edge: &Edge, visitor: &Visitor, notice: Notice, email: &str) -> Page {
    let can_mail = edge.accounts.can_mail();
    render(notice.refusal(), &Forgot { visitor, notice, can_mail, email })
}

pub(crate) async fn forgot(State(edge): Shared, visitor: Visitor) -> Page {
    forgot_page(&edge, &visitor, Notice::None, "")
}

pub(crate) async fn ask_for_reset(
    State(edge): Shared,
    Submitted { visitor, form }: Submitted,
) -> Page {
    let asked = edge.accounts.ask_for_reset(form.get("email"), visitor.address).await;
    let sent =
        "If that address can have a password here, a link is on its way. It works for an hour.";
    forgot_page(
        &edge,
        &visitor,
        asked.map(|()| Notice::Done(sent.into())).into(),
        form.get("email"),
    )
}

pub(crate) async fn show(
    State(edge): Shared,
    Path(secret): Path<String>,
    visitor: Visitor,
) -> Page {
    let (link, notice) = (edge.accounts.link(&secret).await?, Notice::None);
    render(notice.refusal(), &ChoosePassword { visitor: &visitor, notice, link })
}

pub(crate) async fn set_password(
    State(edge): Shared,
    Path(secret): Path<String>,
    Submitted { visitor, form }: Submitted,
) -> Page {
    let (password, name) = (form.get("password"), form.filled("name"));
    match edge.accounts.use_link(&secret, password, name, visitor.address).await {
        Ok(session) => welcome(&edge, &visitor, &session, HOME).await,
        Err(problem) => {
            let (link, notice) = (edge.accounts.link(&secret).await?, Notice::Failed(problem));
            let link = Link { name: name.map_or(link.name, Into::into), ..link };
            render(notice.refusal(), &ChoosePassword { visitor: &visitor, notice, link })
        }
    }
}
