//! The open texts, and the loop that keeps them and their diagnostics current.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::Duration;

use gen_lsp_types::{
    DidChangeTextDocumentNotification, DidChangeTextDocumentParams, DidCloseTextDocumentNotification,
    DidOpenTextDocumentNotification, LanguageKind, Notification, PublishDiagnosticsNotification,
    PublishDiagnosticsParams, TextDocumentItem, Uri,
};
use lsp_server::{Connection, ErrorCode, Message, Request, Response};
use promptscript_core::Source;
use promptscript_ide::{Draft, Problem};
use promptscript_runtime::{PROJECT_FILE, is_document};
use serde_json::json;

use crate::convert::{self, Text};
use crate::projects::Projects;
use crate::requests;

/// How long typing must pause before the texts that may depend on the typed one are checked too.
const PAUSE: Duration = Duration::from_millis(250);

/// A text that the editor has open.
struct Open {
    /// `None` if it has never been saved.
    path: Option<PathBuf>,
    is_document: bool,
    version: i32,
    text: String,
}

/// One editor's session.
pub struct Server<'a> {
    connection: Connection,
    projects: Projects<'a>,
    open: HashMap<Uri, Open>,
    /// The texts to check as soon as no message is waiting.
    changed: VecDeque<Uri>,
    /// The texts to check once typing pauses.
    affected: Vec<Uri>,
}

impl<'a> Server<'a> {
    pub fn new(connection: Connection, projects: Projects<'a>) -> Self {
        Self { connection, projects, open: HashMap::new(), changed: VecDeque::new(), affected: Vec::new() }
    }

    /// Asks the editor to tell of changes that other programs make.
    pub fn watch_files(&self) {
        let patterns =
            ["**/*.{pscript,idyllic,idyllic.json}", &format!("**/{PROJECT_FILE}"), "**/.promptscript/servers/*"];
        let options = json!({"watchers": patterns.map(|pattern| json!({"globPattern": pattern}))});
        let watch = json!({"id": "files", "method": "workspace/didChangeWatchedFiles", "registerOptions": options});
        self.send(Request::new(0.into(), "client/registerCapability".into(), json!({"registrations": [watch]})));
    }

    /// Serves until the editor leaves, and says whether it asked for a shutdown first.
    pub fn run(mut self) -> bool {
        let mut is_shut = false;
        while let Some(message) = self.next_message() {
            match message {
                Message::Request(request) if is_shut => {
                    self.send(Response::new_err(
                        request.id,
                        ErrorCode::InvalidRequest as i32,
                        "it has shut down".into(),
                    ));
                }
                Message::Request(request) if request.method == "shutdown" => {
                    is_shut = true;
                    self.send(Response::new_ok(request.id, ()));
                }
                Message::Request(request) => {
                    let id = request.id.clone();
                    let response_result = survive(|| requests::answer(&mut self, request)).unwrap_or_else(|| {
                        Err(requests::refusal(ErrorCode::InternalError, "this is a bug in promptscript"))
                    });
                    self.send(Response { id, response_result });
                }
                Message::Notification(note) if note.method == "exit" => break,
                Message::Notification(note) => self.hear(&note),
                Message::Response(_) => {}
            }
        }
        is_shut
    }

    /// Waits for a message, and checks texts meanwhile. A burst of keystrokes so costs one check.
    fn next_message(&mut self) -> Option<Message> {
        loop {
            let patience = match (self.changed.is_empty(), self.affected.is_empty()) {
                (true, true) => return self.connection.receiver.recv().ok(),
                (true, false) => PAUSE,
                (false, _) => Duration::ZERO,
            };
            match self.connection.receiver.recv_timeout(patience) {
                Ok(message) => return Some(message),
                Err(error) if error.is_disconnected() => return None,
                Err(_) => match self.changed.pop_front() {
                    Some(uri) => _ = survive(|| self.check(uri)),
                    None => self.changed.extend(self.affected.drain(..)),
                },
            }
        }
    }

    fn hear(&mut self, note: &lsp_server::Notification) {
        if let Some(params) = read::<DidOpenTextDocumentNotification>(note) {
            self.opened(params.text_document);
        } else if let Some(params) = read::<DidChangeTextDocumentNotification>(note) {
            self.edited(params);
        } else if let Some(params) = read::<DidCloseTextDocumentNotification>(note) {
            let uri = params.text_document.uri;
            if self.open.remove(&uri).is_some() {
                self.publish(PublishDiagnosticsParams { uri, version: None, diagnostics: Vec::new() });
            }
            self.touch(None);
        } else if matches!(note.method.as_str(), "textDocument/didSave" | "workspace/didChangeWatchedFiles") {
            self.touch(None);
        }
    }

    fn opened(&mut self, TextDocumentItem { uri, language_id, version, text }: TextDocumentItem) {
        // The places of a stored tree's mistakes are in its text view, not in its JSON.
        if [".json", ".toml"].iter().any(|ending| uri.as_ref().ends_with(ending)) {
            return;
        }
        let is_document = is_document(uri.as_ref()) || language_id == LanguageKind::new("idyllic");
        self.open.insert(uri.clone(), Open { path: convert::path(uri.as_ref()), is_document, version, text });
        self.touch(Some(uri));
    }

    fn edited(&mut self, DidChangeTextDocumentParams { text_document, content_changes }: DidChangeTextDocumentParams) {
        let uri = text_document.text_document_identifier.uri;
        let Some(open) = self.open.get_mut(&uri) else { return };
        convert::apply(&mut open.text, content_changes);
        open.version = text_document.version;
        self.touch(Some(uri));
    }

    /// Notes that a text has changed or, given none, that something else in a project may have.
    fn touch(&mut self, uri: Option<Uri>) {
        if let Some(uri) = uri.as_ref() {
            self.changed.retain(|other| other != uri);
            self.changed.push_front(uri.clone());
        }
        self.affected = self.open.keys().filter(|other| Some(*other) != uri.as_ref()).cloned().collect();
    }

    /// Asks something of an open text, if it has a project.
    pub fn with_draft<T>(&mut self, uri: &Uri, ask: impl FnOnce(&Draft, &Text) -> T) -> Option<T> {
        let open = self.open.get(uri)?;
        let root = self.projects.root_of(open.path.as_deref());
        let runtime = self.projects.get(&root).runtime?;
        let source = |open: &Open| {
            let name = open.path.as_ref().map_or("untitled".into(), |path| runtime.project().name_of(path));
            let ending = if open.is_document && !is_document(&name) { ".idyllic" } else { "" };
            Source::new(name + ending, &open.text)
        };
        let is_beside = |other: &&Open| other.path.is_some() && self.projects.root_of(other.path.as_deref()) == root;
        let own = source(open);
        let draft = Draft::new(&runtime, &own).beside(self.open.values().filter(is_beside).map(source));
        Some(ask(&draft, &Text::new(uri, &own, &root)))
    }

    /// Publishes a text's diagnostics, with what is wrong with its project file at their head.
    fn check(&mut self, uri: Uri) {
        let Some(open) = self.open.get(&uri) else { return };
        let (version, root) = (Some(open.version), self.projects.root_of(open.path.as_deref()));
        let nothing = Source::new("", "");
        let of_project = self.projects.get(&root).error.map(|error| Problem::new(error, &nothing));
        let mut diagnostics: Vec<_> =
            of_project.iter().map(|it| Text::new(&uri, &nothing, &root).diagnostic(it)).collect();
        let own =
            |draft: &Draft, text: &Text| diagnostics.extend(draft.problems().iter().map(|it| text.diagnostic(it)));
        self.with_draft(&uri, own);
        self.publish(PublishDiagnosticsParams { uri, version, diagnostics });
    }

    fn publish(&self, params: PublishDiagnosticsParams) {
        self.send(lsp_server::Notification::new(PublishDiagnosticsNotification::METHOD.to_string(), params));
    }

    /// If the editor has gone, the next message will not come either, and that ends the loop.
    fn send(&self, message: impl Into<Message>) {
        _ = self.connection.sender.send(message.into());
    }
}

/// The parameters of a notification, if it is of this kind. One that is malformed has no one to be refused to.
fn read<N: Notification>(note: &lsp_server::Notification) -> Option<N::Params> {
    (note.method == N::METHOD.as_str()).then(|| serde_json::from_value(note.params.clone()).ok())?
}

/// Keeps a bug in one answer from ending the session. The panic's message goes to the editor's log.
fn survive<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}
