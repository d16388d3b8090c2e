//! Tables on a page: those with ruled cells, and lines that only stand in columns.

use std::collections::BTreeMap;

use hayro_interpret::kurbo::Rect;

use super::ink::{Ink, Rule};
use super::lines::{Line, Phrase, continue_line};
use crate::read::markdown;

/// Edges that are this close, in points, are one edge.
const NEAR: f32 = 3.0;
/// Anything with more columns is a drawing.
const MAX_COLUMNS: usize = 64;

pub struct Ruled {
    pub markdown: String,
    pub bounds: Rect,
    pub size: f32,
    /// The place of its first line in the order of drawing.
    pub order: usize,
}

/// A ruled box, with the line and the index in it of each phrase inside.
struct Cell {
    left: f32,
    top: f32,
    right: f32,
    bottom: f32,
    phrases: Vec<(usize, usize)>,
}

/// Takes the phrases that are in ruled tables out of their lines.
pub fn take_ruled(lines: &mut Vec<Line>, ink: &Ink) -> Vec<Ruled> {
    let mut cells: BTreeMap<(i32, i32), Cell> = BTreeMap::new();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| line.turn == 0) {
        for (index, phrase) in line.phrases.iter().enumerate() {
            let (x, y) = (phrase.left.midpoint(phrase.right), phrase.baseline - 0.3 * phrase.size);
            let Some((left, right)) = around(&ink.down, x, y) else { continue };
            let Some((top, bottom)) = around(&ink.across, y, x) else { continue };
            let cell = cells.entry((top as i32, left as i32));
            cell.or_insert(Cell { left, top, right, bottom, phrases: Vec::new() }).phrases.push((at, index));
        }
    }
    let mut groups: Vec<(f32, Vec<Cell>)> = Vec::new();
    for cell in cells.into_values() {
        match groups.last_mut().filter(|(bottom, _)| cell.top <= bottom + NEAR) {
            Some((bottom, group)) => {
                *bottom = bottom.max(cell.bottom);
                group.push(cell);
            }
            None => groups.push((cell.bottom, vec![cell])),
        }
    }
    let tables = groups.iter().filter_map(|(_, cells)| ruled(cells, lines)).collect();
    lines.iter_mut().for_each(|line| line.phrases.retain(|phrase| !phrase.text.is_empty()));
    lines.retain(|line| !line.phrases.is_empty());
    tables
}

/// The nearest rules before and after `at` that reach as far as `along`.
fn around(rules: &[Rule], at: f32, along: f32) -> Option<(f32, f32)> {
    let (before, after) = rules.split_at(rules.partition_point(|rule| rule.at < at));
    let reaches = |rule: &&Rule| (rule.from..=rule.to).contains(&along);
    Some((before.iter().rfind(reaches)?.at, after.iter().find(reaches)?.at))
}

/// The table of cells that touch, unless they are only a frame or two. Its phrases are left empty.
fn ruled(cells: &[Cell], lines: &mut [Line]) -> Option<Ruled> {
    let edges = |edge: fn(&Cell) -> f32| {
        let mut edges: Vec<f32> = cells.iter().map(edge).collect();
        edges.sort_by(f32::total_cmp);
        edges.dedup_by(|b, a| *b - *a < NEAR);
        edges
    };
    let (columns, rows) = (edges(|cell| cell.left), edges(|cell| cell.top));
    if !(2..=MAX_COLUMNS).contains(&columns.len()) || rows.len() < 2 {
        return None;
    }
    let index = |edges: &[f32], edge: f32| edges.partition_point(|&other| other <= edge) - 1;
    let (mut grid, (line, phrase)) = (vec![vec![String::new(); columns.len()]; rows.len()], cells[0].phrases[0]);
    let (order, size, rtl) = (lines[line].order, lines[line].size(), lines[line].phrases[phrase].rtl);
    for cell in cells {
        let text = &mut grid[index(&rows, cell.top)][index(&columns, cell.left)];
        for &(line, phrase) in &cell.phrases {
            continue_line(text, &std::mem::take(&mut lines[line].phrases[phrase].text));
        }
    }
    let boxes =
        cells.iter().map(|cell| Rect::new(cell.left.into(), cell.top.into(), cell.right.into(), cell.bottom.into()));
    Some(Ruled { markdown: table(grid, rtl), bounds: boxes.reduce(|a, b| a.union(b))?, size, order })
}

/// The column of each phrase of some lines, and how many there are, if no line has two phrases in one.
pub fn columns(lines: &[Line]) -> Option<(usize, impl Fn(&Phrase) -> usize + use<>)> {
    let mut spans: Vec<(f32, f32)> = lines.iter().flat_map(|line| &line.phrases).map(|p| (p.left, p.right)).collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    spans.dedup_by(|next, span| {
        let overlaps = next.0 <= span.1;
        span.1 = if overlaps { span.1.max(next.1) } else { span.1 };
        overlaps
    });
    let count = spans.len();
    let column = move |phrase: &Phrase| spans.partition_point(|span| span.0 <= phrase.left).saturating_sub(1);
    let fits = lines.iter().all(|line| line.phrases.is_sorted_by(|a, b| column(a) < column(b)));
    (fits && lines.len() > 1 && (2..=MAX_COLUMNS).contains(&count)).then_some((count, column))
}

/// Lines as a table, if they stand in columns.
pub fn aligned(lines: &[Line]) -> Option<String> {
    let (count, column) = columns(lines)?;
    let row = |line: &Line| {
        let mut cells = vec![String::new(); count];
        line.phrases.iter().for_each(|phrase| cells[column(phrase)].clone_from(&phrase.text));
        cells
    };
    Some(table(lines.iter().map(row).collect(), lines[0].is_rtl()))
}

fn table(mut rows: Vec<Vec<String>>, rtl: bool) -> String {
    if rtl {
        rows.iter_mut().for_each(|row| row.reverse());
    }
    markdown::table(rows)
}
