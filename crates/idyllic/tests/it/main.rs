//! Documents, through the crate's public interface.

mod check;
mod edit;
mod support;
mod syntax;
mod walk;
