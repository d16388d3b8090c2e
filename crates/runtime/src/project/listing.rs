//! Finding a project's files, and what has grown old in its state folder.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use walkdir::{DirEntry, WalkDir};

use super::{PROJECT_FILE, Project, STATE_FOLDER};

/// How the name of a workflow's file ends: a script, a document's text or a document's tree.
pub const WORKFLOW_ENDINGS: [&str; 3] = [".pscript", ".idyllic", ".idyllic.json"];
/// Folders that hold a great many files and no workflow.
const BUILD_FOLDERS: [&str; 4] = ["node_modules", "target", "venv", "__pycache__"];
/// How deep to look when there is no project file, and the folder may be someone's whole home.
const LOOSE_DEPTH: usize = 3;

/// Whether a file with this name is a workflow, in any letter case.
pub fn is_workflow(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    WORKFLOW_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

impl Project {
    /// The project's files whose names have one of these endings, sorted. Hidden folders, build
    /// folders and other projects are left out. So are workspace folders, where strangers' files arrive.
    pub fn files_ending(&self, endings: &[&str]) -> Vec<PathBuf> {
        let workspace: Vec<_> =
            self.workspace.iter().flat_map(|it| dunce::canonicalize(self.root().join(it))).collect();
        let belongs = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let foreign = || {
                entry.file_type().is_dir()
                    && (BUILD_FOLDERS.contains(&&*name)
                        || workspace.iter().any(|folder| folder == entry.path())
                        || entry.path().join(PROJECT_FILE).exists())
            };
            entry.depth() == 0 || !(name.starts_with('.') || foreign())
        };
        let wanted = |entry: &DirEntry| {
            entry.file_type().is_file()
                && endings.iter().any(|ending| entry.file_name().as_encoded_bytes().ends_with(ending.as_bytes()))
        };
        let depth = if self.root().join(PROJECT_FILE).exists() { usize::MAX } else { LOOSE_DEPTH };
        let entries = WalkDir::new(self.root()).max_depth(depth).into_iter().filter_entry(belongs).flatten();
        let mut paths: Vec<_> = entries.filter(wanted).map(DirEntry::into_path).collect();
        paths.sort();
        paths
    }

    /// The name and path of each entry in a folder of the state folder that has not changed for longer than `age`.
    pub(crate) fn older_state(&self, folder: &str, age: Duration) -> Vec<(String, PathBuf)> {
        let is_older = |entry: &fs::DirEntry| {
            let changed = entry.metadata().and_then(|about| about.modified());
            changed.is_ok_and(|time| time.elapsed().is_ok_and(|since| since > age))
        };
        let entries = fs::read_dir(self.root().join(STATE_FOLDER).join(folder)).into_iter().flatten().flatten();
        entries.filter(is_older).map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect()
    }
}
