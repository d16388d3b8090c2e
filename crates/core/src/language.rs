//! The names of human languages.

/// Each ISO 639 code with its names, which commas separate. The usual English one is first.
pub fn known() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("languages.txt").lines().filter_map(|line| line.split_once(' '))
}

/// The code of the language with this name, in any letter case.
pub fn code_of(name: &str) -> Option<&'static str> {
    known().find(|(_, names)| names.split(',').any(|known| known.eq_ignore_ascii_case(name))).map(|(code, _)| code)
}
