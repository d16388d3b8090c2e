//! The names of new files.

use crate::system::is_alias;

/// The most bytes in a name that leaves room for a number on every file system.
const LONGEST_NAME: usize = 240;

/// Whether a new file may have this name, which must be one short part of a path.
pub(crate) fn is_file_name(name: &str) -> bool {
    let odd = name.contains(['/', '\\']) || name.contains(char::is_control) || name.trim_matches(['.', ' ']).is_empty();
    !odd && !is_alias(name) && name.len() <= LONGEST_NAME
}

/// `name`, then `name (2)` and so on, with the number before the extension.
pub(crate) fn numbered(name: &str) -> impl Iterator<Item = String> {
    let dot = name.rfind('.').filter(|&dot| dot > 0).unwrap_or(name.len());
    let (stem, extension) = name.split_at(dot);
    std::iter::once(name.to_owned()).chain((2..).map(move |n: u32| format!("{stem} ({n}){extension}")))
}
