//! `unpack` on PDFs that are drawn in the ways that programs draw them.

use promptscript_core::{CallResult, Failure};
use serde_json::json;

use crate::host::{Run, warnings};

/// A picture over the whole page.
const SCAN: &str = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q";

/// A PDF with these pages. `/F` is Helvetica with no widths given, and `/C` a Chinese font that is not embedded.
pub fn pdf(pages: &[&str]) -> String {
    let fonts = "/F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> /C << /Type /Font /Subtype /Type0 \
        /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 \
        /BaseFont /STSong-Light /FontDescriptor << /Flags 6 >> \
        /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 0 >> >>] >>";
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 3 + 2 * index)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 600 800] >>", pages.len()),
    ];
    for content in pages {
        let stream = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Resources << /Font << {fonts} >> >> /Contents {stream} 0 R >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let body: String = objects.iter().zip(1..).map(|(object, id)| format!("{id} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF")
}

fn at(x: usize, y: usize, text: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n")
}

fn unpack(pages: &[&str]) -> Result<CallResult, Failure> {
    let run = Run::default();
    run.call("unpack", run.file("a.pdf", pdf(pages)), json!({}))
}

fn text(page: &str) -> String {
    unpack(&[page]).unwrap().output.to_string()
}

#[test]
fn columns_are_read_one_after_the_other_and_a_footer_last() {
    let line = |side: &str, n| format!("{side} column with line number {n} of the text");
    let draw = |side, n: usize| at(if side == "left" { 50 } else { 320 }, 700 - 12 * n, &line(side, n));
    let by_column: String = ["left", "right"].iter().flat_map(|side| (0..4).map(|n| draw(side, n))).collect();
    let by_row: String = (0..4).map(|n| draw("left", n) + &draw("right", n)).collect();
    let column = |side| (0..4).map(|n| line(side, n)).collect::<Vec<_>>().join(" ");
    for page in [by_column, by_row] {
        assert_eq!(text(&(at(290, 30, "7") + &page)), format!("{}\n\n{}\n\n7", column("left"), column("right")));
    }
}

#[test]
fn the_values_of_a_form_join_their_labels() {
    let page = [at(50, 700, "Name"), at(50, 680, "Total"), at(150, 700, "Ada"), at(150, 680, "12.50")].concat();
    assert_eq!(text(&page), "| Name | Ada |\n| --- | --- |\n| Total | 12.50 |");
}

#[test]
fn words_come_out_whole_and_once() {
    let split = at(50, 700, "A line that is long enough to be wrapped ends in hyphen-") + &at(50, 688, "ation.");
    assert_eq!(text(&split), "A line that is long enough to be wrapped ends in hyphenation.");
    assert_eq!(text(&at(50, 700, "Drawn twice").repeat(2)), "Drawn twice");
    assert_eq!(text("BT /F 10 Tf 50 700 Td [(Ker) 30 (ned) -300 (10)] TJ /F 7 Tf 4 Ts (23) Tj ET"), "Kerned 10^23");
    assert_eq!(text("BT /C 10 Tf 50 700 Td <4f60597d> Tj ET"), "你好");
}

#[test]
fn a_scan_fails_and_scanned_pages_among_others_are_named() {
    let stamped = format!("{SCAN} {}", at(9, 9, "Scanned with a phone"));
    let failure = unpack(&[SCAN, &stamped]).unwrap_err();
    assert_eq!((failure.kind, failure.message.contains("pages 1-2")), (Some("no_text"), true));

    let result = unpack(&[&at(50, 700, "Typed"), SCAN, "", SCAN]).unwrap();
    assert_eq!(result.metadata.get("unread_pages").unwrap().to_json(), json!([2, 4]));
    assert_eq!(warnings(&result), "a.pdf: pages 2, 4 could not be read: a scan or a picture needs OCR");
}
