//! Putting a page's lines in reading order, as paragraphs. Distances are in ems.

use hayro_interpret::kurbo::Rect;

use super::ink::Ink;
use super::lines::{self, Line, continue_line, is_marker};
use super::tables::{self, Ruled};

/// Lines that are further apart than this are not in one block.
const MAX_LEADING: f32 = 2.6;
/// A line of running text is at least this long.
const PROSE: f32 = 13.0;
/// The dots that lead to a page's number in a table of contents.
const LEADER: &str = ". . . .";
/// A page with more lines than this keeps the order of its drawing, since repairs compare pairs.
const MAX_REPAIRED: usize = 2_000;

/// A paragraph or a table, as Markdown.
pub struct Passage {
    pub text: String,
    /// The size of its letters, in points.
    pub size: f32,
    pub is_table: bool,
}

/// Something that is read from top to bottom before anything else is.
enum Block {
    Lines(Vec<Line>),
    Table(Ruled),
}

impl Block {
    fn order(&self) -> usize {
        match self {
            Self::Lines(lines) => lines[0].order,
            Self::Table(table) => table.order,
        }
    }

    /// Where it is, if it is upright.
    fn bounds(&self) -> Option<Rect> {
        let of = |line: &Line| {
            Rect::new(
                line.left().into(),
                (line.baseline() - 0.5 * line.size()).into(),
                line.right().into(),
                line.baseline().into(),
            )
        };
        match self {
            Self::Lines(lines) => lines.iter().filter(|line| line.turn == 0).map(of).reduce(|a, b| a.union(b)),
            Self::Table(table) => Some(table.bounds),
        }
    }
}

pub fn passages(ink: &Ink) -> Vec<Passage> {
    let mut lines = lines::of(ink);
    let tables = tables::take_ruled(&mut lines, ink);
    let repair = lines.len() <= MAX_REPAIRED;
    let mut leadings: Vec<f32> = lines.windows(2).filter_map(|pair| leading(&pair[0], &pair[1])).collect();
    leadings.sort_by(f32::total_cmp);
    let usual = leadings.get(leadings.len() / 4).map_or(MAX_LEADING, |leading| leading.max(1.1));

    let mut groups = runs(lines, |a, b| leading(a, b).is_some());
    if repair {
        groups = merge_fields(groups);
    }
    let texts = groups.into_iter().flat_map(split_columns).map(Block::Lines);
    let mut blocks: Vec<Block> = texts.chain(tables.into_iter().map(Block::Table)).collect();
    blocks.sort_by_key(Block::order);
    let mut passages = Vec::new();
    for block in if repair { from_the_top(blocks) } else { blocks } {
        match block {
            Block::Table(table) => passages.push(Passage { text: table.markdown, size: table.size, is_table: true }),
            Block::Lines(lines) => write(&lines, usual, &mut passages),
        }
    }
    passages
}

/// How far a line is under another, if it could be the next one.
fn leading(above: &Line, line: &Line) -> Option<f32> {
    let leading = (line.baseline() - above.baseline()) / line.size().min(above.size());
    (above.turn == line.turn && leading > 0.0 && leading <= MAX_LEADING).then_some(leading)
}

/// Splits lines wherever two neighbours do not belong together.
fn runs(lines: Vec<Line>, together: impl Fn(&Line, &Line) -> bool) -> Vec<Vec<Line>> {
    let mut runs: Vec<Vec<Line>> = Vec::new();
    for line in lines {
        match runs.last_mut().filter(|run| together(&run[run.len() - 1], &line)) {
            Some(run) => run.push(line),
            None => runs.push(vec![line]),
        }
    }
    runs
}

/// Moves short lines that were drawn late beside the lines that they are level with: the values of a
/// form, or a column of amounts.
fn merge_fields(groups: Vec<Vec<Line>>) -> Vec<Vec<Line>> {
    let mut merged: Vec<Vec<Line>> = Vec::new();
    for group in groups {
        let partner = |line: &Line| {
            let is_level = |other: &Line| {
                other.turn == line.turn && (other.baseline() - line.baseline()).abs() < 0.3 * line.size()
            };
            merged.iter().enumerate().rev().find_map(|(at, group)| Some((at, group.iter().position(is_level)?)))
        };
        let is_prose =
            |lines: &[Line]| lines.len() > 1 && lines.iter().filter(|line| is_long(line)).count() * 2 >= lines.len();
        let partners: Option<Vec<_>> = if is_prose(&group) { None } else { group.iter().map(partner).collect() };
        match partners.filter(|partners| group.len() > 1 || !is_prose(&merged[partners[0].0])) {
            None => merged.push(group),
            Some(partners) => {
                for (line, (at, index)) in group.into_iter().zip(partners) {
                    let phrases = &mut merged[at][index].phrases;
                    let is_copy = |a: &lines::Phrase, b: &lines::Phrase| {
                        a.text == b.text && (a.left - b.left).abs() < 0.3 * a.size
                    };
                    phrases.extend(line.phrases);
                    phrases.sort_by(|a, b| a.left.total_cmp(&b.left));
                    phrases.dedup_by(|a, b| is_copy(a, b));
                }
            }
        }
    }
    merged
}

fn is_long(line: &Line) -> bool {
    line.phrases.iter().all(|phrase| phrase.right - phrase.left >= PROSE * phrase.size)
}

/// Parts columns of running text that were drawn across, a line of each in turn.
fn split_columns(lines: Vec<Line>) -> Vec<Vec<Line>> {
    let across = lines.iter().filter(|line| line.phrases.len() > 1 && is_long(line)).count();
    let Some((count, column)) =
        (across >= 3 && across * 3 >= lines.len() * 2).then(|| tables::columns(&lines)).flatten()
    else {
        return vec![lines];
    };
    let mut columns: Vec<Vec<Line>> = (0..count).map(|_| Vec::new()).collect();
    let order = lines[0].order;
    for Line { phrases, turn, .. } in lines {
        phrases
            .into_iter()
            .for_each(|phrase| columns[column(&phrase)].push(Line { phrases: vec![phrase], turn, order }));
    }
    columns
}

/// Moves each block ahead of any that is under it, such as a footer that was drawn first.
fn from_the_top(blocks: Vec<Block>) -> Vec<Block> {
    let all: Vec<Rect> = blocks.iter().filter_map(Block::bounds).collect();
    // A header or a footer counts as being as wide as the page.
    let widened = |own: Rect| {
        let others = || all.iter().filter(|other| **other != own);
        let is_outermost = others().all(|other| other.y1 < own.y0) || others().all(|other| other.y0 > own.y1);
        if is_outermost { Rect { x0: f64::MIN, x1: f64::MAX, ..own } } else { own }
    };
    let mut placed: Vec<(Option<Rect>, Block)> = Vec::new();
    for block in blocks {
        let bounds = block.bounds().map(widened);
        let overlaps =
            |(other, _): &(Option<Rect>, Block)| bounds.zip(*other).filter(|(a, b)| a.x0 < b.x1 && b.x0 < a.x1);
        // It never goes ahead of what is over it, such as the last paragraph of its own column.
        let earliest = placed
            .iter()
            .rposition(|other| overlaps(other).is_some_and(|(own, other)| other.y0 < own.y0))
            .map_or(0, |at| at + 1);
        let under =
            placed[earliest..].iter().position(|other| overlaps(other).is_some_and(|(own, other)| own.y1 <= other.y0));
        placed.insert(under.map_or(placed.len(), |at| earliest + at), (bounds, block));
    }
    placed.into_iter().map(|(_, block)| block).collect()
}

/// Writes a block's lines as tables and paragraphs.
fn write(block: &[Line], usual_leading: f32, out: &mut Vec<Passage>) {
    let edges =
        block.iter().fold((f32::MAX, f32::MIN), |(left, right), line| (left.min(line.left()), right.max(line.right())));
    let mut above: Option<&Line> = None;
    for lines in block.chunk_by(|a, b| is_row(a) == is_row(b)) {
        if let Some(text) = is_row(&lines[0]).then(|| tables::aligned(lines)).flatten() {
            out.push(Passage { text, size: lines[0].size(), is_table: true });
            above = None;
            continue;
        }
        for line in lines {
            let (text, size) = (line.text(), line.size());
            let joint =
                above.replace(line).map_or(Joint::Paragraph, |above| joint(above, line, &text, edges, usual_leading));
            match (joint, out.last_mut()) {
                (Joint::Wrap, Some(passage)) => continue_line(&mut passage.text, &text),
                (Joint::Line, Some(passage)) => passage.text.extend(["\n", &text]),
                _ => out.push(Passage { text, size, is_table: false }),
            }
        }
    }
}

fn is_row(line: &Line) -> bool {
    match &line.phrases[..] {
        [first, last] => !is_marker(&if line.is_rtl() { last } else { first }.text),
        phrases => phrases.len() > 1,
    }
}

/// Why one line ends and the next begins.
enum Joint {
    /// It had no room for the next word.
    Wrap,
    Line,
    Paragraph,
}

fn joint(above: &Line, line: &Line, text: &str, (left, right): (f32, f32), usual_leading: f32) -> Joint {
    let (size, word) = (line.size(), text.split(' ').next().unwrap_or_default());
    let room = if above.is_rtl() { above.left() - left } else { right - above.right() };
    let is_full =
        above.right() - above.left() >= PROSE * size && room < (0.6 * word.chars().count().min(20) as f32 + 0.5) * size;
    let is_entry = is_marker(word) || (is_row(above) && is_row(line)) || above.phrases[0].text.contains(LEADER);
    let is_near = leading(above, line).is_some_and(|leading| leading < 1.18 * usual_leading);
    let ends_sentence = above.phrases[above.phrases.len() - 1].text.ends_with(['.', '。']);
    let is_indented = (0.7 * size..4.0 * size).contains(&(line.left() - above.left()));
    if (above.size() - size).abs() >= 0.12 * size || (ends_sentence && is_indented && !is_entry && !is_full) {
        Joint::Paragraph
    } else if is_full && !is_entry && (is_near || (!ends_sentence && word.starts_with(char::is_lowercase))) {
        Joint::Wrap
    } else if is_near {
        Joint::Line
    } else {
        Joint::Paragraph
    }
}
