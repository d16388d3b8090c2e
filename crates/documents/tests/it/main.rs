//! The tests of the document modules, through their offers.

mod generate;
mod host;
mod latex;
mod pdf;
mod spreadsheet;
mod unpack;

/// The settings of every property test, so that each run tries the same cases.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
