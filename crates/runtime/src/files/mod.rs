//! The one gate that every path goes through.
//!
//! A run may touch the files that it was given, the files that it made, and the workspace. All but
//! the first are opened relative to a handle on their folder, so no link or `..` leads out.

mod handle;
mod names;
mod outputs;
mod workspace;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use cap_std::fs::Dir;
use promptscript_core::{EcoString, Failure, File, Limits, Object, ObjectInfo, ObjectKind, Value, units};

pub use self::handle::supply;
pub(crate) use self::handle::{describe, digest, digest_of};
pub(crate) use self::names::{is_file_name, numbered};
pub use self::workspace::write_whole;
use crate::lock;
use crate::project::{Project, STATE_FOLDER, unreadable};
use crate::system::{self, spelt};

/// What one run may touch.
pub(crate) struct Gate<'a> {
    project: &'a Project,
    run: &'a str,
    /// The runs that it reruns, whose outputs count as its own.
    earlier_runs: Vec<EcoString>,
    supplied: &'a [Arc<File>],
    /// The supplied files by path and, where it is not shared, by name.
    index: OnceLock<HashMap<EcoString, Option<Arc<File>>>>,
    /// The paths of the files that the run has made, in lower case.
    made: Mutex<HashSet<EcoString>>,
    away: Option<Box<Away>>,
}

/// How a gate differs on a worker, which has only part of a run.
pub(crate) struct Away {
    /// The effect that it is for. That makes its files in a folder of its own, since it cannot know what
    /// names other workers are taking.
    pub effect: EcoString,
    /// The copies that stand in for files of another machine, by the paths of those.
    pub copies: HashMap<EcoString, Arc<File>>,
}

impl<'a> Gate<'a> {
    pub fn new(project: &'a Project, run: &'a str, supplied: &'a [Arc<File>]) -> Self {
        let (earlier_runs, index, made, away) = Default::default();
        Self { project, run, earlier_runs, supplied, index, made, away }
    }

    pub fn after(self, earlier_runs: Vec<EcoString>) -> Self {
        Self { earlier_runs, ..self }
    }

    pub fn earlier_runs(&self) -> &[EcoString] {
        &self.earlier_runs
    }

    pub fn set_away(&mut self, away: Away) {
        self.away = Some(Box::new(away));
    }

    fn copy_of(&self, path: &str) -> Option<&Arc<File>> {
        self.away.as_ref()?.copies.get(path)
    }

    /// A value with each file where another program can open it.
    pub fn on_disk(&self, value: &Value) -> Value {
        match value {
            _ if self.away.is_none() => value.clone(),
            Value::File(file) => self.copy_of(&file.path).unwrap_or(file).clone().into(),
            Value::List(items) => Value::List(items.iter().map(|item| self.on_disk(item)).collect()),
            Value::Object(object) => self.all_on_disk(object).into(),
            other => other.clone(),
        }
    }

    /// As [`Self::on_disk`], for each value of an object.
    pub fn all_on_disk(&self, object: &Object) -> Object {
        object.iter().map(|(key, value)| (key.clone(), self.on_disk(value))).collect()
    }

    /// Whether a path names a file of the workspace on this machine.
    pub fn is_in_workspace(&self, path: &str) -> bool {
        self.locate(&self.tidy(path)).is_ok_and(|spot| spot.open().is_ok())
    }

    /// The run's output folder, from the project folder.
    pub fn output_folder(&self) -> String {
        format!("{STATE_FOLDER}/outputs/{}", self.run)
    }

    /// Notes a file that the run made before it was resumed.
    pub fn adopt(&self, path: &EcoString) {
        lock(&self.made).insert(path.to_lowercase());
    }

    fn supplied(&self, path: &str) -> Option<Option<&Arc<File>>> {
        let index = self.index.get_or_init(|| {
            let mut index = HashMap::new();
            for file in self.supplied {
                index.entry(file.name().into()).and_modify(|shared| *shared = None).or_insert(Some(file.clone()));
            }
            index.extend(self.supplied.iter().map(|file| (file.path.clone(), Some(file.clone()))));
            index
        });
        index.get(path).map(Option::as_ref)
    }

    /// A path without `.` or `..`, from the project folder if it lies inside.
    fn tidy(&self, path: &str) -> PathBuf {
        let mut tidy = PathBuf::new();
        for part in self.project.root().join(path).components() {
            match part {
                Component::ParentDir => drop(tidy.pop()),
                Component::CurDir => {}
                part => tidy.push(part),
            }
        }
        tidy.strip_prefix(self.project.root()).map_or_else(|_| tidy.clone(), Path::to_owned)
    }

    /// The file that a path names, if the run may read it.
    pub fn find(&self, path: &str) -> Result<Arc<File>, Failure> {
        let tidy = self.tidy(path);
        let name = spelt(&tidy);
        match self.supplied(&name) {
            Some(Some(file)) => return Ok(file.clone()),
            Some(None) => return Err(format!("several supplied files are named {name}: give its path").into()),
            None => {}
        }
        let runs = self.earlier_runs.iter().map(EcoString::as_str).chain([self.run]).filter(|run| !run.is_empty());
        let mut folders = runs.map(|run| Path::new(STATE_FOLDER).join("outputs").join(run));
        let opened = match folders.find_map(|folder| Some((tidy.strip_prefix(&folder).ok()?, folder))) {
            Some((inside, folder)) => open_in(&self.project.root().join(folder), inside, &name)?,
            None => self.locate(&tidy)?.open()?,
        };
        Ok(describe(&name, &opened)?)
    }

    /// The file that a value stands for: a handle, a path, or an object with a `path` or a `name`.
    pub fn resolve(&self, value: &Value) -> Option<Result<Arc<File>, Failure>> {
        match value {
            Value::File(file) => Some(self.open(file).map(|_| file.clone())),
            Value::Text(path) => Some(self.find(path)),
            Value::Object(object) => Some(self.find(object.get("path").or(object.get("name"))?.as_str()?)),
            _ => None,
        }
    }

    /// A file anywhere in the project, for an object that the project file names.
    pub fn object(&self, path: &str) -> Result<Arc<File>, Failure> {
        let tidy = self.tidy(path);
        let name = spelt(&tidy);
        Ok(describe(&name, &self.open_in_project(&tidy, &name)?)?)
    }

    /// Opens a handle, under the rules of the place where it is.
    pub fn open(&self, file: &File) -> Result<fs::File, Failure> {
        let file = self.copy_of(&file.path).map_or(file, Arc::as_ref);
        let path = Path::new(file.path.as_str());
        if self.supplied(&file.path).flatten().is_some_and(|given| given.path == file.path) {
            return Ok(handle::open_regular(&self.project.root().join(path), &file.path)?);
        }
        // A rerun is given the files of the run before it, so any run's outputs count.
        let outputs = Path::new(STATE_FOLDER).join("outputs");
        if let Ok(inside) = path.strip_prefix(&outputs) {
            return open_in(&self.project.root().join(outputs), inside, &file.path);
        }
        let is_object =
            |object: &ObjectInfo| matches!(&object.kind, ObjectKind::File(named) if self.tidy(named) == path);
        if self.project.objects.iter().any(is_object) {
            self.open_in_project(path, &file.path)
        } else {
            self.locate(path)?.open()
        }
    }

    fn open_in_project(&self, path: &Path, name: &str) -> Result<fs::File, Failure> {
        if path.is_absolute() {
            return Err(format!("{name} is outside the project folder").into());
        }
        open_in(self.project.root(), path, name)
    }

    pub fn read(&self, file: &File) -> Result<Vec<u8>, Failure> {
        read_whole(self.open(file)?, &file.path, self.project.limits.memory)
    }
}

fn read_whole(file: fs::File, name: &str, most: usize) -> Result<Vec<u8>, Failure> {
    let size = file.metadata().map_err(|error| unreadable(name, &error))?.len();
    if size > most as u64 {
        let needed = format!("{} for {name}", units::show_size(size));
        return Err(Limits::exceeded("memory", needed, units::show_size(most as u64)).into());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(most as u64).read_to_end(&mut bytes).map_err(|error| unreadable(name, &error))?;
    Ok(bytes)
}

fn open_folder(folder: &Path) -> std::io::Result<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority())
}

/// Opens a regular file that must not lie outside `folder`.
pub(crate) fn open_in(folder: &Path, inside: &Path, name: &str) -> Result<fs::File, Failure> {
    open_at(&open_folder(folder).map_err(|error| unreadable(name, &error))?, inside, name)
}

fn open_at(folder: &Dir, inside: &Path, name: &str) -> Result<fs::File, Failure> {
    let file = system::open_at(folder, inside).map_err(|error| unreadable(name, &error))?;
    Ok(handle::regular(file.into_std(), name)?)
}
