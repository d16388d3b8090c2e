//! A document as one HTML file that needs no other.

use pulldown_cmark::{Event, Tag};

use super::events::description;
use super::pictures::Pictures;
use crate::xml::escape;

/// The page may run nothing and fetch nothing.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'";

pub fn write(events: Vec<Event>, pictures: &Pictures, title: &str) -> String {
    let mut page = format!(
        "<!DOCTYPE html>\n<html>\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{}</title>\n<style>\n{}</style>\n</head>\n<body dir=\"auto\">\n",
        escape(if title.is_empty() { "Document" } else { title }),
        include_str!("style.css"),
    );
    let mut events = events.into_iter();
    let with_pictures = std::iter::from_fn(|| {
        let event = events.next()?;
        let Event::Start(Tag::Image { dest_url: key, .. }) = &event else { return Some(event) };
        let (picture, alt) = (pictures.get(key)?, escape(&description(events.by_ref())));
        let (width, height) = picture.fit(f32::MAX, f32::MAX);
        let style = format!("width: {width:.1}pt; vertical-align: -{:.1}pt", height * picture.depth);
        Some(Event::InlineHtml(format!("<img alt=\"{alt}\" style=\"{style}\" src=\"{}\">", picture.data_url()).into()))
    });
    pulldown_cmark::html::push_html(&mut page, with_pictures);
    page + "</body>\n</html>\n"
}
