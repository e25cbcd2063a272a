//! What every page gets, and the answers at addresses that are no page.

use std::sync::Arc;

use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use clew_edge::{Edge, refusals};
use clew_protocol::{Code, Problem};
use tracing::Instrument;

use crate::{
    console::Console,
    cookies::Visitor,
    failure::{self, Failure},
    fields::own_page,
    once,
    view::{HOME, Shared},
};

/// It has no `form-action`: Chrome applies that to the redirects after a form, and signing in and
/// consenting both end at other hosts.
const POLICY: &str = "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; \
                      img-src 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A visitor with a cookie, a place among strangers, and guarding headers.
pub(crate) async fn frame(State(edge): Shared, request: Request, route: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let (visitor, is_form) = (Visitor::of(&edge, &parts), parts.method == Method::POST);
    parts.extensions.insert(visitor.clone());
    let page = serve(Arc::clone(&edge), visitor.clone(), Request::from_parts(parts, body), route);
    let page = match is_form {
        // A second click hangs up on the first, which must not be left half done.
        true => tokio::spawn(page.in_current_span())
            .await
            .unwrap_or_else(|error| Failure::from(Problem::internal(error)).into_response()),
        false => page.await,
    };
    finished(&edge, &visitor, page)
}

async fn serve(edge: Arc<Edge>, visitor: Visitor, request: Request, route: Next) -> Response {
    let page = async {
        let page = refusals::recording(&edge, || visitor.actor(), request, route).await;
        once::finish(&edge, &visitor, page).await
    };
    match edge.place_for_stranger() {
        Ok(place) => place.run(page).await,
        Err(problem) => Failure::from(problem).into_response(),
    }
}

fn finished(edge: &Arc<Edge>, visitor: &Visitor, page: Response) -> Response {
    let mut page = failure::explained(edge, visitor, page);
    let headers = page.headers_mut();
    if !headers.contains_key(header::CACHE_CONTROL) {
        headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        visitor.greet(headers);
    }
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // The paths of links are secrets.
        (header::REFERRER_POLICY, "same-origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    page
}

/// Whether a browser opens the address, and no script or program fetches it.
pub(crate) fn wants_page(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"))
}

/// For an address that no route has. A browser gets a page, and a program what `other` answers.
pub async fn no_such_page(State(edge): Shared, request: Request, other: Next) -> Response {
    if !wants_page(request.headers()) || request.uri().path().starts_with("/api/") {
        return other.run(request).await;
    }
    let visitor = Visitor::of(&edge, &request.into_parts().0);
    if let Ok(place) = edge.place_for_stranger() {
        // Only so that somebody who is signed in has their navigation.
        let _ = place.run(Console::enter(&edge, visitor.clone(), None, HOME)).await;
    }
    let problem = Problem::new(Code::NotFound, "No page has this address. Check how it is spelt.");
    finished(&edge, &visitor, Failure::from(problem).into_response())
}

/// A form's result stays in the address bar, and in bookmarks. Opened, it leads to the nearest of
/// `pages` above it.
pub(crate) fn to_its_page(pages: &[&str], request: &Request) -> Response {
    let (&Method::GET, Some(route)) = (request.method(), request.extensions().get::<MatchedPath>())
    else {
        return StatusCode::METHOD_NOT_ALLOWED.into_response();
    };
    let mut above = parents(route.as_str()).zip(parents(request.uri().path()));
    let page = above.find(|(route, _)| pages.contains(route));
    Redirect::to(page.map_or(HOME, |(_, path)| own_page(path))).into_response()
}

fn parents(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').filter_map(|(at, _)| path.get(..at))
}
