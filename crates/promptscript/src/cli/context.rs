//! The options that every command takes, and the project that they lead to.

use std::path::{Path, PathBuf};

use promptscript::{Decoder, Diagnostic, Project, Runtime};

/// The hidden command with which the binary starts itself to decode a document.
pub const DECODE: &str = "decode-document";

#[derive(Clone, clap::Args)]
pub struct Context {
    /// The project folder [default: the nearest with a promptscript.toml, upward from the file or from here]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub project: Option<PathBuf>,
    /// More [modules.NAME] tables, in a file of their own
    #[arg(long, global = true, value_name = "TOML_FILE", help_heading = "Global options")]
    pub modules: Option<PathBuf>,
    /// Print JSON Lines on standard output
    #[arg(long, global = true, help_heading = "Global options")]
    pub json: bool,
}

impl Context {
    pub fn runtime(&self) -> Result<Runtime, Diagnostic> {
        let mut project = self.project.as_ref().map_or_else(|| Project::find("."), Project::open)?;
        if let Some(path) = &self.modules {
            project.add_modules(&project.source(path)?)?;
        }
        let own_path = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
        let decoder = own_path.map_or_else(Decoder::default, |path| Decoder::child(vec![path, DECODE.into()]));
        Ok(promptscript::builder_with(project, &decoder)?.build())
    }

    /// The context for work on a file, which is that of its own project if it is in one.
    pub fn of_file(&self, file: &Path) -> Self {
        Self { project: self.project.clone().or_else(|| Project::home_of(file)), ..self.clone() }
    }

    /// Files in their order, with those of one project together. No files make one empty group.
    pub fn of_files(&self, files: Vec<PathBuf>) -> Vec<(Self, Vec<PathBuf>)> {
        let mut groups: Vec<(Self, Vec<PathBuf>)> = Vec::new();
        for file in files {
            let context = self.of_file(&file);
            match groups.last_mut().filter(|(last, _)| last.project == context.project) {
                Some((_, group)) => group.push(file),
                None => groups.push((context, vec![file])),
            }
        }
        if groups.is_empty() { vec![(self.clone(), Vec::new())] } else { groups }
    }
}
