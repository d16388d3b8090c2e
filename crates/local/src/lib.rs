//! The models that run inside the process, with no key and no server: a judge for `~=`, a generator, and
//! a matcher for the planner.
//!
//! A model is downloaded once, quantised once into a prepared file, and from then on mapped into
//! memory. Nothing is read, fetched or started until a model is first needed.

mod error;
mod generator;
mod judge;
mod layer;
mod matcher;
mod math;
mod store;
mod tokenizer;
mod worker;

use std::path::Path;
use std::sync::Arc;

pub use generator::DEFAULT_GENERATOR;
pub use judge::DEFAULT_JUDGE;
pub use matcher::{Likeness, MATCHER, Matcher};
use promptscript_core::{Fault, Judge, Model, ModelSettings};
pub use store::Store;

/// The judge that `settings` describe, kept in the user's cache. Folders are relative to `project`.
pub fn judge(settings: &ModelSettings, project: &Path) -> Result<Arc<dyn Judge>, Fault> {
    Store::from_env().judge(settings, project)
}

/// The generator that `settings` describe, kept in the user's cache. Paths are relative to `project`.
pub fn generator(settings: &ModelSettings, project: &Path) -> Result<Arc<dyn Model>, Fault> {
    Store::from_env().generator(settings, project)
}

impl Store {
    /// As [`judge()`], kept in this store.
    pub fn judge(&self, settings: &ModelSettings, project: &Path) -> Result<Arc<dyn Judge>, Fault> {
        Ok(Arc::new(judge::LocalJudge::new(self, settings, project)?))
    }

    /// As [`generator()`], kept in this store.
    pub fn generator(&self, settings: &ModelSettings, project: &Path) -> Result<Arc<dyn Model>, Fault> {
        Ok(Arc::new(generator::Generator::new(self, settings, project)?))
    }
}

/// The end of a hint that shows how to give a role to a remote model.
fn stronger_model(role: &str) -> String {
    format!(
        "name a stronger model in promptscript.toml: under [models.{role}], set provider = \"anthropic\" (or \
         \"openai\", \"gemini\", \"ollama\"), model = \"NAME\" and key_env = \"MY_KEY\""
    )
}
