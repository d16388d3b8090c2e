//! The parts of a DOCX file around its body.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::sync::Arc;

use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{INDENT, twips};
use crate::picture::Picture;
use crate::write::blocks::Marker;
use crate::write::{BULLETS, HEADING_SIZES};
use crate::xml::escape;

const SCHEMAS: &str = "http://schemas.openxmlformats.org";
/// The parts under `word/` that every document has, besides `document`.
const PARTS: [&str; 3] = ["styles", "numbering", "settings"];
/// Without this, Word opens the file in its compatibility mode.
const SETTINGS: &str = r#"<w:compat><w:compatSetting w:name="compatibilityMode" w:uri="http://schemas.microsoft.com/office/word" w:val="15"/></w:compat>"#;

/// What a body refers to.
#[derive(Default)]
pub struct Package {
    pictures: Vec<Arc<Picture>>,
    links: Vec<Arc<str>>,
    /// The level and the first number of each list, by its id.
    lists: BTreeMap<usize, (usize, Option<u64>)>,
}

impl Package {
    /// The id of a picture, which is stored once however often it is shown.
    pub fn picture(&mut self, picture: &Arc<Picture>) -> String {
        let index = self.pictures.iter().position(|known| Arc::ptr_eq(known, picture)).unwrap_or_else(|| {
            self.pictures.push(picture.clone());
            self.pictures.len() - 1
        });
        format!("picture{index}")
    }

    /// The id of a link.
    pub fn link(&mut self, url: &Arc<str>) -> String {
        self.links.push(url.clone());
        format!("link{}", self.links.len() - 1)
    }

    /// Notes an item, so that its list is defined.
    pub fn item(&mut self, marker: Marker, level: usize) {
        self.lists.entry(marker.list).or_insert((level, marker.number));
    }

    pub fn finish(self, body: &str, title: &str) -> ZipResult<Vec<u8>> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        let options = SimpleFileOptions::default();
        let media = |index: usize| format!("media/image{index}.{}", self.pictures[index].format.extensions_str()[0]);
        let related = (PARTS.iter().map(|part| relation(part, part, &format!("{part}.xml"))))
            .chain((0..self.pictures.len()).map(|index| relation(&format!("picture{index}"), "image", &media(index))))
            .chain(
                self.links.iter().enumerate().map(|(index, url)| relation(&format!("link{index}"), "hyperlink", url)),
            );
        let properties = format!(
            r#"<Relationship Id="core" Type="{SCHEMAS}/package/2006/relationships/metadata/core-properties" Target="docProps/core.xml"/>"#
        );
        let parts = [
            ("[Content_Types].xml", content_types()),
            ("_rels/.rels", relations(relation("main", "officeDocument", "word/document.xml") + &properties)),
            ("word/document.xml", word("document", &format!("<w:body>{body}</w:body>"))),
            ("word/_rels/document.xml.rels", relations(related.collect())),
            ("word/styles.xml", word("styles", &styles())),
            ("word/numbering.xml", word("numbering", &self.numbering())),
            ("word/settings.xml", word("settings", SETTINGS)),
            ("docProps/core.xml", core_properties(title)),
        ];
        for (path, xml) in parts {
            zip.start_file(path, options)?;
            zip.write_all(b"<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n")?;
            zip.write_all(xml.as_bytes())?;
        }
        for (index, picture) in self.pictures.iter().enumerate() {
            zip.start_file(format!("word/{}", media(index)), options.compression_method(CompressionMethod::Stored))?;
            zip.write_all(&picture.bytes)?;
        }
        Ok(zip.finish()?.into_inner())
    }

    /// Two definitions, of bullets and of numbers, and each list as one of them with its own start.
    fn numbering(&self) -> String {
        let definition = |numbered: bool| {
            let level = |level: usize| {
                let (format, text) = if numbered {
                    ("decimal", format!("%{}.", level + 1))
                } else {
                    ("bullet", BULLETS[level % 2].into())
                };
                let (left, hanging) = (twips(INDENT * (level + 1) as f32), twips(INDENT * 0.8));
                format!(
                    r#"<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/><w:pPr><w:ind w:left="{left}" w:hanging="{hanging}"/></w:pPr></w:lvl>"#
                )
            };
            let levels: String = (0..9).map(level).collect();
            format!(r#"<w:abstractNum w:abstractNumId="{}">{levels}</w:abstractNum>"#, u8::from(numbered))
        };
        let list = |(id, (level, start)): (&usize, &(usize, Option<u64>))| {
            let (definition, start) = (u8::from(start.is_some()), start.unwrap_or(1));
            format!(
                r#"<w:num w:numId="{id}"><w:abstractNumId w:val="{definition}"/><w:lvlOverride w:ilvl="{level}"><w:startOverride w:val="{start}"/></w:lvlOverride></w:num>"#
            )
        };
        [false, true].map(definition).into_iter().chain(self.lists.iter().map(list)).collect()
    }
}

fn word(root: &str, inside: &str) -> String {
    format!(
        r#"<w:{root} xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:r="{SCHEMAS}/officeDocument/2006/relationships" xmlns:wp="{SCHEMAS}/drawingml/2006/wordprocessingDrawing" xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:pic="{SCHEMAS}/drawingml/2006/picture">{inside}</w:{root}>"#
    )
}

fn styles() -> String {
    let heading = |(outline, size): (usize, f32)| {
        let (level, size) = (outline + 1, size * 2.0);
        format!(
            r#"<w:style w:type="paragraph" w:styleId="Heading{level}"><w:name w:val="heading {level}"/><w:basedOn w:val="Normal"/><w:next w:val="Normal"/><w:qFormat/><w:pPr><w:keepNext/><w:spacing w:before="280" w:after="120"/><w:outlineLvl w:val="{outline}"/></w:pPr><w:rPr><w:b/><w:bCs/><w:color w:val="1F3864"/><w:sz w:val="{size}"/><w:szCs w:val="{size}"/></w:rPr></w:style>"#
        )
    };
    include_str!("styles.xml").to_owned() + &HEADING_SIZES.into_iter().enumerate().map(heading).collect::<String>()
}

fn relation(id: &str, kind: &str, target: &str) -> String {
    let mode = if kind == "hyperlink" { r#" TargetMode="External""# } else { "" };
    let target = escape(&target.replace(' ', "%20"));
    format!(
        r#"<Relationship Id="{id}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"{mode}/>"#
    )
}

fn relations(inside: String) -> String {
    format!(r#"<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{inside}</Relationships>"#)
}

fn core_properties(title: &str) -> String {
    format!(
        r#"<cp:coreProperties xmlns:cp="{SCHEMAS}/package/2006/metadata/core-properties" xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:title>{}</dc:title></cp:coreProperties>"#,
        escape(title)
    )
}

fn content_types() -> String {
    let vendor = "application/vnd.openxmlformats";
    let by_extension = [
        ("rels", &*format!("{vendor}-package.relationships+xml")),
        ("xml", "application/xml"),
        ("png", "image/png"),
        ("jpg", "image/jpeg"),
    ]
    .map(|(extension, mime)| format!(r#"<Default Extension="{extension}" ContentType="{mime}"/>"#));
    let part = |name: &str, kind: &str| {
        format!(
            r#"<Override PartName="/word/{name}.xml" ContentType="{vendor}-officedocument.wordprocessingml.{kind}+xml"/>"#
        )
    };
    format!(
        r#"<Types xmlns="{SCHEMAS}/package/2006/content-types">{}{}{}<Override PartName="/docProps/core.xml" ContentType="{vendor}-package.core-properties+xml"/></Types>"#,
        by_extension.concat(),
        part("document", "document.main"),
        PARTS.map(|name| part(name, name)).concat(),
    )
}
