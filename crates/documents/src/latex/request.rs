//! Finding the TeX in a request.

use promptscript_core::Failure;

/// The longest request that is looked through, in bytes.
const MAX_REQUEST: usize = 20_000;
const DELIMITERS: [(&str, &str); 4] = [("$$", "$$"), ("\\[", "\\]"), ("\\(", "\\)"), ("$", "$")];
const OPERATORS: [char; 8] = ['=', '+', '-', '*', '/', '<', '>', '^'];
const FUNCTIONS: [&str; 8] = ["sin", "cos", "tan", "log", "ln", "exp", "dx", "dt"];
/// Words which show that the symbols beside them are only a part of the equation.
const SPOKEN: &str = "plus minus times over divided equals equal squared cubed power root sum product integral \
    derivative limit fraction matrix expansion series factorial inverse solution solve expand simplify";

/// The TeX that a request spells out, or `None` if it only describes an equation.
pub fn literal(request: &str) -> Result<Option<String>, Failure> {
    let refuse = |message: String| Err(Failure::new(message).kind("invalid"));
    if request.trim().is_empty() {
        return refuse("there is no equation to set: give TeX such as x^2, or describe one".into());
    }
    if request.len() > MAX_REQUEST {
        return refuse(format!("the request is longer than {MAX_REQUEST} bytes: give the equation alone"));
    }
    if request.contains(['\u{8}', '\u{c}']) {
        return refuse(r#"the TeX holds a control character: in a quoted text, write "\\frac" and "\\beta""#.into());
    }
    Ok(delimited(request).or_else(|| bare(request)))
}

/// A model's TeX, without delimiters, and with the commands back that JSON took for `\f`, `\b`, `\t` and `\r`.
pub fn of_model(tex: &str) -> String {
    let escapes = [('\u{c}', "\\f"), ('\u{8}', "\\b"), ('\t', "\\t"), ('\r', "\\r")];
    let tex = escapes.into_iter().fold(tex.to_owned(), |tex, (control, command)| tex.replace(control, command));
    delimited(&tex).unwrap_or(tex)
}

/// What stands between delimiters. Several equations go under each other.
fn delimited(request: &str) -> Option<String> {
    let (mut rest, mut found, mut depth) = (request, Vec::new(), 0usize);
    while let Some(first) = rest.chars().next() {
        if let Some((tex, after)) = DELIMITERS.iter().filter(|_| depth == 0).find_map(|pair| enclosed(rest, *pair)) {
            found.push(tex);
            rest = after;
            continue;
        }
        match first {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        rest = &rest[rest.ceil_char_boundary(if first == '\\' { 2 } else { 1 })..];
    }
    // A lone symbol beside an equation is only being talked about, as in "where $x$ is the width".
    if found.iter().any(|tex| tex.contains(OPERATORS)) {
        found.retain(|tex| !tex.trim_start_matches('\\').chars().all(char::is_alphabetic));
    }
    match found[..] {
        [] => None,
        [tex] => Some(tex.into()),
        _ => Some(format!("\\begin{{gathered}}{}\\end{{gathered}}", found.join("\\\\[0.6em]"))),
    }
}

/// The TeX inside a pair of delimiters at the start of a text, and what follows it.
fn enclosed<'a>(text: &'a str, (open, close): (&str, &str)) -> Option<(&'a str, &'a str)> {
    let inside = text.strip_prefix(open)?;
    let (end, _) = inside.match_indices(close).find(|&(at, _)| close != "$" || !inside[..at].ends_with('\\'))?;
    let (tex, after) = (&inside[..end], &inside[end + close.len()..]);
    let starts_with_digit = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let is_money = close == "$" && starts_with_digit(tex) && (tex.ends_with(' ') || starts_with_digit(after));
    (!is_money && !tex.trim().is_empty()).then_some((tex.trim(), after))
}

/// TeX with no delimiters: the whole request, or the one stretch of symbols among its words.
fn bare(request: &str) -> Option<String> {
    let tokens = tokens(request);
    let is_word: Vec<bool> = (0..tokens.len()).map(|at| is_word(&tokens, at)).collect();
    if !is_word.contains(&true) {
        return Some(request.trim().into());
    }
    let is_spoken = |token: &&str| SPOKEN.split(' ').any(|word| unpunctuated(token).eq_ignore_ascii_case(word));
    let marked: Vec<(&str, bool)> = tokens.iter().copied().zip(is_word).collect();
    let stretches = marked.split(|(_, is_word)| *is_word);
    let mut equations = stretches
        .map(|stretch| stretch.iter().map(|(token, _)| *token).collect::<Vec<_>>().join(" "))
        .filter(|stretch| stretch.contains(['\\', '^', '=', '<', '>', '≤', '≥']));
    let equation = equations.next().filter(|_| equations.next().is_none() && !tokens.iter().any(is_spoken))?;
    let equation = if equation.ends_with("\\right.") { &equation } else { unpunctuated(&equation) };
    (!equation.ends_with(OPERATORS) && !equation.starts_with('=')).then(|| equation.into())
}

fn unpunctuated(text: &str) -> &str {
    text.trim_end_matches(['.', ',', ':', ';', '?']).trim_matches(['"', '`', '“', '”'])
}

/// Splits at spaces, but not inside braces or an environment.
fn tokens(request: &str) -> Vec<&str> {
    let (mut tokens, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, c) in request.char_indices() {
        if c == '{' || request[at..].starts_with("\\begin{") {
            depth += 1;
        } else if c == '}' || request[at..].starts_with("\\end{") {
            depth -= 1;
        } else if c.is_whitespace() && depth <= 0 {
            tokens.push(&request[start..at]);
            start = at + c.len_utf8();
        }
    }
    tokens.push(&request[start..]);
    tokens.retain(|token| !token.is_empty());
    tokens
}

/// Whether a token is prose. A few letters beside an operator are a product, as in `F = ma`.
fn is_word(tokens: &[&str], at: usize) -> bool {
    let token = unpunctuated(tokens[at]);
    if token.contains(['\\', '^', '{', '=']) || FUNCTIONS.contains(&token) {
        return false;
    }
    let letters = token.split(|c: char| !c.is_alphabetic()).map(|run| run.chars().count()).max().unwrap_or(0);
    let beside_operator = tokens[..at].last().is_some_and(|before| before.ends_with(OPERATORS))
        || tokens.get(at + 1).is_some_and(|after| after.starts_with(OPERATORS));
    let among_commands =
        at > 0 && tokens[at - 1].starts_with('\\') && tokens.get(at + 1).is_some_and(|after| after.contains('\\'));
    match letters {
        0 | 1 => false,
        2 | 3 => token.chars().all(char::is_alphabetic) && !beside_operator && !among_commands,
        _ => true,
    }
}
