//! What an editor asks of a text that it has not saved. Offsets are in UTF-16 units, as a browser counts them.

use std::ops::Range;

use axum::Json;
use axum::extract::State;
use promptscript_core::Severity;
use promptscript_ide::{Completion, Draft, Fix, Positions, Problem};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::blocking;
use super::place::Place;
use crate::App;
use crate::error::{ApiError, Body};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FileText {
    /// The file's path in the project, whose ending tells the language
    #[schema(example = "main.pscript")]
    pub path: String,
    pub text: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TextCursor {
    #[schema(example = "main.pscript")]
    path: String,
    text: String,
    /// In UTF-16 units
    #[schema(format = Int64, maximum = 4294967295u32)]
    offset: u32,
}

/// In UTF-16 units
#[derive(Serialize, ToSchema)]
struct TextSpan {
    from: usize,
    to: usize,
}

impl TextSpan {
    fn of(bytes: &Range<usize>, positions: &Positions) -> Self {
        Self { from: positions.utf16(bytes.start), to: positions.utf16(bytes.end) }
    }
}

#[derive(Serialize, ToSchema)]
pub(super) struct TextProblem {
    #[serde(flatten)]
    span: TextSpan,
    #[schema(value_type = String)]
    severity: Severity,
    code: String,
    message: String,
    hint: Option<String>,
    /// The likeliest first
    fixes: Vec<TextFix>,
}

#[derive(Serialize, ToSchema)]
struct TextFix {
    #[serde(flatten)]
    span: TextSpan,
    title: String,
    /// What takes the span's place
    text: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct TextCompletions {
    #[serde(flatten)]
    span: TextSpan,
    /// Each has a `label`, `kind`, `detail` and `documentation`, and the `text` that takes the span's place
    #[schema(value_type = Vec<Object>)]
    items: Vec<Completion>,
    /// Whether some were left out
    incomplete: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct TextMeaning {
    #[serde(flatten)]
    span: TextSpan,
    signature: String,
    documentation: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FormattedText {
    text: String,
}

async fn ask<T: Send + 'static>(
    app: &App,
    FileText { path, text }: FileText,
    question: impl FnOnce(&Draft, &Positions) -> T + Send + 'static,
) -> Result<T, ApiError> {
    let source = Place::new(app.runtime().project(), &path)?.source(text)?;
    blocking(app, move |runtime| question(&Draft::new(runtime, &source), &Positions::new(source.text()))).await
}

/// Check a text
#[utoipa::path(post, path = "/editor/problems", tag = "editor", request_body = FileText,
    responses((status = 200, description = "Its diagnostics, with fixes", body = Vec<TextProblem>)),
)]
pub(super) async fn find_problems(
    State(app): State<App>,
    Body(file): Body<FileText>,
) -> Result<Json<Vec<TextProblem>>, ApiError> {
    let find = |draft: &Draft, positions: &Positions| {
        let fix = |Fix { title, span, text }| TextFix { span: TextSpan::of(&span, positions), title, text };
        let problem = |Problem { span, severity, code, message, hint, fixes, .. }| TextProblem {
            span: TextSpan::of(&span, positions),
            severity,
            code: code.into(),
            message,
            hint: hint.map(Into::into),
            fixes: fixes.into_iter().map(fix).collect(),
        };
        Json(draft.problems().into_iter().map(problem).collect())
    };
    ask(&app, file, find).await
}

/// List what can be written at a place in a text
#[utoipa::path(post, path = "/editor/completions", tag = "editor", request_body = TextCursor,
    responses((status = 200, description = "The likeliest first", body = TextCompletions)),
)]
pub(super) async fn complete_text(
    State(app): State<App>,
    Body(TextCursor { path, text, offset }): Body<TextCursor>,
) -> Result<Json<TextCompletions>, ApiError> {
    let complete = move |draft: &Draft, positions: &Positions| {
        let found = draft.completions(positions.byte(offset as usize));
        let span = TextSpan::of(&found.span, positions);
        Json(TextCompletions { span, items: found.items, incomplete: found.incomplete })
    };
    ask(&app, FileText { path, text }, complete).await
}

/// Explain the name at a place in a text
#[utoipa::path(post, path = "/editor/hover", tag = "editor", request_body = TextCursor,
    responses((status = 200, description = "What it stands for, or null", body = Option<TextMeaning>)),
)]
pub(super) async fn explain_text(
    State(app): State<App>,
    Body(TextCursor { path, text, offset }): Body<TextCursor>,
) -> Result<Json<Option<TextMeaning>>, ApiError> {
    let explain = move |draft: &Draft, positions: &Positions| {
        Json(draft.hover(positions.byte(offset as usize)).map(|found| TextMeaning {
            span: TextSpan::of(&found.span, positions),
            signature: found.signature,
            documentation: found.documentation,
        }))
    };
    ask(&app, FileText { path, text }, explain).await
}

/// Lay a text out. 422 if it cannot be read
#[utoipa::path(post, path = "/editor/format", tag = "editor", request_body = FileText,
    responses((status = 200, description = "What `fmt` would write", body = FormattedText)),
)]
pub(super) async fn format_text(
    State(app): State<App>,
    Body(file): Body<FileText>,
) -> Result<Json<FormattedText>, ApiError> {
    Ok(Json(FormattedText { text: ask(&app, file, |draft, _| draft.format()).await?? }))
}
