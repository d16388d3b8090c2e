//! The modules that read and write documents.
