//! The product as users meet it: through the binary, and through the library's public face.

mod ask;
mod confinement;
mod documents;
mod durable;
mod embedded;
mod idyllic;
mod manual;
mod mcp;
mod models;
mod modules;
mod people;
mod projects;
mod reference;
mod simulation;
pub mod support;
mod tools;
