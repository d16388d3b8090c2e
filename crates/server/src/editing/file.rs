//! Opening, creating and saving a workflow's file.

use std::io::{self, Write};
use std::sync::Mutex;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use promptscript_core::{Diagnostic, Fault};
use promptscript_idyllic::Document;
use promptscript_planner::document::Files;
use promptscript_runtime::{Runtime, write_whole};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::document::DocumentTree;
use super::place::Place;
use super::text::FileText;
use super::{STALE, blocking, conflict, refused};
use crate::error::{ApiError, Body, Query};
use crate::{App, lock};

/// Held from the look at a script to its writing, so that of two saves at once one is refused.
static SAVING: Mutex<()> = Mutex::new(());

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// The file's path in the project
    #[param(example = "main.idyllic")]
    path: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct OpenFile {
    path: String,
    /// Where it is on the server
    location: String,
    /// `script` or `idyllic`
    language: &'static str,
    /// What it says, unless it is a tree with no text beside it
    text: Option<String>,
    /// A document's program, if that can be read
    tree: Option<DocumentTree>,
    /// Why it cannot
    #[schema(value_type = Vec<Object>)]
    diagnostics: Vec<Diagnostic>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TextChange {
    #[schema(example = "main.pscript")]
    path: String,
    /// The text as it was read
    base: String,
    text: String,
}

async fn open(runtime: &Runtime, place: Place) -> Result<Json<OpenFile>, ApiError> {
    let (language, text, read) = if place.is_document() {
        let files = Files::read(runtime, &place.path)?;
        ("idyllic", files.text().cloned(), files.to_change().await.map(Some))
    } else {
        ("script", Some(runtime.project().source(&place.path)?), Ok(None))
    };
    Ok(Json(OpenFile {
        path: place.name,
        location: place.path.to_string_lossy().into(),
        language,
        text: text.map(|source| source.text().into()),
        tree: read.as_ref().ok().and_then(Option::as_ref).map(DocumentTree::of),
        diagnostics: read.err().unwrap_or_default(),
    }))
}

fn unwritable(place: &Place, error: &io::Error) -> ApiError {
    Fault::new("unavailable-file", format!("cannot write {}: {error}", place.name)).into()
}

/// Read a workflow, to edit it
#[utoipa::path(get, path = "/editor/file", tag = "editor", params(Wanted),
    responses((status = 200, description = "Its text, and a document's tree", body = OpenFile)),
)]
pub(super) async fn open_file(
    State(app): State<App>,
    Query(wanted): Query<Wanted>,
) -> Result<Json<OpenFile>, ApiError> {
    open(app.runtime(), Place::existing(app.runtime().project(), &wanted.path)?).await
}

/// Create a workflow. A document gets a tree beside its text. 409 if the name is taken
#[utoipa::path(post, path = "/editor/file", tag = "editor", request_body = FileText,
    responses((status = 201, description = "The new file", body = OpenFile)),
)]
pub(super) async fn create_file(
    State(app): State<App>,
    Body(FileText { path, text }): Body<FileText>,
) -> Result<(StatusCode, Json<OpenFile>), ApiError> {
    let runtime = app.runtime();
    let place = Place::new(runtime.project(), &path)?;
    let source = place.source(text)?;
    let tree = match place.other() {
        Some(path) => {
            Some((path, runtime.with_resolver(|resolver| Document::read(&source, resolver)).await?.to_json()))
        }
        None => None,
    };
    let at = place.clone();
    let create = move |_: &Runtime| {
        if tree.as_ref().is_some_and(|(path, _)| path.exists()) {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        at.path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::File::create_new(&at.path)?.write_all(source.text().as_bytes())?;
        tree.map_or(Ok(()), |(path, json)| write_whole(&path, json.as_bytes()))
    };
    match blocking(&app, create).await? {
        Ok(()) => Ok((StatusCode::CREATED, open(runtime, place).await?)),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Err(Fault::new("duplicate-name", format!("`{path}` is taken")).hint("choose another name").into())
        }
        Err(error) => Err(unwritable(&place, &error)),
    }
}

/// Save a text. A document's is brought into its tree. 409 if the file no longer says `base`
#[utoipa::path(put, path = "/editor/file", tag = "editor", request_body = TextChange,
    responses((status = 200, description = "The file as it now is", body = OpenFile)),
)]
pub(super) async fn save_text(
    State(app): State<App>,
    Body(TextChange { path, base, text }): Body<TextChange>,
) -> Result<Json<OpenFile>, ApiError> {
    let runtime = app.runtime();
    let place = Place::existing(runtime.project(), &path)?;
    let source = place.source(text)?;
    let stale = || conflict(STALE, "the file has changed since it was read");
    if place.is_document() {
        let files = Files::read(runtime, &place.path)?;
        files.text().filter(|now| now.text() == base).ok_or_else(stale)?;
        files.save_text(&source).await.map_err(refused)?;
    } else {
        let at = place.clone();
        let save = move |runtime: &Runtime| {
            let _saving = lock(&SAVING);
            if runtime.project().source(&at.path)?.text() != base {
                return Err(stale());
            }
            if source.text() == base {
                return Ok(());
            }
            write_whole(&at.path, source.text().as_bytes()).map_err(|error| unwritable(&at, &error))
        };
        blocking(&app, save).await??;
    }
    open(runtime, place).await
}
