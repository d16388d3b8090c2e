//! The ZIP archive that an office file is.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use zip::ZipArchive;
use zip::result::ZipError;

use super::{MAX_FILE, Result, Unreadable, decode};
use crate::xml::Element;

/// The start of the name of each kind of part that is not read, and what to call it.
const UNREAD: [(&str, &str); 7] = [
    ("media/", "pictures or media"),
    ("charts/chart", "charts"),
    ("diagrams/data", "SmartArt diagrams"),
    ("embeddings/", "embedded files"),
    ("comments", "comments"),
    ("drawings/drawing", "drawings and text boxes on sheets"),
    ("afchunk", "imported passages"),
];

const WORD_BODY: &str = "word/document.xml";

/// An archive that gives out at most [`MAX_FILE`] bytes, whatever sizes it claims.
pub struct Package<'a> {
    pub archive: ZipArchive<Cursor<&'a [u8]>>,
    left: u64,
}

/// A link from one part to another, or to an address.
pub struct Relation {
    /// The last word of its type, such as `styles`.
    pub kind: String,
    /// A path in the archive, or an address.
    pub target: String,
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { archive: ZipArchive::new(Cursor::new(bytes)).map_err(Unreadable::damaged)?, left: MAX_FILE as u64 })
    }

    /// Checks that the whole archive is within the limit, for a reader that has no limit of its own.
    pub fn verify(mut self) -> Result<()> {
        for index in 0..self.archive.len() {
            let part = self.archive.by_index(index).map_err(Unreadable::damaged)?;
            copy(part.size(), part, &mut std::io::sink(), &mut self.left)?;
        }
        Ok(())
    }

    /// The text of a part, if it is there.
    pub fn part(&mut self, path: &str) -> Result<Option<String>> {
        let part = match self.archive.by_name(path) {
            Err(ZipError::FileNotFound) => return Ok(None),
            part => part.map_err(Unreadable::damaged)?,
        };
        let mut bytes = Vec::new();
        copy(part.size(), part, &mut bytes, &mut self.left)?;
        decode(&bytes, None).map(Some).map_err(|_| Unreadable::damaged(format_args!("{path} is not text")))
    }

    /// The text of a part that must be there.
    pub fn required(&mut self, path: &str) -> Result<String> {
        self.part(path)?.ok_or_else(|| Unreadable::damaged(format_args!("{path} is missing")))
    }

    /// The path of the document or the workbook itself.
    pub fn main(&mut self) -> Result<String> {
        let main = self.relations("")?.into_values().find(|relation| relation.kind == "officeDocument");
        // Some generators write a Word document's body alone.
        let usual = || self.archive.index_for_name(WORD_BODY).map(|_| WORD_BODY.into());
        main.map(|relation| relation.target).or_else(usual).ok_or_else(|| Unreadable::damaged("it names no main part"))
    }

    /// What a part links to, by id.
    pub fn relations(&mut self, path: &str) -> Result<HashMap<String, Relation>> {
        let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let Some(xml) = self.part(&format!("{folder}_rels/{name}.rels"))? else { return Ok(HashMap::new()) };
        let relation = |element: &Element| {
            let target = element.attribute("Target")?;
            let target = match target.strip_prefix('/') {
                _ if element.attribute("TargetMode").is_some_and(|mode| mode == "External") => target.to_string(),
                Some(absolute) => absolute.into(),
                None => format!("{folder}{target}"),
            };
            let kind = element.attribute("Type")?.rsplit('/').next()?.into();
            Some((element.attribute("Id")?.into(), Relation { kind, target }))
        };
        Ok(Element::parse(&xml)?.children.iter().filter_map(relation).collect())
    }

    /// The name and the path of each sheet of a workbook.
    pub fn sheets(&mut self) -> Result<Vec<(String, String)>> {
        let main = self.main()?;
        let (listing, mut relations) = (self.required(&main)?, self.relations(&main)?);
        let listing = Element::parse(&listing)?;
        let sheet = |sheet: &Element| {
            Some((sheet.attribute("name")?.into(), relations.remove(&*sheet.attribute("id")?)?.target))
        };
        Ok(listing.all("sheets").flat_map(|sheets| sheets.all("sheet")).filter_map(sheet).collect())
    }

    /// A sentence that names the kinds of parts that hold something besides text, if there are any.
    pub fn unread_parts(&self) -> Option<String> {
        let has = |start: &str| {
            let names = self.archive.file_names().filter(|name| !name.ends_with('/'));
            names.filter_map(|name| name.split_once('/')).any(|(_, name)| name.starts_with(start))
        };
        let kinds: Vec<&str> = UNREAD.into_iter().filter(|(start, _)| has(start)).map(|(_, kind)| kind).collect();
        (!kinds.is_empty()).then(|| format!("its {} were not read", kinds.join(" and its ")))
    }
}

fn copy(claimed: u64, part: impl Read, to: &mut impl std::io::Write, left: &mut u64) -> Result<()> {
    let size = if claimed > *left { claimed } else { std::io::copy(&mut part.take(*left + 1), to)? };
    *left = left.checked_sub(size).ok_or_else(|| Unreadable::too_large("decompressed, it is", MAX_FILE))?;
    Ok(())
}
