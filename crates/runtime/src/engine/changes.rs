//! Telling the files that someone has changed from those that runs changed themselves.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use promptscript_core::{EcoString, File, Json};

use crate::files::Gate;
use crate::journal::{Kind, Record};
use crate::recorded::Recorded;
use crate::{Project, to_json};

/// A longer text is not tried as a path.
const LONGEST_PATH: usize = 1024;
/// How many milliseconds a file system's clock may lag.
const LAG: i64 = 10;

/// The call that an effect's first record asks for.
fn call_of(record: &Record) -> Option<Json> {
    let request = record.request.as_deref().filter(|request| request.starts_with("{\"call\""))?;
    Some(serde_json::from_str::<Json>(request).ok()?["call"].take())
}

/// The parameters of the calls with which runs changed something, which may name a file.
pub(super) struct Written(String);

impl Written {
    pub fn by<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let intents = records.into_iter().filter(|record| record.kind == Kind::Intent);
        Self(intents.filter_map(call_of).map(|call| call["params"].to_string()).collect())
    }

    pub fn has(&self, file: &File) -> bool {
        self.0.contains(&to_json(&file.path))
    }
}

/// The files of the workspace that someone else has changed since a family of runs last read them, named as its
/// calls named them.
///
/// What the runs changed themselves does not count: reading that again could make them repeat the change.
pub(super) fn since_read(project: &Project, family: &[Recorded], written: &Written) -> Vec<EcoString> {
    let (mut read_at, mut writing) = (BTreeMap::<EcoString, i64>::new(), Vec::<Range<i64>>::new());
    for Recorded { entry, records, .. } in family {
        let mut under_way = HashMap::<&EcoString, i64>::new();
        for record in records {
            let at = entry.started + record.at;
            match (record.kind, call_of(record)) {
                (Kind::Intent, Some(_)) => drop(under_way.insert(&record.effect, at - LAG)),
                (Kind::Done, None) => writing.extend(under_way.remove(&record.effect).map(|from| from..at + 1)),
                // An outcome that a rerun took over was paid for with no call, and read nothing.
                (Kind::Done | Kind::Attempt, Some(call)) if record.calls > 0 => {
                    for argument in [&call["input"], &call["params"]] {
                        each_text(argument, &mut |text| read_at.extend([(EcoString::from(text), at - record.took)]));
                    }
                }
                _ => {}
            }
        }
        // Nobody knows when a write with no outcome ended, but none outlives the start of the next run.
        let next = family.iter().map(|run| run.entry.started).find(|started| *started > entry.started);
        writing.extend(under_way.into_values().map(|from| from..next.unwrap_or(i64::MAX)));
    }
    let gate = Gate::new(project, "", &[]);
    let changed_at = |name: &str| {
        let file = gate.find(name).ok().filter(|file| !written.has(file))?;
        Some(crate::system::changed_at(&gate.open(&file).ok()?.metadata().ok()?))
    };
    read_at.retain(|name, read| {
        changed_at(name).is_some_and(|at| at > *read && !writing.iter().any(|span| span.contains(&at)))
    });
    read_at.into_keys().collect()
}

/// Visits every text in a value that could be a path.
fn each_text(json: &Json, visit: &mut impl FnMut(&str)) {
    match json {
        Json::String(text) if text.len() <= LONGEST_PATH => visit(text),
        Json::Array(items) => items.iter().for_each(|item| each_text(item, visit)),
        Json::Object(fields) => fields.values().for_each(|field| each_text(field, visit)),
        _ => {}
    }
}
