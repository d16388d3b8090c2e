//! The vocabulary that the languages, the engine, the modules and the models share.
//!
//! Nothing here does I/O, reads a clock or knows either language.

mod channel;
mod diagnostic;
mod effect;
mod event;
pub mod language;
mod limits;
mod machine;
mod model;
mod module;
mod offer;
mod program;
pub mod schedule;
mod source;
pub mod table;
mod types;
pub mod units;
mod value;

pub use channel::*;
pub use diagnostic::*;
pub use ecow::{EcoString, eco_format};
pub use effect::*;
pub use event::*;
pub use limits::*;
pub use machine::*;
pub use model::*;
pub use module::*;
pub use offer::*;
pub use program::*;
pub use source::*;
pub use types::*;
pub use value::*;

/// Plain JSON, for schemas and for what crosses a wire.
pub type Json = serde_json::Value;

/// The future that the model and module traits return.
pub type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Lets serde leave out a field that has its default value.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
