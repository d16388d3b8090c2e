//! The standard modules, called through a host that keeps everything in memory.

mod extract;
mod files;
mod geocoder;
mod host;
mod http;
mod images;
mod language;
mod memory;
mod settings;

use promptscript_core::{CallResult, Json, Value};
use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::host::Bench;

/// A variable that Cargo sets for every test, so that none has to change the environment.
const KEY_ENV: &str = "CARGO_PKG_NAME";
const KEY: &str = env!("CARGO_PKG_NAME");

/// A server on loopback that gives some responses in order.
async fn serve(responses: impl IntoIterator<Item = ResponseTemplate>) -> MockServer {
    let server = MockServer::builder().start().await;
    for response in responses {
        Mock::given(any()).respond_with(response).up_to_n_times(1).mount(&server).await;
    }
    server
}

async fn requests(server: &MockServer) -> Vec<Request> {
    server.received_requests().await.unwrap()
}

fn answer(status: u16, body: Json) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

#[track_caller]
fn output(result: &CallResult) -> Json {
    assert!(result.success(), "{}", result.error);
    result.output.to_json()
}

fn metadata(result: &CallResult, key: &str) -> Json {
    result.metadata.get(key).map(Value::to_json).unwrap_or_default()
}

#[track_caller]
fn fails(result: &CallResult, words: &str) {
    assert!(!result.success() && result.error.contains(words), "wanted `{words}`, got {result:?}");
}
