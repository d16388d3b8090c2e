//! The answers that an editor gets, from a project on disk.

mod completion;
mod meaning;
mod problems;
mod properties;
mod support;
