//! A Rust closure as a module.

use std::sync::Arc;

use promptscript_core::{BoxFuture, CallResult, Failure, Invocation, Manifest, Module, Object, Value};

type Handler = Box<dyn Fn(Value, Object) -> BoxFuture<'static, Result<CallResult, Failure>> + Send + Sync>;

/// The closures behind one module's offers, in the order of its manifest.
#[derive(Default)]
pub(crate) struct Closure {
    pub manifest: Manifest,
    pub handlers: Vec<Handler>,
}

impl Module for Closure {
    fn manifest(&self) -> Arc<Manifest> {
        Arc::new(self.manifest.clone())
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        match self.manifest.offers.iter().zip(&self.handlers).find(|(offer, _)| offer.function == call.offer.function) {
            Some((_, handler)) => handler(call.input.clone(), call.params.clone()),
            None => Box::pin(async { Err("the function is not registered".into()) }),
        }
    }
}
