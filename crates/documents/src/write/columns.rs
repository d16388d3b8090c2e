//! Fitting a table to the width of a page. Lengths are in points.

use promptscript_core::Failure;

/// The size of the letters in a table.
pub const CELL_SIZE: f32 = 10.0;
/// A wide table's letters shrink to this size before its words are split.
const SMALLEST_SIZE: f32 = 6.0;
/// A longer word than this, such as an address, may be split rather than squeeze the other columns.
const LONGEST_WORD: f32 = 12.0 * CELL_SIZE;

/// The room that something takes in letters of [`CELL_SIZE`].
#[derive(Clone, Copy, Default)]
pub struct Need {
    /// For its longest word.
    pub least: f32,
    /// On one line.
    pub most: f32,
}

impl Need {
    /// Enough for either.
    pub fn max(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.max(other.most) }
    }
}

/// The size of a table's letters, and the width of each column with its `margins`.
pub fn fit(columns: impl Iterator<Item = Need>, width: f32, margins: f32) -> Result<(f32, Vec<f32>), Failure> {
    let bounded = |need: Need| (need.least.clamp(CELL_SIZE, LONGEST_WORD), need.most.max(CELL_SIZE));
    let needs: Vec<(f32, f32)> = columns.map(bounded).collect();
    let (count, room) = (needs.len(), width - needs.len() as f32 * margins);
    if room < count as f32 * 2.0 * SMALLEST_SIZE {
        let advice = "use landscape=true, fewer columns or a spreadsheet";
        return Err(Failure::new(format!("a table of {count} columns does not fit a page: {advice}")).kind("too_large"));
    }
    let (least, most) = needs.iter().fold((0.0, 0.0), |sum, need| (sum.0 + need.0, sum.1 + need.1));
    let share = |&(low, high): &(f32, f32)| {
        if most <= room {
            high * room / most
        } else if least >= room {
            low * room / least
        } else {
            low + (high - low) * (room - least) / (most - least)
        }
    };
    // Word sizes its letters in half points.
    let size = ((2.0 * CELL_SIZE * room / least).floor() / 2.0).clamp(SMALLEST_SIZE, CELL_SIZE);
    Ok((size, needs.iter().map(|need| share(need) + margins).collect()))
}
