//! The project file: any bytes give a project, or an error that can be shown.
//!
//! Its reader is part of a crate that is slow to build, so its files are compiled here.
#![no_main]

#[expect(dead_code, unused_imports, reason = "a project is only opened here")]
#[path = "../../crates/runtime/src/project/mod.rs"]
mod project;

/// What that file needs of its crate, though opening a project calls neither.
mod system {
    use std::path::Path;

    pub fn create_private(folder: &Path) -> std::io::Result<()> {
        std::fs::create_dir_all(folder)
    }

    pub fn spelt(path: &Path) -> String {
        path.to_string_lossy().into_owned()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = std::env::temp_dir().join(format!("promptscript-fuzz-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(project::PROJECT_FILE), bytes).unwrap();
    if let Err(error) = project::Project::open(&folder) {
        assert!(!error.to_string().is_empty());
    }
    std::fs::remove_dir_all(folder).unwrap();
});
