//! Plans many requests with no key in one process, for `bench/planner_fit.py`.
//!
//! `readings PROJECT VERDICTS` reads lines of `{"request", "files"}`, and prints each one's `readings`, and its `plan`
//! or `error`. The judge's verdicts are kept in the file `VERDICTS`, so that a second pass takes seconds.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::{Arc, Mutex};

use promptscript_core::{BoxFuture, Fault, Judge, MAIN, ModelSettings, Session, Verdict};
use promptscript_planner::Planner;
use promptscript_runtime::{Builder, Project, Role, RunEvent, Runtime, Start};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Row {
    request: String,
    files: Vec<String>,
}

struct Remembering {
    judge: Arc<dyn Judge>,
    verdicts: Mutex<BTreeMap<String, Verdict>>,
}

impl Judge for Remembering {
    fn prepare<'a>(&'a self, session: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>> {
        self.judge.prepare(session)
    }

    fn judge<'a>(
        &'a self,
        text: &'a str,
        description: &'a str,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Verdict, Fault>> {
        Box::pin(async move {
            let (key, verdicts) = (format!("{text}\n{description}"), || self.verdicts.lock().expect("no panic"));
            if let Some(known) = verdicts().get(&key) {
                return Ok(known.clone());
            }
            let verdict = self.judge.judge(text, description, session).await?;
            verdicts().insert(key, verdict.clone());
            Ok(verdict)
        })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, root, cache] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: readings PROJECT VERDICTS".into());
    };
    let (project, settings) = (Project::open(root)?, ModelSettings::default());
    let verdicts = std::fs::read(cache).map_or(Ok(BTreeMap::new()), |kept| serde_json::from_slice(&kept))?.into();
    let judge = Arc::new(Remembering { judge: promptscript_local::judge(&settings, project.root())?, verdicts });
    let model = promptscript_local::generator(&settings, project.root())?;
    let modules = promptscript_modules::standard(&project.settings, &Default::default())?;
    let builder = modules.into_iter().fold(Runtime::builder(project), Builder::module);
    let runtime = builder.role(MAIN, Role { model, judge: Some(judge.clone()), settings, embedded: true }).build();
    let planner = Planner::new(&runtime, &|_: RunEvent| {});

    for line in std::io::stdin().lines() {
        let row: Row = serde_json::from_str(&line?)?;
        let mut start = Start::prompt(&row.request);
        for name in row.files {
            start.inputs.files.extend(runtime.supply(runtime.project().root().join(name))?);
        }
        let readings = planner.readings(start.clone()).await?;
        let planned = planner.plan(start).await.map_err(|why| why.end(planner.observer).error);
        println!("{}", json!({"readings": readings, "plan": planned.as_ref().ok(), "error": planned.as_ref().err()}));
    }
    Ok(std::fs::write(cache, serde_json::to_vec(&judge.verdicts)?)?)
}
