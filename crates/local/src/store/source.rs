//! Where a model comes from.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::checksum;
use crate::error::{Error, Result};

/// What a `model` or `judge` setting names.
#[derive(Clone)]
pub enum Source {
    /// A folder in Hugging Face's layout, or a GGUF file.
    Path(PathBuf),
    Hub(Repository),
}

/// `owner/name`, `owner/name@revision` or `owner/name/file.gguf`.
#[derive(Clone)]
pub struct Repository {
    pub owner: String,
    pub name: String,
    pub revision: String,
    pub file: Option<String>,
}

impl Source {
    /// A path that exists is preferred to a Hugging Face name that is spelt the same.
    pub fn parse(setting: &str, project: &Path) -> Result<Self> {
        match project.join(setting).canonicalize() {
            Ok(path) if !setting.is_empty() => Ok(Self::Path(path)),
            _ => Repository::parse(setting).map(Self::Hub).ok_or(Error::Unknown),
        }
    }

    /// The name of its prepared file, which no other source shares.
    pub fn file_name(&self) -> String {
        let (name, whole) = match self {
            Self::Path(path) => (path.file_name().unwrap_or_default().to_string_lossy(), path.display().to_string()),
            Self::Hub(Repository { owner, name, revision, file }) => {
                (name.into(), format!("{owner}/{name}/{}@{revision}", file.as_deref().unwrap_or_default()))
            }
        };
        format!("{name}-{:016x}", checksum(whole.as_bytes()))
    }

    /// Changes when a local model's files do. A download is kept as it was first fetched.
    pub fn stamp(&self) -> String {
        let Self::Path(path) = self else { return String::new() };
        let mut files = files(path);
        files.sort();
        let state = |file: &PathBuf| file.metadata().ok().map(|about| (about.len(), about.modified().ok()));
        format!("{:x}", checksum(format!("{:?}", files.iter().map(state).collect::<Vec<_>>()).as_bytes()))
    }
}

impl Repository {
    fn parse(setting: &str) -> Option<Self> {
        let (path, revision) = setting.split_once('@').unwrap_or((setting, "main"));
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let plain = |part: &str| !part.is_empty() && !part.starts_with('.') && part.chars().all(allowed);
        let mut parts = path.splitn(3, '/').map(String::from);
        let (owner, name, file) = (parts.next()?, parts.next()?, parts.next());
        let valid = path.split('/').all(plain) && plain(revision) && is_gguf(Path::new(path)) == file.is_some();
        valid.then(|| Self { owner, name, revision: revision.into(), file })
    }
}

pub fn is_gguf(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

/// Whether a file of a model's folder holds weights.
pub fn is_weights(name: &str) -> bool {
    name == "model.safetensors" || (name.starts_with("model-") && name.ends_with(".safetensors"))
}

/// Whether a file of a model's folder is one that is read.
pub fn is_needed(name: &str) -> bool {
    const SMALL: [&str; 7] = [
        "README.md",
        "chat_template.jinja",
        "config.json",
        "generation_config.json",
        "model.safetensors.index.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ];
    SMALL.contains(&name) || is_weights(name)
}

/// The files that are read of the model at `path`.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    entries.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_needed)).map(|e| e.path()).collect()
}

/// Reads a JSON file of a model's folder.
pub fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    let path = folder.join(name);
    if !path.is_file() {
        return Err(Error::Lacks(name.into()));
    }
    serde_json::from_slice(&std::fs::read(&path).map_err(Error::read(&path))?).map_err(|error| match error.is_data() {
        true => Error::Unsupported(format!("its {name} is not of a kind that is supported ({error})")),
        false => Error::damaged(&path, error),
    })
}
