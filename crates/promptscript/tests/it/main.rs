//! The product as users meet it: through the binary, and through the library's public face.

mod documents;
mod embedded;
mod idyllic;
mod mcp;
mod modules;
mod reference;
pub mod support;
