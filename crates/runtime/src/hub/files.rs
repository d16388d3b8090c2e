//! The files that come in with a request, and those that may go out.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use promptscript_core::{EcoString, Fault, File, excerpt};

use super::Hub;
use crate::database::unwritable;
use crate::files::{Gate, is_file_name, numbered};
use crate::project::STATE_FOLDER;
use crate::{RunDetails, random_name, to_json, write_whole};

const UPLOADS: &str = "uploads";
const TOKEN_LENGTH: usize = 32;
/// How long a folder of uploads is left at least, in case a run is about to take it.
const UNCLAIMED: Duration = Duration::from_secs(86_400);

/// The files of one request, in a folder of their own. They are removed unless a run takes them.
pub struct Upload {
    hub: Arc<Hub>,
    name: EcoString,
    folder: PathBuf,
    paths: Vec<PathBuf>,
    kept: bool,
}

/// A file of a run's, open for reading.
pub struct Download {
    pub about: Arc<File>,
    pub content: fs::File,
}

impl Upload {
    /// Makes a file, named by the last part of what its sender calls it.
    pub fn create(&mut self, called: &str) -> Result<fs::File, Fault> {
        let name = called.rsplit(['/', '\\']).next().unwrap_or_default();
        if !is_file_name(name) {
            return Err(Fault::new("invalid-name", format!("`{}` is not a file name", excerpt(called, 80)))
                .hint("give each file a short name, such as notes.txt"));
        }
        let path = numbered(name).map(|name| self.folder.join(name)).find(|path| !path.exists()).unwrap_or_default();
        let file = fs::File::create_new(&path).map_err(unwritable)?;
        self.paths.push(path);
        Ok(file)
    }

    pub fn len(&self) -> usize {
        self.paths.len()
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty()
    }

    /// Handles on the files, in the order in which they came.
    pub fn files(&self) -> Result<Vec<Arc<File>>, Fault> {
        Ok(self.paths.iter().map(|path| self.hub.runtime.supply(path)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Keeps the files for as long as the journal has the run.
    pub fn keep_for(&mut self, run: &str) -> Result<(), Fault> {
        self.kept = true;
        self.hub.spool.keep_upload(&self.name, run)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.kept {
            let _ = fs::remove_dir_all(&self.folder);
        }
    }
}

impl Hub {
    /// A place for the files of one request, which only a run that is given them can read.
    pub fn upload(self: &Arc<Self>) -> Result<Upload, Fault> {
        let name = random_name(16);
        let folder = self.runtime.project().state(&format!("{UPLOADS}/{name}")).map_err(unwritable)?;
        Ok(Upload { hub: self.clone(), name, folder, paths: Vec::new(), kept: false })
    }

    /// A secret that is made once and kept with the project's state, where only its owner can read it.
    pub fn token(&self) -> Result<String, Fault> {
        let path = self.runtime.project().state("").map_err(unwritable)?.join("token");
        let kept = fs::read_to_string(&path).ok().filter(|token| token.len() == TOKEN_LENGTH);
        kept.map(Ok).unwrap_or_else(|| {
            let token = random_name(TOKEN_LENGTH);
            write_whole(&path, token.as_bytes()).map(|()| token.into()).map_err(unwritable)
        })
    }

    /// Opens a file that a run was given, made or showed, by its path or its name.
    pub fn download(&self, run: &RunDetails, name: &str) -> Result<Download, Fault> {
        let (project, id) = (self.runtime.project(), &run.info.run);
        let missing = || {
            Fault::new("unknown-file", format!("run {id} has no file `{}`", excerpt(name, 200)))
                .hint("name it as an output's `value` does")
        };
        let own = Gate::new(project, id, &run.inputs.files);
        let outputs = run.end.iter().flat_map(|end| &end.outputs).filter(|output| output.ty.is_file());
        let given = outputs.filter_map(|output| output.value.to_json().as_str().map(String::from));
        let made = run.end.iter().flat_map(|end| &end.files).map(String::from);
        let mut known = given.chain(made).chain(run.inputs.files.iter().map(|file| String::from(&file.path)));
        let path = match known.find(|path| path == name || path.rsplit('/').next() == Some(name)) {
            Some(path) => path,
            None if self.spool.has_shown(id, &to_json(&name))? => name.into(),
            None => {
                let folder = own.output_folder();
                let inside = name.strip_prefix(&folder).map_or(name, |inside| inside.trim_start_matches('/'));
                if inside.split(['/', '\\']).any(|part| part == "..") {
                    return Err(missing());
                }
                format!("{folder}/{inside}")
            }
        };
        // A text can pass for a path, so the run's own rules decide. A rerun shows the files of the runs before it.
        let maker = Path::new(&path).strip_prefix(STATE_FOLDER).ok().and_then(|inside| inside.iter().nth(1)?.to_str());
        let is_kin =
            |other: &&str| self.runtime.details(other).is_ok_and(|other| other.info.session == run.info.session);
        let gate = own.after(maker.filter(is_kin).into_iter().map(Into::into).collect());
        let about = gate.find(&path).map_err(|_| missing())?;
        Ok(Download { content: gate.open(&about).map_err(|_| missing())?, about })
    }

    pub(super) fn prune_uploads(&self, is_gone: impl Fn(&str) -> bool) -> Result<(), Fault> {
        let project = self.runtime.project();
        for (name, folder) in project.older_state(UPLOADS, project.retention.max(UNCLAIMED)) {
            let is_over = self.spool.run_of_upload(&name)?.is_none_or(|run| is_gone(&run));
            if is_over && fs::remove_dir_all(folder).is_ok() {
                self.spool.forget_upload(&name)?;
            }
        }
        Ok(())
    }
}
