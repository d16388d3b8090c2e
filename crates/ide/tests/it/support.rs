//! A project with one of everything, and texts with a cursor in them.

use std::path::PathBuf;

use promptscript_core::Source;
use promptscript_ide::Draft;
use promptscript_runtime::{Project, Runtime};

/// Marks the cursor in a text.
const CURSOR: char = '‸';

const SETTINGS: &str = r#"
workspace = ["./inbox"]

[objects.sales]
file = "sales.csv"
description = "Sales by month"

[objects.History]
kind = "log"

[directives]
warmly = "Use a warm tone."

[modules.translate]
command = ["touch", "ran"]
description = "Translate a text"
input = "text"
output = "text"
effect = "read"
params.target = { type = "text", required = true, description = "The language", aliases = ["language"] }
params.tone = { type = "text", choices = ["formal", "plain"] }

[modules.desk]
command = ["touch", "ran"]
functions.search = { input = "text", output = "json", effect = "read" }
functions.reply = { input = "text", output = "text", params.ticket = { type = "number", required = true } }
events.new_ticket = { description = "A ticket came in" }

[modules.tools]
mcp = ["touch", "ran"]
"#;

const LIBRARY: &str = "/// Says it loudly.
function shout($text) { return upper($text); }
type Bill {
    total: number, /// With tax
    lines: [Line],
}
type Line { item: text }
";

const SAVED: &str =
    "/// Greets someone.\nworkflow greet(style: text = \"warm\") takes text gives text;\nreturn $prompt;\n";

pub struct Desk {
    folder: tempfile::TempDir,
    pub runtime: Runtime,
}

impl Desk {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("lib")).unwrap();
        let files = [
            ("promptscript.toml", SETTINGS),
            ("sales.csv", "a\n1\n"),
            ("lib/text.pscript", LIBRARY),
            ("greet.pscript", SAVED),
            ("tool.pscript", "workflow my-tool takes text gives json;"),
        ];
        files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
        Self { runtime: Runtime::builder(Project::open(&folder).unwrap()).build(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Asks something of a text, given where its cursor is.
    pub fn ask<T>(&self, name: &str, marked: &str, ask: impl FnOnce(&Draft, &str, usize) -> T) -> T {
        let source = Source::new(name, marked.replace(CURSOR, ""));
        ask(&Draft::new(&self.runtime, &source), source.text(), marked.find(CURSOR).unwrap_or_default())
    }

    /// The code of each problem of a text.
    pub fn codes(&self, name: &str, text: &str) -> Vec<String> {
        self.ask(name, text, |draft, _, _| draft.problems().iter().map(|it| it.code.to_string()).collect())
    }
}

pub const SCRIPT: &str = "main.pscript";
pub const DOCUMENT: &str = "main.idyllic";
