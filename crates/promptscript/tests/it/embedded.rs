//! The embedded models.
