//! The language server for PromptScript and Idyllic.
