//! `completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Context, Exit, print};

#[derive(clap::Args)]
#[command(after_help = "To have them in every shell:
  bash        promptscript completions bash > ~/.local/share/bash-completion/completions/promptscript
  zsh         promptscript completions zsh > \"${fpath[1]}/_promptscript\"
  fish        promptscript completions fish > ~/.config/fish/completions/promptscript.fish
  powershell  promptscript completions powershell >> $PROFILE")]
pub struct Completions {
    /// The shell that will read them
    shell: Shell,
}

impl Completions {
    pub async fn execute(self, _: &Context) -> Exit {
        // The generator would offer hidden commands too, and panics if its reader has gone.
        let all = Cli::command();
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut command = clap::Command::new("promptscript")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "promptscript", &mut script);
        print::out(String::from_utf8_lossy(&script).trim_end());
        Ok(0)
    }
}
