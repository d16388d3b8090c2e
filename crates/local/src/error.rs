//! Why a model cannot be made ready.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use promptscript_core::Fault;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message reads on from "the judge NAME cannot be used: ".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no such folder or file, and it is not a Hugging Face name")]
    Unknown,
    #[error("there is no such folder or file, and Hugging Face does not give out a model of that name")]
    Refused,
    #[error("it is not in the cache, and HF_HUB_OFFLINE forbids downloading it")]
    Offline,
    #[error("it is not in the cache, and downloading it failed ({0})")]
    Download(String),
    #[error("it has no {0}")]
    Lacks(String),
    #[error("{} is damaged ({cause})", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{0}")]
    Unsupported(String),
    #[error("{} cannot be read ({cause})", path.display())]
    Read { path: PathBuf, cause: std::io::Error },
    #[error("{} cannot be written ({cause})", path.display())]
    Write { path: PathBuf, cause: std::io::Error },
    #[error("its thread stopped")]
    Stopped,
}

impl Error {
    pub fn damaged(path: &Path, cause: impl Display) -> Self {
        Self::Damaged { path: path.into(), cause: cause.to_string() }
    }

    pub fn read(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause }
    }

    pub fn write(path: &Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }

    /// The error as a user sees it, for the model called `name`.
    pub fn fault(self, kind: &Kind, name: &str) -> Fault {
        let Kind { noun, setting, supported } = kind;
        let hint = match self {
            Self::Offline | Self::Download(_) => format!(
                "run this once with a connection, or copy the model's folder from another machine and name it \
                 in promptscript.toml: {setting} = \"path/to/folder\""
            ),
            Self::Refused => format!("check `{setting}` in promptscript.toml; a gated or private model needs HF_TOKEN"),
            Self::Unknown | Self::Lacks(_) | Self::Unsupported(_) => format!("`{setting}` takes {supported}"),
            Self::Damaged { .. } | Self::Read { .. } => "replace it with a whole, readable copy".into(),
            Self::Write { .. } => "free some space there, or set HF_HOME to a folder that can be written".into(),
            Self::Stopped => "try again, and report it if it happens twice".into(),
        };
        Fault::new("model-unavailable", format!("the {noun} {name} cannot be used: {self}")).hint(hint)
    }
}

/// How messages speak of a kind of model.
pub struct Kind {
    pub noun: &'static str,
    /// The key that names it in a `[models]` table.
    pub setting: &'static str,
    pub supported: &'static str,
}
