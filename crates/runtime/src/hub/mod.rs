//! The runs that a long-lived process looks after.
