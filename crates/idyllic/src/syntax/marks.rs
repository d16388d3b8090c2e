//! What counts as markup. The parser reads by these rules and the printer escapes by them.

pub const COMMENT_OPEN: &str = "<!--";
pub const COMMENT_CLOSE: &str = "-->";
/// The most bytes in a label, a bracketed target or a directive's argument.
const LONGEST_LABEL: usize = 400;
const TAB: usize = 4;

/// White space within a line.
pub fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}

/// Whether a mention may start after this text.
pub fn allows_mention(before: &str) -> bool {
    allows_directive(before) || before.ends_with(|c| "([{\"'“‘„«‹*—–¿¡（「『，、。：".contains(c))
}

/// Whether a directive may start after this text.
pub fn allows_directive(before: &str) -> bool {
    before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '\u{feff}')
}

/// Whether a backslash before this text makes it plain.
pub fn is_escapable(text: &str) -> bool {
    text.starts_with(['@', '#', '{', '}', '`']) || text.starts_with(COMMENT_OPEN)
}

/// The name at the start of a text, which may be empty.
pub fn name(text: &str) -> &str {
    if !text.starts_with(char::is_alphabetic) {
        return "";
    }
    text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())].trim_end_matches('_')
}

/// The names at the start of a text that a mark joins.
pub fn joined(text: &str, mark: char) -> &str {
    let mut end = name(text).len();
    while let Some(next) = text[end..].strip_prefix(mark).map(name).filter(|next| end > 0 && !next.is_empty()) {
        end += mark.len_utf8() + next.len();
    }
    &text[..end]
}

/// Whether the name after a `#` is a colour, such as `fff` or `c0ffee`.
pub fn is_colour(name: &str) -> bool {
    matches!(name.len(), 3 | 4 | 6 | 8) && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What stands between two marks at the start of a text, if it is short and on one line.
pub fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    let inner = text.strip_prefix(open)?;
    let near = &inner[..inner.floor_char_boundary(LONGEST_LABEL)];
    Some(&inner[..near.find(close)?]).filter(|inner| !inner.contains('\n'))
}

/// The length of the code span at the start of a text, or else of the backticks that open none.
pub fn code_span(text: &str) -> Result<usize, usize> {
    let run = |at: usize| text[at..].bytes().take_while(|&byte| byte == b'`').count();
    let opening = run(0);
    let mut at = opening;
    while let Some(gap) = text[at..].find(['`', '\n']) {
        match run(at + gap) {
            0 => break,
            closing if closing == opening => return Ok(at + gap + closing),
            other => at += gap + other,
        }
    }
    Err(opening)
}

/// Whether a text starts like a JSON object.
pub fn looks_like_json(text: &str) -> bool {
    text.strip_prefix('{').is_some_and(|inner| inner.trim_start().starts_with('"'))
}

/// Whether a text starts like `(name: "value"`, and not like a remark in brackets.
pub fn looks_like_arguments(text: &str) -> bool {
    let Some(inner) = text.strip_prefix('(') else { return false };
    let name = name(inner);
    let value = inner[name.len()..].strip_prefix([':', '=']).filter(|_| !name.is_empty());
    value.is_some_and(|value| value.trim_start_matches(is_blank).starts_with(['"', '@', '{', '[']))
}

/// The length of the JSON object at the start of a text, or else how far the paragraph goes without closing it.
pub fn json_span(text: &str) -> Result<usize, usize> {
    let (mut depth, mut quoted, mut escaped) = (0usize, false, false);
    for (at, c) in text.char_indices() {
        match c {
            '\n' if text[at + 1..].trim_start_matches(is_blank).starts_with('\n') => return Err(at),
            _ if escaped => escaped = false,
            '\\' => escaped = quoted,
            '"' => quoted = !quoted,
            '{' if !quoted => depth += 1,
            '}' if !quoted && depth == 1 => return Ok(at + 1),
            '}' if !quoted => depth -= 1,
            _ => {}
        }
    }
    Err(text.len())
}

/// The level and title of a heading.
pub fn heading(line: &str) -> Option<(u8, &str)> {
    let title = line.trim_start_matches('#');
    let level = line.len() - title.len();
    ((1..=6).contains(&level) && title.starts_with(is_blank) && !title.trim().is_empty())
        .then(|| (level as u8, title.trim()))
}

/// The backticks or tildes with which a line opens a fenced text.
pub fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    Some(&line[..line.len() - info.len()]).filter(|fence| fence.len() >= 3 && !info.contains(mark))
}

/// Whether a line is three or more of one of these marks.
pub fn is_rule(line: &str, marks: &str) -> bool {
    line.len() >= 3 && marks.chars().any(|mark| line.chars().all(|c| c == mark))
}

/// A line without its bullet or number, if it has one.
pub fn list_item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let item = match line.len() - unnumbered.len() {
        0 => line.strip_prefix(['-', '*', '+', '•', '–']),
        1..=3 => unnumbered.strip_prefix(['.', ')']),
        _ => None,
    };
    item.filter(|item| item.chars().next().is_none_or(char::is_whitespace)).map(str::trim_start)
}

pub fn ends_sentence(text: &str) -> bool {
    text.trim_end().ends_with(['.', '?', '!', '。', '？', '！'])
}

/// The text after a first word, in any letter case.
pub fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    name(text).eq_ignore_ascii_case(word).then(|| &text[word.len()..])
}

/// The columns before a line's first character.
pub fn indent(line: &str) -> usize {
    line.chars().take_while(|&c| is_blank(c)).map(|c| if c == '\t' { TAB } else { 1 }).sum()
}

/// A text with `\n` line endings, and with so many columns taken off each line but the first.
pub fn dedent(text: &str, columns: usize) -> String {
    let mut lines = text.split('\n').map(|line| line.trim_end_matches('\r'));
    let mut kept = lines.next().unwrap_or_default().to_owned();
    for line in lines {
        let mut left = columns;
        kept.push('\n');
        kept.push_str(line.trim_start_matches(|c| {
            let width = if c == '\t' { TAB } else { 1 };
            is_blank(c) && left.checked_sub(width).map(|less| left = less).is_some()
        }));
    }
    kept
}
