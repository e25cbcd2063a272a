//! The console: pages for people, rendered here, with one small script and nothing from other hosts.

mod account;
mod again;
mod answer_form;
mod approvals;
mod assembly;
mod audit;
mod branches;
mod concern;
mod confirmations;
mod connections;
mod consent;
mod console;
mod cookies;
mod decisions;
mod editor;
mod elsewhere;
mod evidence;
mod failure;
mod fields;
mod form;
mod frame;
mod hosting;
mod inbox;
mod insights;
mod knowledge;
mod links;
mod manual;
mod members;
mod migration;
mod node;
mod once;
mod operator;
mod people;
mod pools;
mod prompts;
mod proposals;
mod prose;
mod protection;
mod provider;
mod provisioning;
mod question;
mod run;
mod runs;
mod sharing;
mod show;
mod sign_in;
mod spend;
mod start;
mod trigger_form;
mod triggers;
mod unsent;
mod usage;
mod versions;
mod view;
mod waiting;
mod webhooks;
mod words;
mod workflows;

use std::sync::Arc;

use axum::{
    Router,
    http::{Method, header},
    middleware,
    response::Redirect,
};
use clew_edge::{Edge, Routes};
use serde_json::Value;

pub use self::frame::no_such_page;
use crate::view::HOME;

/// `api` makes the OpenAPI document, for the manual.
pub fn router<S>(edge: Arc<Edge>, api: fn() -> Value) -> Router<S> {
    let Routes { router, table } = routes(api);
    let pages: Arc<[_]> = table.iter().filter(|it| it.0 == Method::GET).map(|it| it.1).collect();
    router
        .method_not_allowed_fallback(async move |request| frame::to_its_page(&pages, &request))
        .route_layer(middleware::from_fn(elsewhere::follow))
        .route_layer(middleware::from_fn_with_state(Arc::clone(&edge), frame::frame))
        .with_state(edge)
}

pub fn routes(api: fn() -> Value) -> Routes<Arc<Edge>> {
    let asset = |kind, text: &'static str| {
        ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], text)
    };
    Routes::default()
        .get("/", async || Redirect::to(HOME))
        .get("/assets/console.css", asset("text/css", include_str!("../assets/console.css")))
        .get("/assets/console.js", asset("text/javascript", include_str!("../assets/console.js")))
        .get("/assets/mark.svg", asset("image/svg+xml", include_str!("../assets/mark.svg")))
        .get("/login", sign_in::show)
        .post("/login", sign_in::with_password)
        .post("/logout", sign_in::sign_out)
        .get("/sso", sign_in::depart)
        .get("/sso/{tenant}/callback", sign_in::arrive)
        .get("/recover", sign_in::recovery)
        .post("/recover", sign_in::with_key)
        .get("/forgot", links::forgot)
        .post("/forgot", links::ask_for_reset)
        .get("/invite/{secret}", links::show)
        .post("/invite/{secret}", links::set_password)
        .get("/reset/{secret}", links::show)
        .post("/reset/{secret}", links::set_password)
        .get(clew_oauth::path::AUTHORIZE, consent::ask)
        .post("/oauth/consent", consent::answer)
        .post("/switch", console::switch)
        .get(HOME, runs::list)
        .get("/runs/{run}", run::show)
        .post("/runs/{run}/stop", run::stop)
        .post("/runs/{run}/recover", run::recover)
        .post("/runs/{run}/label", run::label)
        .post("/runs/{run}/owner", run::transfer)
        .post("/runs/{run}/fork", run::fork)
        .post("/runs/{run}/rerun", run::rerun)
        .get("/runs/{run}/steps/{step}", assembly::given)
        .get("/runs/{run}/claims/{claim}", hosting::output)
        .get("/pools", pools::list)
        .post("/pools", pools::create)
        .get("/pools/{pool}", pools::show)
        .post("/pools/{pool}", pools::change)
        .get("/spend", spend::show)
        .get("/triggers", triggers::list)
        .post("/triggers", triggers::create)
        .get("/triggers/{trigger}", triggers::show)
        .post("/triggers/{trigger}", triggers::change)
        .get("/inbox", inbox::list)
        .get("/inbox/{run}", waiting::show)
        .post("/inbox/{run}/answer", waiting::answer)
        .post("/inbox/{run}/unlock", waiting::unlock)
        .post("/inbox/{run}/reply", waiting::reply)
        .get("/workflows", workflows::list)
        .get("/workflows/new", editor::blank)
        .post("/workflows/new", editor::create)
        .get("/workflows/{workflow}", workflows::show)
        .post("/workflows/{workflow}/copy", workflows::copy)
        .get("/workflows/{workflow}/start", start::show)
        .post("/workflows/{workflow}/start", start::start)
        .get("/workflows/{workflow}/source", editor::show)
        .post("/workflows/{workflow}/source", editor::save)
        .get("/workflows/{workflow}/versions", versions::list)
        .post("/workflows/{workflow}/versions", versions::restore)
        .get("/workflows/{workflow}/sharing", sharing::show)
        .post("/workflows/{workflow}/sharing", sharing::change)
        .get("/workflows/{workflow}/insights", insights::show)
        .get("/workflows/{workflow}/preview", assembly::preview)
        .get("/workflows/{workflow}/migration", migration::show)
        .post("/workflows/{workflow}/migration", migration::migrate)
        .get("/knowledge", knowledge::list)
        .get("/knowledge/item", knowledge::show)
        .post("/knowledge/item", knowledge::save)
        .get("/prompts", prompts::list)
        .get("/prompts/{block}", prompts::show)
        .post("/prompts/{block}", prompts::save)
        .get("/webhooks", webhooks::list)
        .post("/webhooks", webhooks::create)
        .post("/webhooks/{id}/delete", webhooks::delete)
        .post("/webhooks/{id}/enable", webhooks::enable)
        .post("/webhooks/{id}/test", webhooks::test)
        .post("/webhooks/{id}/redeliver", webhooks::redeliver)
        .get("/audit", audit::list)
        .get("/audit/export", audit::export)
        .post("/audit/verify", audit::verify)
        .get("/usage", usage::show)
        .get("/operator", operator::list)
        .post("/operator", operator::sign_in)
        .post("/operator/tenants", operator::create)
        .get("/operator/tenants/{tenant}", operator::show)
        .post("/operator/tenants/{tenant}", operator::change)
        .get("/docs", move |query| manual::search(api, query))
        .get("/docs/{page}", move |page| manual::show(api, page))
        .get("/connections", connections::show)
        .post("/connections/tokens", connections::create_token)
        .post("/connections/tokens/{id}/revoke", connections::revoke_token)
        .post("/connections/grants/{id}/revoke", connections::revoke_grant)
        .get("/account", account::show)
        .post("/account/password", account::change_password)
        .post("/account/channels/{kind}", account::set_channel)
        .post("/account/channels/{kind}/delete", account::delete_channel)
        .post("/account/channels/{kind}/test", account::test_channel)
        .get("/runs/{run}/decisions", decisions::show)
        .post("/runs/{run}/decisions", decisions::decide)
        .get("/proposals", proposals::list)
        .post("/proposals/{id}", proposals::decide)
        .get("/members", members::list)
        .post("/members/invitations", members::invite)
        .post("/members/service-accounts", members::create_service_account)
        .get("/members/{member}", members::show)
        .post("/members/{member}/role", members::set_role)
        .post("/members/{member}/block", members::block)
        .post("/members/{member}/unblock", members::unblock)
        .post("/members/{member}/remove", members::remove)
        .post("/members/{member}/reset-link", members::reset_link)
        .post("/members/{member}/tokens", members::create_token)
        .post("/members/{member}/tokens/{id}/revoke", members::revoke_token)
        .post("/members/{member}/grants/{id}/revoke", members::revoke_grant)
        .get(clew_protocol::links::APPROVAL, approvals::show)
        .post(clew_protocol::links::APPROVAL, approvals::decide)
        .post("/approvals/{run}/{visit}/reveal", approvals::reveal)
        .get(clew_protocol::links::CONFIRMATION, confirmations::show)
        .post(clew_protocol::links::CONFIRMATION, confirmations::confirm)
        .post("/confirmations/{id}/decline", confirmations::decline)
        .get(protection::TAB, protection::list)
        .get(clew_protocol::links::DRAFT, protection::show)
        .post(clew_protocol::links::DRAFT, protection::change)
        .get(evidence::TAB, evidence::show)
        .post("/settings/evidence/endpoints", evidence::set_endpoint)
        .post("/settings/evidence/endpoints/{name}/delete", evidence::delete_endpoint)
        .post("/settings/evidence/endpoints/{name}/test", evidence::test_endpoint)
        .post("/settings/evidence/issuers", evidence::trust_issuer)
        .post("/settings/evidence/issuers/{name}/delete", evidence::delete_issuer)
        .post("/settings/evidence/issuers/{name}/test", evidence::test_issuer)
        .get("/settings/sso", provider::show)
        .post("/settings/sso", provider::save)
        .post("/settings/sso/delete", provider::delete)
        .post("/settings/sso/test", provider::test)
        .post("/settings/sso/requirement", provider::require)
        .post("/settings/sso/recovery-key", provider::make_key)
        .get(provisioning::TAB, provisioning::show)
        .post(provisioning::TAB, provisioning::make_token)
        .post("/settings/provisioning/delete", provisioning::turn_off)
}
