//! A mail, followed by the text of what is attached to it.

use std::collections::HashSet;

use mail_parser::decoders::html::html_to_text;
use mail_parser::mailbox::mbox::MessageIterator;
use mail_parser::{Addr, Message, MessageParser, MessagePart, MimeHeaders, PartType};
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
    add_reply_to(&mut mail.text, &message);
    for page in unread_pages(&message, &mail.text) {
        mail.text.extend(["\n\n## HTML version\n\n", markup::html(page)?.text.trim_end()]);
    }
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

/// Puts the address for replies under the first line of the headers, which follow the subject.
fn add_reply_to(text: &mut String, message: &Message) {
    let Some(addresses) = message.reply_to() else { return };
    let shown = |address: &Addr| match (address.name(), address.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    };
    let addresses = addresses.iter().map(shown).collect::<Vec<_>>().join(", ");
    let headers = if text.starts_with("# ") { text.find("\n\n").map_or(text.len(), |end| end + 2) } else { 0 };
    let end = text[headers..].find('\n').map_or(text.len(), |end| headers + end);
    text.insert_str(end, &format!("\n**Reply-To:** {}", addresses.replace(char::is_control, " ")));
}

/// The HTML versions of a body that say much more than the plain one that was read, which may only point to them.
fn unread_pages<'a>(message: &'a Message, read: &str) -> Vec<&'a str> {
    let words = |text: &str| -> HashSet<String> {
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let (known, was_read) = (words(read), message.text_body.iter().collect::<HashSet<_>>());
    let parts = message.html_body.iter().filter(|id| !was_read.contains(id)).filter_map(|&id| message.part(id));
    let pages = parts.filter_map(|part| if let PartType::Html(page) = &part.body { Some(&**page) } else { None });
    let says_more = |page: &&str| {
        let own = words(&html_to_text(page));
        own.difference(&known).count() * 3 > own.len()
    };
    pages.filter(says_more).collect()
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
