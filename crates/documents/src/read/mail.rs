//! A mail, followed by the text of what is attached to it.

use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{MessageParser, MessagePart, MimeHeaders};
use markkit::Format;

use super::{Content, Job, MAX_TEXT, Result, Unreadable, Want, markup};
use crate::extension;

/// How many mails deep, one forwarded inside another, the reading goes.
const MAX_DEPTH: usize = 4;

/// Reads a mail, or each mail of a mailbox. There, one that cannot be read is only a warning.
pub fn read_file(bytes: &[u8]) -> Result<Content> {
    if !bytes.starts_with(b"From ") {
        return read(bytes, 0);
    }
    let mut all = Content::default();
    for (mail, number) in MessageIterator::new(bytes).zip(1..) {
        match read(mail?.contents(), 0) {
            Ok(mail) => {
                all.text.extend([if all.text.is_empty() { "" } else { "\n\n---\n\n" }, mail.text.trim_end()]);
                all.warnings.extend(mail.warnings.iter().map(|warning| format!("in mail {number}, {warning}")));
            }
            Err(why) => all.warnings.push(why.of(&format!("mail {number}")).message),
        }
        if all.text.len() > MAX_TEXT {
            return Err(Unreadable::too_large("its text is", MAX_TEXT));
        }
    }
    Ok(all)
}

/// Reads a mail that is inside `depth` others. An attachment that cannot be read is only a warning.
fn read(bytes: &[u8], depth: usize) -> Result<Content> {
    let mut mail = markup::read(bytes, Format::Eml)?;
    let Some(message) = MessageParser::default().parse(bytes) else { return Ok(mail) };
    for part in message.attachments() {
        let name = part.attachment_name().or_else(|| part.message()?.subject()).unwrap_or("(no name)");
        match attachment(part, name, depth) {
            Ok(content) => {
                mail.text.extend(["\n\n## Attachment: ", name, "\n\n", content.text.trim_end()]);
                mail.warnings.extend(content.warnings.iter().map(|warning| format!("in {name}, {warning}")));
            }
            Err(why) => mail.warnings.push(why.of(&format!("its attachment {name}")).message),
        }
        if mail.text.len() > MAX_TEXT {
            return Err(Unreadable::too_large("its text is", MAX_TEXT));
        }
    }
    Ok(mail)
}

fn attachment(part: &MessagePart, name: &str, depth: usize) -> Result<Content> {
    let (job, bytes) = (Job { extension: extension(name), encoding: None, want: Want::Text }, part.contents());
    if part.is_message() || job.format(bytes) == Format::Eml {
        if depth == MAX_DEPTH {
            return Err(Unreadable::Unsupported(format!("it is forwarded more than {MAX_DEPTH} deep")));
        }
        return read(bytes, depth + 1);
    }
    // The parser has put this sign in place of each byte that it could not decode.
    if part.is_text() && part.text_contents().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(Unreadable::Encoding("it is not in the encoding that the mail states".into()));
    }
    job.run(bytes)
}
