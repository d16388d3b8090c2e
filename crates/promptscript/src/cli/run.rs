//! `run`.

use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;
use promptscript::core::units::show_size;
use promptscript::{
    Diagnostic, End, Fault, Inputs, Limits, Project, Runtime, Start, Trigger, Value, read_text, read_text_from,
};

use super::Context;
use super::watch::watch;

#[derive(clap::Args)]
pub struct Run {
    /// A .pscript, .idyllic or .idyllic.json file
    #[arg(value_name = "FILE")]
    workflow: PathBuf,
    /// The request, as $prompt
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// JSON for takeInJson(); - reads standard input
    #[arg(long, value_name = "JSON_FILE")]
    input: Option<PathBuf>,
    /// A parameter of a saved workflow
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = name_and_value)]
    params: Vec<(String, String)>,
    /// Fire the workflow's handlers once, for the event in this file
    #[arg(long, value_name = "JSON_FILE")]
    event: Option<PathBuf>,
    #[command(flatten)]
    given: Given,
}

/// What a run is given, whoever wrote its workflow.
#[derive(clap::Args)]
pub struct Given {
    /// A file, or a folder of files, for $file and $files
    #[arg(long = "file", short, value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Earlier messages, as $conversation: text, or JSON if the name ends in .json
    #[arg(long, value_name = "FILE")]
    conversation: Option<PathBuf>,
    /// Whose memory and history the run uses
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// The same id never starts a second run
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    request_id: Option<String>,
    /// Confirm a plan. It never answers an approval
    #[arg(long, short)]
    pub yes: bool,
}

fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.trim_start_matches('$').into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

/// Reads a file that the user named, or standard input for `-`, up to the size of the largest value.
pub fn read(project: &Project, path: &Path) -> Result<(String, String), Fault> {
    let most = project.limits.output_size as u64;
    let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
    let text = if path == "-" { read_text_from(std::io::stdin(), &name, most) } else { read_text(path, &name, most) };
    Ok((text?, name))
}

fn read_json(project: &Project, path: &Path) -> Result<Value, Fault> {
    let (text, name) = read(project, path)?;
    // A list takes up to twice its size while it grows.
    let (needed, most) = (Value::size_of_json(&text) as u64 * 2, project.limits.memory as u64);
    if needed > most {
        return Err(Limits::exceeded("memory", format!("{} for {name}", show_size(needed)), show_size(most)));
    }
    Value::parse_json(&text).map_err(|error| {
        Fault::new("invalid-json", format!("{name} is not valid JSON: {error}"))
            .hint("JSON has double quotes around keys and texts, and no comments, code fences, NaN or last commas")
    })
}

fn read_event(runtime: &Runtime, path: &Path) -> Result<Trigger, Fault> {
    let invalid = || {
        Fault::new("invalid-event", format!("{} is not an event", path.display()))
            .hint(r#"write {"event": "module.name", "chat": "1", "data": {…}} or {"event": "time"}"#)
    };
    let Value::Object(fields) = read_json(runtime.project(), path)? else { return Err(invalid()) };
    let event = fields.get("event").and_then(Value::as_str).ok_or_else(invalid)?.into();
    if fields.iter().any(|(key, _)| !["event", "chat", "data"].contains(&key.as_str())) {
        return Err(invalid());
    }
    let chat = fields.get("chat").filter(|chat| !chat.is_null()).map(Value::to_text);
    Ok(Trigger { event, chat, data: fields.get("data").cloned().unwrap_or_default(), ..Trigger::default() })
}

impl Given {
    /// The start of a run on a request. Whatever cannot be read is added to `faults`.
    pub fn start(&self, runtime: &Runtime, prompt: &str, faults: &mut Vec<Diagnostic>) -> Start {
        let mut files: Vec<_> =
            self.files.iter().filter_map(|path| keep(runtime.supply(path), faults)).flatten().collect();
        let mut seen = std::collections::HashSet::new();
        files.retain(|file| seen.insert(file.path.clone()));
        let conversation = self.conversation.as_deref().and_then(|path| {
            let is_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
            keep(
                if is_json {
                    read_json(runtime.project(), path)
                } else {
                    read(runtime.project(), path).map(|(text, _)| text.into())
                },
                faults,
            )
        });
        let inputs = Inputs {
            prompt: prompt.into(),
            conversation: conversation.unwrap_or_default(),
            files,
            ..Inputs::default()
        };
        Start {
            inputs,
            session: self.session.as_deref().map(Into::into),
            request_id: self.request_id.clone(),
            ..Start::default()
        }
    }
}

fn keep<T>(read: Result<T, Fault>, faults: &mut Vec<Diagnostic>) -> Option<T> {
    read.map_err(|fault| faults.push(fault.into())).ok()
}

impl Run {
    pub async fn execute(self, context: &Context) -> u8 {
        watch(&context.of_file(&self.workflow), async |runtime, viewer| {
            let workflow = runtime.load(&self.workflow).await?;
            let mut faults = Vec::new();
            let mut start = self.given.start(runtime, self.prompt.as_deref().unwrap_or_default(), &mut faults);
            if let Some(path) = self.input {
                // Standard input may never end, and Ctrl-C must still be heard.
                let project = runtime.project().clone();
                let reading = tokio::task::spawn_blocking(move || read_json(&project, &path));
                start.inputs.data = keep(
                    reading.await.unwrap_or_else(|error| Err(Fault::new("internal", error.to_string()))),
                    &mut faults,
                );
            }
            start.inputs.event = self.event.and_then(|path| keep(read_event(runtime, &path), &mut faults));
            start.inputs.params = self.params.into_iter().map(|(name, value)| (name, value.into())).collect();
            Ok(match faults.is_empty() {
                true => runtime.run(&workflow, start, viewer).await,
                false => End::refuse(workflow.diagnostics().iter().cloned().chain(faults), viewer),
            })
        })
        .await
    }
}
