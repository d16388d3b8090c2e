//! The API's description of itself.

use axum::Router;
use axum::body::Bytes;
use axum::http::header;
use axum::routing::get;
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

use crate::{App, scope};

/// The shapes that the runtime gives, which knows nothing of OpenAPI.
const SCHEMAS: &str = include_str!("schemas.json");

pub(crate) fn routes(paths: &OpenApi) -> Router<App> {
    let document = Bytes::from(describe(paths).to_string());
    Router::new().route("/openapi.json", get(async || ([(header::CONTENT_TYPE, "application/json")], document)))
}

/// Adds what all the routes have in common.
fn describe(paths: &OpenApi) -> Value {
    let mut api = json!(paths);
    api["info"] = json!({"title": "promptscript", "version": env!("CARGO_PKG_VERSION")});
    api["security"] = json!([{"token": []}]);
    api["components"]["securitySchemes"] = json!({"token": {"type": "http", "scheme": "bearer"}});
    let schemas: serde_json::Map<_, _> = serde_json::from_str(SCHEMAS).expect("it is a JSON object");
    schemas.into_iter().for_each(|(name, schema)| api["components"]["schemas"][name] = schema);

    let id = json!({"type": "string", "minLength": 1, "maxLength": 256});
    let session = [
        json!({"name": "session", "in": "query", "description": "Only this session's runs", "schema": id}),
        json!({"name": scope::HEADER, "in": "header", "description": "Act for a user who is not the operator, in this session", "schema": id}),
    ];
    let failure = json!({
        "description": "What went wrong, and the way out",
        "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}},
    });
    let paths = api["paths"].as_object_mut().into_iter().flatten();
    for (_, operation) in paths.flat_map(|(_, path)| path.as_object_mut()).flatten() {
        operation["responses"]["4XX"] = failure.clone();
        operation["responses"]["5XX"] = failure.clone();
        if ["runs", "waits", "plans"].iter().any(|tag| operation["tags"][0] == *tag) {
            let own = operation["parameters"].as_array().cloned().unwrap_or_default();
            operation["parameters"] = own.into_iter().chain(session.clone()).collect();
        }
    }
    api
}
