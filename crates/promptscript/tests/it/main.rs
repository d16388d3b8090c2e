//! The product as users meet it: through the binary, and through the library's public face.

mod ask;
mod confinement;
mod crowds;
mod documents;
mod durable;
mod editing;
mod embedded;
mod engines;
mod hosts;
mod idyllic;
mod lsp;
mod manual;
mod mcp;
mod mcp_server;
mod models;
mod modules;
mod people;
mod projects;
mod reference;
mod serve;
pub mod served;
mod simulation;
mod stored;
pub mod support;
mod telegram;
mod tools;
mod triggers;
