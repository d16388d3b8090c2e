//! The `[engine]` table.

use serde::Deserialize;

/// Where runs are carried out, if not in this process.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EngineSettings {
    /// The address of a Temporal server.
    pub temporal: String,
    /// The folder or bucket that every worker can reach.
    pub store: String,
}
