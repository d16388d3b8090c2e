//! `doc`: an Idyllic document as its tree and as text, and changes to it.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use promptscript::core::Resolver;
use promptscript::{Diagnostic, Runtime, Severity, Source, read_text, read_text_from, write_whole};
use promptscript_idyllic::tree::Node;
use promptscript_idyllic::{Document, Edit, Edited, differs, is_tree};
use promptscript_planner::document::{Proposal, Proposer};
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
        let outcome = async { Files::read(&runtime, file, context.json)?.act(&self.action).await };
        Ok(outcome.await.unwrap_or_else(|errors| {
            errors.iter().for_each(print::diagnostic);
            if context.json {
                print::json(&json!({"status": "invalid", "diagnostics": errors}));
            }
            INVALID
        }))
    }
}

/// The two files of a document, of which at least one exists.
struct Files<'a> {
    runtime: &'a Runtime,
    named: &'a Path,
    json: bool,
    text: (PathBuf, Option<Source>),
    tree: (PathBuf, Option<Source>),
}

fn one(error: impl Into<Diagnostic>) -> Vec<Diagnostic> {
    vec![error.into()]
}

impl<'a> Files<'a> {
    fn read(runtime: &'a Runtime, named: &'a Path, json: bool) -> Outcome<Self> {
        let given = runtime.project().source(named).map_err(one)?;
        if !promptscript::is_document(given.name()) {
            let error = Diagnostic::error("not-a-document", format!("{} is not an Idyllic document", given.name()));
            return Err(one(error.hint("a document's name ends in .idyllic, and its tree's in .idyllic.json")));
        }
        let names_tree = is_tree(given.name());
        let other = if names_tree { named.with_extension("") } else { named.with_added_extension("json") };
        let beside = other.exists().then(|| runtime.project().source(&other)).transpose().map_err(one)?;
        // The shell empties the file that this command's output is about to fill.
        let (given, other) = ((named.to_owned(), Some(given)), (other, beside.filter(|it| !it.text().is_empty())));
        let (tree, text) = if names_tree { (given, other) } else { (other, given) };
        Ok(Self { runtime, named, json, text, tree })
    }

    async fn act(&self, action: &Action) -> Outcome<u8> {
        if matches!(action, Action::Import { .. }) {
            return self.import().await;
        }
        let document = self.document(matches!(action, Action::Edit { .. } | Action::Harden { .. })).await?;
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

    /// The program. A text that differs from its tree would be lost by a change, so that is then an error.
    async fn document(&self, to_change: bool) -> Outcome<Document> {
        let read = |resolver: &dyn Resolver| match (&self.tree.1, &self.text.1) {
            (Some(tree), Some(text)) => Ok((Document::read(tree, resolver)?, differs(tree, text, resolver))),
            (Some(only), None) | (None, Some(only)) => Ok((Document::read(only, resolver)?, None)),
            (None, None) => Err(Vec::new()),
        };
        let (mut document, difference) = self.runtime.with_resolver(read).await?;
        match (difference, &self.text.1) {
            (Some(error), _) if to_change => return Err(one(error)),
            (Some(error), _) => print::diagnostic(&Diagnostic { severity: Severity::Warning, ..error }),
            // Line numbers are those of the file that was named.
            (None, Some(text)) if to_change && self.tree.1.is_some() && self.named == self.text.0 => {
                document = self.runtime.with_resolver(|resolver| document.import(text, resolver)).await?;
            }
            _ => {}
        }
        Ok(document)
    }

    async fn import(&self) -> Outcome<u8> {
        let text = self.text.1.clone().map_or_else(|| self.runtime.project().source(&self.text.0), Ok).map_err(one)?;
        let old = self.tree.1.as_ref().map(Document::from_json).transpose().map_err(|error| one(*error))?;
        let import = |resolver: &dyn Resolver| {
            let checked = promptscript_idyllic::check(&text, resolver);
            match &old {
                _ if checked.program.is_none() => Err(checked.diagnostics),
                Some(old) => old.import(&text, resolver),
                None => Document::read(&text, resolver),
            }
        };
        let new = self.runtime.with_resolver(import).await?;
        self.write(&self.tree.0, &new.to_json())?;
        let before: HashSet<_> = old.iter().flat_map(Document::nodes).map(|node| &node.id).collect();
        let kept = new.nodes().filter(|node| before.contains(&node.id)).count();
        let (added, removed) = (new.nodes().count() - kept, before.len() - kept);
        let (file, revision) = (self.runtime.project().name_of(&self.tree.0), new.revision());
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
            let revision = self.save(old, &document).await?;
            ("applied", 0, ("revision", revision))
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

    /// Writes whichever of the two files exist, unless someone changed them meanwhile, and gives the new revision.
    async fn save(&self, old: &Document, document: &Document) -> Outcome<String> {
        let now = Self::read(self.runtime, self.named, self.json)?;
        let content =
            |files: &Self| [&files.tree.1, &files.text.1].map(|it| it.as_ref().map(|it| it.text().to_owned()));
        if content(&now) != content(self) {
            let error = Diagnostic::error("stale-edit", "the document changed while this edit was being made");
            return Err(one(error.hint("run the command again")));
        }
        if self.tree.1.is_some() {
            self.write(&self.tree.0, &document.to_json())?;
        }
        if let Some(typed) = &self.text.1 {
            let text = self.runtime.with_resolver(|resolver| old.text_after(document, typed, resolver)).await;
            self.write(&self.text.0, &text)?;
        }
        // A text with no tree numbers its nodes afresh, so its revision is that of what was written.
        Ok(Self::read(self.runtime, self.named, self.json)?.document(false).await?.revision().into())
    }

    /// Saves a proposal, so that what is accepted later is exactly what was shown.
    fn keep(&self, edit: &Edit, result: &Document) -> Outcome<String> {
        let root = self.runtime.project().root();
        let name = format!(".promptscript/proposals/{}.json", result.revision());
        // If the folder cannot be made, writing in it says why.
        let _ = root.join(&name).parent().map(std::fs::create_dir_all);
        self.write(&root.join(&name), &format!("{:#}\n", json!(edit)))?;
        Ok(print::path(root, &name))
    }

    fn write(&self, path: &Path, content: &str) -> Outcome<()> {
        write_whole(path, content.as_bytes()).map_err(|error| {
            one(Diagnostic::error(
                "unavailable-file",
                format!("cannot write {}: {error}", self.runtime.project().name_of(path)),
            ))
        })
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
