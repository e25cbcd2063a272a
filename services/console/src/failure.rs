//! Why a page is not shown.

use std::sync::Arc;

use askama::Template;
use axum::{
    Extension,
    http::StatusCode,
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
};
use clew_edge::Edge;
use clew_protocol::Problem;

use crate::{
    console::Console,
    cookies::Visitor,
    view::{Notice, status_of},
};

/// It is in no section.
const TAB: &str = "";

#[derive(derive_more::From)]
pub(crate) enum Failure {
    #[from]
    Problem(Problem),
    SignedOut {
        next: String,
    },
    /// A form that was not acted on, and what its sender gets instead.
    Instead(Box<Response>),
}

impl IntoResponse for Failure {
    /// A problem has no body until it is [`explained`].
    fn into_response(self) -> Response {
        match self {
            Self::Problem(problem) => {
                let (code, headers) = (problem.code, clew_edge::retry_after(problem.code));
                (status_of(code), AppendHeaders(headers), Extension(code), Extension(problem), ())
                    .into_response()
            }
            Self::Instead(page) => *page,
            Self::SignedOut { next } => {
                let next: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
                Redirect::to(&format!("/login?next={next}")).into_response()
            }
        }
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct ForStranger<'a> {
    title: &'a str,
    notice: Notice,
    typed: &'a [(String, String)],
}

#[derive(Template)]
#[template(path = "failure_inside.html")]
struct ForMember<'a> {
    console: Console,
    title: &'a str,
    notice: Notice,
    typed: &'a [(String, String)],
}

/// Gives a problem its page, with all that is known by now: who is there, and what they have typed.
pub(crate) fn explained(edge: &Arc<Edge>, visitor: &Visitor, mut page: Response) -> Response {
    let Some(problem) = page.extensions_mut().remove::<Problem>() else { return page };
    let title = match page.status() {
        StatusCode::NOT_FOUND => "Nothing here",
        StatusCode::FORBIDDEN => "Not allowed",
        status if status.is_server_error() => "Something went wrong",
        _ => "That did not work",
    };
    let notice = Notice::Failed(problem);
    let typed = visitor.learnt.typed.get().map_or(&[][..], Vec::as_slice);
    let html = match Console::as_entered(edge, visitor) {
        Some(console) => ForMember { console, title, notice, typed }.render(),
        None => ForStranger { title, notice, typed }.render(),
    };
    (page.into_parts().0, Html(html.unwrap_or_default())).into_response()
}
