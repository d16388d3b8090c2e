//! What each MCP server offered when it last ran, so that an editor knows its tools without starting it.

use std::path::PathBuf;
use std::sync::Arc;

use promptscript_core::{Fault, Manifest};

use crate::project::{LARGEST_SOURCE, STATE_FOLDER};
use crate::{Project, read_text, to_json, write_whole};

const FOLDER: &str = "servers";
/// The code of the fault that a draft gets for a server whose tools are not known.
pub const UNSTARTED: &str = "unstarted-server";

/// The file for a server. Its name changes with the server's table, so that one server never answers for another.
fn file(project: &Project, name: &str) -> Option<PathBuf> {
    let module = project.modules.iter().find(|module| module.manifest.name == name)?;
    let table = format!("{:?}{}", module.route.endpoint, to_json(&module.manifest));
    let hash = blake3::hash(table.as_bytes()).to_hex();
    Some(project.root().join(STATE_FOLDER).join(FOLDER).join(&hash[..32]).with_extension("json"))
}

/// Keeps a started server's manifest. Only editors miss it, so a failure is passed over.
pub(super) fn remember(project: &Project, manifest: &Manifest) {
    if recall(project, &manifest.name).is_ok_and(|known| *known == *manifest) {
        return;
    }
    if let Some(path) = file(project, &manifest.name) {
        _ = project.state(FOLDER).and_then(|_| write_whole(&path, to_json(manifest).as_bytes()));
    }
}

/// The manifest that a server last had.
pub(super) fn recall(project: &Project, name: &str) -> Result<Arc<Manifest>, Fault> {
    let text = file(project, name).filter(|path| path.is_file()).map(|path| read_text(&path, name, LARGEST_SOURCE));
    text.and_then(|text| serde_json::from_str(&text.ok()?).ok()).ok_or_else(|| {
        Fault::new(UNSTARTED, format!("this is not checked, because an editor never starts the server of {name}.mod"))
            .hint(format!("run `promptscript modules {name}` once, and its tools are known here"))
    })
}
