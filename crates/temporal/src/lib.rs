//! The engine that runs promptscript workflows on Temporal.
