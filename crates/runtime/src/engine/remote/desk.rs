//! A coordinator's only contact with the world: it leaves what it wants here, and finds the replies.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::oneshot;
use promptscript_core::{EcoString, Fault, File, LIMIT};

use super::slate::Slate;
use super::wire::{Batch, Errand, Report, Shelved};
use crate::lock;
use crate::report::{End, Observer, RunEvent};
use crate::wait::Wait;

/// How often a machine may use up its fuel in one turn. After that it must let the turn end, or a long
/// loop could be neither cancelled nor told from a dead worker.
const STINT: u32 = 400;
/// A sleep this long needs no timer.
const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub(in crate::engine) struct Desk {
    pub(super) slate: Slate,
    pub(super) home: EcoString,
    /// The hash of the pinned program.
    pub(super) program: EcoString,
    pub(super) state: Mutex<State>,
}

pub(super) enum Want {
    Timer(Duration),
    Errand(Box<Errand>),
}

#[derive(Default)]
pub(super) struct State {
    /// The time of this turn, in milliseconds since 1970.
    pub now: i64,
    /// Whether the history is running out of room.
    pub is_full: bool,
    pub yields: u32,
    numbered: u32,
    /// What has yet to be handed out.
    pub wanted: BTreeMap<u32, Want>,
    awaited: HashMap<u32, oneshot::Sender<Report>>,
    /// What was handed out and is no longer wanted.
    pub withdrawn: Vec<u32>,
    /// The run's files, by path.
    pub files: BTreeMap<EcoString, Shelved>,
    pub batch: Batch,
    pub waiting: Vec<Wait>,
    /// How the run stands, while it can only wait for a person.
    pub rest: Option<End>,
}

/// Withdraws a want that is dropped before its reply.
struct Claim<'a>(&'a Desk, u32);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let (state, number) = (&mut *lock(&self.0.state), self.1);
        if state.awaited.remove(&number).is_some() && state.wanted.remove(&number).is_none() {
            state.withdrawn.push(number);
        }
    }
}

impl Desk {
    pub(super) fn new(home: EcoString, program: EcoString, files: impl Iterator<Item = Shelved>) -> Self {
        let files = files.map(|shelved| (shelved.file.path.clone(), shelved)).collect();
        Self { slate: Slate::default(), home, program, state: Mutex::new(State { files, ..State::default() }) }
    }

    pub fn now(&self) -> i64 {
        lock(&self.state).now
    }

    pub fn is_full(&self) -> bool {
        lock(&self.state).is_full
    }

    /// The error of a run that has filled its history.
    pub fn overflow() -> Fault {
        Fault::new(LIMIT, "the run has made more calls and sleeps than its history on the [engine] can hold")
            .hint("split the work over several runs")
    }

    /// Notes the open questions and, if the run can only wait for them, how it stands.
    pub fn note(&self, waiting: Vec<Wait>, rest: Option<End>) {
        let state = &mut *lock(&self.state);
        (state.waiting, state.rest) = (waiting, rest);
    }

    pub async fn sleep(&self, duration: Duration) {
        if duration >= FOREVER {
            return std::future::pending().await;
        }
        if !duration.is_zero() {
            self.ask_for(|_| Want::Timer(duration.max(Duration::from_millis(1)))).await;
        }
    }

    pub async fn give_way(&self) {
        let yields = {
            let yields = &mut lock(&self.state).yields;
            *yields += 1;
            *yields
        };
        if yields >= STINT {
            self.sleep(Duration::from_millis(1)).await;
        }
    }

    /// Has a worker carry out an errand.
    pub(super) async fn send(&self, errand: Errand) -> Report {
        self.ask_for(|number| Want::Errand(Box::new(Errand { number, ..errand }))).await
    }

    async fn ask_for(&self, want: impl FnOnce(u32) -> Want) -> Report {
        let (sender, reply) = oneshot::channel();
        let _claim = {
            let state = &mut *lock(&self.state);
            state.numbered += 1;
            state.wanted.insert(state.numbered, want(state.numbered));
            state.awaited.insert(state.numbered, sender);
            Claim(self, state.numbered)
        };
        reply.await.unwrap_or_default()
    }

    /// Takes the reply to a want. What an errand told and made counts even if it is no longer wanted.
    pub(super) fn reply(&self, number: u32, mut report: Report) {
        let state = &mut *lock(&self.state);
        state.batch.events.extend(report.events.drain(..).map(|(nth, told)| (Some((number, nth)), told)));
        state.files.extend(report.files.iter().map(|shelved| (shelved.file.path.clone(), shelved.clone())));
        state.batch.files.append(&mut report.files);
        if let Some(sender) = state.awaited.remove(&number) {
            let _ = sender.send(report);
        }
    }

    /// One of the run's own files. No disk is looked at, since a replay on another machine must find the same.
    pub fn file_at(&self, path: &str) -> Option<Arc<File>> {
        lock(&self.state).files.get(path).map(|shelved| shelved.file.clone())
    }

    /// The run's files that some JSON mentions: by path or, for a supplied one, by name.
    pub(super) fn files_in(&self, json: impl FnOnce() -> String) -> Vec<Shelved> {
        let files = &lock(&self.state).files;
        if files.is_empty() {
            return Vec::new();
        }
        let json = json();
        let escaped = |text: &str| crate::to_json(&text).trim_matches('"').to_owned();
        let stands_alone = |(at, _)| !json[..at].ends_with('/') || json[..at].ends_with("./");
        let is_mentioned = |Shelved { file, supplied, .. }: &&Shelved| {
            json.contains(&escaped(&file.path))
                || (*supplied && json.match_indices(&escaped(file.name())).any(stands_alone))
        };
        files.values().filter(is_mentioned).cloned().collect()
    }
}

/// Whoever follows a run tells its start and its end themselves.
impl Observer for Desk {
    fn event(&self, event: RunEvent) {
        if !matches!(event, RunEvent::End(_)) {
            lock(&self.state).batch.events.push((None, event.into()));
        }
    }

    fn stays(&self) -> bool {
        true
    }
}
