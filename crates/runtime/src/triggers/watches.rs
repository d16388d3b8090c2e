//! The project's watches, kept up to date with its files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::{Instant, SystemTime};

use promptscript_core::{Diagnostic, EcoString, Fault, Object, Value};
use regex::Regex;
use rusqlite::{Connection, params};

use super::timer::Timer;
use super::{Triggers, blocking, pause_after};
use crate::queue::{Changed, NEW_FILE, TIME, plain};
use crate::{Project, Timed, WORKFLOW_ENDINGS, Workflow, lock, to_json};

/// What a file with a handler is sure to hold. Checking the others would start their MCP servers for nothing.
static HANDLER: LazyLock<Regex> = LazyLock::new(|| {
    // The first part finds a block whose event is miswritten, which would otherwise be dead without a word.
    let pattern =
        r#"(?m)^[ \t]*(on|schedule|watch)\s.*\{|(?i:\bwatch\s*[@"]|\bschedule\s*["'“]|\bon\s+(["'“]|\w+\.\w))"#;
    Regex::new(pattern).expect("it is valid")
});

/// One handler of a workflow as it last passed its checks.
pub(super) struct Watch {
    /// Its row, which outlasts edits and servers.
    pub id: i64,
    pub file: EcoString,
    pub workflow: Workflow,
    pub handler: usize,
}

impl Watch {
    pub fn declared(&self) -> &promptscript_core::Watch {
        &self.workflow.summary().watches[self.handler]
    }

    pub fn line(&self) -> u32 {
        self.declared().place.line()
    }
}

#[derive(Default)]
pub(super) struct Watches {
    pub live: BTreeMap<i64, Arc<Watch>>,
    /// The first error of each file that has one.
    pub broken: BTreeMap<EcoString, Diagnostic>,
    /// The day on which a watch spent its budget.
    spent: HashMap<i64, String>,
    removed: HashSet<i64>,
    pub is_stopping: bool,
}

impl Watches {
    pub fn get(&self, id: i64) -> Option<Arc<Watch>> {
        self.live.get(&id).cloned()
    }

    /// Whether its firings are to be taken up. Those of a file that has been broken since the server began wait.
    pub fn is_open(&self, id: i64, today: &str) -> bool {
        let is_live = self.live.contains_key(&id) && !self.has_spent(id, today);
        !self.is_stopping && (is_live || self.removed.contains(&id))
    }

    pub fn has_spent(&self, id: i64, today: &str) -> bool {
        self.spent.get(&id).is_some_and(|day| day == today)
    }

    /// Notes that a watch has spent its budget, and tells whether that is news.
    pub fn spend(&mut self, id: i64, today: String) -> bool {
        self.spent.insert(id, today.clone()) != Some(today)
    }
}

/// The size and time of each workflow.
pub(super) type Survey = BTreeMap<PathBuf, (u64, SystemTime)>;

fn survey(project: &Project) -> Survey {
    let stamp = |path: PathBuf| {
        let metadata = path.metadata().ok()?;
        Some((path, (metadata.len(), metadata.modified().ok()?)))
    };
    project.files_ending(&WORKFLOW_ENDINGS).into_iter().filter_map(stamp).collect()
}

/// What a watch is known by in the ledger.
#[derive(PartialEq)]
struct Identity {
    workflow: String,
    event: String,
    settings: String,
    filters: String,
}

/// Gives each watch its row, and lists the rows that it removed. Those of `broken` files are left alone.
///
/// A watch keeps its row, and so its queue, if only its filters or its file's name have changed.
fn enrol(db: &Connection, wanted: &[Identity], broken: &[String]) -> Changed<(Vec<i64>, Vec<i64>)> {
    let read = |row: &rusqlite::Row| {
        let identity =
            Identity { workflow: row.get(1)?, event: row.get(2)?, settings: row.get(3)?, filters: row.get(4)? };
        Ok((row.get::<_, i64>(0)?, identity))
    };
    let mut query = db.prepare("SELECT id, workflow, event, settings, filters FROM watches ORDER BY id")?;
    let mut rows = query.query_map([], read)?.collect::<Result<Vec<_>, _>>()?;
    rows.retain(|(_, row)| !broken.contains(&row.workflow));

    let mut ids = vec![None; wanted.len()];
    for (same_file, same_filters) in [(true, true), (true, false), (false, true)] {
        for (id, new) in ids.iter_mut().zip(wanted).filter(|(id, _)| id.is_none()) {
            let fits = |(_, old): &(i64, Identity)| {
                (&old.event, &old.settings) == (&new.event, &new.settings)
                    && (old.workflow == new.workflow, old.filters == new.filters) == (same_file, same_filters)
            };
            *id = rows.iter().position(fits).map(|index| rows.remove(index).0);
        }
    }
    let upsert = "INSERT INTO watches (id, workflow, event, settings, filters) VALUES (?1, ?2, ?3, ?4, ?5)
                  ON CONFLICT DO UPDATE SET workflow = ?2, filters = ?5 RETURNING id";
    let store = |(id, new): (Option<i64>, &Identity)| {
        db.query_row(upsert, params![id, new.workflow, new.event, new.settings, new.filters], |row| row.get(0))
    };
    let ids = ids.into_iter().zip(wanted).map(store).collect::<Result<_, _>>()?;
    for (id, Identity { workflow, event, .. }) in &rows {
        let events = db.execute("DELETE FROM firings WHERE watch = ? AND NOT begun", [id])?;
        if events > 0 {
            tracing::warn!(workflow, event, events, "a watch was removed with events still waiting for it");
        }
        for table in ["firings WHERE watch", "files WHERE watch", "watches WHERE id"] {
            db.execute(&format!("DELETE FROM {table} = ?"), [id])?;
        }
    }
    Ok((ids, rows.into_iter().map(|(id, _)| id).collect()))
}

impl Triggers {
    pub(super) async fn survey(&self) -> Survey {
        let runtime = self.runtime().clone();
        blocking(move || survey(runtime.project())).await
    }

    /// Loads the workflows again whenever one changes.
    pub(super) async fn follow_edits(self: Arc<Self>, mut loaded: Survey) {
        let (mut before, mut began) = (loaded.clone(), Instant::now());
        loop {
            pause_after(began).await;
            began = Instant::now();
            let found = self.survey().await;
            // A file that is being saved may be empty for a moment, which is no reason to remove its watches.
            if found != loaded && found == before {
                match self.load(&found).await {
                    Ok(()) => loaded.clone_from(&found),
                    Err(error) => tracing::error!(%error, "cannot reload the workflows"),
                }
                began = Instant::now();
            }
            before = found;
        }
    }

    /// Checks every workflow, since one may import another. One with an error stays as it was.
    pub(super) async fn load(self: &Arc<Self>, survey: &Survey) -> Result<(), Fault> {
        let (runtime, project) = (self.runtime(), self.runtime().project());
        let before = lock(&self.watches).live.clone();
        let known: HashSet<String> = self
            .ledger
            .read(|db| db.prepare("SELECT workflow FROM watches")?.query_map([], |row| row.get(0))?.collect())?;
        let (mut workflows, mut broken, mut held) = (Vec::new(), BTreeMap::new(), Vec::new());
        for path in survey.keys() {
            let file = EcoString::from(project.name_of(path));
            let is_tree_of_a_text = file.ends_with(".json") && survey.contains_key(&path.with_extension(""));
            let may_watch = || project.source(path).is_ok_and(|source| HANDLER.is_match(source.text()));
            if is_tree_of_a_text || !(known.contains(file.as_str()) || may_watch()) {
                continue;
            }
            let checked = runtime.load(path).await.and_then(|workflow| {
                workflow.diagnostics().iter().find(|found| found.is_error()).cloned().map_or(Ok(workflow), Err)
            });
            match (checked, before.values().find(|watch| watch.file == file)) {
                (Ok(workflow), _) => workflows.push((file, workflow)),
                (Err(error), old) => {
                    let what = if old.is_some() { "its last good version stays live" } else { "it is not live" };
                    tracing::warn!(workflow = %file, line = error.line(), error = error.message, "a workflow has an error: {what}");
                    match old {
                        Some(old) => workflows.push((file.clone(), old.workflow.clone())),
                        None => held.push(file.to_string()),
                    }
                    broken.insert(file, error);
                }
            }
        }
        let mut watches: Vec<_> = (workflows.iter())
            .flat_map(|(file, workflow)| {
                let watch = |handler| Watch { id: 0, file: file.clone(), workflow: workflow.clone(), handler };
                (0..workflow.summary().watches.len()).map(watch)
            })
            .collect();
        let wanted: Vec<_> = watches.iter().map(|watch| self.identity(watch)).collect();
        let (ids, removed) = self.ledger.sync(move |db| enrol(db, &wanted, &held)).await?;
        watches.iter_mut().zip(ids).for_each(|(watch, id)| watch.id = id);
        let live: BTreeMap<_, _> = watches.into_iter().map(|watch| (watch.id, Arc::new(watch))).collect();
        {
            let mut watches = lock(&self.watches);
            (watches.live, watches.broken) = (live.clone(), broken);
            watches.removed.extend(removed);
        }
        self.reloaded.store(true, Ordering::Release);
        for watch in live.values().filter(|watch| !before.contains_key(&watch.id)) {
            tracing::info!(workflow = %watch.file, line = watch.line(), event = %watch.declared().event, "watching");
            self.arm(watch).await;
        }
        self.news.notify_one();
        if runtime.is_remote() {
            runtime.set_timetable(live.values().filter_map(|watch| self.timed(watch)).collect()).await?;
        }
        Ok(())
    }

    /// The watch as a cluster keeps it, if it is a schedule of a project that has one.
    pub(super) fn timed(&self, watch: &Watch) -> Option<Timed> {
        let schedule = Timer::of(watch, &self.zone).filter(|_| self.runtime().is_remote())?.schedule;
        Some(Timed { workflow: watch.workflow.clone(), handler: watch.handler, schedule })
    }

    fn identity(&self, watch: &Watch) -> Identity {
        let promptscript_core::Watch { event, params, .. } = watch.declared();
        let offer = self.runtime().registry.event(event);
        let is_setting = |name: &str| {
            event == TIME || offer.is_some_and(|offer| offer.params.iter().any(|param| param.name == name))
        };
        let part = |settings: bool| {
            let counts = |name: &str| event != NEW_FILE || name != super::folder::EXISTING;
            let chosen = params.iter().filter(|(name, _)| counts(name) && is_setting(name) == settings);
            to_json(&Value::from(chosen.map(|(name, value)| (name.clone(), value.clone())).collect::<Object>()))
        };
        Identity { workflow: watch.file.to_string(), event: plain(event), settings: part(true), filters: part(false) }
    }

    /// Sets a new watch's timer, or has a first look at its folder.
    async fn arm(self: &Arc<Self>, watch: &Watch) {
        match watch.declared().event.as_str() {
            // The cluster keeps the schedules, so that they fire with no server up.
            TIME if self.runtime().is_remote() => {}
            TIME => self.set_timer(watch).await,
            NEW_FILE if self.runtime().registry.watches_folders() => self.watch_folder(watch).await,
            event => self.note(event, self.unreachable(event).as_ref()),
        }
    }
}
