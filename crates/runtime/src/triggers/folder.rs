//! Watched folders. They are compared with what was last seen, so downtime and network drives lose nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Instant, UNIX_EPOCH};

use promptscript_core::{EcoString, Fault, File, Object, Value};
use rusqlite::{Connection, OptionalExtension, params};
use walkdir::{DirEntry, WalkDir};

use super::watches::Watch;
use super::{Triggers, blocking, pause_after};
use crate::database::parse_column;
use crate::files::{self, Gate};
use crate::project::unreadable;
use crate::queue::{Changed, Incoming, NEW_FILE, stamp};
use crate::{PROJECT_FILE, Project, lock, now};

/// The setting that makes a backlog fire. Changing it makes no new watch, which would lose its queue and fire twice.
pub(super) const EXISTING: &str = "existing";
/// The endings that programs give a file until they have finished writing it.
const UNFINISHED: [&str; 6] = [".part", ".partial", ".crdownload", ".download", ".tmp", "~"];

/// What Windows leaves in folders.
const LITTER: [&str; 2] = ["thumbs.db", "desktop.ini"];

/// The stamps of files, by their paths from the project folder.
type Listing = HashMap<String, String>;

#[derive(Clone)]
struct Place {
    path: EcoString,
    recursive: bool,
}

impl Place {
    fn list(&self, project: &Project, is_first: bool) -> Result<Listing, Fault> {
        let (root, failed) = (project.root(), |error| unreadable(&self.path, &error));
        let tidy = |path: &str| root.join(path).components().collect::<std::path::PathBuf>();
        let folder = tidy(&self.path);
        let inside =
            |base: &String| folder.strip_prefix(tidy(base)).is_ok_and(|rest| rest.iter().all(|part| part != ".."));
        if !project.workspace.iter().any(inside) {
            return Err(Fault::new("unavailable-file", format!("{} is not in the workspace", self.path))
                .hint(format!("add it to `workspace` in {PROJECT_FILE}")));
        }
        if is_first {
            std::fs::create_dir_all(&folder).map_err(failed)?;
        }
        let counts = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let passing = name.starts_with("~$") || UNFINISHED.iter().any(|ending| name.ends_with(ending));
            entry.depth() == 0
                || !(name.starts_with('.') || passing || name == PROJECT_FILE || LITTER.contains(&&*name))
        };
        let mut listing = Listing::new();
        let depth = if self.recursive { usize::MAX } else { 1 };
        for entry in WalkDir::new(&folder).max_depth(depth).into_iter().filter_entry(counts) {
            // A folder that is unreadable for a while must not look empty, or all of it would fire again.
            let entry = entry.map_err(|error| failed(error.into()))?;
            let Some(metadata) = entry.metadata().ok().filter(|metadata| metadata.is_file()) else { continue };
            // Firefox keeps a download's name with an empty file.
            if metadata.len() == 0 && entry.path().with_added_extension("part").exists() {
                continue;
            }
            let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            let path = crate::system::spelt(entry.path().strip_prefix(root).unwrap_or(entry.path()));
            listing.insert(path, stamp(metadata.len(), modified.unwrap_or_default().as_nanos() as u64));
        }
        Ok(listing)
    }
}

/// The files that a watch knows. At its first look, those are the `backlog` that it is to pass over.
///
/// With no `backlog`, it passes over none, and forgets those that it has passed over so far.
fn recall(db: &Connection, watch: i64, backlog: Option<&Listing>) -> Changed<Listing> {
    let is_first = db.execute("UPDATE watches SET since = ? WHERE id = ? AND since IS NULL", [now(), watch])? > 0;
    if backlog.is_none() {
        db.execute("DELETE FROM files WHERE watch = ? AND digest IS NULL", [watch])?;
    }
    if let Some(backlog) = backlog.filter(|_| is_first) {
        let mut insert = db.prepare("INSERT INTO files VALUES (?, ?, ?, NULL)")?;
        backlog.iter().try_for_each(|(path, stamp)| insert.execute(params![watch, path, stamp]).map(drop))?;
    }
    let mut query = db.prepare("SELECT path, stamp FROM files WHERE watch = ?")?;
    Ok(query.query_map([watch], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
}

/// Notes a file and queues its event as one change. A file that was only touched has no event.
///
/// It is noted under the path that it is `listed` by, which for a folder outside the project is not its handle's.
fn admit(db: &Connection, watch: i64, listed: &str, file: &File, digest: &str, room: u32) -> Changed<()> {
    let (path, stamp) = (file.path.as_str(), stamp(file.size, file.modified));
    let mut same = db.prepare_cached("SELECT 1 FROM files WHERE watch = ? AND path = ? AND digest = ?")?;
    if !same.exists(params![watch, listed, digest])? {
        let mut data = file.descriptor();
        data.insert("file", path);
        let mut incoming = Incoming::new(NEW_FILE, data);
        let mut writer = db.prepare_cached("SELECT causes FROM written WHERE path = ? AND stamp = ?")?;
        let causes = writer.query_row([path, &stamp], |row| parse_column(row, 0)).optional()?;
        incoming.trigger.causes = causes.unwrap_or_default();
        incoming.offer_to(db, watch, room)?;
    }
    db.prepare_cached("REPLACE INTO files VALUES (?, ?, ?, ?)")?.execute(params![watch, listed, stamp, digest])?;
    Ok(())
}

struct Folder {
    triggers: Arc<Triggers>,
    watch: i64,
    place: Place,
    /// Whether the files at the first look count as new.
    existing: bool,
    known: Option<Listing>,
    /// The stamp of each file that is not known, and since when it has had it.
    settling: HashMap<String, (String, Instant)>,
}

impl Folder {
    async fn look(&mut self) -> Result<(), Fault> {
        let (ledger, watch) = (&self.triggers.ledger, self.watch);
        let (runtime, place, is_first) = (self.triggers.runtime().clone(), self.place.clone(), self.known.is_none());
        let listing = blocking(move || place.list(runtime.project(), is_first)).await?;
        let known = match &mut self.known {
            Some(known) => known,
            None => {
                let backlog = (!self.existing).then(|| listing.clone());
                self.known.insert(ledger.sync(move |db| recall(db, watch, backlog.as_ref())).await?)
            }
        };
        for (path, _) in known.extract_if(|path, _| !listing.contains_key(path)) {
            let forget = "DELETE FROM files WHERE watch = ? AND path = ?";
            drop(ledger.write(move |db| Ok(db.prepare_cached(forget)?.execute(params![watch, path])?)));
        }

        let settle = self.triggers.settings().settle;
        self.settling.retain(|path, (stamp, _)| listing.get(path) == Some(stamp));
        let mut settled: Vec<_> = self
            .settling
            .iter()
            .filter(|(_, (_, since))| since.elapsed() >= settle)
            .map(|(path, (_, since))| (*since, path.clone()))
            .collect();
        settled.sort();
        let instant = Instant::now();
        for (path, stamp) in listing.into_iter().filter(|(path, stamp)| known.get(path) != Some(stamp)) {
            self.settling.entry(path).or_insert((stamp, instant));
        }

        let mut problem = Ok(());
        for (_, path) in settled {
            let (runtime, name) = (self.triggers.runtime().clone(), path.clone());
            let read = blocking(move || {
                let file = Gate::new(runtime.project(), "", &[]).find(&name)?;
                Ok::<_, promptscript_core::Failure>((files::digest(runtime.project(), &file).unwrap_or_default(), file))
            });
            match read.await {
                Ok((digest, file)) if self.settling[&path].0 == stamp(file.size, file.modified) => {
                    let (room, listed) = (self.triggers.room(), path.clone());
                    ledger.sync(move |db| admit(db, watch, &listed, &file, &digest, room)).await?;
                    known.extend(self.settling.remove(&path).map(|(stamp, _)| (path, stamp)));
                    self.triggers.news.notify_one();
                }
                Ok(_) => {}
                // One file that cannot be read keeps no other waiting.
                Err(failure) => problem = Err(Fault::new("unavailable-file", failure.message)),
            }
        }
        problem
    }

    async fn look_and_note(&mut self) {
        let looked = self.look().await;
        self.triggers.note(self.watch, looked.as_ref().err());
    }
}

fn flag(watch: &Watch, name: &str) -> bool {
    watch.declared().params.get(name).and_then(Value::as_bool).unwrap_or(false)
}

impl Triggers {
    pub(super) async fn watch_folder(self: &Arc<Self>, watch: &Watch) {
        let params: &Object = &watch.declared().params;
        let place = Place {
            path: params.get("path").map(Value::to_text).unwrap_or_default(),
            recursive: flag(watch, "recursive"),
        };
        let (triggers, existing) = (self.clone(), flag(watch, EXISTING));
        let mut folder = Folder { triggers, watch: watch.id, place, existing, known: None, settling: HashMap::new() };
        folder.look_and_note().await;
        self.spawn(async move {
            let mut began = Instant::now();
            loop {
                pause_after(began).await;
                let Some(edited) = lock(&folder.triggers.watches).get(folder.watch) else { return };
                if flag(&edited, EXISTING) != folder.existing {
                    (folder.existing, folder.known) = (!folder.existing, None);
                }
                began = Instant::now();
                folder.look_and_note().await;
            }
        });
    }
}
