//! Our side of `bench/judge.py` and `bench/generator.py`. Each mode prints JSON lines.

use std::error::Error;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use futures::future::try_join_all;
use promptscript_core::{Fault, File, Json, Model, ModelSettings, Prompt, Session};
use serde_json::json;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Notes when each piece of a reply arrives.
#[derive(Default)]
struct Stopwatch(Mutex<Vec<Instant>>);

impl Session for Stopwatch {
    fn delta(&self, _: &str) {
        self.0.lock().unwrap().push(Instant::now());
    }

    fn download(&self, _: &str, _: u64, _: u64) {}

    fn read(&self, _: &File) -> std::result::Result<Vec<u8>, Fault> {
        Err(Fault::new("no-files", "the benchmark has no files"))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (judge, session) =
        (promptscript_local::judge(&ModelSettings::default(), Path::new("."))?, Stopwatch::default());
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["judge", text, description, rounds, together] => {
            for _ in 0..rounds.parse()? {
                let started = Instant::now();
                try_join_all((0..together.parse()?).map(|_| judge.judge(text, description, &session))).await?;
                println!("{}", json!({ "seconds": started.elapsed().as_secs_f64() }));
            }
        }
        ["pairs", file] => {
            let rows =
                std::fs::read_to_string(file)?.lines().map(str::parse).collect::<serde_json::Result<Vec<Json>>>()?;
            let pairs = rows.iter().flat_map(|row| row["text"].as_str().zip(row["description"].as_str()));
            for verdict in
                try_join_all(pairs.map(|(text, description)| judge.judge(text, description, &session))).await?
            {
                println!("{}", json!(verdict));
            }
        }
        ["generator", model, tokens, ref prompts @ ..] => {
            let settings =
                ModelSettings { model: Some(model.into()), max_tokens: tokens.parse().ok(), ..<_>::default() };
            let model = promptscript_local::generator(&settings, Path::new("."))?;
            for prompt in prompts {
                println!("{}", generate(&*model, prompt).await?);
            }
        }
        _ => Err("usage: judge TEXT DESCRIPTION ROUNDS TOGETHER | pairs FILE | generator MODEL TOKENS PROMPT...")?,
    }
    Ok(())
}

async fn generate(model: &dyn Model, text: &str) -> Result<Json> {
    let (prompt, session) = (Prompt { stream: true, ..Prompt::new("main", "", text) }, Stopwatch::default());
    let started = Instant::now();
    let completion = model.complete(&prompt, &session).await?;
    let arrivals = session.0.into_inner()?;
    let (first, last) = arrivals.first().zip(arrivals.last()).ok_or("there was no reply")?;
    Ok(json!({
        "prompt_tokens": completion.input_tokens, "prompt_seconds": (*first - started).as_secs_f64(),
        "output_tokens": completion.output_tokens - 1, "output_seconds": (*last - *first).as_secs_f64(),
    }))
}
