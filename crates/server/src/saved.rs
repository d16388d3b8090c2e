//! The project's workflows, by name or by path.

use std::path::{Component, Path};

use promptscript_core::{Diagnostic, EcoString, Fault, excerpt, nearest};
use promptscript_runtime::{Endpoint, Project, Runtime, WORKFLOW_ENDINGS, Workflow, is_document, is_workflow};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Saved {
    pub path: String,
    /// The name under which it is a module, if it is one.
    pub name: Option<EcoString>,
    pub language: &'static str,
}

/// Every workflow, sorted by path. A document with a tree and a text is listed once, by its text.
pub(crate) fn list(project: &Project) -> Vec<Saved> {
    let files = project.files_ending(&WORKFLOW_ENDINGS);
    let is_second = |file: &Path| file.extension() == Some("json".as_ref()) && file.with_extension("").is_file();
    let describe = |file: &Path| {
        let path = project.name_of(file);
        let header =
            || promptscript_script::declarations(&project.source(file).ok()?).header.map(|header| header.module);
        match is_document(&path) {
            true => Saved { name: declared(project, &path), path, language: "idyllic" },
            false => Saved { name: declared(project, &path).or_else(header), path, language: "script" },
        }
    };
    files.iter().filter(|file| !is_second(file)).map(|file| describe(file)).collect()
}

/// The name that a `[workflows]` table gives a file.
fn declared(project: &Project, path: &str) -> Option<EcoString> {
    let is_it = |file: &str| file.trim_start_matches("./").trim_end_matches(".json") == path.trim_end_matches(".json");
    let module =
        project.modules.iter().find(|module| matches!(&module.route.endpoint, Endpoint::File(file) if is_it(file)));
    module.map(|module| module.manifest.name.clone())
}

/// Reads and checks the workflow with this path, this name or, failing those, this file name less its ending.
pub(crate) async fn load(runtime: &Runtime, name: &str) -> Result<Workflow, Diagnostic> {
    let project = runtime.project();
    if is_workflow(name) && is_inside(project, name) {
        return runtime.load(project.root().join(name)).await;
    }
    // Most are named as their files are, and then the project need not be searched.
    let usual = format!("{name}.pscript");
    if is_inside(project, &usual)
        && let Ok(workflow) = runtime.load(project.root().join(usual)).await
        && workflow.summary().header.as_ref().is_some_and(|header| header.module == name)
    {
        return Ok(workflow);
    }
    let all = list(project);
    let has_stem = |saved: &&Saved| WORKFLOW_ENDINGS.iter().any(|ending| saved.path.strip_suffix(ending) == Some(name));
    let mut found: Vec<_> = all.iter().filter(|saved| saved.name.as_deref() == Some(name)).collect();
    if found.is_empty() {
        found.extend(all.iter().filter(has_stem));
    }
    let fault = match found[..] {
        [one] => return runtime.load(project.root().join(&one.path)).await,
        [] => {
            let known = all.iter().flat_map(|saved| saved.name.as_deref().into_iter().chain([saved.path.as_str()]));
            let hint = nearest(name, known).map(|close| format!("did you mean `{close}`?"));
            Fault::new("unknown-workflow", format!("the project has no workflow `{}`", excerpt(name, 80)))
                .hint(hint.unwrap_or_else(|| "GET /workflows lists those that it has".into()))
        }
        _ => {
            let paths: Vec<_> = found.iter().map(|saved| saved.path.as_str()).collect();
            Fault::new("duplicate-name", format!("`{name}` could be {}", paths.join(" or "))).hint("give its path")
        }
    };
    Err(fault.into())
}

/// Whether a path names a file of the project, with no hidden folder or link on the way.
fn is_inside(project: &Project, path: &str) -> bool {
    let is_plain = |part| matches!(part, Component::Normal(name) if !name.as_encoded_bytes().starts_with(b"."));
    let full = project.root().join(path);
    Path::new(path).components().all(is_plain)
        && dunce::canonicalize(&full).is_ok_and(|real| real == full && real.is_file())
}
