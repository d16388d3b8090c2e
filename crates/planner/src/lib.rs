//! What a model proposes and a person accepts. Nothing here changes a file.

pub mod document;
