//! What a model proposes and a person accepts: a workflow for a request, or a change to a document.
//!
//! A request becomes a `brief`, which is all that planning may see. A remote `model` writes the script, or with no
//! key a `search` builds it. Either way it is checked like any other before it becomes a [`Plan`].

mod brief;
mod catalogue;
pub mod document;
mod model;
mod plan;
mod planner;
mod search;
mod standard;
mod words;

pub use self::model::mistakes;
pub use self::plan::{Guess, Method, NoPlan, Plan, needs_consent};
pub use self::planner::Planner;
pub use self::search::Reading;

/// A text as a literal of the language, in which nothing can be taken for code.
fn literal(text: &str) -> String {
    promptscript_core::Json::from(text).to_string()
}
