//! The standard modules that read and write documents: `unpack`, `spreadsheet`, `latex` and
//! `document_generator`.

mod decoder;
mod latex;
mod picture;
mod read;
mod spreadsheet;
mod unpack;
mod write;
mod xml;

use std::sync::Arc;

pub use decoder::{Decoder, serve_decoder};
use promptscript_core::{CallResult, Failure, File, Invocation, Module, Value};

/// The modules of this crate. Fonts and everything else that is slow are loaded at the first call.
pub fn modules(decoder: &Decoder) -> Vec<Arc<dyn Module>> {
    vec![
        Arc::new(unpack::Unpack(decoder.clone())),
        Arc::new(spreadsheet::Spreadsheet(decoder.clone())),
        Arc::new(latex::Latex),
        Arc::new(write::DocumentGenerator),
    ]
}

/// Does slow work off the runtime's threads. A panic in a library fails this call alone.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Failure> + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Failure::new(format!("the work stopped early: {error}")))?
}

/// The file that a call was given.
fn input_file<'a>(call: &Invocation<'a>) -> Result<&'a File, Failure> {
    let wrong = || Failure::new(format!("{} takes a file, but this is {}", call.offer, call.input.described()));
    call.input.as_file().map(Arc::as_ref).ok_or_else(wrong)
}

/// Adds `metadata.warnings`, the list of what was left out.
fn with_warnings(result: CallResult, warnings: Vec<String>) -> CallResult {
    result.with("warnings", warnings.into_iter().map(Value::from).collect::<Vec<_>>())
}

/// A name's extension, in lower case.
fn extension(name: &str) -> String {
    std::path::Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
