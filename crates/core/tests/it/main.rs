//! The tests of the core crate.

mod table;
