//! The answer to each request.

use gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeActionRequest, CodeActionResponse, CompletionList,
    CompletionRequest, CompletionResponse, Contents, Definition, DefinitionRequest, DefinitionResponse,
    DocumentFormattingRequest, DocumentSymbolRequest, DocumentSymbolResponse, Hover, HoverRequest, Request,
    TextDocumentPositionParams, TextEdit, WorkspaceEdit,
};
use lsp_server::{ErrorCode, ResponseError};
use promptscript_core::Json;
use promptscript_ide::{Draft, Fix, Problem};

use crate::convert::{self, Text};
use crate::server::Server;

/// An error for a response.
pub fn refusal(code: ErrorCode, message: impl ToString) -> ResponseError {
    ResponseError { code: code as i32, message: message.to_string(), data: None }
}

/// The result of a request. It is null for a text that is not open.
pub fn answer(
    server: &mut Server,
    lsp_server::Request { method, params, .. }: lsp_server::Request,
) -> Result<Json, ResponseError> {
    match method.as_str() {
        "textDocument/completion" => reply::<CompletionRequest>(params, |params| {
            let is_dot = params.context.is_some_and(|context| context.trigger_character.as_deref() == Some("."));
            at(server, &params.text_document_position_params, |draft, text, offset| {
                // In prose a dot mostly ends the sentence, and the Enter that follows would accept a completion.
                if is_dot && text.is_document() {
                    return None;
                }
                let found = draft.completions(offset);
                let item = |(rank, item)| convert::completion(rank, item, text.range(&found.span));
                let items = found.items.into_iter().enumerate().map(item).collect();
                let list = CompletionList { is_incomplete: found.incomplete, items, ..CompletionList::default() };
                Some(CompletionResponse::CompletionList(list))
            })
        }),
        "textDocument/hover" => reply::<HoverRequest>(params, |params| {
            at(server, &params.text_document_position_params, |draft, text, offset| {
                let hover = draft.hover(offset)?;
                let contents = Contents::MarkupContent(convert::markdown(&hover));
                Some(Hover { contents, range: Some(text.range(&hover.span)) })
            })
        }),
        "textDocument/definition" => reply::<DefinitionRequest>(params, |params| {
            at(server, &params.text_document_position_params, |draft, text, offset| {
                let location = text.location(&draft.definition(offset)?)?;
                Some(DefinitionResponse::Definition(Definition::Location(location)))
            })
        }),
        "textDocument/documentSymbol" => reply::<DocumentSymbolRequest>(params, |params| {
            server.with_draft(&params.text_document.uri, |draft, text| {
                DocumentSymbolResponse::DocumentSymbolList(
                    draft.outline().into_iter().map(|it| text.symbol(it)).collect(),
                )
            })
        }),
        "textDocument/codeAction" => reply::<CodeActionRequest>(params, |params| {
            server.with_draft(&params.text_document.uri, |draft, text| quick_fixes(draft, text, &params))
        }),
        // A text with syntax errors is left as it is: they are on show already, and saving must not raise an alarm.
        "textDocument/formatting" => reply::<DocumentFormattingRequest>(params, |params| {
            let edits = |draft: &Draft, text: &Text| Some(text.edit_to(&draft.format().ok()?).into_iter().collect());
            server.with_draft(&params.text_document.uri, edits)?
        }),
        _ => Err(refusal(ErrorCode::MethodNotFound, format!("there is no method {method}"))),
    }
}

fn reply<R: Request>(params: Json, answer: impl FnOnce(R::Params) -> R::Result) -> Result<Json, ResponseError> {
    let params = serde_json::from_value(params).map_err(|error| refusal(ErrorCode::InvalidParams, error))?;
    serde_json::to_value(answer(params)).map_err(|error| refusal(ErrorCode::InternalError, error))
}

fn at<T>(
    server: &mut Server,
    place: &TextDocumentPositionParams,
    ask: impl FnOnce(&Draft, &Text, usize) -> Option<T>,
) -> Option<T> {
    server.with_draft(&place.text_document.uri, |draft, text| ask(draft, text, text.offset(place.position)))?
}

/// The fixes for the problems on the lines of a range, since some editors ask only about the cursor's own place.
fn quick_fixes(draft: &Draft, text: &Text, params: &CodeActionParams) -> Vec<CodeActionResponse> {
    if params.context.only.as_ref().is_some_and(|kinds| !kinds.contains(&CodeActionKind::QuickFix)) {
        return Vec::new();
    }
    let action = |problem: &Problem, rank: usize, fix: &Fix| {
        let edit = TextEdit { range: text.range(&fix.span), new_text: fix.text.clone() };
        let changes = Some([(params.text_document.uri.clone(), vec![edit])].into());
        CodeActionResponse::CodeAction(CodeAction {
            title: fix.title.clone(),
            kind: Some(CodeActionKind::QuickFix),
            diagnostics: Some(vec![text.diagnostic(problem)]),
            is_preferred: Some(rank == 0),
            edit: Some(WorkspaceEdit { changes, ..WorkspaceEdit::default() }),
            ..CodeAction::default()
        })
    };
    let mut problems = draft.problems();
    problems.retain(|it| {
        let range = text.range(&it.span);
        range.start.line <= params.range.end.line && params.range.start.line <= range.end.line
    });
    problems.sort_by_key(|it| !(it.span.start..=it.span.end).contains(&text.offset(params.range.start)));
    problems.iter().flat_map(|it| it.fixes.iter().enumerate().map(move |(rank, fix)| action(it, rank, fix))).collect()
}
