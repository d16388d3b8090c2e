//! `like`.

use std::path::{Path, PathBuf};

use futures::{StreamExt, stream};
use promptscript::{Diagnostic, Fault, Json, Observer, RunEvent, Runtime, Source};
use serde::Deserialize;

use super::watch::Viewer;
use super::{Context, Exit, print};

/// How many rows are judged at once.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Like {
    /// What someone said
    #[arg(required_unless_present = "pairs", requires = "description", allow_hyphen_values = true)]
    text: Option<String>,
    /// What it may be an instance of, such as "book a table"
    description: Option<String>,
    /// Rows of {"text", "description"}, a line each. With "match" in them, the accuracy is reported
    #[arg(long, value_name = "FILE.jsonl", conflicts_with = "text")]
    pairs: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
struct Row {
    id: Option<Json>,
    text: String,
    description: String,
    #[serde(rename = "match")]
    label: Option<bool>,
    kind: Option<String>,
}

/// How many rows with each label there were, and how many were judged rightly.
#[derive(Default)]
struct Tally([(u32, u32); 2]);

impl Tally {
    fn add(&mut self, label: bool, verdict: bool) {
        let (rows, right) = &mut self.0[usize::from(label)];
        (*rows, *right) = (*rows + 1, *right + u32::from(label == verdict));
    }

    fn describe(&self) -> Vec<String> {
        let shares: Vec<_> = self
            .0
            .iter()
            .filter(|(rows, _)| *rows > 0)
            .map(|&(rows, right)| f64::from(right) / f64::from(rows))
            .collect();
        let [(false_rows, false_right), (true_rows, true_right)] = self.0;
        let balanced = shares.iter().sum::<f64>() / shares.len() as f64;
        vec![
            format!("balanced accuracy {balanced:.3}"),
            format!("{} of {} right", false_right + true_right, false_rows + true_rows),
        ]
    }
}

fn read_rows(runtime: &Runtime, path: &Path) -> Result<Vec<Row>, Diagnostic> {
    let (text, name) = super::run::read(runtime.project(), path)?;
    let source = Source::new(name, text);
    let row = |(number, line)| {
        serde_json::from_str(line).map_err(|error| {
            let cause = error.to_string();
            let fault = Fault::new(
                "invalid-json",
                format!("this row cannot be read: {}", cause.split(" at line ").next().unwrap_or_default()),
            );
            fault
                .hint(r#"each line is one object: {"text": "…", "description": "…"}"#)
                .at(source.place(source.line_span(number)))
        })
    };
    (1..).zip(source.text().lines()).filter(|(_, line)| !line.trim().is_empty()).map(row).collect()
}

impl Like {
    pub async fn execute(self, context: &Context) -> Exit {
        let runtime = context.runtime()?;
        let rows = match &self.pairs {
            Some(path) => read_rows(&runtime, path)?,
            None => vec![Row {
                text: self.text.unwrap_or_default(),
                description: self.description.unwrap_or_default(),
                ..Row::default()
            }],
        };
        let viewer = Viewer::new(&runtime, true);
        let judge = async |row: &Row| runtime.asker(&viewer).judge(&row.text, &row.description).await;
        let mut verdicts = stream::iter(&rows).map(judge).buffered(AT_ONCE);
        let (mut all, mut kinds) = (Tally::default(), std::collections::BTreeMap::<&str, Tally>::new());
        for row in &rows {
            let verdict = match verdicts.next().await {
                Some(Ok(verdict)) => verdict,
                failed => {
                    failed
                        .and_then(Result::err)
                        .into_iter()
                        .for_each(|fault| viewer.event(RunEvent::Diagnostic(fault.into())));
                    return Ok(1);
                }
            };
            let mut printed = serde_json::json!(verdict);
            printed
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.extend(row.id.clone().map(|id| ("id".into(), id))));
            print::json(&printed);
            if let Some(label) = row.label {
                all.add(label, verdict.matches);
                row.kind.iter().for_each(|kind| kinds.entry(kind).or_default().add(label, verdict.matches));
            }
        }
        if rows.iter().any(|row| row.label.is_some()) {
            let tallies = [("all", &all)].into_iter().chain(kinds.iter().map(|(kind, tally)| (*kind, tally)));
            let rows: Vec<_> =
                tallies.map(|(kind, tally)| [vec![print::plain(kind)], tally.describe()].concat()).collect();
            print::table(&rows).iter().for_each(print::err);
        }
        Ok(0)
    }
}
