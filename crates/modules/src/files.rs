//! `files`: listing, saving and moving files in the workspace.

use promptscript_core::{CallResult, EffectKind, Existing, Failure, Invocation, Offer, Param, Type, Value};
use wildmatch::WildMatch;

use crate::{Arguments, Service};

/// How many patterns one with braces may stand for.
const MOST_CHOICES: usize = 256;

pub struct Files;

impl Service for Files {
    fn offers(&self) -> Vec<Offer> {
        let placing = |offer: Offer| {
            let overwrite = "Replace a file of that name. Otherwise the new one gets a number";
            offer
                .param(Param::new("folder", Type::Text, "The folder of the workspace that it goes into"))
                .param(
                    Param::new("name", Type::Text, "Its name there. A file keeps its own by default").alias("filename"),
                )
                .param(Param::new("overwrite", Type::Boolean, overwrite).or(false))
        };
        vec![
            Offer::new("files.list", [], Type::List)
                .describe("List the files in a folder: one of the workspace, sorted by path")
                .examples(["Which files are in the inbox?", "Go through every PDF in the invoices folder"])
                .param(Param::new("folder", Type::Text, "The folder to look in").required().alias("path"))
                .param(Param::new(
                    "pattern",
                    Type::Text,
                    "Only names like this, in any letter case, such as `*.{pdf,txt}`",
                ))
                .param(Param::new("recursive", Type::Boolean, "Look in its subfolders too").or(false))
                .effect(EffectKind::Read),
            placing(Offer::new("files.save", [Type::Text, Type::File], Type::File))
                .describe("Copy something into a folder: text or a file, kept in the workspace")
                .examples(["Keep the report in the archive folder", "Copy this file to backups"])
                .effect(EffectKind::Idempotent),
            placing(Offer::new("files.move", [Type::File], Type::File))
                .describe("Move or rename a file in the workspace")
                .examples(["Move the invoice to the done folder", "Rename the scan after its date", "File these away"]),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let existing = if call.flag("overwrite") { Existing::Overwrite } else { Existing::Keep };
        let placed = match (call.offer.function.as_deref(), call.input) {
            (Some("list"), _) => return list(call),
            (Some("move"), Value::File(file)) => {
                let own_folder = file.path.rsplit_once('/').map_or("", |(folder, _)| folder);
                call.host.rename(file, &destination(call, own_folder, Some(file.name()))?, existing)?
            }
            (_, Value::File(file)) => {
                call.host.save(&destination(call, "", Some(file.name()))?, &call.host.read(file)?, existing)?
            }
            (_, text) => call.host.save(&destination(call, "", None)?, text.to_text().as_bytes(), existing)?,
        };
        Ok(CallResult::new(Type::File, placed.clone()).with("name", placed.name()))
    }
}

fn list(call: Invocation) -> Result<CallResult, Failure> {
    let pattern = call.words("pattern").unwrap_or("*");
    let (pattern, at_any_depth) = pattern.strip_prefix("**/").map_or((pattern, false), |rest| (rest, true));
    let patterns = patterns(pattern)?;
    let mut files = call.host.list(call.text("folder").unwrap_or_default(), at_any_depth || call.flag("recursive"))?;
    files.retain(|file| !is_litter(file.name()) && patterns.iter().any(|pattern| pattern.matches(file.name())));
    Ok(CallResult::of(files.iter().cloned().map(Value::File).collect::<Vec<_>>()).with("count", files.len()))
}

/// The patterns that one stands for: one for each choice in braces.
fn patterns(written: &str) -> Result<Vec<WildMatch>, Failure> {
    if written.contains('/') {
        let advice = "put the folder in `folder`, and look in its subfolders with `recursive=true`";
        return Err(format!("the pattern `{written}` has a slash, but is matched against names: {advice}").into());
    }
    // Hidden files are never listed, so `.txt` can only be an ending.
    let mut patterns = vec![String::from(if written.starts_with('.') { "*" } else { "" })];
    for piece in written.split_inclusive('}') {
        let braced = piece.strip_suffix('}').and_then(|piece| piece.rsplit_once('{'));
        let (start, choices) = braced.filter(|(_, choices)| choices.contains(',')).unwrap_or((piece, ""));
        let extended = |so_far| choices.split(',').map(move |choice| format!("{so_far}{start}{}", choice.trim()));
        patterns = patterns.into_iter().flat_map(extended).take(MOST_CHOICES + 1).collect();
        if patterns.len() > MOST_CHOICES {
            return Err(format!("the pattern's braces give more than {MOST_CHOICES} choices: use `*` for some").into());
        }
    }
    Ok(patterns.iter().map(|pattern| WildMatch::new_case_insensitive(pattern)).collect())
}

/// Whether a file is one that Office or Windows keeps for itself, and hides there.
fn is_litter(name: &str) -> bool {
    name.starts_with("~$") || ["Thumbs.db", "desktop.ini"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The path that `folder` and `name` make. A name with no folder of its own stays in `own_folder`.
fn destination(call: Invocation, own_folder: &str, own_name: Option<&str>) -> Result<String, Failure> {
    if call.words("folder").is_none() && call.words("name").is_none() {
        return Err(format!("{} needs to know where the file goes: give `folder`, `name` or both", call.offer).into());
    }
    let name = call.words("name").or(own_name).ok_or("text has no name of its own: give one with `name`")?;
    // Names often come from data, and the workspace's gate alone would let one reach a sibling folder.
    if name.split(['/', '\\']).any(|part| matches!(part, "" | "..")) {
        return Err(format!("`{name}` is not a name inside the folder").into());
    }
    if name.contains(['/', '\\']) && call.words("folder").is_some() {
        let advice = "replace it, or put the subfolder in `folder`";
        return Err(format!("`{name}` has a slash, which no file's name can: {advice}").into());
    }
    Ok(match call.words("folder").unwrap_or(if name.contains('/') { "" } else { own_folder }) {
        "" => name.into(),
        folder => format!("{}/{name}", folder.trim_end_matches('/')),
    })
}
