//! `lsp`.

use promptscript::Diagnostic;

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Lsp {
    /// Changes nothing: some editors always pass it
    #[arg(long, hide = true)]
    stdio: bool,
}

impl Lsp {
    pub async fn execute(self, context: &Context) -> Exit {
        let open = |root: &std::path::Path| Context { project: Some(root.into()), ..context.clone() }.runtime();
        let served = promptscript_lsp::serve(context.project.clone(), &open);
        served.map(|was_asked| u8::from(!was_asked)).map_err(|error| Diagnostic::error("protocol", error.to_string()))
    }
}
