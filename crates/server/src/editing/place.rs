//! The files that an editor may read and write.

use std::path::PathBuf;

use axum::http::StatusCode;
use promptscript_core::{Source, excerpt};
use promptscript_runtime::{Project, WORKFLOW_ENDINGS, is_document};

use crate::error::ApiError;

/// The path of a workflow in the project, with no hidden folder or link on the way. It need not exist.
#[derive(Clone)]
pub(super) struct Place {
    /// From the project's folder.
    pub name: String,
    pub path: PathBuf,
}

impl Place {
    pub fn new(project: &Project, name: &str) -> Result<Self, ApiError> {
        let refuse = |why: &str| {
            ApiError::new(StatusCode::FORBIDDEN, "not-editable", format!("`{}` {why}", excerpt(name, 200)))
                .hint("the editor opens the project's own .idyllic and .pscript files")
        };
        if !WORKFLOW_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            return Err(refuse("is not a workflow"));
        }
        if name.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.contains(char::is_control)) {
            return Err(refuse("is hidden, or is not a plain path within the project"));
        }
        let root = project.root();
        let place = Self { name: name.into(), path: root.join(name) };
        // A document's other file is read and written with it.
        let other = place.other();
        let on_the_way = place.path.ancestors().take_while(|path| *path != root);
        if on_the_way.chain(other.as_deref()).any(|path| path.is_symlink()) {
            return Err(refuse("is reached through a link"));
        }
        Ok(place)
    }

    /// A workflow that exists. A document with a text is known by that.
    pub fn existing(project: &Project, name: &str) -> Result<Self, ApiError> {
        let place = Self::new(project, name)?;
        match name.strip_suffix(".json").zip(place.other()) {
            Some((name, path)) if path.is_file() => Ok(Self { name: name.into(), path }),
            _ if place.path.is_file() => Ok(place),
            _ => {
                let message = format!("the project has no workflow `{}`", excerpt(name, 200));
                Err(ApiError::new(StatusCode::NOT_FOUND, "unknown-workflow", message)
                    .hint("it may have been moved or deleted"))
            }
        }
    }

    pub fn is_document(&self) -> bool {
        is_document(&self.name)
    }

    pub fn is_tree(&self) -> bool {
        promptscript_idyllic::is_tree(&self.name)
    }

    /// Where a text's tree or a tree's text would be.
    pub fn other(&self) -> Option<PathBuf> {
        let other = if self.is_tree() { self.path.with_extension("") } else { self.path.with_added_extension("json") };
        self.is_document().then_some(other)
    }

    /// A text for this file.
    pub fn source(&self, text: String) -> Result<Source, ApiError> {
        if self.is_tree() {
            let error = ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "not-a-text", "a tree is not edited as text");
            return Err(error.hint("name its .idyllic file, or change it by operations"));
        }
        Ok(Source::new(self.name.as_str(), text))
    }
}
