//! The README and the manual as a whole: their links, their settings, and the first example.

use std::fs;
use std::path::PathBuf;

use crate::embedded::had_model;
use crate::idyllic::fenced;
use crate::support::{Scratch, repository};

fn pages() -> Vec<(PathBuf, String)> {
    let folders =
        ["docs", "examples", "bench"].into_iter().flat_map(|folder| walkdir::WalkDir::new(repository().join(folder)));
    let paths = folders.map(|entry| entry.unwrap().into_path()).chain([repository().join("README.md")]);
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', ',', '.'], "")
    };
    for (path, page) in pages() {
        let prose: String = page.split('`').step_by(2).collect();
        for link in
            prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{}: {link}", path.display());
        }
    }
}

#[test]
fn the_settings_that_the_runtimes_pages_show_are_accepted() {
    for name in ["project.md", "writing-modules.md", "models.md", "planner.md"] {
        for settings in fenced(&fs::read_to_string(repository().join("docs").join(name)).unwrap(), "toml") {
            assert_eq!(Scratch::new(settings).run("outputText(1);", &[]).code, 0, "{settings}");
        }
    }
}

#[test]
fn the_readmes_workflows_pass_their_checks() {
    let readme = fs::read_to_string(repository().join("README.md")).unwrap();
    let project = crate::tools::project("objects = { sleep.kind = 'value', productivity.kind = 'value' }");
    for language in ["pscript", "idyllic"] {
        project.write(&format!("a.{language}"), fenced(&readme, language)[0]);
    }
    let checked = project.cli(&["check"]);
    assert_eq!((checked.code, checked.stderr.as_str()), (0, ""));
}

#[test]
fn the_equation_example_makes_its_document_with_no_key() {
    let project = Scratch::example("equation");
    let run = |request| project.cli(&["run", "main.pscript", "--json", "--prompt", request]);
    let made = run(r"Make a Word document with the equation $e^{i\pi}+1=0$");
    if had_model(&made) {
        let document = fs::read(project.path(made.outputs()[0].as_str().unwrap())).unwrap();
        assert!(document.starts_with(b"PK") && document.windows(11).any(|name| name == b"word/media/"));
        assert!(run("What is the capital of Peru?").error("reported").starts_with("I only make"));
    }
}
