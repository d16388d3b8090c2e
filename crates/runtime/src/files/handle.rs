//! Making handles: what a file is, and the files that a user supplies.

use std::fs;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use infer::MatcherType;
use promptscript_core::{EcoString, Fault, File, Type};

use super::Gate;
use crate::Runtime;
use crate::project::{Project, STATE_FOLDER, unreadable};

/// How much of a file tells its kind.
const HEAD: usize = 8192;
/// Hashing a larger file would hold up the start of its run by seconds.
const MOST_HASHED: u64 = 1 << 30;
const DOCUMENTS: [&str; 13] =
    ["pdf", "docx", "doc", "odt", "rtf", "pptx", "odp", "xlsx", "ods", "epub", "md", "html", "txt"];

/// Handles on a file, or on every file under a folder: sorted by path, without hidden ones.
pub fn supply(project: &Project, path: &Path) -> Result<Vec<Arc<File>>, Fault> {
    let one = |path: &Path| {
        let name = project.name_of(path);
        if path.to_str().is_none() {
            return Err(Fault::new("unavailable-file", format!("the name of {name} is not UTF-8")).hint("rename it"));
        }
        describe(&name, &open_regular(path, &name)?)
    };
    if !path.is_dir() {
        return Ok(vec![one(path)?]);
    }
    let shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(shown) {
        let entry = entry.map_err(|error| Fault::new("unavailable-file", error.to_string()))?;
        // A link in a folder was not chosen by the user, so it counts only if it stays in the folder.
        let stays = || {
            entry
                .path()
                .canonicalize()
                .ok()
                .zip(path.canonicalize().ok())
                .is_some_and(|(to, folder)| to.starts_with(folder) && to.is_file())
        };
        if entry.file_type().is_file() || (entry.path_is_symlink() && stays()) {
            files.push(one(entry.path())?);
        }
    }
    Ok(files)
}

impl Runtime {
    /// A handle for someone who is not the operator: on a file of the workspace, or on an output of a run that
    /// `is_theirs`. The path is from the project folder.
    pub fn reach(&self, path: &str, is_theirs: impl Fn(&str) -> bool) -> Result<Arc<File>, Fault> {
        let tidy = Gate::new(&self.project, "", &[]).tidy(path);
        let inside = Path::new(&tidy).strip_prefix(Path::new(STATE_FOLDER).join("outputs")).ok();
        let run = inside.and_then(|inside| inside.iter().next()?.to_str()).filter(|run| is_theirs(run));
        let found = Gate::new(&self.project, run.unwrap_or_default(), &[]).find(path);
        found.map_err(|failure| match failure.kind {
            Some("not_allowed") => Fault::new("unavailable-file", format!("{path} is out of reach"))
                .hint("give a file in the project's `workspace` that is not hidden, or an output of your own run"),
            _ => Fault::new("unavailable-file", failure.message),
        })
    }
}

pub(super) fn open_regular(path: &Path, name: &str) -> Result<fs::File, Fault> {
    regular(crate::system::open(path).map_err(|error| unreadable(name, &error))?, name)
}

pub(super) fn regular(file: fs::File, name: &str) -> Result<fs::File, Fault> {
    match file.metadata().map_err(|error| unreadable(name, &error))?.is_file() {
        true => Ok(file),
        false => Err(Fault::new("unavailable-file", format!("{name} is not a regular file"))),
    }
}

/// The handle on an open file.
pub(crate) fn describe(path: &str, mut file: &fs::File) -> Result<Arc<File>, Fault> {
    let metadata = file.metadata().map_err(|error| unreadable(path, &error))?;
    let mut head = [0; HEAD];
    let read = file.rewind().and_then(|()| file.read(&mut head)).and_then(|read| file.rewind().map(|()| read));
    let read = read.map_err(|error| unreadable(path, &error))?;
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
    let (size, modified) = (metadata.len(), modified.as_nanos() as u64);
    let mut handle = File { path: path.into(), kind: Type::File, mime: EcoString::new(), size, modified };
    (handle.kind, handle.mime) = classify(&head[..read], &handle.extension());
    Ok(Arc::new(handle))
}

fn classify(head: &[u8], extension: &str) -> (Type, EcoString) {
    // Several signatures are two or three letters that a text may well start with.
    let is_text = !head.contains(&0) && !head.starts_with(b"%PDF") && head.utf8_chunks().take(3).count() < 2;
    let found = infer::get(head).filter(|_| !is_text);
    let by_name = mime_guess::from_ext(extension).first_raw();
    let kind = match found.map(|found| (found.matcher_type(), found.extension())) {
        Some((MatcherType::Image, _)) => Type::Image,
        Some((MatcherType::Audio, _)) => Type::Audio,
        Some((MatcherType::Video, _)) => Type::Video,
        Some((MatcherType::Doc, _) | (_, "pdf")) => Type::Document,
        _ if extension == "svg" && String::from_utf8_lossy(head).contains("<svg") => Type::Image,
        _ if DOCUMENTS.contains(&extension) => Type::Document,
        _ => Type::File,
    };
    let by_content =
        found.map(|found| found.mime_type()).filter(|mime| *mime != "application/zip" || by_name.is_none());
    let unknown = if is_text { "text/plain" } else { "application/octet-stream" };
    (kind, by_content.or(by_name).unwrap_or(unknown).into())
}

/// A hash of a file's content, if it can be read. A vast file has its size and its time instead, unless it is to go
/// to a cluster, which stores it by its hash.
pub(crate) fn digest(project: &Project, file: &File) -> Option<EcoString> {
    let opened = open_regular(&project.root().join(file.path.as_str()), &file.path).ok()?;
    if opened.metadata().ok()?.len() > MOST_HASHED && project.engine.is_none() {
        return describe(&file.path, &opened).ok().map(|now| format!("{} {}", now.size, now.modified).into());
    }
    digest_of(opened)
}

/// As [`digest`], of an open file.
pub(crate) fn digest_of(opened: fs::File) -> Option<EcoString> {
    Some(blake3::Hasher::new().update_reader(opened).ok()?.finalize().to_hex()[..24].into())
}
