//! The folders that a project lets its workflows touch.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;
use promptscript_core::{Existing, Failure, File, Rewrite};

use super::{Gate, describe, numbered, open_at, open_folder, read_whole};
use crate::project::{Endpoint, McpServer, PROJECT_FILE, is_workflow, unreadable};
use crate::system::{is_alias, spelt, sync_names};

/// A path in a workspace folder, with its links followed.
pub(super) struct Spot {
    folder: Dir,
    inside: PathBuf,
    /// The path of the workspace folder, as handles spell it.
    base: PathBuf,
}

impl Spot {
    fn name(&self) -> String {
        spelt(&self.base.join(&self.inside))
    }

    pub fn open(&self) -> Result<fs::File, Failure> {
        open_at(&self.folder, &self.inside, &self.name())
    }

    fn describe(&self) -> Result<Arc<File>, Failure> {
        Ok(describe(&self.name(), &self.open()?)?)
    }

    fn cannot_write(&self, error: io::Error) -> Failure {
        format!("cannot write {}: {error}", self.name()).into()
    }

    /// Gives `from` this spot's name, or the first numbered one that is free or that `same` accepts.
    fn link(&mut self, from: (&Dir, &Path), same: impl Fn(&Spot) -> bool) -> Result<(), Failure> {
        let name = self.inside.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for name in numbered(&name) {
            self.inside.set_file_name(name);
            // Unlike a rename, a link never replaces what another run has just put there.
            let linked = from.0.hard_link(from.1, &self.folder, &self.inside).or_else(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => Err(error),
                _ => copy_new(from, &self.folder, &self.inside),
            });
            match linked {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(self.cannot_write(error)),
                Err(_) if !same(self) => {}
                _ => break,
            }
        }
        sync_folder(&self.folder, &self.inside).map_err(|error| self.cannot_write(error))
    }
}

impl Gate<'_> {
    /// Where a tidy path is in the workspace.
    pub(super) fn locate(&self, path: &Path) -> Result<Spot, Failure> {
        self.spot(path, false)
    }

    fn spot(&self, path: &Path, to_write: bool) -> Result<Spot, Failure> {
        let name = spelt(path);
        let bases = self.project.workspace.iter().map(|folder| self.tidy(folder));
        let found = bases.filter_map(|base| {
            let inside = self.project.root().join(path).strip_prefix(self.project.root().join(&base)).ok()?.to_owned();
            Some((base, inside))
        });
        let Some((base, inside)) = found.min_by_key(|(_, inside)| inside.components().count()) else {
            return Err(Failure::new(format!(
                "{name} is not a supplied file, nor in the workspace: pass it with --file, or add its folder to \
                 `workspace` in {PROJECT_FILE}"
            ))
            .kind("not_allowed"));
        };
        let full = self.project.root().join(&base);
        let made = if to_write { fs::create_dir_all(&full) } else { Ok(()) };
        let folder = made.and_then(|()| open_folder(&full)).map_err(|e| unreadable(&name, &e))?;
        // The part that exists is followed, so that a link cannot stand in for a protected file.
        let existing = inside.ancestors().find(|part| folder.symlink_metadata(part).is_ok());
        let inside = match existing {
            Some(part) => {
                let real = folder.canonicalize(part).map_err(|error| unreadable(&name, &error))?;
                real.components()
                    .chain(inside.components().skip(part.components().count()))
                    .filter(|part| part.as_os_str() != ".")
                    .collect()
            }
            None => inside,
        };
        let is_state = base.iter().any(|part| part == crate::project::STATE_FOLDER);
        if is_state || inside.iter().any(|part| is_protected(&part.to_string_lossy())) {
            let message = format!("{name} is hidden or is the project file, so no workflow may touch it");
            return Err(Failure::new(message).kind("not_allowed"));
        }
        Ok(Spot { folder, inside, base })
    }

    /// As [`Self::locate`], for a file that is to be written or removed. Its folder is made.
    fn locate_to_write(&self, path: &str) -> Result<Spot, Failure> {
        let spot = self.spot(&self.tidy(path), true)?;
        let name = spot.name();
        let routes =
            self.project.modules.iter().flat_map(|m| m.routes.iter().map(|(_, route)| route).chain([&m.route]));
        let mut words = routes.flat_map(|route| match &route.endpoint {
            Endpoint::Command(words) | Endpoint::Mcp(McpServer::Command(words)) => words.as_slice(),
            _ => &[],
        });
        let is_run = words.any(|word| spelt(&self.tidy(word)).eq_ignore_ascii_case(&name));
        if is_run || is_workflow(&name) {
            let message = format!("{name} is a program of the project, so no workflow may change it");
            return Err(Failure::new(message).kind("not_allowed"));
        }
        let Some(parent) = spot.inside.parent().filter(|_| !spot.folder.is_dir(&spot.inside)) else {
            return Err(format!("{name} is a folder: give a file's name too").into());
        };
        if !parent.as_os_str().is_empty() {
            spot.folder.create_dir_all(parent).map_err(|error| spot.cannot_write(error))?;
        }
        Ok(spot)
    }

    pub fn list(&self, folder: &str, recursive: bool) -> Result<Vec<Arc<File>>, Failure> {
        let mut spot = self.locate(&self.tidy(folder))?;
        let (mut folders, mut files) = (vec![spot.inside.clone()], Vec::new());
        while let Some(inside) = folders.pop() {
            let entries =
                spot.folder.read_dir(Path::new(".").join(&inside)).map_err(|error| unreadable(folder, &error))?;
            for entry in entries {
                let entry = entry.map_err(|error| unreadable(folder, &error))?;
                let kind = entry.file_type().map_err(|error| unreadable(folder, &error))?;
                spot.inside = inside.join(entry.file_name());
                match is_protected(&entry.file_name().to_string_lossy()) {
                    false if kind.is_dir() && recursive => folders.push(spot.inside.clone()),
                    false if kind.is_file() => files.push(spot.describe()?),
                    false if kind.is_symlink() => files.extend(self.find(&spot.name()).ok()),
                    _ => {}
                }
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    pub fn save(&self, path: &str, bytes: &[u8], existing: Existing) -> Result<Arc<File>, Failure> {
        let mut spot = self.locate_to_write(path)?;
        if existing == Existing::Overwrite {
            replace(&spot.folder, &spot.inside, bytes).map_err(|error| spot.cannot_write(error))?;
            return spot.describe();
        }
        let folder = spot.folder.try_clone().map_err(|error| spot.cannot_write(error))?;
        let (draft, _) = draft(&folder, &spot.inside, bytes).map_err(|error| spot.cannot_write(error))?;
        let same =
            |spot: &Spot| spot.open().and_then(|file| read_whole(file, "", bytes.len())).is_ok_and(|old| old == bytes);
        let linked = spot.link((&folder, &draft), same);
        let _ = folder.remove_file(&draft);
        linked.and_then(|()| spot.describe())
    }

    pub fn rename(&self, file: &File, path: &str, existing: Existing) -> Result<Arc<File>, Failure> {
        let mut to = self.locate_to_write(path)?;
        // An output may have been given to the user already, so it is copied.
        if file.path.starts_with(crate::project::STATE_FOLDER) {
            return self.save(path, &self.read(file)?, existing);
        }
        let from = self.locate_to_write(&file.path)?;
        from.open()?;
        if from.name() == to.name() {
            return to.describe();
        }
        let moved = match existing {
            Existing::Keep => {
                to.link((&from.folder, &from.inside), |_| false)?;
                from.folder.remove_file(&from.inside)
            }
            Existing::Overwrite => match from.folder.rename(&from.inside, &to.folder, &to.inside) {
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                    replace(&to.folder, &to.inside, &self.read(file)?)
                        .and_then(|_| from.folder.remove_file(&from.inside))
                }
                renamed => renamed.and_then(|()| sync_folder(&to.folder, &to.inside)),
            },
        };
        moved.map_err(|error| format!("cannot move {}: {error}", file.path))?;
        to.describe()
    }

    pub fn rewrite(&self, path: &str, change: Rewrite) -> Result<Arc<File>, Failure> {
        let spot = self.locate_to_write(path)?;
        // The file itself is replaced, so the lock is on a file that stays.
        let name = blake3::hash(spot.name().to_lowercase().as_bytes()).to_hex();
        let turn = self.project.state("locks").and_then(|folder| fs::File::create(folder.join(&name[..16])));
        let _turn = turn.and_then(|turn| turn.lock().map(|()| turn)).map_err(|error| spot.cannot_write(error))?;
        let old = match spot.folder.exists(&spot.inside) {
            true => Some(read_whole(spot.open()?, &spot.name(), self.project.limits.memory)?),
            false => None,
        };
        if let Some(new) = change(old)? {
            replace(&spot.folder, &spot.inside, &new).map_err(|error| spot.cannot_write(error))?;
        }
        spot.describe()
    }
}

fn is_protected(name: &str) -> bool {
    name.starts_with('.') || name.eq_ignore_ascii_case(PROJECT_FILE) || is_alias(name)
}

/// Writes a hidden file beside `path`, all the way to the disk.
fn draft(folder: &Dir, path: &Path, bytes: &[u8]) -> io::Result<(PathBuf, fs::File)> {
    let draft = path.with_file_name(format!(".{}.part", crate::random_name(10)));
    let mut file = folder.open_with(&draft, cap_std::fs::OpenOptions::new().read(true).write(true).create_new(true))?;
    let kept = folder.metadata(path).map_or(Ok(()), |old| file.set_permissions(old.permissions()));
    match kept.and_then(|()| file.write_all(bytes)).and_then(|()| file.sync_all()) {
        Ok(()) => Ok((draft, file.into_std())),
        Err(error) => folder.remove_file(&draft).and(Err(error)),
    }
}

/// Writes a file whole or not at all.
pub(super) fn replace(folder: &Dir, path: &Path, bytes: &[u8]) -> io::Result<fs::File> {
    let (draft, file) = draft(folder, path, bytes)?;
    folder.rename(&draft, folder, path).inspect_err(|_| drop(folder.remove_file(&draft)))?;
    sync_folder(folder, path).map(|()| file)
}

/// Writes a file that a user named, whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    replace(&open_folder(folder)?, Path::new(name), bytes).map(drop)
}

/// Copies to a name that must be free, where a file system has no links.
fn copy_new((from, source): (&Dir, &Path), to: &Dir, path: &Path) -> io::Result<()> {
    let mut copy = to.open_with(path, cap_std::fs::OpenOptions::new().write(true).create_new(true))?;
    let copied = from.open(source).and_then(|mut file| io::copy(&mut file, &mut copy)).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| drop(to.remove_file(path)))
}

/// Makes a new name last through a power cut.
fn sync_folder(folder: &Dir, path: &Path) -> io::Result<()> {
    sync_names(folder, &Path::new(".").join(path.parent().unwrap_or(path)))
}
