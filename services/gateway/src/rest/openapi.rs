//! The routes and their OpenAPI document, made from one list so that they cannot differ.
//!
//! A handler's `#[utoipa::path]` names its method, its path, its bodies and its query. The rest is
//! added here: its tag and id, the parameters in its path, and the errors that any route can have.

use std::sync::Arc;

use axum::{Router, middleware};
use utoipa::{
    OpenApi, PartialSchema,
    openapi::{
        self, Content, PathItem, Ref, RefOr, Required, Response,
        path::{Operation, ParameterBuilder, ParameterIn},
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use super::{
    error::{PROBLEM_JSON, ProblemDocument},
    undeclared::{self, Declared},
};
use crate::Gateway;

/// The handlers of one path, as `routes!` makes them.
pub(super) type Route = UtoipaMethodRouter<Arc<Gateway>>;

const COMMON_ERRORS: [(&str, &str); 9] = [
    ("400", "The request is not valid, or is past a limit."),
    ("401", "The token is missing, unknown, expired or revoked."),
    ("403", "The token's scopes, or its holder's role, do not allow this."),
    ("404", "What the request names does not exist, or is not the caller's."),
    ("409", "The request conflicts with the present state."),
    ("413", "The body is too large."),
    ("429", "Too many calls this minute. `Retry-After` says how long to wait."),
    ("500", "A fault in the server, whose log has the cause."),
    ("503", "The server has no room, or cannot reach its database. See `Retry-After`."),
];

#[derive(OpenApi)]
#[openapi(
    info(title = "Clew", description = "Clew's REST API. Errors are RFC 9457 problem documents."),
    servers((url = "/api/v1")),
    security(("bearer" = [])),
    components(schemas(ProblemDocument))
)]
struct Preamble;

pub(super) fn router(routes: impl IntoIterator<Item = Route>) -> Router<Arc<Gateway>> {
    let mut router = Router::new();
    for (_, paths, handlers) in routes {
        let declared: Arc<[_]> = paths.paths.values().flat_map(Declared::of).collect();
        let check = middleware::from_fn_with_state(declared, undeclared::refuse);
        let handlers = handlers.route_layer(check);
        router =
            paths.paths.keys().fold(router, |router, path| router.route(path, handlers.clone()));
    }
    router
}

/// Each group of routes comes with its tag. In this form it takes megabytes, so it is not kept.
pub(super) fn document(
    groups: impl IntoIterator<Item = (&'static str, Vec<Route>)>,
) -> openapi::OpenApi {
    let mut document = Preamble::openapi();
    document.info.contact = None;
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);

    let mut router = OpenApiRouter::with_openapi(document);
    for (tag, routes) in groups {
        for (schemas, mut paths, handlers) in routes {
            for (path, item) in &mut paths.paths {
                operations(item).for_each(|operation| complete(operation, tag, path));
            }
            router = router.routes((schemas, paths, handlers));
        }
    }
    router.into_openapi()
}

fn operations(item: &mut PathItem) -> impl Iterator<Item = &mut Operation> {
    let PathItem { get, put, post, delete, patch, .. } = item;
    [get, put, post, delete, patch].into_iter().flatten()
}

fn complete(operation: &mut Operation, tag: &str, path: &str) {
    operation.tags = Some(vec![tag.into()]);
    operation.operation_id = operation.operation_id.take().map(|name| format!("{tag}_{name}"));
    add_path_parameters(operation, path);

    let is_conditional = has_parameter(operation, "If-Match");
    let responses = &mut operation.responses.responses;
    if is_conditional {
        responses.insert("412".into(), Response::new("`If-Match` is not the `ETag`.").into());
    }
    for (status, meaning) in COMMON_ERRORS {
        responses.entry(status.into()).or_insert_with(|| Response::new(meaning).into());
    }
    for (_, response) in responses.range_mut("400".to_owned()..) {
        if let RefOr::T(response) = response {
            let problem = Content::new(Some(Ref::from_schema_name("Problem")));
            response.content.insert(PROBLEM_JSON.into(), problem.into());
        }
    }
}

fn has_parameter(operation: &Operation, name: &str) -> bool {
    let mut parameters = operation.parameters.iter().flatten();
    parameters.any(|known| matches!(known, RefOr::T(known) if known.name == name))
}

/// As text, unless the handler has said more.
fn add_path_parameters(operation: &mut Operation, path: &str) {
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        if !has_parameter(operation, name) {
            let parameter = ParameterBuilder::new()
                .name(name)
                .parameter_in(ParameterIn::Path)
                .required(Required::True)
                .schema(Some(String::schema()));
            operation.parameters.get_or_insert_default().push(parameter.build().into());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use serde_json::json;

    use super::{super::groups, *};

    #[test]
    fn no_two_types_share_a_name_in_the_document() {
        let mut known = HashMap::new();
        let routes = groups().flat_map(|(_, routes)| routes);
        for (name, schema) in routes.flat_map(|(schemas, ..)| schemas) {
            let first = known.entry(name.clone()).or_insert_with(|| json!(schema));
            assert_eq!(*first, json!(schema), "rename one `{name}` with #[schema(as = …)]");
        }
    }

    #[test]
    fn every_reference_leads_to_a_schema() {
        let document = json!(document(groups()));
        let text = document.to_string();
        for rest in text.split(r##""$ref":"#"##).skip(1) {
            let (pointer, _) = rest.split_once('"').unwrap();
            assert!(document.pointer(pointer).is_some(), "nothing is at {pointer}");
        }
    }

    #[test]
    fn no_body_takes_a_field_that_it_would_ignore() {
        let document = json!(document(groups()));
        let paths = document["paths"].as_object().unwrap().values();
        let bodies = paths.flat_map(|item| item.as_object().unwrap().values()).filter_map(|it| {
            it["requestBody"]["content"]["application/json"]["schema"]["$ref"].as_str()
        });
        let schemas = bodies.map(|name| (name, document.pointer(&name[1..]).unwrap()));
        let structs: Vec<_> = schemas.filter(|(_, it)| it["properties"].is_object()).collect();
        assert!(structs.len() > 20);
        for (name, schema) in structs {
            assert_eq!(schema["additionalProperties"], false, "give {name} `deny_unknown_fields`");
        }
    }

    #[test]
    fn every_operation_is_described() {
        let document = json!(document(groups()));
        let mut ids = HashSet::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            for (method, operation) in item.as_object().unwrap() {
                let route = format!("{method} {path}");
                assert!(ids.insert(&operation["operationId"]), "{route} repeats an operation id");
                assert!(operation["summary"].is_string(), "{route} needs a doc comment");
                let mut statuses = operation["responses"].as_object().unwrap().keys();
                assert!(statuses.any(|status| status.starts_with('2')), "{route} never succeeds");
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                for parameter in parameters.filter(|p| p["in"] == "path") {
                    let name = parameter["name"].as_str().unwrap();
                    assert!(path.contains(&format!("{{{name}}}")), "{route}: `{name}` is a query");
                }
            }
        }
    }
}
