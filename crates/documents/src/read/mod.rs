//! Turning a file's bytes into text or rows, within bounds.

mod docx;
pub mod layout;
mod mail;
mod markdown;
mod markup;
pub mod package;
mod pdf;
pub mod workbook;

use std::fmt::Display;
use std::time::Duration;

use encoding_rs::Encoding;
use markkit::Format;
use promptscript_core::table::{Csv, Table, is_blank, is_figure};
use promptscript_core::units::show_size;
use promptscript_core::{Failure, Fault, Value, excerpt};
use serde::{Deserialize, Serialize};

use self::package::Package;

/// The largest file that is read, and the most that it may decompress to.
pub const MAX_FILE: usize = 256 << 20;
/// The most text that one file may give.
pub const MAX_TEXT: usize = 64 << 20;
/// How long reading one file may take.
pub const MAX_TIME: Duration = Duration::from_secs(120);

/// The extension of a file of many mails.
const MAILBOX: &str = "mbox";

pub type Result<T> = std::result::Result<T, Unreadable>;

/// Why a file was not read.
#[derive(Debug, Serialize, Deserialize)]
pub enum Unreadable {
    NoText(String),
    Encoding(String),
    Unsupported(String),
    TooLarge(String),
    Invalid(String),
}

impl Unreadable {
    pub fn damaged(cause: impl Display) -> Self {
        Self::Invalid(format!(
            "it is damaged ({}): save it again from the program that made it",
            excerpt(&cause.to_string(), 200)
        ))
    }

    pub fn locked() -> Self {
        Self::Unsupported("it is protected by a password: save a copy without one".into())
    }

    pub fn too_large(subject: &str, limit: usize) -> Self {
        Self::TooLarge(format!("{subject} larger than {}", show_size(limit as u64)))
    }

    /// The failure of reading the named file.
    pub fn of(self, name: &str) -> Failure {
        let (kind, reason) = match self {
            Self::NoText(reason) => ("no_text", reason),
            Self::Encoding(reason) => ("encoding", reason),
            Self::Unsupported(reason) => ("unsupported", reason),
            Self::TooLarge(reason) => ("too_large", reason + ": split it into smaller files"),
            Self::Invalid(reason) => ("invalid", reason),
        };
        Failure::new(format!("cannot read {name}: {reason}")).kind(kind)
    }
}

impl From<std::io::Error> for Unreadable {
    fn from(error: std::io::Error) -> Self {
        Self::damaged(error)
    }
}

impl From<Fault> for Unreadable {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault.advice())
    }
}

/// What to get from a file.
#[derive(Debug, Serialize, Deserialize)]
pub enum Want {
    Text,
    /// One table, as the JSON of a list of objects.
    Rows(Choice),
}

/// What the caller says about where a file's table is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choice {
    pub sheet: Option<String>,
    pub header: Option<usize>,
    pub separator: Option<char>,
    /// Whether hidden rows and columns are read. If the caller does not say, they are, with a warning.
    pub hidden: Option<bool>,
}

/// What was in a file.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Content {
    #[serde(skip)]
    pub text: String,
    pub format: String,
    pub pages: Option<usize>,
    /// The pages that show something, but hold no text.
    pub unread_pages: Vec<usize>,
    pub columns: Vec<String>,
    pub sheets: Vec<String>,
    pub warnings: Vec<String>,
}

/// One file to read.
#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub extension: String,
    pub encoding: Option<String>,
    pub want: Want,
}

impl Job {
    /// Whether the file is only text, which cannot grow or stall and so needs no child process.
    pub fn is_plain(&self, bytes: &[u8]) -> bool {
        matches!(self.want, Want::Text) && self.format(bytes) == Format::PlainText
    }

    pub fn run(&self, bytes: &[u8]) -> Result<Content> {
        let format = self.format(bytes);
        let content = match (format, &self.want) {
            (Format::Doc | Format::Ppt | Format::Odt | Format::Epub | Format::Unknown, _) => Err(self.refusal(bytes)),
            (_, Want::Text) => self.text(format, bytes),
            (_, Want::Rows(choice)) => self.rows(format, bytes, choice),
        }?;
        if content.text.len() > MAX_TEXT {
            return Err(Unreadable::too_large("its text is", MAX_TEXT));
        }
        Ok(Content { format: if format == Format::PlainText { "text" } else { format.as_str() }.into(), ..content })
    }

    /// The format by content, and by extension among those that are text.
    fn format(&self, bytes: &[u8]) -> Format {
        let named = if self.extension == MAILBOX { Format::Eml } else { Format::from_extension(&self.extension) };
        let may_be_utf16 = self.encoding.is_some() || Encoding::for_bom(bytes).is_some();
        let has_nul = !may_be_utf16 && bytes.iter().take(8192).any(|&byte| byte == 0);
        match Format::sniff(bytes) {
            // Text may well quote the first bytes of a PDF or of a page.
            Format::Pdf | Format::Html if is_text(named) && !bytes.starts_with(b"%PDF-") => Format::PlainText,
            _ if matches!(named, Format::Html | Format::Eml) => named,
            Format::Unknown if has_nul || is_binary(named) || bytes.starts_with(b"{\\rtf") => Format::Unknown,
            Format::Unknown => Format::PlainText,
            sniffed => sniffed,
        }
    }

    fn text(&self, format: Format, bytes: &[u8]) -> Result<Content> {
        let decoded = || decode(bytes, self.encoding.as_deref());
        let mut content = match format {
            Format::PlainText => return Ok(Content { text: decoded()?.replace("\r\n", "\n"), ..Content::default() }),
            Format::Pdf => pdf::read(bytes)?,
            Format::Docx => docx::read(bytes)?,
            Format::Html => markup::html(&decode(bytes, self.encoding.as_deref().or_else(|| markup::charset(bytes)))?)?,
            // A mail states its own encodings. One that does not, and is not UTF-8, is like any other text.
            Format::Eml => match mail::read_file(bytes)? {
                garbled if garbled.text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(bytes).is_err() => {
                    mail::read_file(decoded()?.as_bytes())?
                }
                whole => whole,
            },
            Format::Pptx => markup::read(bytes, format)?,
            _ => workbook::text(bytes)?,
        };
        if matches!(format, Format::Docx | Format::Pptx | Format::Xlsx) {
            content.warnings.extend(Package::open(bytes)?.unread_parts());
        }
        content.text.truncate(content.text.trim_end().len());
        if content.text.is_empty() {
            let reasons: Vec<&str> =
                ["it holds no text"].into_iter().chain(content.warnings.iter().map(String::as_str)).collect();
            return Err(Unreadable::NoText(reasons.join("; ")));
        }
        Ok(content)
    }

    fn rows(&self, format: Format, bytes: &[u8], choice: &Choice) -> Result<Content> {
        let (found, mut content) = match format {
            Format::Xlsx | Format::Xlsb | Format::Xls | Format::Ods => {
                let sheet = workbook::table(bytes, choice)?;
                (sheet.found, Content { sheets: sheet.names, warnings: sheet.warnings, ..Content::default() })
            }
            Format::PlainText => {
                let csv = Csv::split(&decode(bytes, self.encoding.as_deref())?, choice.separator)?;
                (Table::find(csv.rows, choice.header)?, Content::default())
            }
            _ => {
                return Err(Unreadable::Unsupported(format!("it is {format}, not a table: save it as CSV or XLSX")));
            }
        };
        if let Some(doubt) = found.doubt().filter(|_| choice.header.is_none()) {
            content.warnings.push(format!("{doubt}; header= gives the header's row, or 0 if there is none"));
        }
        if let Some(total) = found.table.total_row() {
            content.warnings.push(format!("the last row, `{total}`, looks like a total, and is among the rows"));
        }
        content.warnings.extend(mixed_column(&found.table));
        content.columns = found.table.columns.iter().map(Into::into).collect();
        // Each row repeats the names, so long ones could multiply a small file.
        if content.columns.iter().map(String::len).sum::<usize>().saturating_mul(found.table.rows.len()) > MAX_TEXT {
            return Err(Unreadable::too_large("its rows are", MAX_TEXT));
        }
        content.text = serde_json::to_string(&found.table.into_objects()).map_err(Unreadable::damaged)?;
        Ok(content)
    }

    fn refusal(&self, bytes: &[u8]) -> Unreadable {
        let locked: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
        if image::guess_format(bytes).is_ok() {
            Unreadable::NoText("it is an image: give it to an OCR module, or to extract.mod".into())
        } else if bytes.windows(locked.len()).any(|window| window == locked) {
            Unreadable::locked()
        } else if bytes.is_empty() {
            Unreadable::Invalid("it is empty".into())
        } else if is_text(Format::from_extension(&self.extension)) && bytes.contains(&0) {
            Unreadable::Encoding("it holds NUL bytes: if it is UTF-16, say so with encoding=\"utf-16le\"".into())
        } else if is_binary(Format::from_extension(&self.extension)) {
            Unreadable::damaged(format_args!("its content is not {}", self.extension.to_uppercase()))
        } else {
            Unreadable::Unsupported(
                "its format is not one that is read: save it as PDF, DOCX, XLSX, PPTX or text".into(),
            )
        }
    }
}

/// A warning about the first column of numbers that has text in it, such as a unit or a number typed as text.
fn mixed_column(table: &Table) -> Option<String> {
    table.columns.iter().enumerate().find_map(|(column, name)| {
        let cells = || table.rows.iter().map(move |row| &row[column]).filter(|cell| !is_blank(cell));
        let is_typed = cells().any(|cell| cell.as_f64().is_some());
        let is_number = |cell: &&Value| if is_typed { cell.as_f64().is_some() } else { is_figure(cell) };
        let odd = cells()
            .find(|cell| !is_number(cell))
            .filter(|_| cells().filter(is_number).count() * 2 > cells().count())?;
        Some(format!(
            "the column `{name}` is mostly figures, but also holds the text `{}`",
            excerpt(&odd.to_text(), 40)
        ))
    })
}

fn is_binary(format: Format) -> bool {
    matches!(format, Format::Pdf | Format::Docx | Format::Pptx | Format::Xlsx | Format::Xlsb | Format::Ods)
}

fn is_text(format: Format) -> bool {
    matches!(format, Format::PlainText | Format::Markdown | Format::Csv | Format::Tsv)
}

/// The encoding with this name, or UTF-8.
pub fn encoding(label: Option<&str>) -> Result<&'static Encoding> {
    let Some(label) = label else { return Ok(encoding_rs::UTF_8) };
    // Other tools write `latin-1` and `euc_kr`.
    let spellings = [label.into(), label.replace('_', "-"), label.replace(['-', '_'], "")];
    spellings.iter().find_map(|name| Encoding::for_label_no_replacement(name.as_bytes())).ok_or_else(|| {
        Unreadable::Encoding(format!("`{label}` is not an encoding: try windows-1252, shift_jis, gbk or euc-kr"))
    })
}

/// Bytes as text. A byte order mark overrules the named encoding.
pub fn decode(bytes: &[u8], label: Option<&str>) -> Result<String> {
    match encoding(label)?.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, used, true) => Err(Unreadable::Encoding(format!(
            "it is not {} text: name its encoding, as in encoding=\"windows-1252\", or save it as UTF-8",
            used.name()
        ))),
    }
}
