//! Changing a document by its tree's operations.

use axum::Json;
use axum::extract::State;
use promptscript_core::{Diagnostic, EcoString, Fault, Severity, Source, excerpt};
use promptscript_idyllic::tree::{self, Id};
use promptscript_idyllic::{Document, Draft, Edit, Edited, Operation};
use promptscript_planner::document::{Files, Proposer};
use promptscript_runtime::{RunEvent, Runtime};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::place::Place;
use super::refused;
use crate::App;
use crate::error::{ApiError, Body};

/// The most operations in one edit. Each costs a walk of the tree.
const MOST_OPERATIONS: usize = 5_000;

/// A document's program, as docs/idyllic-reference.md describes it
#[derive(Serialize, ToSchema)]
pub(super) struct DocumentTree {
    #[schema(value_type = String)]
    revision: EcoString,
    #[schema(value_type = Object)]
    root: tree::Body,
}

impl DocumentTree {
    pub fn of(document: &Document) -> Self {
        Self { revision: document.revision(), root: document.root().clone() }
    }
}

/// Operations, and the revision that they were made against. A `prompt` whose words read as a call becomes one
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TreeEdit {
    base: String,
    #[schema(value_type = Vec<Object>, max_items = 5000)]
    operations: Vec<Operation>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DocumentChange {
    #[schema(example = "main.idyllic")]
    path: String,
    edit: TreeEdit,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChangeWish {
    #[schema(example = "main.idyllic")]
    path: String,
    /// The changes that are not saved yet
    edit: TreeEdit,
    /// What to change, in words
    instruction: Option<String>,
    /// In place of an instruction: make `node` a structured call
    #[serde(default)]
    harden: bool,
    /// The only paragraph or block that may change, by its id after `edit`
    node: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct NodeProblem {
    /// The id of the paragraph or block that it is in
    #[schema(value_type = Option<String>)]
    node: Option<Id>,
    #[schema(value_type = String)]
    severity: Severity,
    code: String,
    message: String,
    hint: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct SavedDocument {
    tree: DocumentTree,
    /// The line by which a run knows each paragraph and block, in the order of the document
    lines: Vec<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct DocumentDraft {
    tree: DocumentTree,
    problems: Vec<NodeProblem>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ProposedChange {
    /// The document that the model was shown
    before: DocumentTree,
    after: DocumentTree,
    /// What it could newly do
    gained: Vec<String>,
    problems: Vec<NodeProblem>,
}

/// Each diagnostic with its node. One about a workflow that the document calls has none.
fn by_node(document: &Document, diagnostics: &[Diagnostic]) -> Vec<NodeProblem> {
    let problem = |found: &Diagnostic| {
        let here = found.place.as_ref().filter(|place| place.source.text() == document.source().text());
        NodeProblem {
            node: here.and_then(|place| document.node_at(place.span.start)).map(|node| node.id.clone()),
            severity: found.severity,
            code: found.code.to_string(),
            message: found.message.clone(),
            hint: found.hint.as_ref().map(ToString::to_string),
        }
    };
    diagnostics.iter().map(problem).collect()
}

/// A document as it is saved, and as an edit leaves it.
async fn draft(runtime: &Runtime, files: &Files<'_>, edit: TreeEdit) -> Result<(Document, Draft), ApiError> {
    if edit.operations.len() > MOST_OPERATIONS {
        let fault = Fault::new("too-large", format!("an edit may have {MOST_OPERATIONS} operations"));
        return Err(fault.hint("save a part of it first").into());
    }
    let edit = Edit { base: edit.base.into(), operations: edit.operations };
    let saved = files.to_change().await.map_err(refused)?;
    let draft = runtime.with_resolver(|resolver| saved.draft(&edit, resolver)).await.map_err(refused)?;
    Ok((saved, draft))
}

fn storable(Draft { document, refusals }: Draft) -> Result<Document, ApiError> {
    if refusals.is_empty() { Ok(document) } else { Err(refusals.into()) }
}

/// Save a document's edit. It may have mistakes, but must read back from its text. 409 if `base` is not the revision
#[utoipa::path(patch, path = "/editor/file", tag = "editor", request_body = DocumentChange,
    responses((status = 200, description = "The tree as it is now stored", body = SavedDocument)),
)]
pub(super) async fn save_edit(
    State(app): State<App>,
    Body(DocumentChange { path, edit }): Body<DocumentChange>,
) -> Result<Json<SavedDocument>, ApiError> {
    let runtime = app.runtime();
    let place = Place::existing(runtime.project(), &path)?;
    let (files, is_empty) = (Files::read(runtime, &place.path)?, edit.operations.is_empty());
    let (old, new) = draft(runtime, &files, edit).await?;
    let saved = match is_empty {
        true => files.program().await?.0,
        false => files.save(&old, &storable(new)?).await.map_err(refused)?,
    };
    let lines = saved.nodes().map(|node| saved.source().line_of(node.span.start)).collect();
    Ok(Json(SavedDocument { tree: DocumentTree::of(&saved), lines }))
}

/// Check a document's edit without saving it. 409 if `base` is not the revision
#[utoipa::path(post, path = "/editor/draft", tag = "editor", request_body = DocumentChange,
    responses((status = 200, description = "The tree that it would give, and its problems", body = DocumentDraft)),
)]
pub(super) async fn draft_edit(
    State(app): State<App>,
    Body(DocumentChange { path, edit }): Body<DocumentChange>,
) -> Result<Json<DocumentDraft>, ApiError> {
    let runtime = app.runtime();
    let place = Place::existing(runtime.project(), &path)?;
    let files = Files::read(runtime, &place.path)?;
    let (_, Draft { document, refusals }) = draft(runtime, &files, edit).await?;
    let problems = if refusals.is_empty() {
        by_node(&document, runtime.check(&Source::new(files.tree_name(), document.to_json())).await.diagnostics())
    } else {
        by_node(&document, &refusals)
    };
    Ok(Json(DocumentDraft { tree: DocumentTree::of(&document), problems }))
}

/// Have a model propose a change to a document. Nothing is saved. 422 if no proposal passes the checks
#[utoipa::path(post, path = "/editor/proposals", tag = "editor", request_body = ChangeWish,
    responses((status = 200, description = "The document before and after", body = ProposedChange)),
)]
pub(super) async fn propose_edit(
    State(app): State<App>,
    Body(wish): Body<ChangeWish>,
) -> Result<Json<ProposedChange>, ApiError> {
    let runtime = app.runtime();
    let place = Place::existing(runtime.project(), &wish.path)?;
    let before = storable(draft(runtime, &Files::read(runtime, &place.path)?, wish.edit).await?.1)?;
    let find = |id: &str| {
        let unknown = || Fault::new("unknown-node", format!("no paragraph or block has the id `{}`", excerpt(id, 40)));
        before.nodes().find(|node| node.id == id).ok_or_else(unknown)
    };
    let node = wish.node.as_deref().map(find).transpose()?;
    let asker = runtime.asker(&|_: RunEvent| {});
    let proposer = Proposer { runtime, ask: &asker, document: &before };
    let proposal = match (wish.instruction, wish.harden, node) {
        (Some(instruction), false, _) => proposer.edit(&instruction, node).await?,
        (None, true, Some(node)) => proposer.harden(node).await?,
        _ => return Err(ApiError::malformed("give an `instruction`, or `harden` with a `node`")),
    };
    let Edited { document, gained, diagnostics } = proposal.edited;
    let problems = by_node(&document, &diagnostics);
    Ok(Json(ProposedChange { before: DocumentTree::of(&before), after: DocumentTree::of(&document), gained, problems }))
}
