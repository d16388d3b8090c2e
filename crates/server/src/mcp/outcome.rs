//! A run's end as a tool's result.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use promptscript_core::{Diagnostic, File, Json, Type};
use promptscript_runtime::{End, RunError, RunStatus};
use rmcp::model::{CallToolResult, ContentBlock, Resource};
use serde_json::json;

use super::progress::Heard;
use super::{Refusal, Server};

/// The most bytes of images that one result shows. The rest are only linked.
const IMAGES: u64 = 1 << 20;
/// The kinds of image that models take.
const SHOWN: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const WAITING: &str = "Only a person can answer, with `promptscript approve ID`, `deny ID` or `answer ID VALUE`, or in \
                       the web app. Tell the user. Then call get-run, and do not start the run again.";

pub fn refused(Refusal(diagnostics): Refusal) -> CallToolResult {
    let error = diagnostics.iter().find(|found| found.is_error()).map(RunError::from);
    CallToolResult::structured_error(json!({"status": RunStatus::Invalid, "error": error, "diagnostics": diagnostics}))
}

/// The result of a run, without the fields that have nothing to say. `meant_to_cancel` makes that end a success.
pub fn ended(server: &Server, end: &End, heard: Heard, meant_to_cancel: bool) -> CallToolResult {
    let is_the_error = |found: &Diagnostic| end.error.as_ref() == Some(&RunError::from(found));
    let diagnostics: Vec<_> = heard.diagnostics.iter().filter(|found| !is_the_error(found)).collect();
    let mut told = json!({"run": end.run, "status": end.status, "outputs": end.outputs});
    let details = [
        ("error", json!(end.error)),
        ("diagnostics", json!(diagnostics)),
        ("waiting", json!(end.waiting)),
        ("next", json!((end.status == RunStatus::Waiting).then_some(WAITING))),
        ("unknown", json!(end.unknown)),
        ("feedback", json!(heard.feedback)),
        ("feedback_omitted", json!(Some(heard.feedback_omitted).filter(|count| *count > 0))),
        ("usage", json!(end.usage)),
    ];
    for (key, value) in details.into_iter().filter(|(_, value)| !value.is_null() && *value != Json::Array(vec![])) {
        told[key] = value;
    }
    let mut result = match end.status {
        RunStatus::Completed | RunStatus::Waiting => CallToolResult::structured(told),
        RunStatus::Cancelled if meant_to_cancel => CallToolResult::structured(told),
        _ => CallToolResult::structured_error(told),
    };
    let paths = end.outputs.iter().filter(|output| output.ty.is_file()).map(|output| output.value.to_json());
    let mut room = IMAGES;
    for file in paths.filter_map(|path| server.file(path.as_str()?).ok()) {
        result.content.extend(link(server, &file));
        if file.kind == Type::Image
            && SHOWN.contains(&file.mime.as_str())
            && let Some(left) = room.checked_sub(file.size)
            && let Ok(bytes) = std::fs::read(server.runtime.project().root().join(file.path.as_str()))
        {
            room = left;
            result.content.push(ContentBlock::image(BASE64_STANDARD.encode(bytes), file.mime.as_str()));
        }
    }
    result
}

fn link(server: &Server, file: &File) -> Option<ContentBlock> {
    let url = url::Url::from_file_path(server.runtime.project().root().join(file.path.as_str())).ok()?;
    let resource = Resource::new(url, file.name()).with_mime_type(file.mime.as_str()).with_size(file.size);
    Some(ContentBlock::resource_link(resource))
}
