//! The project folder and its `promptscript.toml`.

mod engine;
mod listing;
mod tables;
mod triggers;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use promptscript_core::{
    Diagnostic, EcoString, FAST, Fault, Json, Limits, MAIN, Manifest, ModelSettings, ObjectInfo, Source, decode,
    nearest, units,
};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

pub use self::engine::*;
pub use self::listing::{WORKFLOW_ENDINGS, is_workflow};
pub use self::tables::{Endpoint, McpServer};
use self::tables::{ModuleTable, ObjectTable};
pub use self::triggers::{Delivery, Signing, TriggerSettings};

/// The name of the project file.
pub const PROJECT_FILE: &str = "promptscript.toml";
/// The folder of a project that holds the runtime's state.
pub const STATE_FOLDER: &str = ".promptscript";
/// The largest program or project file that is read.
pub(crate) const LARGEST_SOURCE: u64 = 16 << 20;

/// A folder of workflows, with its settings.
#[derive(Clone, Debug)]
pub struct Project {
    root: PathBuf,
    /// The folders that workflows may touch.
    pub workspace: Vec<String>,
    pub limits: Limits,
    /// An IANA name. Unset, it is the system's.
    pub timezone: Option<EcoString>,
    /// How long finished runs stay in the journal.
    pub retention: Duration,
    pub models: BTreeMap<EcoString, ModelSettings>,
    pub modules: Vec<ProjectModule>,
    /// The tables under `[modules]` that only hold a standard module's settings.
    pub settings: serde_json::Map<String, Json>,
    pub objects: Vec<ObjectInfo>,
    pub directives: Vec<(EcoString, EcoString)>,
    pub engine: Option<EngineSettings>,
    pub triggers: TriggerSettings,
}

/// A module that the project file declares.
#[derive(Clone, Debug)]
pub struct ProjectModule {
    /// An MCP server's offers are added when it starts.
    pub manifest: Manifest,
    pub route: Route,
    /// The functions that are called in a way of their own.
    pub routes: Vec<(EcoString, Route)>,
    /// How each of its events arrives.
    pub deliveries: Vec<Delivery>,
}

/// How a project's module is called.
#[derive(Clone, Debug)]
pub struct Route {
    pub endpoint: Endpoint,
    /// The variables that its program is given.
    pub env: Vec<String>,
    /// The variable that holds its bearer token.
    pub key_env: Option<String>,
    /// For each call that states none.
    pub timeout: Option<Duration>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectFile {
    workspace: Vec<Spanned<String>>,
    timezone: Option<Spanned<EcoString>>,
    retention: Option<Spanned<String>>,
    limits: Limits,
    models: BTreeMap<EcoString, Spanned<ModelSettings>>,
    modules: serde::de::IgnoredAny,
    workflows: serde::de::IgnoredAny,
    objects: BTreeMap<EcoString, Spanned<ObjectTable>>,
    directives: BTreeMap<EcoString, EcoString>,
    engine: Option<EngineSettings>,
    triggers: TriggerSettings,
}

impl Project {
    /// The project of the nearest folder from `start` upward that has a project file, else of `start`.
    pub fn find(start: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let start = start.as_ref();
        let start = dunce::canonicalize(start).map_err(|error| unreadable(start.display(), &error))?;
        Self::open(start.ancestors().find(|folder| folder.join(PROJECT_FILE).exists()).unwrap_or(&start))
    }

    /// The folder of the project that a file is in, if a project file marks one.
    pub fn home_of(file: &Path) -> Option<PathBuf> {
        let file = dunce::canonicalize(file).ok()?;
        file.ancestors().skip(1).find(|folder| folder.join(PROJECT_FILE).exists()).map(Path::to_owned)
    }

    /// The project in exactly this folder, which need not have a project file.
    pub fn open(root: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let root = root.as_ref();
        let root = dunce::canonicalize(root).map_err(|error| unreadable(root.display(), &error))?;
        let path = root.join(PROJECT_FILE);
        let text = if path.exists() { read_text(&path, PROJECT_FILE, LARGEST_SOURCE)? } else { String::new() };
        Self::parse(root, &Source::new(PROJECT_FILE, text))
    }

    fn parse(root: PathBuf, source: &Source) -> Result<Self, Diagnostic> {
        let table = DeTable::parse(source.text()).map_err(|error| explain(source, &error))?;
        let whole = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        let file: ProjectFile = read(source, &whole)?;
        let wrong = |span, message: String| Diagnostic::error("invalid-project", message).at(source.place(span));

        if let Some(zone) = file.timezone.as_ref().filter(|zone| jiff::tz::TimeZone::get(zone.get_ref()).is_err()) {
            let message = format!("`{}` is not a time zone", zone.get_ref());
            return Err(wrong(zone.span(), message).hint("write an IANA name, such as \"Europe/London\""));
        }
        if let Some(zone) =
            file.timezone.as_ref().filter(|zone| ["EST", "MST"].contains(&&*zone.get_ref().to_uppercase()))
        {
            let message =
                format!("`{}` has no summer time, so it would be an hour out for half the year", zone.get_ref());
            return Err(wrong(zone.span(), message).hint("name a place, such as \"America/New_York\""));
        }
        if let Some(folder) = file.workspace.iter().find(|folder| folder.get_ref().split('/').next() == Some("~")) {
            let message = "`~` does not stand for the home folder here".into();
            return Err(wrong(folder.span(), message).hint("write the whole path, or one from the project folder"));
        }
        let retention = match &file.retention {
            None => Duration::from_secs(30 * 86_400),
            Some(text) if text.get_ref() == "forever" => Duration::MAX,
            Some(text) => units::parse_duration(text.get_ref()).map_err(|message| wrong(text.span(), message))?,
        };
        for (name, settings) in &file.models {
            // A slip here would quietly leave the role to the embedded model.
            let letters = |name: &str| name.to_lowercase().chars().collect::<BTreeSet<_>>();
            let is_slip_for = |role: &&str| {
                !file.models.contains_key(*role) && name.len() == role.len() && letters(name) == letters(role)
            };
            if let Some(role) = [MAIN, FAST].into_iter().find(is_slip_for) {
                let message = format!("nothing uses the model role `{name}`");
                return Err(wrong(settings.span(), message).hint(format!("did you mean `{role}`?")));
            }
            let named = [&settings.get_ref().fallback, &settings.get_ref().cascade].into_iter().flatten();
            if let Some(role) = named.into_iter().find(|r| !file.models.contains_key(*r) && *r != MAIN && *r != FAST) {
                let message = format!("there is no model role `{role}`");
                return Err(wrong(settings.span(), message).hint(format!("add a [models.{role}] table")));
            }
        }
        let objects = file.objects.into_iter().map(|(name, table)| {
            let place = source.place(table.span());
            table.into_inner().finish(name).map_err(|fault| fault.at(place))
        });
        let engine = file.engine.map(|engine| engine.with_queue(&root));
        let mut project = Self {
            root,
            workspace: file.workspace.into_iter().map(Spanned::into_inner).collect(),
            limits: file.limits,
            timezone: file.timezone.map(Spanned::into_inner),
            retention,
            models: file.models.into_iter().map(|(role, settings)| (role, settings.into_inner())).collect(),
            modules: Vec::new(),
            settings: serde_json::Map::new(),
            objects: objects.collect::<Result<_, _>>()?,
            directives: file.directives.into_iter().collect(),
            engine,
            triggers: file.triggers,
        };
        for section in ["modules", "workflows"] {
            let Some(tables) = whole.get_ref().get(section) else { continue };
            let not_a_table = || wrong(tables.span(), format!("write each entry as a table: [{section}.NAME]"));
            for (name, table) in tables.get_ref().as_table().ok_or_else(not_a_table)? {
                if section == "modules" && holds_settings(table.get_ref()) {
                    project.settings.insert(name.get_ref().to_string(), read(source, table)?);
                } else {
                    let module = read::<ModuleTable>(source, table)?.finish(name.get_ref());
                    project.modules.push(module.map_err(|fault| fault.at(source.place(name.span())))?);
                }
            }
        }
        Ok(project)
    }

    /// Adds the modules that a host declares, in the project file's form. Each replaces one of the same name.
    pub fn add_modules(&mut self, source: &Source) -> Result<(), Diagnostic> {
        self.modules.extend(Self::parse(self.root.clone(), source)?.modules);
        Ok(())
    }

    /// The project folder, as an absolute path with no links in it.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A folder under the state folder, made if it is missing. Only its owner can enter it.
    pub(crate) fn state(&self, folder: &str) -> io::Result<PathBuf> {
        let state = self.root.join(STATE_FOLDER);
        if !state.exists() {
            crate::system::create_private(&state)?;
            fs::write(state.join(".gitignore"), "*\n")?;
        }
        let path = state.join(folder);
        fs::create_dir_all(&path)?;
        Ok(path)
    }

    /// How a path is named: from the project folder if it is inside, else absolutely.
    pub fn name_of(&self, path: &Path) -> String {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let full = match (dunce::canonicalize(folder), path.file_name()) {
            (Ok(folder), Some(name)) => folder.join(name),
            _ => path.to_owned(),
        };
        crate::system::spelt(full.strip_prefix(&self.root).unwrap_or(&full))
    }

    /// Reads a program.
    pub fn source(&self, path: impl AsRef<Path>) -> Result<Source, Fault> {
        let name = self.name_of(path.as_ref());
        let text = read_text(path.as_ref(), &name, LARGEST_SOURCE)?;
        // With lines that end in a bare carriage return, a first comment or heading would swallow the rest.
        Ok(Source::new(name.as_str(), if text.contains('\n') { text } else { text.replace('\r', "\n") }))
    }

    /// The name of the time zone that runs use.
    pub fn zone(&self) -> EcoString {
        self.timezone.clone().unwrap_or_else(|| jiff::tz::TimeZone::system().iana_name().unwrap_or("UTC").into())
    }
}

/// Whether a table under `[modules]` declares no module of its own.
fn holds_settings(table: &DeValue) -> bool {
    let has = |keys: &[&str]| keys.iter().any(|key| table.get(*key).is_some());
    table.is_table() && !has(&["command", "mcp", "input", "output", "functions", "events", "effect", "description"])
}

fn read<T: DeserializeOwned>(source: &Source, value: &Spanned<DeValue>) -> Result<T, Diagnostic> {
    T::deserialize(ValueDeserializer::from(value.clone())).map_err(|error| explain(source, &error))
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into a suggestion.
fn explain(source: &Source, error: &toml::de::Error) -> Diagnostic {
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let noun = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find_map(|(start, noun)| error.message().starts_with(start).then_some(noun));
    let diagnostic = match noun.zip(quoted.next()) {
        Some((noun, unknown)) => {
            let known: Vec<&str> = quoted.filter(|name| *name != "name").collect();
            let hint = match nearest(unknown, &known) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("the {noun}s here are {}", known.join(", ")),
            };
            Diagnostic::error("invalid-project", format!("unknown {noun} `{unknown}`")).hint(hint)
        }
        None => {
            let hints = [
                ("expected a string", "put it in quotes, with its unit if it has one: \"30s\", \"64MiB\""),
                ("expected a sequence", "write a list, with each word in quotes of its own: [\"one\", \"two\"]"),
            ];
            let hint = hints.into_iter().find(|(ending, _)| error.message().ends_with(ending));
            Diagnostic {
                hint: hint.map(|(_, hint)| hint.into()),
                ..Diagnostic::error("invalid-project", error.message())
            }
        }
    };
    diagnostic.at(source.place(error.span().unwrap_or_default()))
}

/// Reads a text file that a user named, refusing one of more than `most` bytes.
pub fn read_text(path: &Path, name: &str, most: u64) -> Result<String, Fault> {
    read_text_from(fs::File::open(path).map_err(|error| unreadable(name, &error))?, name, most)
}

/// As [`read_text`], from a stream.
pub fn read_text_from(reader: impl io::Read, name: &str, most: u64) -> Result<String, Fault> {
    let mut bytes = Vec::new();
    io::Read::read_to_end(&mut reader.take(most.saturating_add(1)), &mut bytes).map_err(|e| unreadable(name, &e))?;
    if bytes.len() as u64 > most {
        return Err(Fault::new("too-large", format!("{name} is larger than {}", units::show_size(most))));
    }
    decode(&bytes).map_err(|cause| {
        Fault::new("invalid-encoding", format!("cannot read {name}: {cause}")).hint("save it as UTF-8")
    })
}

pub(crate) fn unreadable(name: impl std::fmt::Display, error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::NotFound => Fault::new("unavailable-file", format!("{name} does not exist")),
        _ => Fault::new("unavailable-file", format!("cannot read {name}: {error}")),
    }
}
