//! Idyllic documents.
