//! `init`.

use std::io::Write;
use std::path::PathBuf;

use promptscript::{Diagnostic, PROJECT_FILE};

use super::print::{self, DIM, paint, plain};
use super::{Context, Exit};

const FILES: [(&str, &str); 3] = [
    (PROJECT_FILE, include_str!("template/project.toml")),
    ("main.pscript", include_str!("template/script.txt")),
    ("tests/main.test.json", include_str!("template/test.json")),
];

#[derive(clap::Args)]
pub struct Init {
    /// Where [default: this folder]
    folder: Option<PathBuf>,
}

impl Init {
    pub fn execute(self, context: &Context) -> Exit {
        let folder = self.folder.or(context.project.clone()).unwrap_or_default();
        // The test is only true of the template's own workflow.
        let has_workflow = folder.join(FILES[1].0).exists();
        for (name, content) in &FILES[..if has_workflow { 2 } else { 3 }] {
            let path = folder.join(name);
            let made =
                path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::File::create_new(&path));
            match made.and_then(|mut file| file.write_all(content.as_bytes())) {
                Ok(()) => print::out(plain(format_args!("made {}", path.display()))),
                Err(_) if path.is_file() => print::out(paint(DIM, format_args!("kept {}", path.display()))),
                Err(error) => {
                    return Err(Diagnostic::error(
                        "unavailable-file",
                        format!("cannot write {}: {error}", path.display()),
                    ));
                }
            }
        }
        let enter = if folder.as_os_str().is_empty() { String::new() } else { format!("  cd {}\n", folder.display()) };
        print::out(plain(format_args!(
            "\nTry it:\n{enter}  promptscript run main.pscript --prompt \"Buy oat milk\"\n  promptscript test"
        )));
        Ok(0)
    }
}
