//! How often each call is reached, at least and at most.
//!
//! A use is first counted for one pass of the block that it is in. Each loop multiplies what was noted inside it,
//! and at the end each function's uses are multiplied by how often it is called.

use std::sync::Arc;

use ecow::EcoString;
use promptscript_core::{Offer, Use};

use crate::library::Builtin;

#[derive(Clone)]
pub enum Used {
    Call(Arc<Offer>),
    Judgement,
    Path(EcoString),
    Input(&'static Builtin),
    Function(usize),
    /// The passes of a loop.
    Loop,
}

/// Bounds on how often something happens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Times {
    pub least: u64,
    pub most: Option<u64>,
}

impl Times {
    pub const UNKNOWN: Times = Times { least: 0, most: None };

    pub fn exactly(count: u64) -> Self {
        Self { least: count, most: Some(count) }
    }

    pub fn multiply(self, uses: &mut [Use<Used>]) {
        for each in uses {
            each.least = each.least.saturating_mul(self.least);
            each.most = each.most.zip(self.most).map(|(a, b)| a.saturating_mul(b));
        }
    }
}

/// The uses of a whole run, given those of its top level and of one call of each function.
pub fn total(mut all: Vec<Use<Used>>, mut functions: Vec<Vec<Use<Used>>>) -> Vec<Use<Used>> {
    let callees = |uses: &[Use<Used>]| -> Vec<usize> {
        uses.iter().filter_map(|each| if let Used::Function(index) = each.what { Some(index) } else { None }).collect()
    };
    // How many call sites of each function, among those that a run can reach, are still to be counted.
    let mut uncounted = vec![0; functions.len()];
    let mut found = callees(&all);
    while let Some(index) = found.pop() {
        uncounted[index] += 1;
        if uncounted[index] == 1 {
            found.extend(callees(&functions[index]));
        }
    }
    let mut called = vec![Times::exactly(0); functions.len()];
    let mut next = 0;
    while let Some(Use { what, least, most, .. }) = all.get(next) {
        next += 1;
        let Used::Function(index) = *what else { continue };
        let so_far = &mut called[index];
        so_far.least = so_far.least.saturating_add(*least);
        so_far.most = so_far.most.zip(*most).map(|(a, b)| a.saturating_add(b));
        uncounted[index] -= 1;
        if uncounted[index] == 0 {
            so_far.multiply(&mut functions[index]);
            all.append(&mut functions[index]);
        }
    }
    // What is left calls itself, or is called by something that does.
    for (index, uses) in functions.iter_mut().enumerate().filter(|(index, _)| uncounted[*index] > 0) {
        Times { most: None, ..called[index] }.multiply(uses);
        all.append(uses);
    }
    all
}
