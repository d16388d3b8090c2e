//! The command line: wiring and presentation only.

mod ask;
mod check;
mod completions;
mod context;
mod doc;
mod init;
mod like;
mod log;
mod lsp;
mod manager;
mod mcp;
mod modules;
mod outlet;
mod print;
mod questions;
mod run;
mod serve;
mod show;
mod signals;
mod test;
mod watch;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use promptscript::{Decision, Diagnostic};

use self::context::{Context, DECODE};

/// The exit status when something was wrong and nothing ran.
const INVALID: u8 = 2;

/// Workflows that mix exact steps with a model's judgement.
///
/// Exit status: 0 completed, 1 reported or failed, 2 invalid and nothing ran, 3 waiting for a person,
/// 130 cancelled.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

#[derive(Subcommand)]
enum Command {
    /// Plan a request, show what the plan will do, and run it
    Ask(ask::Ask),
    /// Check a workflow, then run it
    Run(run::Run),
    /// Find a workflow's mistakes, and list what it can do at most
    Check(check::Check),
    /// Try a `~=`: is a text an instance of a description?
    Like(like::Like),
    /// List the modules that a workflow can call
    Modules(modules::Modules),
    /// Start a project with a workflow and a test
    Init(init::Init),
    /// Lay out workflows in the standard way
    Fmt(check::Fmt),
    /// Show, import, edit or harden an Idyllic document
    Doc(doc::Doc),
    /// Run the project's tests, or save a run as one
    Test(test::Test),
    /// List runs, and what they wait for
    Runs(manager::Runs),
    /// Show each call and judgement of a run
    Show(show::Show),
    /// List the AI tasks that are under way
    Tasks,
    /// Stop a run, by its id or one of its tasks'
    Cancel(manager::OfRun),
    /// Carry on a run that was interrupted or waits
    Resume(manager::OfRun),
    /// Run a workflow again as it is now, repeating nothing that succeeded
    Rerun(manager::OfRun),
    /// Say yes to what a run waits for, and carry it on
    Approve(manager::Approve),
    /// Say no to what a run waits for, and carry it on
    Deny(manager::Deny),
    /// Answer a run's question, and carry it on
    Answer(manager::Reply),
    /// Keep the project running: its triggers, the HTTP API and the web app
    Serve(serve::Serve),
    /// Offer the project's workflows to an agent, as an MCP server
    Mcp(mcp::Mcp),
    /// Serve an editor, as a language server
    Lsp(lsp::Lsp),
    /// Carry out the runs that are handed to Temporal
    Worker(worker::Worker),
    /// Print a shell's completions
    Completions(completions::Completions),
    #[command(name = DECODE, hide = true)]
    Decode,
}

/// A command's exit status, or what kept it from starting.
type Exit = Result<u8, Diagnostic>;

async fn dispatch(command: Command, context: &Context) -> Exit {
    match command {
        Command::Ask(ask) => Ok(ask.execute(context).await),
        Command::Run(run) => Ok(run.execute(context).await),
        Command::Check(check) => check.execute(context).await,
        Command::Like(like) => like.execute(context).await,
        Command::Modules(modules) => modules.execute(context).await,
        Command::Init(init) => init.execute(context),
        Command::Fmt(fmt) => fmt.execute(context).await,
        Command::Doc(doc) => doc.execute(context).await,
        Command::Test(test) => test.execute(context).await,
        Command::Runs(runs) => runs.execute(context),
        Command::Show(show) => show.execute(context),
        Command::Tasks => manager::tasks(context),
        Command::Cancel(run) => run.cancel(context).await,
        Command::Resume(run) => {
            Ok(watch::watch(context, async |runtime, viewer| Ok(runtime.resume(&run.run, viewer).await)).await)
        }
        Command::Rerun(run) => {
            Ok(watch::watch(context, async |runtime, viewer| Ok(runtime.rerun(&run.run, None, viewer).await)).await)
        }
        Command::Approve(approve) => Ok(approve.execute(context).await),
        Command::Deny(deny) => Ok(deny.question.answer(context, Decision::Deny, None, deny.reason, false).await),
        Command::Answer(reply) => {
            Ok(reply.question.answer(context, Decision::Approve, Some(reply.value.into()), None, false).await)
        }
        Command::Serve(serve) => serve.execute(context).await,
        Command::Mcp(mcp) => mcp.execute(context).await,
        Command::Lsp(lsp) => lsp.execute(context).await,
        Command::Worker(worker) => worker.execute(context).await,
        Command::Completions(completions) => completions.execute(context).await,
        Command::Decode => unreachable!("it needs no executor"),
    }
}

pub fn main() -> ExitCode {
    let Cli { command, context } = Cli::parse();
    if matches!(command, Command::Decode) {
        return promptscript::serve_decoder();
    }
    // One run is quickest on one thread. What serves many gets a thread a core.
    let mut builder = match command {
        Command::Serve(_) | Command::Mcp(_) | Command::Worker(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let executor = builder.enable_all().build();
    let exit =
        executor.map_err(|error| Diagnostic::error("system", format!("cannot start: {error}"))).and_then(|executor| {
            let exit = executor.block_on(dispatch(command, &context));
            executor.block_on(promptscript::children_gone());
            // Work that a cancellation left on another thread is not waited for.
            executor.shutdown_background();
            exit
        });
    ExitCode::from(exit.unwrap_or_else(|error| {
        print::diagnostic(&error);
        INVALID
    }))
}
