//! A runtime for workflows that mix exact steps with a model's judgement.
//!
//! ```
//! use promptscript::{EffectKind, Offer, Project, RunEvent, RunStatus, Source, Start, Type};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let shout = Offer::new("shout", [Type::Text], Type::Text).effect(EffectKind::Read);
//! let runtime = promptscript::builder(Project::open(&folder)?)?
//!     .function(shout, async |input, _params| Ok(input.to_text().to_uppercase().into()))
//!     .build();
//!
//! let script = r#"feedback("Working."); give $prompt to shout.mod as $loud; outputText($loud);"#;
//! let workflow = runtime.check(&Source::new("main.pscript", script)).await;
//! let end = runtime.run(&workflow, Start::prompt("hello"), &|event: RunEvent| println!("{event:?}")).await;
//!
//! assert_eq!(end.status, RunStatus::Completed);
//! assert_eq!(end.outputs[0].value.as_str(), Some("HELLO"));
//! # Ok(())
//! # }
//! ```
//!
//! To start from a request in words, and not from a script, see [`Planner`].

/// Every shared type, for those who write a model, a judge or a larger module.
pub use promptscript_core as core;
pub use promptscript_core::{
    Ask, BoxFuture, CallResult, Diagnostic, EcoString, EffectKind, Failure, Fault, File, Host, Inputs, Invocation,
    Json, Limits, Manifest, Module, Object, Offer, Output, Param, Severity, Source, Trigger, Type, Value, Verdict,
};
use promptscript_core::{FAST, MAIN, ModelSettings};
pub use promptscript_documents::{Decoder, serve_decoder};
pub use promptscript_planner::{Guess, Method, NoPlan, Plan, Planner};
pub use promptscript_runtime::*;
#[cfg(feature = "temporal")]
pub use promptscript_temporal::Worker;

/// A runtime's builder, with the standard modules and the project's models.
///
/// Documents are decoded on a thread of this process. See [`builder_with`] for a child process.
pub fn builder(project: Project) -> Result<Builder, Fault> {
    builder_with(project, &Decoder::default())
}

/// As [`builder`], saying where documents are decoded.
pub fn builder_with(project: Project, decoder: &Decoder) -> Result<Builder, Fault> {
    let modules = promptscript_modules::standard(&project.settings, decoder)?;
    let (root, mut models) = (project.root().to_owned(), project.models.clone());
    let mut builder = modules.into_iter().fold(Runtime::builder(project), Builder::module);
    #[cfg(feature = "temporal")]
    {
        builder = builder.cluster(promptscript_temporal::connect);
    }

    let embedded = ModelSettings { provider: Some("local".into()), ..ModelSettings::default() };
    let main = models.remove(MAIN).unwrap_or(embedded);
    let mut main_generator = None;
    for (name, settings) in [(MAIN.into(), main)].into_iter().chain(models) {
        let in_role =
            |fault: Fault| Fault { message: format!("in [models.{name}] of {PROJECT_FILE}: {fault}"), ..fault };
        let role = if settings.provider.as_deref() == Some("local") {
            // A `fast` role that only tunes the judge must not load a second generator.
            let shared = main_generator.clone().filter(|_| name == FAST && settings.model.is_none());
            let model = shared.map_or_else(|| promptscript_local::generator(&settings, &root), Ok).map_err(in_role)?;
            main_generator = main_generator.or((name == MAIN).then(|| model.clone()));
            Role {
                model,
                judge: Some(promptscript_local::judge(&settings, &root).map_err(in_role)?),
                settings,
                embedded: true,
            }
        } else {
            builder =
                promptscript_providers::key_env(&settings).iter().fold(builder, |builder, key| builder.secret(key));
            Role {
                model: promptscript_providers::remote(&settings).map_err(in_role)?,
                judge: None,
                settings,
                embedded: false,
            }
        };
        builder = builder.role(&name, role);
    }
    Ok(builder)
}

/// Runs the manual's example as a test. The file is a link, which packaging replaces with its content.
#[cfg(doctest)]
#[doc = include_str!("manual.md")]
struct Manual;
