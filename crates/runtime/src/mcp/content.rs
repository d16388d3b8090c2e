//! What a tool gives back, as a call's result.

use base64::prelude::{BASE64_STANDARD, Engine};
use promptscript_core::{CallResult, Failure, Host, Json, Value, excerpt};
use rmcp::model::CallToolResult;
use serde_json::json;

use super::tool::Tool;

/// The output is the structured content, else the files, else the text. Metadata holds the rest.
pub fn result(tool: &Tool, result: CallToolResult, host: &dyn Host) -> Result<CallResult, Failure> {
    let blocks = json!(result.content);
    let blocks = blocks.as_array().into_iter().flatten().map(|block| block.get("resource").unwrap_or(block));
    let texts: Vec<_> = blocks.clone().filter_map(|block| block["text"].as_str()).collect();
    let text = texts.join("\n\n");
    if result.is_error == Some(true) {
        let said =
            if text.trim().is_empty() { "the tool failed and did not say why".into() } else { excerpt(&text, 2000) };
        return Err(Failure::new(said).kind("tool"));
    }
    result.structured_content.iter().try_for_each(|output| tool.check_output(output))?;
    let stem = tool.offer.function.as_deref().unwrap_or_default();
    let files = blocks.clone().filter_map(|block| keep(block, stem, host)).collect::<Result<Vec<_>, _>>()?;
    let links: Vec<_> = blocks.filter(|block| block["type"] == "resource_link").map(Value::from).collect();

    let output = match (result.structured_content, files.as_slice()) {
        (Some(structured), _) => tool.wrapper.and_then(|name| structured.get(name)).unwrap_or(&structured).into(),
        (None, _) if tool.offer.output_schema.is_some() && tool.wrapper.is_none() => Value::parse_json(&text)
            .map_err(|_| format!("{} promised structured output, but gave `{}`", tool.offer, excerpt(&text, 80)))?,
        (None, [file]) => file.clone(),
        (None, []) if texts.is_empty() && !links.is_empty() => links.clone().into(),
        (None, []) => text.as_str().into(),
        (None, _) => files.clone().into(),
    };
    let mut result = CallResult::of(output);
    if !text.is_empty() && result.output.as_str() != Some(&text) {
        result = result.with("text", text);
    }
    let lists = [("files", files), ("links", links)].into_iter().filter(|(_, list)| !list.is_empty());
    Ok(lists.fold(result, |result, (name, list)| result.with(name, list)))
}

/// Keeps a block of binary content as one of the run's files.
fn keep(block: &Json, stem: &str, host: &dyn Host) -> Option<Result<Value, Failure>> {
    let Ok(bytes) = BASE64_STANDARD.decode(block["data"].as_str().or(block["blob"].as_str())?) else {
        return Some(Err("the tool gave a file that is not valid Base64".into()));
    };
    let textual = block["mimeType"].as_str().is_some_and(|mime| mime.starts_with("text/"));
    let extension = infer::get(&bytes).map_or(if textual { "txt" } else { "bin" }, |kind| kind.extension());
    Some(host.create(&format!("{stem}.{extension}"), &bytes).map(Value::File))
}
