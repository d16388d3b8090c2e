//! The files that a run makes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use promptscript_core::{Failure, File};

use super::{Gate, describe, is_file_name, numbered, open_folder, open_in, workspace};
use crate::lock;
use crate::system::spelt;

fn folder_name(effect: &str) -> String {
    effect.replace(['/', '.'], "-")
}

impl Gate<'_> {
    fn make_folder(&self, inside: &str) -> Result<PathBuf, Failure> {
        let folder = self.project.state(&format!("outputs/{}{inside}", self.run));
        folder.map_err(|error| format!("cannot make the run's output folder: {error}").into())
    }

    /// Makes a file in the output folder, under a name that nothing else of the run has.
    ///
    /// A file there that the run does not know of was left by a call that crashed, and is replaced.
    pub fn create(&self, name: &str, bytes: &[u8]) -> Result<Arc<File>, Failure> {
        if !is_file_name(name) {
            let name = promptscript_core::excerpt(name, 80);
            return Err(
                format!("`{name}` is not a file name: give a short name with no folder, such as notes.txt").into()
            );
        }
        let inside = self.away.as_ref().map(|away| format!("/{}", folder_name(&away.effect))).unwrap_or_default();
        let (folder, prefix) = (self.make_folder(&inside)?, self.output_folder() + &inside);
        let name = {
            let mut made = lock(&self.made);
            let free = |name: &String| {
                !folder.join(name).is_dir() && made.insert(format!("{prefix}/{name}").to_lowercase().into())
            };
            numbered(name).find(free).unwrap_or_default()
        };
        let written = open_folder(&folder).and_then(|folder| workspace::replace(&folder, Path::new(&name), bytes));
        let file = written.map_err(|error| format!("cannot write {name}: {error}"))?;
        Ok(describe(&format!("{prefix}/{name}"), &file)?)
    }

    /// A folder of its own for one call of a program, so that calls cannot overwrite each other.
    pub fn call_folder(&self, effect: &str) -> Result<CallFolder, Failure> {
        let outputs = self.project.root().join(self.output_folder());
        let name = numbered(&folder_name(effect)).find(|name| !outputs.join(name).is_file());
        let inside = format!("/{}", name.unwrap_or_default());
        Ok(CallFolder { full: self.make_folder(&inside)?, path: self.output_folder() + &inside })
    }

    /// The file that a program gave as its output, and whether the program made it.
    pub fn accept(&self, folder: &CallFolder, path: &str) -> Result<(Arc<File>, bool), Failure> {
        let tidy = self.tidy(path);
        let bare = Some(Path::new(path)).filter(|bare| bare.is_relative() && folder.full.join(bare).is_file());
        match tidy.strip_prefix(&folder.path).ok().or(bare) {
            Some(inside) => {
                let name = self.tidy(&Path::new(&folder.path).join(inside).to_string_lossy());
                let name = spelt(&name);
                Ok((describe(&name, &open_in(&folder.full, inside, &name)?)?, true))
            }
            None => Ok((self.find(path)?, false)),
        }
    }

    /// Leaves no folder behind for a run that made nothing.
    pub fn tidy_up(&self) {
        let _ = fs::remove_dir(self.project.root().join(self.output_folder()));
    }
}

/// The `output_dir` of one call. It is removed if it stays empty.
pub(crate) struct CallFolder {
    pub full: PathBuf,
    path: String,
}

impl Drop for CallFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.full);
    }
}
