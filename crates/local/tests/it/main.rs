//! Tests of the embedded models: real ones from the user's cache, and tiny generated ones.

mod cache;
mod families;
mod generator;
mod judge;
mod matcher;
mod support;
mod tiny;
