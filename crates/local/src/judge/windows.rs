//! Cutting a long text into overlapping windows, so that all of it is read.

use std::ops::Range;

/// The most tokens of a text that are judged at once. A request is easily missed among more.
const WINDOW: usize = 160;
/// The most tokens that a window shares with the one before.
const OVERLAP: usize = 40;

/// A text's sentences and lines. Text that is run together, such as a URL, is left whole.
pub fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = ' ';
    text.split_inclusive(move |c: char| {
        let ends = matches!(c, '\n' | '。' | '！' | '？') || (c == ' ' && matches!(previous, '.' | '!' | '?'));
        previous = c;
        ends
    })
}

/// Windows that cover `length` tokens. They start and end at `breaks`, which are sorted, where they can.
pub fn windows(length: usize, breaks: &[usize]) -> Vec<Range<usize>> {
    let within = |from: usize, to: usize| {
        &breaks[breaks.partition_point(|place| *place < from)..breaks.partition_point(|place| *place <= to)]
    };
    let (mut windows, mut start) = (Vec::new(), 0);
    while length - start > WINDOW {
        let end = within(start + WINDOW / 2, start + WINDOW).last().copied().unwrap_or(start + WINDOW);
        windows.push(start..end);
        start = within(end - OVERLAP, end).first().copied().unwrap_or(end - OVERLAP);
    }
    windows.push(start..length);
    windows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_cover_every_token_at_a_bounded_cost() {
        for sentence in [1, 7, 39, 41, 79, 81, 159, 161, 5000] {
            for length in [0, 1, 160, 161, 333, 4000] {
                let breaks: Vec<_> = (sentence..length).step_by(sentence).chain([length]).collect();
                let windows = windows(length, &breaks);
                assert_eq!((windows[0].start, windows[windows.len() - 1].end), (0, length));
                assert!(windows.windows(2).all(|pair| pair[1].start <= pair[0].end), "{windows:?}");
                assert!(windows.iter().all(|window| window.len() <= WINDOW));
                assert!(windows.iter().map(Range::len).sum::<usize>() <= 2 * length);
            }
        }
    }
}
