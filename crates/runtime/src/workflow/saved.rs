//! The workflows and types that a project's scripts declare.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use promptscript_core::{EcoString, Fault, Json, Manifest, Offer, Source};
use promptscript_script::Declarations;

use super::called::Checks;
use crate::{Project, Runtime, lock};

/// The longest tick by which a file system dates its files.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// What one script declares.
struct Script {
    source: Source,
    /// Its header, as a module.
    manifest: Option<Arc<Manifest>>,
    types: Vec<(EcoString, Arc<Json>)>,
}

impl Script {
    fn read(source: Source) -> Arc<Self> {
        let Declarations { header, types, .. } = promptscript_script::declarations(&source);
        Arc::new(Self { source, manifest: header.map(|header| Arc::new(Manifest::new([header]))), types })
    }
}

/// What tells that a file has changed: its inode, its length, and when its content and its inode last did.
type Stamp = (u64, SystemTime, (u64, i64, i64));

/// A file's stamp, unless it was written so lately that another write could leave the stamp as it is.
fn stamp(path: &Path, now: SystemTime) -> Option<Stamp> {
    let file = path.metadata().ok()?;
    let written = file.modified().ok()?;
    let is_fresh = now.duration_since(written).is_ok_and(|age| age < COARSEST_CLOCK);
    (!is_fresh).then(|| (file.len(), written, crate::system::identity(&file)))
}

/// The project's scripts as they were last read, so that a check reads only those that have changed.
#[derive(Default)]
pub(crate) struct Scripts {
    files: Mutex<HashMap<PathBuf, (Stamp, Arc<Script>)>>,
    pub(super) checks: Checks,
}

impl Scripts {
    /// The scripts as they are now. One that cannot be read is passed over.
    fn current(&self, project: &Project) -> Vec<Arc<Script>> {
        let (paths, now) = (project.files_ending(&[".pscript"]), SystemTime::now());
        let mut kept = lock(&self.files);
        let mut before = std::mem::replace(&mut *kept, HashMap::with_capacity(paths.len()));
        let read = |path: PathBuf| {
            let stamp = stamp(&path, now);
            let script = match before.remove(&path) {
                Some((then, script)) if Some(then) == stamp => script,
                _ => Script::read(project.source(&path).ok()?),
            };
            kept.extend(stamp.map(|stamp| (path, (stamp, script.clone()))));
            Some(script)
        };
        paths.into_iter().filter_map(read).collect()
    }
}

/// The declarations of each name, with the script of each.
type Declared<T> = BTreeMap<EcoString, Vec<(Source, Arc<T>)>>;

#[derive(Default)]
pub(super) struct Saved {
    workflows: Declared<Manifest>,
    types: Declared<Json>,
}

impl Saved {
    /// What the project's scripts declare, with each unsaved text in place of its file.
    pub fn find(runtime: &Runtime, unsaved: &[Source]) -> Self {
        let mut scripts = runtime.scripts.current(&runtime.project);
        scripts.retain(|script| unsaved.iter().all(|own| own.name() != script.source.name()));
        scripts.extend(unsaved.iter().filter(|own| !super::is_document(own.name())).cloned().map(Script::read));
        let mut saved = Self::default();
        for Script { source, manifest, types } in scripts.iter().map(Arc::as_ref) {
            if let Some(manifest) = manifest {
                saved.workflows.entry(manifest.name.clone()).or_default().push((source.clone(), manifest.clone()));
            }
            for (name, schema) in types {
                let known = saved.types.entry(name.clone()).or_default();
                if known.first().is_none_or(|(_, first)| first != schema) {
                    known.push((source.clone(), schema.clone()));
                }
            }
        }
        saved
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Arc<Manifest>> {
        self.workflows.values().map(|found| &found[0].1)
    }

    pub fn types(&self) -> impl Iterator<Item = (&EcoString, &Source)> {
        self.types.iter().map(|(name, found)| (name, &found[0].0))
    }

    pub fn workflow(&self, name: &str) -> Option<Result<(&Source, &Offer), Fault>> {
        let found = only(self.workflows.get(name)?, "workflow", name);
        Some(found.map(|(source, manifest)| (source, &*manifest.offers[0])))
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
