//! `check` and `fmt`.

use std::path::PathBuf;

use promptscript::core::Severity;
use promptscript::{
    Abilities, Ability, Diagnostic, EffectKind, Inputs, Runtime, Source, WORKFLOW_ENDINGS, Watching, write_whole,
};

use super::print::{self, BAD, DIM, GOOD, WARY, count, paint, plain};
use super::{Context, Exit, INVALID};

#[derive(clap::Args)]
pub struct Check {
    /// The workflows [default: all of the project's]
    files: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Fmt {
    /// The workflows [default: all of the project's]
    files: Vec<PathBuf>,
    /// Change nothing, and exit with 1 if anything would change
    #[arg(long)]
    check: bool,
}

fn or_all(files: Vec<PathBuf>, runtime: &Runtime) -> Result<Vec<PathBuf>, Diagnostic> {
    let files = if files.is_empty() { runtime.project().files_ending(&WORKFLOW_ENDINGS) } else { files };
    if files.is_empty() {
        return Err(
            Diagnostic::error("unavailable-file", "this project has no workflow").hint("`promptscript init` makes one")
        );
    }
    Ok(files)
}

impl Check {
    pub async fn execute(self, context: &Context) -> Exit {
        let mut exit = 0;
        for (context, files) in context.of_files(self.files) {
            exit = exit.max(Self::in_project(&context, files).await?);
        }
        Ok(exit)
    }

    async fn in_project(context: &Context, files: Vec<PathBuf>) -> Exit {
        let runtime = context.runtime().inspect_err(|error| {
            if context.json {
                print::json(&serde_json::json!({"file": promptscript::PROJECT_FILE, "valid": false, "diagnostics": [error], "can": null}));
            }
        })?;
        let mut exit = 0;
        for path in or_all(files, &runtime)? {
            let name = runtime.project().name_of(&path);
            let (diagnostics, abilities) = match runtime.load(&path).await {
                Ok(workflow) => (
                    [workflow.diagnostics(), &runtime.missing_files(&workflow, &Inputs::default())].concat(),
                    Some(workflow.abilities()),
                ),
                Err(error) => (vec![error], None),
            };
            let of = |severity| diagnostics.iter().filter(|found| found.severity == severity).count();
            let (errors, warnings) = (of(Severity::Error), of(Severity::Warning));
            let abilities = abilities.filter(|_| errors == 0);
            exit = if errors > 0 { INVALID } else { exit };
            if context.json {
                print::json(
                    &serde_json::json!({"file": name, "valid": errors == 0, "diagnostics": diagnostics, "can": abilities}),
                );
                continue;
            }
            diagnostics.iter().for_each(print::diagnostic);
            let verdict = if errors > 0 { paint(BAD, count(errors, "error")) } else { paint(GOOD, "ok") };
            let warned =
                if warnings > 0 { format!(", {}", paint(WARY, count(warnings, "warning"))) } else { String::new() };
            print::out(format_args!("{}: {verdict}{warned}", plain(name)));
            abilities.iter().flat_map(describe).for_each(print::out);
            for watch in abilities.iter().flat_map(|abilities| &abilities.watches) {
                print::out(plain(describe_watch(watch, &runtime.project().zone())));
            }
        }
        Ok(exit)
    }
}

/// What a workflow can do at most, as lines.
pub fn describe(abilities: &Abilities) -> Vec<String> {
    let row = |verb: &str, ability: &Ability| {
        let times = match ability.most {
            Some(1) => "once at most".into(),
            Some(most) => format!("{most} times at most"),
            None => "as often as the limits allow".into(),
        };
        let effect = match ability.effect {
            EffectKind::Read => paint(DIM, "read"),
            other => paint(WARY, other),
        };
        let notes = ability
            .ai
            .then(|| "ai".to_owned())
            .into_iter()
            .chain(ability.destinations.iter().map(|name| format!("destination `{name}`")));
        vec![
            plain(format_args!("  {verb} {}", ability.name)),
            times,
            effect,
            paint(DIM, notes.collect::<Vec<_>>().join(", ")),
        ]
    };
    let groups = [("calls", &abilities.calls), ("asks ", &abilities.models), ("uses ", &abilities.objects)];
    let emits = abilities.emits.iter().map(|event| vec![plain(format_args!("  emits {event}"))]);
    let rows = groups.iter().flat_map(|(verb, group)| group.iter().map(|ability| row(verb, ability)));
    let rows: Vec<_> = rows.chain(emits).collect();
    if rows.is_empty() { vec![paint(DIM, "  calls no module and asks no model")] } else { print::table(&rows) }
}

fn describe_watch(watch: &Watching, zone: &str) -> String {
    let Some((schedule, next)) = watch.firings(zone) else { return format!("  watches {}", watch.event) };
    let next: Vec<_> = next.iter().map(|time| time.strftime("%a %d %b %H:%M").to_string()).collect();
    let zone = if schedule.zone().is_some() { String::new() } else { format!(" {zone}") };
    format!("  is due {schedule}{zone}: next {}", next.join(", "))
}

impl Fmt {
    pub async fn execute(self, context: &Context) -> Exit {
        let mut exit = 0;
        for (context, files) in context.of_files(self.files) {
            exit = exit.max(Self::in_project(&context, files, self.check).await?);
        }
        Ok(exit)
    }

    async fn in_project(context: &Context, files: Vec<PathBuf>, only_checks: bool) -> Exit {
        let runtime = context.runtime()?;
        let mut exit = 0;
        for path in or_all(files, &runtime)? {
            let formatted = async {
                let source = runtime.project().source(&path).map_err(|fault| vec![fault.into()])?;
                let text = format(&runtime, &source).await?;
                if text != source.text() && !only_checks {
                    let unwritable = |error| {
                        vec![Diagnostic::error("unavailable-file", format!("cannot write {}: {error}", source.name()))]
                    };
                    write_whole(&path, text.as_bytes()).map_err(unwritable)?;
                }
                Ok::<_, Vec<Diagnostic>>(text != source.text())
            };
            match formatted.await {
                Ok(false) => {}
                Ok(true) => {
                    exit = exit.max(u8::from(only_checks));
                    let verb = if only_checks { "would change" } else { "formatted" };
                    print::out(plain(format_args!("{verb} {}", runtime.project().name_of(&path))));
                }
                Err(errors) => {
                    errors.iter().for_each(print::diagnostic);
                    exit = INVALID;
                }
            }
        }
        Ok(exit)
    }
}

async fn format(runtime: &Runtime, source: &Source) -> Result<String, Vec<Diagnostic>> {
    match promptscript::is_document(source.name()) {
        true => runtime.with_resolver(|resolver| promptscript_idyllic::format(source, resolver)).await,
        false => promptscript_script::format(source),
    }
}
