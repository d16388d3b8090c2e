//! A document as Markdown events that are safe to write anywhere.
//!
//! They hold no HTML and no link that runs code, and the address of each image is its key in [`Pictures`].

use std::ops::Range;

use promptscript_core::table::Table;
use promptscript_core::{Failure, Value};
use pulldown_cmark::{Alignment, CowStr, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::parts::{Part, cell_text, image, is_numeric};
use super::pictures::Pictures;

pub fn parser(text: &str) -> Parser<'_> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_FOOTNOTES | Options::ENABLE_MATH;
    Parser::new_ext(text, options)
}

/// A text's events and their places, with a new list wherever an item's number is not the next one: clause 9 must not
/// become clause 8. A list whose items all have the same number is counted up, as Markdown has it.
fn with_own_numbers(text: &str) -> impl Iterator<Item = (Event<'_>, Range<usize>)> {
    // For each open list that is numbered, its next number, and the one that all its items have had so far.
    let mut lists: Vec<Option<(u64, Option<u64>)>> = Vec::new();
    parser(text).into_offset_iter().flat_map(move |(event, span)| {
        let mut restart = None;
        match (&event, lists.last_mut()) {
            (Event::Start(Tag::List(first)), _) => lists.push(first.map(|first| (first, Some(first)))),
            (Event::End(TagEnd::List(_)), _) => drop(lists.pop()),
            (Event::Start(Tag::Item), Some(Some((next, same)))) => {
                let digits = text[span.clone()].trim_start().split(['.', ')']).next();
                let written = digits.and_then(|digits| digits.parse().ok()).unwrap_or(*next);
                *same = same.filter(|&same| same == written);
                restart = Some(written).filter(|written| same.is_none() && written != next);
                *next = restart.unwrap_or(*next) + 1;
            }
            _ => {}
        }
        let restart = restart.map(|number| [Event::End(TagEnd::List(true)), Event::Start(Tag::List(Some(number)))]);
        restart.into_iter().flatten().chain([event]).map(move |event| (event, span.clone()))
    })
}

/// A text's events, in which the stars of `2*3*4` are signs and not emphasis: dropping them would give 234.
fn with_products(text: &str) -> impl Iterator<Item = Event<'_>> {
    with_own_numbers(text).map(move |(event, span)| {
        let stars = match event {
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => "*",
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => "**",
            _ => return event,
        };
        let between_terms = text[..span.start].ends_with(|c: char| c.is_ascii_alphanumeric() || c == ')')
            && text[span.end..].starts_with(|c: char| c.is_ascii_alphanumeric() || c == '(');
        if between_terms && text[span].starts_with('*') { Event::Text(stars.into()) } else { event }
    })
}

/// Whether following a link only opens a page, or starts a message or a call.
pub fn is_safe_link(url: &str) -> bool {
    url.split_once(':').is_some_and(|(scheme, _)| ["http", "https", "mailto", "tel"].contains(&&*scheme.to_lowercase()))
}

/// Whether a piece of HTML is a line break, which is the only way to write one in a table's cell.
pub fn is_line_break(html: &str) -> bool {
    matches!(html, "<br>" | "<br/>" | "<br />")
}

/// The text of the first heading.
pub fn title(events: &[Event]) -> String {
    let heading = events.iter().skip_while(|event| !matches!(event, Event::Start(Tag::Heading { .. })));
    plain(heading.take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_)))))
}

fn plain<'a, 'e: 'a>(events: impl Iterator<Item = &'a Event<'e>>) -> String {
    events
        .filter_map(|event| if let Event::Text(text) | Event::Code(text) = event { Some(&**text) } else { None })
        .collect()
}

/// Takes the events of an image that has just started, and gives its description.
pub fn description<'a>(events: impl Iterator<Item = Event<'a>>) -> String {
    let mut open = 1;
    let inside = events.take_while(|event| {
        open += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        open > 0
    });
    plain(inside.collect::<Vec<_>>().iter())
}

pub fn of<'a>(parts: &'a [Part], pictures: &mut Pictures) -> Result<Vec<Event<'a>>, Failure> {
    let mut out = Events { events: Vec::new(), pictures };
    for part in parts {
        match part {
            Part::Markdown(text) => out.markdown(text)?,
            Part::Table(table) => out.table(table)?,
            Part::Image(file) => out.inside(Tag::Paragraph, |out| out.image(&file.path, String::new()))?,
            Part::Heading(level, text) => {
                let level = HeadingLevel::try_from(*level).unwrap_or(HeadingLevel::H6);
                out.tagged(Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() }, text);
            }
        }
    }
    Ok(out.events)
}

struct Events<'a, 'p> {
    events: Vec<Event<'a>>,
    pictures: &'p mut Pictures,
}

impl<'a> Events<'a, '_> {
    fn inside<T>(&mut self, tag: Tag<'a>, fill: impl FnOnce(&mut Self) -> T) -> T {
        let end = tag.to_end();
        self.events.push(Event::Start(tag));
        let outcome = fill(self);
        self.events.push(Event::End(end));
        outcome
    }

    fn tagged(&mut self, tag: Tag<'a>, text: &str) {
        self.inside(tag, |out| out.text(text));
    }

    fn text(&mut self, text: &str) {
        for (index, line) in text.lines().enumerate() {
            self.events.extend((index > 0).then_some(Event::HardBreak));
            self.events.push(Event::Text(line.to_owned().into()));
        }
    }

    fn markdown(&mut self, text: &'a str) -> Result<(), Failure> {
        let (mut events, mut in_safe_link) = (with_products(text), false);
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::Image { dest_url, .. }) => self.image(&dest_url, description(events.by_ref()))?,
                Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                    let url = if link_type == LinkType::Email { format!("mailto:{dest_url}").into() } else { dest_url };
                    in_safe_link = is_safe_link(&url);
                    self.events.extend(in_safe_link.then(|| Event::Start(link(url))));
                }
                Event::End(TagEnd::Link) if !in_safe_link => {}
                Event::InlineMath(tex) => self.equation(&tex, false)?,
                Event::DisplayMath(tex) => self.equation(&tex, true)?,
                Event::Start(Tag::HtmlBlock) => self.events.push(Event::Start(Tag::Paragraph)),
                Event::End(TagEnd::HtmlBlock) => {
                    self.events.pop_if(|last| *last == Event::HardBreak);
                    self.events.push(Event::End(TagEnd::Paragraph));
                }
                Event::Html(line) => {
                    self.events.extend([Event::Text(line.trim_end().to_owned().into()), Event::HardBreak])
                }
                Event::InlineHtml(html) if !is_line_break(&html) => self.events.push(Event::Text(html)),
                // Addresses, poems and texts joined by a script all mean their line endings.
                Event::InlineHtml(_) | Event::SoftBreak => self.events.push(Event::HardBreak),
                other => self.events.push(other),
            }
        }
        Ok(())
    }

    fn image(&mut self, path: &str, description: String) -> Result<(), Failure> {
        let or = |other: &str| if description.is_empty() { other.to_owned() } else { description.clone() };
        match self.pictures.file(path)? {
            Some(picture) => self.tagged(picture_tag(path.into()), &or(&picture.description)),
            None if is_safe_link(path) => self.tagged(link(path.to_owned().into()), &or(path)),
            None => self.text(&format!("[{}]", or("image"))),
        }
        Ok(())
    }

    fn equation(&mut self, tex: &str, display: bool) -> Result<(), Failure> {
        // Two prices in a sentence also stand between dollar signs.
        let is_math = display
            || tex.contains(['\\', '^', '_', '='])
            || tex.starts_with(char::is_alphabetic) && !tex.contains(' ');
        match if is_math { self.pictures.equation(tex, display)? } else { None } {
            Some(key) => self.tagged(picture_tag(key), tex),
            None => self.text(&if display { format!("$${tex}$$") } else { format!("${tex}$") }),
        }
        Ok(())
    }

    fn table(&mut self, table: &Table) -> Result<(), Failure> {
        let align = |column| if is_numeric(table, column) { Alignment::Right } else { Alignment::None };
        self.inside(Tag::Table((0..table.rows[0].len()).map(align).collect()), |out| {
            out.row(Tag::TableHead, &table.header().unwrap_or_default())?;
            table.rows.iter().try_for_each(|row| out.row(Tag::TableRow, row))
        })
    }

    fn row(&mut self, tag: Tag<'a>, cells: &[Value]) -> Result<(), Failure> {
        self.inside(tag, |out| {
            for cell in cells {
                match image(cell) {
                    Some(file) => out.inside(Tag::TableCell, |out| out.image(&file.path, String::new()))?,
                    None => out.tagged(Tag::TableCell, &cell_text(cell)),
                }
            }
            Ok(())
        })
    }
}

fn link(dest_url: CowStr) -> Tag {
    Tag::Link { link_type: LinkType::Inline, dest_url, title: "".into(), id: "".into() }
}

fn picture_tag(key: String) -> Tag<'static> {
    Tag::Image { link_type: LinkType::Inline, dest_url: key.into(), title: "".into(), id: "".into() }
}
