//! Putting the gateway together, and running it as a process of its own in front of remote engines.

use std::sync::Arc;

use axum::{Router, handler::Handler, http::Method, middleware};
use clew_delivery::Courier;
use clew_edge::Edge;
use clew_knowledge::Knowledge;
use clew_library::Library;
use clew_runtime::{Args, Process, Program};
use clew_store::Store;

use crate::{Gateway, links, oauth, rest, scim};

pub const PROGRAM: Program = Program {
    name: "clew-gateway",
    about: "Serves Clew's MCP endpoint and REST API",
    port: 8400,
    is_public: true,
};

/// The revision is an argument so that tests can build the gateway of a later release.
pub async fn run(args: Args, catalog_revision: i32) -> anyhow::Result<()> {
    let process = Process::start(PROGRAM, args).await?;
    let settings = &process.settings;
    let engines = clew_engine_rpc::remote(settings)?;
    let opened = Store::open_for(&process, async |store| {
        let courier = Courier::open(settings, store.clone()).await?;
        let knowledge = Knowledge::open(settings, store.clone())?;
        let library = Library::open(settings, store.clone(), &knowledge).await?;
        Edge::open(settings, &store, library, knowledge, courier, engines.clone())
    });
    let Some((store, edge)) = opened.await? else { return Ok(()) };
    let routes = router(&process, edge, catalog_revision);
    clew_runtime::announce(process.address);
    process.serve(store, routes, async |_| {}).await;
    Ok(())
}

pub fn router(process: &Process, edge: Edge, catalog_revision: i32) -> Router {
    let edge = Arc::new(edge);
    let gateway = Arc::new(Gateway::new(process, Arc::clone(&edge)));
    let admit = middleware::from_fn_with_state(Arc::clone(&gateway), rest::admit);
    let for_programs = middleware::from_fn_with_state(Arc::clone(&gateway), oauth::frame);
    let for_browsers =
        middleware::from_fn_with_state(Arc::clone(&edge), clew_console::no_such_page);
    let routes = links::routes()
        .router
        .merge(oauth::routes().router.layer(for_programs))
        .merge(scim::router(Arc::clone(&gateway)))
        .merge(clew_console::router(Arc::clone(&edge), rest::document))
        .nest("/api/v1", rest::routes().route_layer(admit))
        .fallback(rest::no_such_route.layer(for_browsers))
        .with_state(gateway)
        .merge(clew_mcp::router(process, edge, catalog_revision));
    clew_runtime::observe(routes)
}

/// Every route that the OpenAPI document does not list.
pub fn route_table() -> Vec<(Method, &'static str)> {
    let console = clew_console::routes(rest::document).table;
    let for_programs = [links::routes(), oauth::routes(), scim::routes()].map(|it| it.table);
    [for_programs.concat(), clew_mcp::routes().table, console].concat()
}
