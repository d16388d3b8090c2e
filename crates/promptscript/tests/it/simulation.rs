//! Generated programs, crashed at every record of their journals.
//!
//! Each program first runs unbroken. Whenever it sends or says something, the test notes how much of
//! the journal another process could see. So for each prefix of the journal it knows what the world
//! may hold if the process had died there, and resumes a copy cut to that prefix in such a world.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use promptscript::{
    Answer, Decision, EffectKind, End, Failure, Offer, Project, RunEvent, RunStatus, Runtime, Start, Type, Value,
    WaitKind,
};
use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::Connection;

/// `SIMULATED_PROGRAMS` raises it.
const PROGRAMS: u64 = 24;
const CHILD: &str = r#"workflow child() takes text gives text;
give $prompt + ".read" to look.mod as $seen;
parallel foreach $i in [1, 2] as $sent { give $prompt + "." + $i to send.mod as $r; yield $r.output; }
return $seen + join($sent, "");"#;

fn seeded(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

/// Writes programs whose outputs do not depend on the order in which outcomes arrive.
struct Author {
    random: TestRng,
    text: String,
    names: u32,
}

impl Author {
    /// Adds statements that note their results in `$log`. Every call's input starts with `path`, which is unique.
    fn block(&mut self, log: &str, path: &str, depth: u32) {
        for _ in 0..self.random.random_range(1..4) {
            self.names += 1;
            let (n, kind) = (self.names, self.random.random_range(0..if depth < 2 { 15 } else { 11 }));
            let here = format!("{path} + \"/{n}\"");
            let call = |module: &str, clauses: &str| {
                format!("give {here} to {module}.mod as $r{n} {clauses}; {log} += $r{n}.output ?? \"failed\";")
            };
            let line = match kind {
                0 => call("look", ""),
                1 | 2 => call("send", ""),
                3 => call("put", ""),
                4 => call("flaky", "retry 9 backoff 1ms"),
                5 => format!("give {here} to stuck.mod as $r{n} timeout 2ms; {log} += $r{n}.metadata.error_kind;"),
                6 => format!("within 2ms {{ give {here} to stuck.mod; }} else {{ {} }}", call("send", "")),
                7 => call("child", ""),
                8 => format!("feedback({here}); sleep(1ms);"),
                9 => call("approve", ""),
                10 => format!(
                    "try {{ transaction {{ give {here} to send.mod undo {{ give {here} + \".undo\" to send.mod; }} give {here} to broken.mod; }} }} catch {{ {log} += \"undone\"; }}"
                ),
                11 | 12 => {
                    let limit = self.random.random_range(1..4);
                    writeln!(
                        self.text,
                        "parallel foreach $i{n} in [1, 2, 3] limit {limit} as $all{n} {{ $log{n} = \"\";"
                    )
                    .unwrap();
                    self.block(&format!("$log{n}"), &format!("{here} + $i{n}"), depth + 1);
                    format!("yield $log{n}; }} {log} += join($all{n}, \"|\");")
                }
                _ => {
                    writeln!(self.text, "foreach $i{n} in [1, 2] {{").unwrap();
                    self.block(log, &format!("{here} + $i{n}"), depth + 1);
                    "}".into()
                }
            };
            writeln!(self.text, "{line}").unwrap();
        }
    }

    fn program(seed: u64) -> String {
        let mut author = Self { random: seeded(seed), text: "$log = \"\";\n".into(), names: 0 };
        for _ in 0..2 {
            author.block("$log", "\"\"", 0);
            author.text += "outputText($log);\n";
        }
        author.text
    }
}

/// What has been sent and said, each with the number of records that were committed at the time.
struct World {
    journal: PathBuf,
    sent: Mutex<Vec<(String, i64)>>,
    said: Mutex<Vec<(String, i64)>>,
    refused: Mutex<Vec<String>>,
    random: Mutex<TestRng>,
    /// Whether to look at the journal, which only the unbroken run needs.
    watched: bool,
}

impl World {
    fn note(&self, list: &Mutex<Vec<(String, i64)>>, what: String) {
        let count = || {
            Connection::open(&self.journal)
                .unwrap()
                .query_row("SELECT count(*) FROM records", [], |row| row.get(0))
                .unwrap()
        };
        list.lock().unwrap().push((what, if self.watched { count() } else { 0 }));
    }

    async fn call(self: Arc<Self>, module: &str, input: String) -> Result<Value, Failure> {
        if module == "flaky" && !self.refused.lock().unwrap().contains(&input) {
            self.refused.lock().unwrap().push(input);
            return Err(Failure::new("not yet").retryable());
        }
        if module == "send" || module == "flaky" {
            self.note(&self.sent, input.clone());
        }
        let turns = self.random.lock().unwrap().next_u32() % 6;
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
        match module {
            "stuck" => std::future::pending().await,
            "broken" => Err("it broke".into()),
            _ => Ok(format!("<{input}>").into()),
        }
    }

    fn counts(list: &Mutex<Vec<(String, i64)>>) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        list.lock().unwrap().iter().for_each(|(what, _)| *counts.entry(what.clone()).or_default() += 1);
        counts
    }
}

fn open(folder: &Path, program: &str, seed: u64, watched: bool) -> (Runtime, Arc<World>) {
    use EffectKind::*;
    std::fs::write(folder.join("main.pscript"), program).unwrap();
    std::fs::write(folder.join("child.pscript"), CHILD).unwrap();
    let (sent, said, refused) = Default::default();
    let world = Arc::new(World {
        journal: folder.join(".promptscript/journal.db"),
        sent,
        said,
        refused,
        random: seeded(seed).into(),
        watched,
    });
    let modules =
        [("look", Read), ("stuck", Read), ("broken", Read), ("put", Idempotent), ("send", Write), ("flaky", Write)];
    let builder =
        modules.into_iter().fold(Runtime::builder(Project::open(folder).unwrap()), |builder, (name, effect)| {
            let world = world.clone();
            builder.function(Offer::new(name, [Type::Text], Type::Text).effect(effect), move |input, _| {
                world.clone().call(name, input.to_string())
            })
        });
    (builder.build(), world)
}

/// Answers every question truthfully until the run ends.
async fn see_through(
    runtime: &Runtime,
    world: &World,
    mut end: End,
    observer: &(impl Fn(RunEvent) + Send + Sync),
) -> End {
    while end.status == RunStatus::Waiting {
        for wait in &end.waiting {
            let input = wait.question.split('"').nth(1).unwrap_or_default();
            let answer = match wait.kind {
                WaitKind::Unknown if World::counts(&world.sent).contains_key(input) => {
                    Answer { value: Some(format!("<{input}>").into()), ..Answer::new(Decision::Done, "test") }
                }
                _ => Answer::new(Decision::Approve, "test"),
            };
            runtime.answer(&wait.id, answer).unwrap();
        }
        end = runtime.resume(end.run.as_ref().unwrap(), observer).await;
    }
    end
}

fn listener(world: &World) -> impl Fn(RunEvent) + Send + Sync {
    move |event| {
        if let RunEvent::Feedback { text, .. } = event {
            world.note(&world.said, text.into());
        }
    }
}

/// Crashes one program at each of its records, and gives how many there were.
async fn simulate(seed: u64) -> i64 {
    let (program, folder) = (Author::program(seed), tempfile::tempdir().unwrap());
    let (runtime, world) = open(folder.path(), &program, seed, true);
    let workflow = runtime.load(folder.path().join("main.pscript")).await.unwrap();
    let started = runtime.run(&workflow, Start::default(), &listener(&world)).await;
    let unbroken = see_through(&runtime, &world, started, &listener(&world)).await;
    assert_eq!(unbroken.status, RunStatus::Completed, "{:?} in\n{program}", unbroken.error);
    assert!(World::counts(&world.sent).values().all(|count| *count == 1));

    let journal = Connection::open(&world.journal).unwrap();
    let records: i64 = journal.query_row("SELECT count(*) FROM records", [], |row| row.get(0)).unwrap();
    let mut random = seeded(seed);
    for kept in 1..=records {
        let copy = tempfile::tempdir().unwrap();
        let (runtime, later) = open(copy.path(), &program, random.next_u64(), false);
        std::fs::create_dir(copy.path().join(".promptscript")).unwrap();
        journal.execute("VACUUM INTO ?", [later.journal.to_str().unwrap()]).unwrap();
        let cut = format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; DELETE FROM records WHERE position & 0xffffffff >= {kept}; DELETE FROM waits;
             UPDATE runs SET status = 'running', ended = NULL, owner = 'gone', report = NULL"
        );
        Connection::open(&later.journal).unwrap().execute_batch(&cut).unwrap();
        // What went out at this very point may have gone out just before the crash, or not yet.
        for (before, after) in [(&world.sent, &later.sent), (&world.said, &later.said)] {
            let happened = before
                .lock()
                .unwrap()
                .iter()
                .filter(|(_, at)| *at < kept || (*at == kept && random.random()))
                .cloned()
                .collect();
            *after.lock().unwrap() = happened;
        }

        // A rerun rightly does again what was undone, so only other programs try it.
        let reruns = !program.contains("undo") && random.random_bool(0.3);
        let (id, observer) = (unbroken.run.as_ref().unwrap(), listener(&later));
        let taken_up =
            if reruns { runtime.rerun(id, None, &observer).await } else { runtime.resume(id, &observer).await };
        let end = see_through(&runtime, &later, taken_up, &observer).await;
        let context =
            format!("seed {seed}, {kept} of {records} records, rerun {reruns}: {:?} in\n{program}", end.error);
        assert_eq!((end.status, &end.outputs), (unbroken.status, &unbroken.outputs), "{context}");
        assert_eq!(World::counts(&later.sent), World::counts(&world.sent), "{context}");
        assert!(reruns || World::counts(&later.said).values().all(|count| *count == 1), "{context}");
    }
    records
}

#[tokio::test]
async fn a_crash_at_any_record_changes_no_output_and_repeats_no_write() {
    let programs = std::env::var("SIMULATED_PROGRAMS").map_or(PROGRAMS, |count| count.parse().unwrap());
    let mut crashes = 0;
    for seed in 0..programs {
        crashes += simulate(seed).await;
    }
    println!("{programs} programs, {crashes} crashes");
    assert!(crashes > 10 * programs as i64);
}
