//! A link may name something in another of a person's organizations than the one that they are in.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{MatchedPath, Request},
    http::{Method, StatusCode},
    middleware::Next,
    response::Response,
};

use crate::{cookies::Visitor, frame::wants_page};

/// Shows the page from whichever has it, and takes them there.
pub(crate) async fn follow(request: Request, route: Next) -> Response {
    let pattern = request.extensions().get::<MatchedPath>();
    if request.method() != Method::GET || !pattern.is_some_and(|it| it.as_str().contains('{')) {
        return route.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let page = route.clone().run(Request::from_parts(parts.clone(), body)).await;
    let is_missing = matches!(page.status(), StatusCode::NOT_FOUND | StatusCode::FORBIDDEN);
    let Some(visitor) = parts.extensions.get::<Visitor>().filter(|_| is_missing) else {
        return page;
    };
    let Some((memberships, current)) = visitor.learnt.entered.get() else { return page };
    for other in memberships.iter().filter(|it| it.slug != current.slug) {
        let (tenant, mut parts) = (other.principal.actor().tenant, parts.clone());
        // A page that refreshes itself in another tab must not move them.
        let is_opened = wants_page(&parts.headers);
        let mut there = visitor.clone();
        (there.tenant, there.learnt) = (Some(tenant), Arc::default());
        parts.extensions.insert(there);
        let found = route.clone().run(Request::from_parts(parts, Body::empty())).await;
        if found.status().is_success() || found.status().is_redirection() {
            return if is_opened { visitor.prefer(found, tenant) } else { found };
        }
    }
    page
}
