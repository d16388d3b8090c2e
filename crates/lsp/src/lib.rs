//! The language server: the protocol around `promptscript-ide`.
//!
//! One thread answers everything in order. Each answer takes milliseconds and waits for nothing, so there is nothing
//! to cancel, and texts are checked whenever no message is waiting.

mod convert;
mod projects;
mod requests;
mod server;

use std::path::{Path, PathBuf};

use lsp_server::Connection;
use promptscript_core::Diagnostic;
use promptscript_runtime::Runtime;
use serde_json::json;

use self::projects::Projects;
use self::server::Server;

/// Why the server stopped early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the editor broke the protocol: {0}")]
    Protocol(#[from] lsp_server::ProtocolError),
    #[error("cannot talk to the editor: {0}")]
    Connection(#[from] std::io::Error),
}

/// Serves an editor on standard input and output, and says whether it asked for a shutdown before it left.
///
/// `open` makes the runtime of a project folder. With a `project`, every file counts as that one's.
pub fn serve(project: Option<PathBuf>, open: &dyn Fn(&Path) -> Result<Runtime, Diagnostic>) -> Result<bool, Error> {
    let (connection, threads) = Connection::stdio();
    let (id, editor) = connection.initialize_start()?;
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": 2, "save": true},
        "completionProvider": {"triggerCharacters": ["$", "@", "#", ".", "(", "\""]},
        "hoverProvider": true,
        "definitionProvider": true,
        "documentSymbolProvider": true,
        "documentFormattingProvider": true,
        "codeActionProvider": {"codeActionKinds": ["quickfix"]},
    });
    let about = json!({"name": "promptscript", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities, "serverInfo": about}))?;

    let folders = editor["workspaceFolders"].as_array().into_iter().flatten().map(|folder| &folder["uri"]);
    let folders = folders.chain([&editor["rootUri"]]).filter_map(|uri| convert::path(uri.as_str()?));
    let server = Server::new(connection, Projects::new(project, folders.collect(), open));
    if editor["capabilities"]["workspace"]["didChangeWatchedFiles"]["dynamicRegistration"] == true {
        server.watch_files();
    }
    let was_asked = server.run();
    threads.join()?;
    Ok(was_asked)
}
