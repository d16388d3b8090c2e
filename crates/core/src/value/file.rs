//! Handles on files.

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use super::{Object, Value};
use crate::Type;

/// A file that the runtime has let a run see. Only the runtime makes one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    /// From the project folder, with `/` between parts; absolute for a supplied file outside it.
    pub path: EcoString,
    /// `Image`, `Document`, `Audio`, `Video` or `File`, by the content.
    pub kind: Type,
    pub mime: EcoString,
    pub size: u64,
    /// Nanoseconds since 1970. It tells a request on a changed file from the same request before.
    pub modified: u64,
}

impl File {
    /// The names that [`File::field`] knows.
    pub const FIELDS: [&str; 6] = ["name", "path", "type", "stem", "mime", "size"];

    /// The name, without any folder.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The name without its extension.
    pub fn stem(&self) -> &str {
        self.split().0
    }

    /// The extension in lower case, without its dot.
    pub fn extension(&self) -> EcoString {
        self.split().1.to_lowercase().into()
    }

    fn split(&self) -> (&str, &str) {
        self.name().rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((self.name(), ""))
    }

    /// What a program reads as `.name`, `.type` and so on.
    pub fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "name" => self.name().into(),
            "path" => self.path.clone().into(),
            "type" => self.extension().into(),
            "stem" => self.stem().into(),
            "mime" => self.mime.clone().into(),
            "size" => self.size.into(),
            _ => return None,
        })
    }

    /// All the fields as an object, which turns back into the file at a call.
    pub fn descriptor(&self) -> Object {
        Self::FIELDS.into_iter().filter_map(|name| Some((name, self.field(name)?))).collect()
    }
}
