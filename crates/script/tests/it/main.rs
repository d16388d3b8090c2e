//! The language through its public interface, with a small world in place of the runtime.

mod concurrency;
mod diagnostics;
mod format;
mod library;
mod meaning;
mod properties;
mod world;
