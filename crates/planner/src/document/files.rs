//! A document's stored tree and its text view, which are read and written together.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use promptscript_core::{Diagnostic, Resolver, Source};
use promptscript_idyllic::{Document, differs, is_tree};
use promptscript_runtime::{Runtime, is_document, write_whole};

type Outcome<T> = Result<T, Vec<Diagnostic>>;

/// Held from the look at a document's files to their writing, so that of two saves at once one is refused.
static SAVING: Mutex<()> = Mutex::new(());

/// The two files of a document as they were read, of which at least one exists.
pub struct Files<'a> {
    runtime: &'a Runtime,
    named: &'a Path,
    text: (PathBuf, Option<Source>),
    tree: (PathBuf, Option<Source>),
}

fn one(error: impl Into<Diagnostic>) -> Vec<Diagnostic> {
    vec![error.into()]
}

impl<'a> Files<'a> {
    /// Reads a document by the path of either of its files.
    pub fn read(runtime: &'a Runtime, named: &'a Path) -> Outcome<Self> {
        let given = runtime.project().source(named).map_err(one)?;
        if !is_document(given.name()) {
            let error = Diagnostic::error("not-a-document", format!("{} is not an Idyllic document", given.name()));
            return Err(one(error.hint("a document's name ends in .idyllic, and its tree's in .idyllic.json")));
        }
        let names_tree = is_tree(given.name());
        let other = if names_tree { named.with_extension("") } else { named.with_added_extension("json") };
        let beside = other.exists().then(|| runtime.project().source(&other)).transpose().map_err(one)?;
        // The shell empties the file that a command's output is about to fill.
        let (given, other) = ((named.to_owned(), Some(given)), (other, beside.filter(|it| !it.text().is_empty())));
        let (tree, text) = if names_tree { (given, other) } else { (other, given) };
        Ok(Self { runtime, named, text, tree })
    }

    /// The text as it was typed, if there is one.
    pub fn text(&self) -> Option<&Source> {
        self.text.1.as_ref()
    }

    /// The name in the project that the tree has, or would have.
    pub fn tree_name(&self) -> String {
        self.runtime.project().name_of(&self.tree.0)
    }

    /// The program, and the error for a text that says something other than its tree.
    pub async fn program(&self) -> Outcome<(Document, Option<Diagnostic>)> {
        let read = |resolver: &dyn Resolver| match (&self.tree.1, &self.text.1) {
            (Some(tree), Some(text)) => Ok((Document::read(tree, resolver)?, differs(tree, text, resolver))),
            (Some(only), None) | (None, Some(only)) => Ok((Document::read(only, resolver)?, None)),
            (None, None) => Err(Vec::new()),
        };
        self.runtime.with_resolver(read).await
    }

    /// The program, with the lines of the file that was named. A text that differs from its tree would be lost by
    /// a change, so that is an error.
    pub async fn to_change(&self) -> Outcome<Document> {
        match (self.program().await?, self.text()) {
            ((_, Some(difference)), _) => Err(one(difference)),
            ((document, None), Some(text)) if self.tree.1.is_some() && self.named == self.text.0 => {
                // A tree that names something which has left the project must still open, to be mended.
                let typed = self.runtime.with_resolver(|resolver| document.import(text, resolver)).await;
                Ok(typed.unwrap_or(document))
            }
            ((document, None), _) => Ok(document),
        }
    }

    /// Checks the text and stores it as the tree. It gives the tree that there was, and the new one.
    pub async fn import(&self) -> Outcome<(Option<Document>, Document)> {
        let text = self.text.1.clone().map_or_else(|| self.runtime.project().source(&self.text.0), Ok).map_err(one)?;
        let old = self.stored()?;
        let import = |resolver: &dyn Resolver| {
            let checked = promptscript_idyllic::check(&text, resolver);
            match &old {
                _ if checked.program.is_none() => Err(checked.diagnostics),
                Some(old) => old.import(&text, resolver),
                None => Document::read(&text, resolver),
            }
        };
        let new = self.runtime.with_resolver(import).await?;
        self.write(&self.tree.0, &new.to_json())?;
        Ok((old, new))
    }

    /// Writes an edited document to whichever of the two files exist, and gives it as it now reads: a text with no
    /// tree numbers its nodes afresh.
    pub async fn save(&self, old: &Document, new: &Document) -> Outcome<Document> {
        let relaid = |resolver: &dyn Resolver| self.text().map(|typed| old.text_after(new, typed, resolver));
        let text = self.runtime.with_resolver(relaid).await;
        self.replace(self.tree.1.is_some().then(|| new.to_json()), text.as_deref())?;
        match text.filter(|_| self.tree.1.is_none()) {
            Some(text) => {
                let written = Source::new(old.source().name(), text);
                self.runtime.with_resolver(|resolver| Document::read(&written, resolver)).await
            }
            None => Ok(new.clone()),
        }
    }

    /// Writes a new text, and brings it into the tree if there is one.
    pub async fn save_text(&self, text: &Source) -> Outcome<()> {
        let tree = match self.stored()? {
            Some(old) => Some(self.runtime.with_resolver(|resolver| old.import(text, resolver)).await?.to_json()),
            None => None,
        };
        self.replace(tree, Some(text.text()))
    }

    /// Writes a file whole or not at all.
    pub fn write(&self, path: &Path, content: &str) -> Outcome<()> {
        write_whole(path, content.as_bytes()).map_err(|error| {
            let name = self.runtime.project().name_of(path);
            one(Diagnostic::error("unavailable-file", format!("cannot write {name}: {error}")))
        })
    }

    fn stored(&self) -> Outcome<Option<Document>> {
        self.tree.1.as_ref().map(Document::from_json).transpose().map_err(|error| one(*error))
    }

    /// Writes the files, unless someone has changed them since they were read.
    fn replace(&self, tree: Option<String>, text: Option<&str>) -> Outcome<()> {
        let _saving = SAVING.lock().unwrap_or_else(PoisonError::into_inner);
        let content =
            |files: &Self| [&files.tree.1, &files.text.1].map(|it| it.as_ref().map(|it| it.text().to_owned()));
        if content(&Self::read(self.runtime, self.named)?) != content(self) {
            let error = Diagnostic::error("stale-edit", "the document changed while this edit was being made");
            return Err(one(error.hint("make the edit again")));
        }
        tree.map_or(Ok(()), |tree| self.write(&self.tree.0, &tree))?;
        text.map_or(Ok(()), |text| self.write(&self.text.0, text))
    }
}
