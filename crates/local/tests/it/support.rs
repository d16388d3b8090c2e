//! What the tests share.

use std::path::Path;
use std::sync::Mutex;

use promptscript_core::{Fault, File, ModelSettings, Session};
use promptscript_local::Store;

/// A session that remembers what it was shown.
#[derive(Default)]
pub struct Shown {
    pub deltas: Mutex<Vec<String>>,
    pub downloads: Mutex<Vec<(u64, u64)>>,
}

impl Session for Shown {
    fn delta(&self, text: &str) {
        self.deltas.lock().unwrap().push(text.into());
    }

    fn download(&self, _: &str, done: u64, total: u64) {
        self.downloads.lock().unwrap().push((done, total));
    }

    fn read(&self, _: &File) -> Result<Vec<u8>, Fault> {
        Err(Fault::new("test", "there are no files"))
    }
}

/// An empty store that may not download.
pub fn store(folder: &Path) -> Store {
    Store { downloads: folder.join("hub"), prepared: folder.join("prepared"), endpoint: None, offline: true }
}

/// Settings that name a model as both the judge and the generator.
pub fn naming(model: &str) -> ModelSettings {
    ModelSettings { judge: Some(model.into()), model: Some(model.into()), ..ModelSettings::default() }
}

/// Whether a real model was prepared. One that cannot be downloaded skips its test.
pub fn is_here(prepared: Result<(), Fault>) -> bool {
    let Err(fault) = prepared else { return true };
    assert!(fault.message.contains("not in the cache") || fault.message.contains("does not give out"), "{fault}");
    eprintln!("SKIPPED: {fault}");
    false
}
