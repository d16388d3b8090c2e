//! The project that each open file belongs to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use promptscript_core::{Diagnostic, Fault};
use promptscript_runtime::{PROJECT_FILE, Runtime, read_text};

/// The largest project file that is compared with its earlier self. Opening a project refuses one sooner.
const LARGEST: u64 = 64 << 20;

/// A project, as its file last stood.
#[derive(Clone, Default)]
pub struct Opened {
    /// The latest that could be opened, so that a slip in the project file does not stop all help.
    pub runtime: Option<Rc<Runtime>>,
    pub error: Option<Diagnostic>,
}

/// The projects that have been opened, by folder.
pub struct Projects<'a> {
    /// The project of every file, if the command line named one.
    only: Option<PathBuf>,
    /// The editor's own folders.
    folders: Vec<PathBuf>,
    open: &'a dyn Fn(&Path) -> Result<Runtime, Diagnostic>,
    opened: HashMap<PathBuf, (Result<String, Fault>, Opened)>,
}

impl<'a> Projects<'a> {
    pub fn new(
        only: Option<PathBuf>,
        folders: Vec<PathBuf>,
        open: &'a dyn Fn(&Path) -> Result<Runtime, Diagnostic>,
    ) -> Self {
        Self { only, folders, open, opened: HashMap::new() }
    }

    /// The nearest folder above a file that has a project file, else the editor's folder that it is in, else its own.
    pub fn root_of(&self, file: Option<&Path>) -> PathBuf {
        let above = || file.into_iter().flat_map(|file| file.ancestors().skip(1));
        let root = (self.only.as_deref())
            .or_else(|| above().find(|folder| folder.join(PROJECT_FILE).exists()))
            .or_else(|| above().find(|folder| self.folders.iter().any(|own| own == folder)))
            .or_else(|| above().find(|folder| folder.is_dir()))
            .or(self.folders.first().map(PathBuf::as_path));
        root.unwrap_or(Path::new(".")).to_owned()
    }

    /// The project in a folder, opened again if its file has changed.
    pub fn get(&mut self, root: &Path) -> Opened {
        let file = root.join(PROJECT_FILE);
        // A link to a device could lead to the editor's own messages.
        let is_odd = file.exists() && !file.is_file();
        let text = match is_odd {
            true => Err(Fault::new("invalid-project", format!("{PROJECT_FILE} is not a plain file"))),
            false => read_text(&file, PROJECT_FILE, LARGEST),
        };
        let earlier = match self.opened.get(root) {
            Some((then, opened)) if *then == text => return opened.clone(),
            earlier => earlier.and_then(|(_, opened)| opened.runtime.clone()),
        };
        let outcome = match &text {
            Err(fault) if is_odd => Err(fault.clone().into()),
            _ => (self.open)(root),
        };
        let opened = match outcome {
            Ok(runtime) => Opened { runtime: Some(Rc::new(runtime)), error: None },
            Err(error) => Opened { runtime: earlier, error: Some(error) },
        };
        self.opened.insert(root.to_owned(), (text, opened.clone()));
        opened
    }
}
