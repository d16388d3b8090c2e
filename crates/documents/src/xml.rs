//! The XML inside office files.

use std::borrow::Cow;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::read::{Result, Unreadable};

/// How deeply elements may nest. Whoever walks the tree recurses.
const MAX_DEPTH: usize = 200;

/// An element. Names are compared without their prefixes.
pub struct Element<'a> {
    start: BytesStart<'a>,
    pub children: Vec<Element<'a>>,
    /// The text directly inside it.
    pub text: Cow<'a, str>,
    /// Its bytes in the source, tags included.
    pub span: std::ops::Range<usize>,
}

impl<'a> Element<'a> {
    /// The root of a document.
    pub fn parse(xml: &'a str) -> Result<Self> {
        Self::stream(xml, "", |_| ())
    }

    /// The root of a document, less the children of `parent`. Each of those goes to `take` as soon as it
    /// ends, so that a long document is never held whole.
    pub fn stream(xml: &'a str, parent: &str, mut take: impl FnMut(Self)) -> Result<Self> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        loop {
            let at = reader.buffer_position() as usize;
            let text = match reader.read_event().map_err(Unreadable::damaged)? {
                Event::Start(_) if open.len() == MAX_DEPTH => {
                    return Err(Unreadable::TooLarge(format!("its parts nest more than {MAX_DEPTH} deep")));
                }
                Event::Start(start) => {
                    open.push(Self { start, children: Vec::new(), text: Cow::default(), span: at..at });
                    continue;
                }
                Event::End(_) => {
                    let mut element = open.pop().ok_or_else(|| Unreadable::damaged("a tag closes twice"))?;
                    element.span.end = reader.buffer_position() as usize;
                    match open.last_mut() {
                        None => return Ok(element),
                        Some(outer) if outer.name() == parent => take(element),
                        Some(outer) => outer.children.push(element),
                    }
                    continue;
                }
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(name) => {
                    let reference = format!("&{};", name.xml10_content());
                    quick_xml::escape::unescape(&reference).map_err(Unreadable::damaged)?.into_owned().into()
                }
                Event::Eof => return Err(Unreadable::damaged("a part is cut short")),
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text += text;
            }
        }
    }

    pub fn name(&self) -> &str {
        self.start.local_name().into_inner()
    }

    /// The prefix of its name with the colon, or nothing.
    pub fn prefix(&self) -> &str {
        self.start.name().into_inner().strip_suffix(self.name()).unwrap_or_default()
    }

    pub fn attribute(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut attributes = self.start.attributes();
        let found = attributes.with_checks(false).flatten().find(|found| found.key.local_name().into_inner() == name);
        found?.normalized_value(XmlVersion::Implicit1_0).ok()
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name() == name)
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name() == name)
    }

    /// The `val` of the descendant at a path, which is how Word stores a property.
    pub fn value(&self, path: &[&str]) -> Option<Cow<'_, str>> {
        path.iter().try_fold(self, |element, name| element.child(name))?.attribute("val")
    }
}

/// Text that is safe in an element or an attribute, without the characters that XML forbids.
pub fn escape(text: &str) -> String {
    let forbidden = |c: char| (c < ' ' && !matches!(c, '\t' | '\n' | '\r')) || matches!(c, '\u{fffe}' | '\u{ffff}');
    quick_xml::escape::escape(text.replace(forbidden, "")).into_owned()
}
