//! What one run may spend.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Fault, Value, units};

/// The code of every error about a limit. Scripts cannot catch it.
pub const LIMIT: &str = "limit-exceeded";

/// The `[limits]` table. A run's children, retries and resumes share one budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub loop_iterations: u64,
    pub module_calls: u64,
    pub ai_calls: u64,
    pub tokens: u64,
    /// In the currency of the models' `price`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    pub generated_files: u64,
    pub block_depth: usize,
    /// All outputs together, and also the largest value.
    #[serde(with = "units::size")]
    pub output_size: usize,
    #[serde(with = "units::size")]
    pub memory: usize,
    /// Active time: waiting for a person is free.
    #[serde(with = "units::duration")]
    pub time: Duration,
    pub allow_unbounded_loops: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            loop_iterations: 10_000_000,
            module_calls: 5_000,
            ai_calls: 1_000,
            tokens: 2_000_000,
            cost: None,
            generated_files: 1_000,
            block_depth: 64,
            output_size: 64 << 20,
            memory: 512 << 20,
            time: Duration::from_secs(12 * 3600),
            allow_unbounded_loops: false,
        }
    }
}

impl Limits {
    /// Refuses a JSON text, unread, if its value would be larger than the largest.
    pub fn allow_json(&self, text: &str) -> Result<(), Fault> {
        match Value::size_of_json(text) {
            size if size <= self.output_size => Ok(()),
            size => Err(Self::too_large(size, self.output_size)),
        }
    }

    /// The error for a value of at least `size` bytes, where the largest may have `most`.
    #[cold]
    pub fn too_large(size: usize, most: usize) -> Fault {
        let needed = format!("a value of {} or more", units::show_size(size as u64));
        Self::exceeded("output_size", needed, units::show_size(most as u64))
    }

    /// The error for going past the limit that `[limits]` calls `key`.
    pub fn exceeded(key: &str, needed: impl Display, limit: impl Display) -> Fault {
        Fault::new(LIMIT, format!("the run needs {needed}, but the limit `{key}` is {limit}"))
            .hint(format!("if that is intended, raise `{key}` under [limits] in promptscript.toml"))
    }
}
