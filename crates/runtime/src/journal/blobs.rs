//! Storing each long text once, by its hash.
//!
//! JSON text never holds a raw control character, so one can mark where a blob was cut out.

use promptscript_core::EcoString;
use rusqlite::{Connection, OptionalExtension};

const MARK: char = '\u{1}';
const HASH: usize = 32;
/// A string of at least this many bytes becomes a blob.
const LONG_STRING: usize = 256;
/// So does whatever is still this long without its long strings.
const LONG_REST: usize = 1024;

fn name(content: &str) -> EcoString {
    blake3::hash(content.as_bytes()).to_hex()[..HASH].into()
}

/// JSON text with its long parts handed to `keep`, and references in their place.
pub(super) fn pack(json: String, mut keep: impl FnMut(EcoString, &str)) -> String {
    if json.len() < LONG_STRING {
        return json;
    }
    let mut cut = |packed: &mut String, content: &str| {
        let hash = name(content);
        packed.extend([MARK].into_iter().chain(hash.chars()));
        keep(hash, content);
    };
    let (mut packed, mut copied, mut opened) = (String::new(), 0, None);
    let mut bytes = json.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, opened) {
            (b'\\', _) => drop(bytes.next()),
            (b'"', None) => opened = Some(at + 1),
            (b'"', Some(start)) => {
                if at - start >= LONG_STRING {
                    packed.push_str(&json[copied..start]);
                    cut(&mut packed, &json[start..at]);
                    copied = at;
                }
                opened = None;
            }
            _ => {}
        }
    }
    packed.push_str(&json[copied..]);
    if packed.len() >= LONG_REST {
        let rest = std::mem::take(&mut packed);
        cut(&mut packed, &rest);
    }
    packed
}

/// The text that [`pack`] was given, or `None` if a blob is missing or altered.
pub(super) fn unpack(db: &Connection, packed: String) -> rusqlite::Result<Option<String>> {
    if !packed.contains(MARK) {
        return Ok(Some(packed));
    }
    let mut pieces = packed.split(MARK);
    let mut json = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((hash, rest)) = piece.split_at_checked(HASH) else { return Ok(None) };
        let mut query = db.prepare_cached("SELECT content FROM blobs WHERE hash = ?")?;
        let content: Option<String> = query.query_row([hash], |row| row.get(0)).optional()?;
        drop(query);
        let Some(content) = content.filter(|content| name(content) == hash) else { return Ok(None) };
        let Some(content) = unpack(db, content)? else { return Ok(None) };
        json.extend([content.as_str(), rest]);
    }
    Ok(Some(json))
}

/// Stores a blob unless it is there, and notes that a run uses it.
pub(super) fn insert(db: &Connection, run: i64, hash: &str, content: &str) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT OR IGNORE INTO blobs VALUES (?, ?)")?.execute([hash, content])?;
    db.prepare_cached("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)")?.execute((run, hash)).map(drop)
}
