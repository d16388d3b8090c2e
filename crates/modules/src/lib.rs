//! The standard modules. They reach files, memory and models only through their run's `Host`.

mod ai;
mod chatbot_ngaka;
mod echo;
mod file_writer;
mod files;
mod geocoder;
mod http;
mod images;
mod maps;
mod memory;
mod pace;
mod settings;
mod telegram;
mod web;

use std::sync::Arc;

use promptscript_core::{BoxFuture, CallResult, Failure, Fault, Invocation, Json, Manifest, Module, Offer};
use promptscript_documents::Decoder;

use crate::settings::Tables;

/// Every standard module, given the `[modules.NAME]` tables that hold their settings.
///
/// Nothing is opened or sent. A table or a key that no module knows is an error.
pub fn standard(settings: &serde_json::Map<String, Json>, decoder: &Decoder) -> Result<Vec<Arc<dyn Module>>, Fault> {
    let mut tables = Tables::new(settings);
    let images = tables.read("image_generator", |table| images::Endpoint::read(table, None))?;
    let edits = tables.read("image_editor", |table| images::Endpoint::read(table, images.as_ref()))?;
    let mut modules = promptscript_documents::modules(decoder);
    modules.extend([
        module(file_writer::FileWriter),
        module(files::Files),
        module(tables.read("translate", ai::Translate::read)?),
        module(tables.read("summariser", |table| ai::Summariser::read(table, decoder))?),
        module(tables.read("extract", |table| ai::Extract::read(table, decoder))?),
        module(tables.read("llm", ai::Llm::read)?),
        module(tables.read("analyze", ai::Analyze::read)?),
        module(tables.read("coding", ai::Coding::read)?),
        module(images::Generator(images)),
        module(images::Editor(edits)),
        module(tables.read("geocoder", geocoder::Geocoder::read)?),
        module(maps::Maps),
        module(tables.read("http", http::Http::read)?),
        Arc::new(tables.read("telegram", telegram::Telegram::read)?),
        module(memory::Memory),
        module(chatbot_ngaka::Chatbot),
        module(echo::Echo),
    ]);
    tables.finish(&modules)?;
    Ok(modules)
}

/// A [`Module`] without the boxing.
trait Service: Send + Sync + 'static {
    fn offers(&self) -> Vec<Offer>;

    fn call(&self, call: Invocation<'_>) -> impl Future<Output = Result<CallResult, Failure>> + Send;

    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }
}

struct Standard<S> {
    manifest: Arc<Manifest>,
    service: S,
}

fn module(service: impl Service) -> Arc<dyn Module> {
    Arc::new(Standard { manifest: Arc::new(Manifest::new(service.offers())), service })
}

impl<S: Service> Module for Standard<S> {
    fn manifest(&self) -> Arc<Manifest> {
        self.manifest.clone()
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(self.service.call(call))
    }

    fn secrets(&self) -> Vec<String> {
        self.service.secrets()
    }
}

/// Parameters by type. The runtime has already held each to its declaration.
trait Arguments {
    fn flag(&self, name: &str) -> bool;
    fn number(&self, name: &str) -> Option<f64>;
    /// A text parameter that is more than white space.
    fn words(&self, name: &str) -> Option<&str>;
}

impl Arguments for Invocation<'_> {
    fn flag(&self, name: &str) -> bool {
        self.params.get(name).and_then(|value| value.as_bool()).unwrap_or(false)
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.params.get(name)?.as_f64()
    }

    fn words(&self, name: &str) -> Option<&str> {
        self.text(name).map(str::trim).filter(|text| !text.is_empty())
    }
}

/// The failure for an input with nothing in it.
fn nothing_to(verb: &str) -> Failure {
    Failure::new(format!("there is nothing to {verb}: the input is empty")).kind("empty")
}
