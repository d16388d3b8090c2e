//! Which paragraphs of a Word document are headings and list items, and their numbers.

use std::collections::HashMap;

use crate::read::Result;
use crate::xml::Element;

/// Word's lists have this many levels.
const LEVELS: usize = 9;
/// How far a chain of styles is followed, since it may be a circle.
const MAX_ANCESTORS: usize = 16;
/// The longest pattern of a number that is used, in characters.
const MAX_PATTERN: usize = 40;

/// What a paragraph is.
pub enum Role {
    Body,
    Heading { level: u8, number: Option<String> },
    Item { level: usize, marker: String },
}

/// The properties that a paragraph has of its own or from a style.
#[derive(Clone, Default)]
struct Properties {
    parent: Option<String>,
    outline: Option<u8>,
    list: Option<String>,
    level: Option<usize>,
}

impl Properties {
    fn of(element: &Element, parent: &[&str]) -> Self {
        Self {
            parent: element.value(parent).map(Into::into),
            outline: element.value(&["pPr", "outlineLvl"]).and_then(|level| level.parse().ok()),
            list: element.value(&["pPr", "numPr", "numId"]).map(Into::into),
            level: element.value(&["pPr", "numPr", "ilvl"]).and_then(|level| level.parse().ok()),
        }
    }
}

/// How one level of a list is numbered.
#[derive(Clone, Default)]
struct Level {
    format: String,
    /// Such as `%1.%2`.
    pattern: String,
    start: u32,
    count: Option<u32>,
}

impl Level {
    fn number(&self) -> String {
        let n = self.count.unwrap_or(self.start);
        let letter = || char::from(b'a' + (n.saturating_sub(1) % 26) as u8).to_string().repeat(n.div_ceil(26) as usize);
        match self.format.as_str() {
            _ if !(1..400).contains(&n) => n.to_string(),
            "lowerLetter" => letter(),
            "upperLetter" => letter().to_uppercase(),
            "lowerRoman" => roman(n),
            "upperRoman" => roman(n).to_uppercase(),
            _ => n.to_string(),
        }
    }
}

/// A number under 400 in Roman numerals.
fn roman(n: u32) -> String {
    const TENS: [&str; 10] = ["", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"];
    const ONES: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    "c".repeat(n as usize / 100) + TENS[n as usize / 10 % 10] + ONES[n as usize % 10]
}

/// A list. Lists of one definition count on from each other, unless one starts a level again.
struct List {
    definition: String,
    restarts: Vec<(usize, u32)>,
}

#[derive(Default)]
pub struct Styles {
    styles: HashMap<String, Properties>,
    lists: HashMap<String, List>,
    definitions: HashMap<String, Vec<Level>>,
}

impl Styles {
    pub fn new(styles: Option<&str>, numbering: Option<&str>) -> Result<Self> {
        let (styles, numbering) =
            (Element::parse(styles.unwrap_or("<a/>"))?, Element::parse(numbering.unwrap_or("<a/>"))?);
        let style = |style: &Element| {
            let mut properties = Properties::of(style, &["basedOn"]);
            let name = style.value(&["name"]).unwrap_or_default().to_lowercase();
            properties.outline = outline_of(&name).or(properties.outline);
            Some((style.attribute("styleId")?.into(), properties))
        };
        let definition = |definition: &Element| {
            let level = |level: &Element| Level {
                format: level.value(&["numFmt"]).unwrap_or_default().into(),
                pattern: level.value(&["lvlText"]).unwrap_or_default().chars().take(MAX_PATTERN).collect(),
                start: level.value(&["start"]).and_then(|start| start.parse().ok()).unwrap_or(1),
                count: None,
            };
            Some((
                definition.attribute("abstractNumId")?.into(),
                definition.all("lvl").take(LEVELS).map(level).collect(),
            ))
        };
        let list = |list: &Element| {
            let restart = |level: &Element| {
                Some((level.attribute("ilvl")?.parse().ok()?, level.value(&["startOverride"])?.parse().ok()?))
            };
            let restarts = list.all("lvlOverride").filter_map(restart).collect();
            Some((
                list.attribute("numId")?.into(),
                List { definition: list.value(&["abstractNumId"])?.into(), restarts },
            ))
        };
        Ok(Self {
            styles: styles.all("style").filter_map(style).collect(),
            lists: numbering.all("num").filter_map(list).collect(),
            definitions: numbering.all("abstractNum").filter_map(definition).collect(),
        })
    }

    /// What a paragraph is. It counts as the next item of its list.
    pub fn role(&mut self, paragraph: &Element) -> Role {
        let mut own = Properties::of(paragraph, &["pPr", "pStyle"]);
        for _ in 0..MAX_ANCESTORS {
            let Some(id) = own.parent.take() else { break };
            let by_id = || Properties { outline: outline_of(&id.to_lowercase()), ..Properties::default() };
            let style = self.styles.get(&id).cloned().unwrap_or_else(by_id);
            own = Properties {
                parent: style.parent,
                outline: own.outline.or(style.outline),
                list: own.list.or(style.list),
                level: own.level.or(style.level),
            };
        }
        let level = own.level.unwrap_or(0);
        let label = own.list.and_then(|list| self.next_label(&list, level));
        match (own.outline, label) {
            (Some(outline @ 0..9), label) => {
                Role::Heading { level: outline.min(5) + 1, number: label.filter(|label| label != "-") }
            }
            (_, None) => Role::Body,
            (_, Some(label)) => {
                let is_markdown =
                    label == "-" || label.strip_suffix(['.', ')']).is_some_and(|n| n.parse::<u32>().is_ok());
                Role::Item { level, marker: if is_markdown { label } else { format!("- {label}") } }
            }
        }
    }

    /// The number that Word shows before the next item, or `-` for a bullet.
    fn next_label(&mut self, list: &str, at: usize) -> Option<String> {
        let list = self.lists.get_mut(list)?;
        let levels = self.definitions.get_mut(&list.definition)?;
        let restart = list.restarts.extract_if(.., |(level, _)| *level == at).last().map(|(_, start)| start);
        let level = levels.get_mut(at)?;
        level.count = Some(restart.or(level.count.map(|count| count.saturating_add(1))).unwrap_or(level.start));
        let pattern = if level.format == "bullet" { "-".into() } else { level.pattern.clone() };
        levels[at + 1..].iter_mut().for_each(|deeper| deeper.count = None);
        let label =
            levels.iter().zip(1..).fold(pattern, |label, (level, n)| label.replace(&format!("%{n}"), &level.number()));
        Some(label).filter(|label| !label.trim().is_empty() && levels[at].format != "none")
    }
}

/// The outline level, from 0, that the lower-case name of a built-in style implies.
fn outline_of(name: &str) -> Option<u8> {
    if name == "title" { Some(0) } else { name.strip_prefix("heading")?.trim().parse::<u8>().ok()?.checked_sub(1) }
}
