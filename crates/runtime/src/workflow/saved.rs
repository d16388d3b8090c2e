//! The workflows and types that a project's scripts declare.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use promptscript_core::{EcoString, Fault, Json, Offer, Source};
use walkdir::{DirEntry, WalkDir};

use crate::{PROJECT_FILE, Project};

/// Folders that hold a great many files and no workflow.
const BUILD_FOLDERS: [&str; 4] = ["node_modules", "target", "venv", "__pycache__"];
/// How deep to look when there is no project file, and the folder may be someone's whole home.
const LOOSE_DEPTH: usize = 3;

impl Project {
    /// The project's files whose names have one of these endings, sorted. Hidden folders, build
    /// folders and other projects are left out.
    pub fn files_ending(&self, endings: &[&str]) -> Vec<PathBuf> {
        let belongs = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let foreign = || {
                entry.file_type().is_dir()
                    && (BUILD_FOLDERS.contains(&&*name) || entry.path().join(PROJECT_FILE).exists())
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
}

#[derive(Default)]
pub(super) struct Saved {
    workflows: BTreeMap<EcoString, Vec<(Source, Offer)>>,
    types: BTreeMap<EcoString, Vec<(Source, Arc<Json>)>>,
}

impl Saved {
    /// Reads the project's scripts, with `own` in place of its file. One that cannot be read is passed over.
    pub fn find(project: &Project, own: Option<&Source>) -> Self {
        let on_disk = project.files_ending(&[".pscript"]).into_iter().filter_map(|path| project.source(path).ok());
        let others = on_disk.filter(|source| own.is_none_or(|own| own.name() != source.name()));
        let mut saved = Self::default();
        for source in others.chain(own.filter(|own| !super::is_document(own.name())).cloned()) {
            let declared = promptscript_script::declarations(&source);
            if let Some(header) = declared.header {
                saved.workflows.entry(header.module.clone()).or_default().push((source.clone(), header));
            }
            for (name, schema) in declared.types {
                let known = saved.types.entry(name).or_default();
                if known.iter().all(|(_, other)| *other != schema) {
                    known.push((source.clone(), schema));
                }
            }
        }
        saved
    }

    pub fn names(&self) -> impl Iterator<Item = &EcoString> {
        self.workflows.keys()
    }

    pub fn type_names(&self) -> impl Iterator<Item = &EcoString> {
        self.types.keys()
    }

    pub fn workflow(&self, name: &str) -> Option<Result<&(Source, Offer), Fault>> {
        Some(only(self.workflows.get(name)?, "workflow", name))
    }

    pub fn declared_type(&self, name: &str) -> Option<Result<Arc<Json>, Fault>> {
        Some(only(self.types.get(name)?, "type", name).map(|(_, schema)| schema.clone()))
    }
}

fn only<'a, T>(found: &'a [(Source, T)], what: &str, name: &str) -> Result<&'a (Source, T), Fault> {
    match found {
        [one] => Ok(one),
        _ => {
            let files: Vec<_> = found.iter().map(|(source, _)| source.name()).collect();
            Err(Fault::new("duplicate-name", format!("the {what} `{name}` is declared in {}", files.join(" and ")))
                .hint("rename all but one"))
        }
    }
}
