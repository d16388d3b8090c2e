//! Programs and files on their way between machines, each under the hash of its content.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use futures::{StreamExt, TryStreamExt, stream};
use promptscript_core::{EcoString, Failure, Fault, File, eco_format};

use super::Shelf;
use super::wire::Shelved;
use crate::database::unwritable;
use crate::files::{self, Gate};
use crate::journal::Header;
use crate::project::STATE_FOLDER;
use crate::{Project, random_name};

/// How many files travel at once.
const AT_ONCE: usize = 8;
/// How much of a file's name is in its name on the shelf.
const LONGEST_NAME: usize = 100;

pub(super) fn hash_of_program(pins: &str) -> EcoString {
    blake3::hash(pins.as_bytes()).to_hex()[..32].into()
}

pub(super) fn name_of_program(home: &str, hash: &str) -> String {
    format!("{home}/programs/{hash}")
}

/// What a run made outlives its home, so it has a name by which a person can find it.
fn name_of_file(home: &str, Shelved { file, digest, supplied }: &Shelved) -> String {
    let plain = |name: &str| {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-', "_");
        name[name.len().saturating_sub(LONGEST_NAME)..].to_owned()
    };
    match file.path.split('/').nth(2).filter(|_| !supplied && is_output(&file.path)) {
        Some(run) => format!("outputs/{}/{digest}-{}", plain(run), plain(file.name())),
        None => format!("{home}/files/{digest}"),
    }
}

fn unavailable(failure: Failure) -> Fault {
    Fault::new("unavailable-file", failure.message)
}

/// Makes sure that a store lets only one of two writers have a name, which shared memory rests on.
pub(super) async fn probe(shelf: &dyn Shelf) -> Result<(), Fault> {
    shelf.add("probe", Vec::new()).await?;
    if shelf.add("probe", Vec::new()).await? {
        let fault = Fault::new("engine", "the store overwrites what it is told to keep");
        return Err(fault.hint("use one that honours `If-None-Match`, or a shared folder"));
    }
    Ok(())
}

/// The files that a run was given.
pub(super) fn supplied(header: &Header) -> impl Iterator<Item = Shelved> {
    header.inputs.files.iter().filter_map(|file| {
        Some(Shelved { file: file.clone(), digest: header.digests.get(&file.path)?.clone(), supplied: true })
    })
}

/// Stores a program, and gives its hash.
pub(super) async fn hand_in_program(shelf: &dyn Shelf, home: &str, pins: &str) -> Result<EcoString, Fault> {
    let hash = hash_of_program(pins);
    shelf.add(&name_of_program(home, &hash), pins.into()).await.map(|_| hash)
}

/// Stores the files that a run is given, other than those that are `known` to be stored.
pub(super) async fn hand_in_supplied(
    shelf: &dyn Shelf,
    project: &Project,
    home: &str,
    header: &Header,
    known: &[Shelved],
) -> Result<(), Fault> {
    let gate = Gate::new(project, "", &header.inputs.files);
    let mut uploads = Vec::new();
    for shelved in supplied(header).filter(|shelved| !known.contains(shelved)) {
        let (gate, name) = (&gate, name_of_file(home, &shelved));
        uploads.push(async move { shelf.upload(&name, gate.open(&shelved.file).map_err(unavailable)?).await });
    }
    stream::iter(uploads).buffer_unordered(AT_ONCE).try_collect().await
}

/// Stores the file that a call gave and those that it made, unless they came from the shelf.
pub(super) async fn hand_in(
    shelf: &dyn Shelf,
    home: &str,
    gate: &Gate<'_>,
    given: Option<&Arc<File>>,
    made: impl Iterator<Item = Arc<File>>,
    known: &[Shelved],
) -> Result<Vec<Shelved>, Fault> {
    let others = made.filter(|file| given.is_none_or(|given| given.path != file.path));
    let new: Vec<_> = given.cloned().into_iter().chain(others).collect();
    let mut stored = Vec::new();
    for file in new.into_iter().filter(|file| known.iter().all(|known| known.file != *file)) {
        let opened = gate.open(&file).map_err(unavailable)?;
        let digest = tokio::task::spawn_blocking(|| files::digest_of(opened)).await.ok().flatten();
        let digest = digest.ok_or_else(|| Fault::new("unavailable-file", format!("cannot read {}", file.path)))?;
        let shelved = Shelved { file, digest, supplied: false };
        shelf.upload(&name_of_file(home, &shelved), gate.open(&shelved.file).map_err(unavailable)?).await?;
        stored.push(shelved);
    }
    Ok(stored)
}

/// Whether a path is among the outputs of runs, where a file of another machine may be put under its own path.
fn is_output(path: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(_));
    Path::new(path).starts_with(Path::new(STATE_FOLDER).join("outputs")) && Path::new(path).components().all(is_plain)
}

/// The size of this machine's file at a path, and when it was changed.
fn stamp(project: &Project, path: &str) -> Option<(u64, u64)> {
    let metadata = fs::metadata(project.root().join(path)).ok()?;
    Some((metadata.len(), metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as u64))
}

/// Puts a stored file at a path among the outputs, unless it is there.
async fn fetch(shelf: &dyn Shelf, project: &Project, home: &str, shelved: &Shelved, path: &str) -> Result<(), Fault> {
    let File { size, modified, .. } = *shelved.file;
    if !is_output(path) || stamp(project, path) == Some((size, modified)) {
        return Ok(());
    }
    let (outputs, full) = (project.state("outputs").map_err(unwritable)?, project.root().join(path));
    let draft = outputs.join(format!(".{}.part", random_name(10)));
    let fetched = shelf.download(&name_of_file(home, shelved), draft.clone()).await.and_then(|()| {
        if fs::File::open(&draft).ok().and_then(files::digest_of).as_ref() != Some(&shelved.digest) {
            return Err(Fault::new("engine", format!("the stored copy of {} is altered", shelved.file.path)));
        }
        // A handle holds the time, so with it every machine makes the same handle of the file.
        let placed = fs::File::options().write(true).open(&draft).and_then(|file| {
            file.set_modified(UNIX_EPOCH + Duration::from_nanos(modified))?;
            fs::create_dir_all(full.parent().unwrap_or(&outputs))?;
            fs::rename(&draft, &full)
        });
        placed.map_err(unwritable)
    });
    fetched.inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Puts a run's outputs on this machine, under the paths that its events give.
pub(super) async fn fetch_outputs(
    shelf: &dyn Shelf,
    project: &Project,
    home: &str,
    files: &[Shelved],
) -> Result<(), Fault> {
    // A call that is tried again makes its files anew.
    let latest: HashMap<_, _> = files.iter().map(|shelved| (&shelved.file.path, shelved)).collect();
    let fetches: Vec<_> =
        latest.into_iter().map(|(path, shelved)| fetch(shelf, project, home, shelved, path)).collect();
    stream::iter(fetches).buffer_unordered(AT_ONCE).try_collect().await
}

/// Makes files ready for an errand. Gives the copies of those that cannot be put under their own paths.
pub(super) async fn bring(
    shelf: &dyn Shelf,
    project: &Project,
    home: &str,
    run: &str,
    files: &[Shelved],
) -> Result<HashMap<EcoString, Arc<File>>, Fault> {
    fetch_outputs(shelf, project, home, files).await?;
    let (gate, mut copies) = (Gate::new(project, run, &[]), HashMap::new());
    for shelved @ Shelved { file, digest, .. } in files.iter().filter(|shelved| !is_output(&shelved.file.path)) {
        // A file in a workspace that the machines share may have been changed since, and then that counts.
        let is_here = stamp(project, &file.path).is_some_and(|(size, modified)| {
            (size, modified) == (file.size, file.modified)
                || (modified > file.modified && gate.is_in_workspace(&file.path))
        });
        if !is_here {
            let path = eco_format!("{}/given/{digest}/{}", gate.output_folder(), file.name());
            fetch(shelf, project, home, shelved, &path).await?;
            copies.insert(file.path.clone(), Arc::new(File { path, ..File::clone(file) }));
        }
    }
    Ok(copies)
}
