//! A draft as PromptScript, with its progress and its handling of errors.

use promptscript_core::{Offer, Type};

use super::chain::{Input, takes};
use super::draft::{Draft, Step};
use crate::literal;

/// How several files go through the steps.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// There is one input.
    Single,
    Each,
    /// Each goes through the steps before this one, which takes them all together.
    JoinedAt(usize),
}

/// The script of a draft. `text` is the expression for an input that is text.
pub fn write(draft: &Draft, spread: Spread, text: &str) -> String {
    let mut script = Script { draft, lines: Vec::new(), names: Vec::new() };
    match spread {
        Spread::Single => script.straight(0, if matches!(draft.input, Input::Files(_)) { "$file" } else { text }),
        Spread::Each => script.each(),
        Spread::JoinedAt(at) => script.joined(at),
    }
    script.lines.join("\n") + "\n"
}

struct Script<'a> {
    draft: &'a Draft<'a>,
    lines: Vec<String>,
    names: Vec<String>,
}

impl Script<'_> {
    fn line(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// The steps from one on, and the output.
    fn straight(&mut self, from: usize, input: &str) {
        let steps = &self.draft.steps[from..];
        let (shows_progress, mut value) = (steps.len() > 1, input.to_owned());
        self.line(if shows_progress { "startProgress();" } else { "busythrobber(on);" });
        for (at, step) in steps.iter().enumerate() {
            if shows_progress {
                self.line(format!("updateprogress({}, {});", at * 100 / steps.len(), literal(&step.offer.name())));
            }
            value = self.give("", step, &value, input == "$file", "report $error;");
        }
        self.line(if shows_progress { "endProgress(true);" } else { "busythrobber(off);" });
        let output = self.output(&format!("{value}.output"));
        self.line(output);
    }

    /// One file's failure does not cost the others their results, but the run says that it is not whole.
    fn each(&mut self) {
        self.per_file(self.draft.steps.len(), r#"feedback($file.name + ": " + $error); continue;"#);
        self.line("$failed = 0;");
        self.line("foreach $index, $result in $results {");
        self.line("    if ($result == null) { $failed++; continue; }");
        let gives_text = self.draft.gives().is_text();
        let output = self.output(if gives_text { r#"$files[$index].name + ":\n" + $result"# } else { "$result" });
        self.line(format!("    {output}"));
        self.line("}");
        self.line(r#"if ($failed > 0) { report $failed + " of " + $files.length + " files failed."; }"#);
    }

    fn joined(&mut self, at: usize) {
        let Some(last) = at.checked_sub(1).map(|last| self.draft.steps[last].offer) else {
            return self.straight(0, "$files");
        };
        self.per_file(at, r#"report $file.name + ": " + $error;"#);
        let as_text = last.output.is_text() && !takes_lists(self.draft.steps[at].offer);
        self.straight(at, if as_text { r#"join($results, "\n\n")"# } else { "$results" });
    }

    /// A loop that takes each file through the first steps.
    fn per_file(&mut self, count: usize, otherwise: &str) {
        let steps = &self.draft.steps;
        self.line("parallel foreach $file in $files as $results {");
        // Among documents, an image needs no reading if the step that joins them takes it as it is.
        let only_reads = count == 1 && steps[0].clauses.is_empty() && self.draft.input == Input::Files(Type::File);
        let keeps_images = only_reads && steps.get(1).is_some_and(|next| next.offer.input.contains(&Type::Image));
        let indent = if keeps_images { "        " } else { "    " };
        if keeps_images {
            self.lines.extend(
                [r#"    if (startsWith($file.mime, "image/")) {"#, "        yield $file;", "    } else {"]
                    .map(Into::into),
            );
        }
        let value = steps[..count]
            .iter()
            .fold("$file".into(), |value: String, step| self.give(indent, step, &value, true, otherwise));
        self.line(format!("{indent}yield {value}.output;"));
        self.lines.extend(keeps_images.then(|| "    }".into()));
        self.line("}");
    }

    /// Writes a call, and gives the variable of its result. A file that is made from another is named after it.
    fn give(&mut self, indent: &str, step: &Step, input: &str, from_file: bool, otherwise: &str) -> String {
        let mut arguments: Vec<_> =
            step.arguments.iter().map(|(name, value)| format!("{}={value}", identifier(name))).collect();
        if let Some(param) = step.open_file_name().filter(|_| from_file && !takes(step.offer, &Type::File)) {
            let extension = param.default.as_str().and_then(|name| name.rfind('.').map(|dot| literal(&name[dot..])));
            arguments
                .push(format!("filename=$file.stem{}", extension.map(|end| format!(" + {end}")).unwrap_or_default()));
        }
        let with = if arguments.is_empty() { String::new() } else { format!(" with {}", arguments.join(", ")) };
        let Offer { module, function, .. } = step.offer;
        let function = function.as_ref().map(|function| format!(".{}", identifier(function))).unwrap_or_default();
        let (input, result) =
            (if step.offer.input.is_empty() { "null" } else { input }, self.variable(&step.offer.output));
        self.line(format!(
            "{indent}give {input} to {}.mod{function} as {result}{with} else {{ {otherwise} }}",
            identifier(module)
        ));
        result
    }

    fn variable(&mut self, ty: &Type) -> String {
        let base = match ty {
            Type::File => "saved",
            Type::Any | Type::Json | Type::Named(_) | Type::Error => "data",
            ty => ty.name(),
        };
        self.names.push(base.into());
        match self.names.iter().filter(|name| *name == base).count() {
            1 => format!("${base}"),
            count => format!("${base}{count}"),
        }
    }

    fn output(&self, value: &str) -> String {
        let function = match self.draft.gives() {
            Type::Image => "outputImage",
            ty if ty.is_file() => "outputFile",
            ty if ty.is_text() => "outputText",
            _ => "outputJson",
        };
        format!("{function}({value});")
    }
}

impl Draft<'_> {
    /// The type of the last step's output. A step that takes and gives anything hands its input on.
    pub fn gives(&self) -> Type {
        let hands_on =
            |offer: &&Offer| offer.output == Type::Any && offer.input == [Type::Any] && offer.params.is_empty();
        let last = self.steps.iter().rev().map(|step| step.offer).find(|offer| !hands_on(offer));
        last.map_or_else(|| self.input.ty(), |offer| offer.output.clone())
    }
}

pub fn takes_lists(offer: &Offer) -> bool {
    takes(offer, &Type::List) && offer.input != [Type::Text]
}

/// A name as the language reads it: in quotes, unless it is a plain word.
fn identifier(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { name.into() } else { literal(name) }
}
