//! `test`.

use std::path::{Path, PathBuf};

use promptscript::testing::{self, TEST_ENDING};
use promptscript::{Diagnostic, Runtime, write_whole};

use super::print::{self, BAD, GOOD, paint, plain};
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Test {
    /// The test files, or folders of them [default: all of the project's .test.json files]
    files: Vec<PathBuf>,
    /// Save this run as a test, into the one file named [default: tests/WORKFLOW-RUN.test.json]
    #[arg(long, value_name = "RUN")]
    save: Option<String>,
}

impl Test {
    pub async fn execute(self, context: &Context) -> Exit {
        let runtime = context.runtime()?;
        if let Some(run) = &self.save {
            return save(&runtime, run, self.files.first());
        }
        let all = || runtime.project().files_ending(&[TEST_ENDING]);
        let expand = |path: &PathBuf| match dunce::canonicalize(path).ok().filter(|folder| folder.is_dir()) {
            Some(folder) => all().into_iter().filter(|file| file.starts_with(&folder)).collect(),
            None => vec![path.clone()],
        };
        let files = if self.files.is_empty() { all() } else { self.files.iter().flat_map(expand).collect() };
        if files.is_empty() {
            return Err(Diagnostic::error("no-tests", format!("there is no {TEST_ENDING} file"))
                .hint("`promptscript test --save last` makes one of the last run"));
        }
        let mut failed = 0;
        for path in &files {
            let (name, error) = (runtime.project().name_of(path), play(&runtime, path).await.err());
            failed += usize::from(error.is_some());
            if context.json {
                print::json(&serde_json::json!({"test": name, "passed": error.is_none(), "error": error}));
            } else {
                print::out(format_args!(
                    "{} {}",
                    if error.is_none() { paint(GOOD, "ok    ") } else { paint(BAD, "FAILED") },
                    plain(name)
                ));
                error.iter().for_each(print::diagnostic);
            }
        }
        if !context.json {
            print::out(format_args!("{} passed, {failed} failed", files.len() - failed));
        }
        Ok(u8::from(failed > 0))
    }
}

async fn play(runtime: &Runtime, path: &Path) -> Result<(), Diagnostic> {
    let test = testing::Test::parse(&promptscript::read_text(path, &path.display().to_string(), u64::MAX)?)?;
    test.play(&runtime.load(runtime.project().root().join(&test.workflow)).await?)
}

fn save(runtime: &Runtime, run: &str, path: Option<&PathBuf>) -> Exit {
    let (id, test) = runtime.test_of(run)?;
    let stem = test.workflow.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default();
    let path =
        path.cloned().unwrap_or_else(|| runtime.project().root().join(format!("tests/{stem}-{id}{TEST_ENDING}")));
    let name = runtime.project().name_of(&path);
    if !name.ends_with(TEST_ENDING) {
        return Err(Diagnostic::error(
            "invalid-test",
            format!("the name of a test must end in {TEST_ENDING}, and {name} does not"),
        ));
    }
    let written = path
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| write_whole(&path, test.to_text().as_bytes()));
    written.map_err(|error| Diagnostic::error("unavailable-file", format!("cannot write {name}: {error}")))?;
    print::out(plain(print::path(runtime.project().root(), &runtime.project().name_of(&path))));
    Ok(0)
}
