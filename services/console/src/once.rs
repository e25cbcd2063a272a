//! A form acts once. A reload or a second click gets what came of the first.

use askama::Template;
use axum::{
    Extension,
    http::header::LOCATION,
    response::{IntoResponse, Response},
};
use clew_accounts::{SentForm, SentFormRow};
use clew_edge::Edge;
use clew_identity::{Permit, action::KeepAccount};
use clew_protocol::Code;

use crate::{
    cookies::Visitor,
    failure::Failure,
    form::Received,
    view::{Page, go, render},
};

#[derive(Clone, Copy)]
struct Unchanged;

#[derive(Template)]
#[template(path = "repeated.html")]
struct Repeated<'a> {
    path: &'a str,
    is_done: bool,
}

/// For the answer to a form that only asks or tries something, and so may be sent again.
pub(crate) fn unchanged(page: Page) -> Page {
    Ok((Extension(Unchanged), page?).into_response())
}

pub(crate) async fn begin(
    edge: &Edge,
    by: Permit<KeepAccount>,
    received: &Received,
) -> Result<(), Failure> {
    let Some(form) = received.hash.map(|hash| SentForm { by, hash }) else { return Ok(()) };
    let page = match edge.accounts.take_form(&form).await? {
        None => {
            received.visitor.learnt.form.get_or_init(|| form);
            return Ok(());
        }
        Some(SentFormRow { led_to: Some(page), .. }) => go(&page),
        Some(SentFormRow { is_done, .. }) => {
            render(None, &Repeated { path: &received.path, is_done })
        }
    };
    Err(Failure::Instead(Box::new(page?)))
}

pub(crate) async fn finish(edge: &Edge, visitor: &Visitor, page: Response) -> Response {
    let Some(form) = visitor.learnt.form.get() else { return page };
    let marks = page.extensions();
    let led_to = page.headers().get(LOCATION).and_then(|it| it.to_str().ok());
    // If this fails, a repeat is told that the outcome is not known.
    let _ = match marks.get::<Code>().is_some() || marks.get::<Unchanged>().is_some() {
        true => edge.accounts.forget_form(form).await,
        false => edge.accounts.finish_form(form, led_to).await,
    };
    page
}
