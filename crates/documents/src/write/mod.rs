//! The `document_generator` module.
//!
//! The input becomes [`Part`]s, then Markdown events. HTML is written from the events, and DOCX and PDF
//! from the [`blocks`] that they fold into.

mod blocks;
mod columns;
mod docx;
mod events;
mod fonts;
mod html;
mod markdown;
mod parts;
mod pdf;
mod pictures;

use std::sync::Arc;

use promptscript_core::{BoxFuture, CallResult, EffectKind, Failure, Invocation, Manifest, Module, Offer, Param, Type};

use self::parts::Part;
use self::pictures::Pictures;
use crate::{blocking, extension, with_warnings};

const FORMATS: [&str; 4] = ["docx", "pdf", "html", "md"];
/// The sizes of the six levels of heading, in points.
const HEADING_SIZES: [f32; 6] = [20.0, 16.0, 13.0, 12.0, 11.0, 11.0];
/// How far each list or quotation is set in, in points.
const INDENT: f32 = 24.0;
/// The bullets of a list, which take turns as it nests.
const BULLETS: [&str; 2] = ["•", "–"];

/// The size of a page, in points.
#[derive(Clone, Copy)]
struct Paper {
    width: f32,
    height: f32,
}

impl Paper {
    const A4: Self = Self { width: 595.3, height: 841.9 };
    const LETTER: Self = Self { width: 612.0, height: 792.0 };
    const MARGIN: f32 = 64.0;

    fn text_width(self) -> f32 {
        self.width - 2.0 * Self::MARGIN
    }

    fn text_height(self) -> f32 {
        self.height - 2.0 * Self::MARGIN
    }
}

pub struct DocumentGenerator;

impl Module for DocumentGenerator {
    fn manifest(&self) -> Arc<Manifest> {
        let format = "The kind of document: by default that of the file's name, or else docx";
        let offer = Offer::new("document_generator", [Type::Image, Type::Json, Type::Text], Type::Document)
            .describe(
                "Create a Word or PDF document: or an HTML or Markdown one, from text in Markdown, rows of data, an \
                 image, or a list of these",
            )
            .examples([
                "Put this in a Word document",
                "Make a PDF report of the results",
                "Export these rows as a table on a web page",
                "Write it up as a document, with the picture",
                "Combine the chapters into a single PDF",
                "Convert my notes to a Word doc",
                "Give me the result as a docx",
                "I want it back as a PDF",
                "Turn it into an HTML page",
                "Change the format to Markdown",
                "A printable handout of it",
                "Merge them into one document",
                "Lay it out as a PDF that says this",
                "Save it as a Word file",
            ])
            .effect(EffectKind::Read)
            .param(Param::new("format", Type::Text, format).choices(FORMATS))
            .param(Param::new("filename", Type::Text, "The name of the file").alias("name"))
            .param(Param::new("title", Type::Text, "A heading above everything else"))
            .param(Param::new("paper", Type::Text, "The size of the pages").choices(["a4", "letter"]).or("a4"))
            .param(Param::new("landscape", Type::Boolean, "Whether the pages lie on their side").or(false));
        Arc::new(Manifest::new([offer]))
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(async move {
            let (name, format) = name_and_format(call.text("filename").unwrap_or("document"), call.text("format"));
            let mut paper = if call.text("paper") == Some("letter") { Paper::LETTER } else { Paper::A4 };
            if call.params.get("landscape") == Some(&true.into()) {
                paper = Paper { width: paper.height, height: paper.width };
            }
            let parts = parts::of(call.input, call.text("title"))?;
            let mut pictures = Pictures::load(&parts, call.host)?;
            let (bytes, warnings) =
                blocking(move || Ok((write(&parts, &mut pictures, format, paper)?, pictures.warnings))).await?;
            let result = CallResult::new(Type::Document, call.host.create(&name, &bytes)?).with("format", format);
            Ok(with_warnings(result, warnings))
        })
    }
}

/// The file's name, which always ends as its format does, and the format.
fn name_and_format(name: &str, format: Option<&str>) -> (String, &'static str) {
    let extension = extension(name);
    let format = FORMATS.into_iter().find(|known| *known == format.unwrap_or(&extension)).unwrap_or(FORMATS[0]);
    (if extension == format { name.into() } else { format!("{name}.{format}") }, format)
}

fn write(parts: &[Part], pictures: &mut Pictures, format: &str, paper: Paper) -> Result<Vec<u8>, Failure> {
    if format == "md" {
        return markdown::write(parts, pictures).map(String::into_bytes);
    }
    let events = events::of(parts, pictures)?;
    let title = events::title(&events);
    match format {
        "html" => Ok(html::write(events, pictures, &title).into_bytes()),
        "pdf" => pdf::write(&blocks::fold(events, pictures), paper, &title),
        _ => docx::write(&blocks::fold(events, pictures), paper, &title),
    }
}
