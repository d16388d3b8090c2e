//! `doc`: an Idyllic document as its tree and as text, and changes to it.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use promptscript::{Diagnostic, Runtime, Severity, read_text, read_text_from};
use promptscript_idyllic::tree::Node;
use promptscript_idyllic::{Document, Edit, Edited};
use promptscript_planner::document::{Files, Proposal, Proposer};
use serde_json::json;

use super::print::{self, BAD, DIM, GOOD, WARY, count, paint, plain};
use super::watch::Viewer;
use super::{Context, Exit, INVALID};

/// The exit status when a proposal waits for a person.
const WAITING: u8 = 3;
const LARGEST_EDIT: u64 = 16 << 20;

type Outcome<T> = Result<T, Vec<Diagnostic>>;

#[derive(clap::Args)]
pub struct Doc {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a document's tree, as JSON
    Tree { file: PathBuf },
    /// Print a document as text
    Text { file: PathBuf },
    /// Store NAME.idyllic as the tree NAME.idyllic.json, keeping the ids of unchanged and moved paragraphs
    Import { file: PathBuf },
    /// Change a document by operations, or have a model propose them
    Edit {
        file: PathBuf,
        /// What to change, in words
        #[arg(required_unless_present = "ops", conflicts_with = "ops")]
        instruction: Option<String>,
        /// Apply {"base", "operations"} from a file, or from standard input with -
        #[arg(long, value_name = "JSON_FILE")]
        ops: Option<PathBuf>,
        /// Let the model change only this paragraph or block: its id, or a line that it starts on
        #[arg(long, value_name = "ID|LINE", conflicts_with = "ops")]
        at: Option<String>,
        /// Accept the proposal without asking
        #[arg(long)]
        yes: bool,
    },
    /// Have a model propose a structured call for a paragraph, from its past runs
    Harden {
        file: PathBuf,
        /// The paragraph: its id, or one of its lines
        #[arg(value_name = "ID|LINE")]
        at: String,
        /// Accept the proposal without asking
        #[arg(long)]
        yes: bool,
    },
}

impl Doc {
    pub async fn execute(self, context: &Context) -> Exit {
        let (Action::Tree { file }
        | Action::Text { file }
        | Action::Import { file }
        | Action::Edit { file, .. }
        | Action::Harden { file, .. }) = &self.action;
        let runtime = context.of_file(file).runtime()?;
        let outcome = async {
            Named { runtime: &runtime, named: file, json: context.json, files: Files::read(&runtime, file)? }
                .act(&self.action)
                .await
        };
        Ok(outcome.await.unwrap_or_else(|errors| {
            errors.iter().for_each(print::diagnostic);
            if context.json {
                print::json(&json!({"status": "invalid", "diagnostics": errors}));
            }
            INVALID
        }))
    }
}

/// A document that the command line names.
struct Named<'a> {
    runtime: &'a Runtime,
    named: &'a Path,
    json: bool,
    files: Files<'a>,
}

fn one(error: impl Into<Diagnostic>) -> Vec<Diagnostic> {
    vec![error.into()]
}

impl Named<'_> {
    async fn act(&self, action: &Action) -> Outcome<u8> {
        if matches!(action, Action::Import { .. }) {
            return self.import().await;
        }
        let document = if matches!(action, Action::Edit { .. } | Action::Harden { .. }) {
            self.files.to_change().await?
        } else {
            let (document, difference) = self.files.program().await?;
            difference
                .into_iter()
                .for_each(|error| print::diagnostic(&Diagnostic { severity: Severity::Warning, ..error }));
            document
        };
        let viewer = Viewer::new(self.runtime, false);
        let asker = self.runtime.asker(&viewer);
        let proposer = Proposer { runtime: self.runtime, ask: &asker, document: &document };
        let (proposal, accepted) = match action {
            Action::Edit { ops: Some(path), .. } => {
                let edit = read_edit(path)?;
                let edited = self.runtime.with_resolver(|resolver| document.edit(&edit, resolver)).await?;
                (Proposal { edit, edited }, true)
            }
            Action::Edit { instruction, at, yes, .. } => {
                let target = at.as_ref().map(|at| locate(&document, at)).transpose()?;
                (proposer.edit(instruction.as_deref().unwrap_or_default(), target).await?, *yes)
            }
            Action::Harden { at, yes, .. } => (proposer.harden(locate(&document, at)?).await?, *yes),
            Action::Tree { .. } | Action::Text { .. } | Action::Import { .. } => {
                let view = if matches!(action, Action::Tree { .. }) { document.to_json() } else { document.text() };
                print::data(&view);
                return Ok(0);
            }
        };
        self.offer(&document, proposal, accepted).await
    }

    async fn import(&self) -> Outcome<u8> {
        let (old, new) = self.files.import().await?;
        let before: HashSet<_> = old.iter().flat_map(Document::nodes).map(|node| &node.id).collect();
        let kept = new.nodes().filter(|node| before.contains(&node.id)).count();
        let (added, removed) = (new.nodes().count() - kept, before.len() - kept);
        let (file, revision) = (self.files.tree_name(), new.revision());
        if self.json {
            print::json(
                &json!({"status": "applied", "file": file, "revision": revision, "kept": kept, "added": added, "removed": removed}),
            );
        } else {
            print::out(plain(format_args!(
                "{file} is at revision {revision}: {} kept, {added} added, {removed} removed",
                count(kept, "node")
            )));
        }
        Ok(0)
    }

    /// Shows a change, and makes it if it is accepted.
    async fn offer(&self, old: &Document, Proposal { edit, edited }: Proposal, accepted: bool) -> Outcome<u8> {
        let Edited { document, gained, diagnostics } = edited;
        let (before, after) = (old.text(), document.text());
        let diff =
            similar::TextDiff::from_lines(&before, &after).unified_diff().missing_newline_hint(false).to_string();
        diagnostics.iter().for_each(print::diagnostic);
        if !self.json {
            for line in diff.lines() {
                print::out(paint(
                    if line.starts_with('+') {
                        GOOD
                    } else if line.starts_with('-') {
                        BAD
                    } else {
                        DIM
                    },
                    line,
                ));
            }
            gained.iter().for_each(|power| print::out(paint(WARY, format_args!("New: the document can {power}"))));
        }
        let can_ask = !self.json && std::io::stdin().is_terminal();
        let (status, exit, detail) = if accepted || (can_ask && confirmed()) {
            let saved = self.files.save(old, &document).await?;
            ("applied", 0, ("revision", saved.revision().into()))
        } else if can_ask {
            print::err("Nothing was changed.");
            return Ok(1);
        } else {
            ("proposed", WAITING, ("ops", self.keep(&edit, &document)?))
        };
        let (key, value) = detail;
        if self.json {
            print::json(&json!({"status": status, key: value, "edit": edit, "diff": diff, "gained": gained}));
        } else if exit == 0 {
            print::err(plain(format_args!("{} is at revision {value}.", self.named.display())));
        } else {
            print::err(plain(format_args!(
                "Nothing was changed. To accept: promptscript doc edit {} --ops {value}",
                self.named.display()
            )));
        }
        Ok(exit)
    }

    /// Saves a proposal, so that what is accepted later is exactly what was shown.
    fn keep(&self, edit: &Edit, result: &Document) -> Outcome<String> {
        let root = self.runtime.project().root();
        let name = format!(".promptscript/proposals/{}.json", result.revision());
        // If the folder cannot be made, writing in it says why.
        let _ = root.join(&name).parent().map(std::fs::create_dir_all);
        self.files.write(&root.join(&name), &format!("{:#}\n", json!(edit)))?;
        Ok(print::path(root, &name))
    }
}

fn read_edit(path: &Path) -> Outcome<Edit> {
    let name = path.display().to_string();
    let json = if name == "-" {
        read_text_from(std::io::stdin(), "standard input", LARGEST_EDIT)
    } else {
        read_text(path, &name, LARGEST_EDIT)
    };
    serde_json::from_str(&json.map_err(one)?).map_err(|error| {
        let hint = r#"write {"base": "REVISION", "operations": [{"op": "replace", "id": "n2", "text": "…"}]}"#;
        one(Diagnostic::error("invalid-edit", format!("{name} is not an edit: {error}")).hint(hint))
    })
}

/// The node with an id, or the one on a line.
fn locate<'d>(document: &'d Document, at: &str) -> Outcome<&'d Node> {
    let lines = |node: &Node| document.source().line_of(node.span.start)..=document.source().line_of(node.span.end);
    let found = document.nodes().find(|node| node.id == at || at.parse().is_ok_and(|line| lines(node).contains(&line)));
    found.ok_or_else(|| {
        let error = Diagnostic::error("unknown-node", format!("no paragraph or block has the id or the line `{at}`"));
        one(error.hint("give the number of a line of the text, or an id from `promptscript doc tree`"))
    })
}

fn confirmed() -> bool {
    print::err("Accept this change? [y/N]");
    let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
