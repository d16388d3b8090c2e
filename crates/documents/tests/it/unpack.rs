//! `unpack`: every format whole and in order, or a failure that says why not.

use proptest::prelude::*;
use serde_json::json;

use crate::host::{Run, archive, png, warnings};

fn relations(targets: &[(&str, &str)]) -> String {
    let one =
        |(kind, target): &(&str, &str)| format!(r#"<Relationship Id="{kind}" Type="x/{kind}" Target="{target}"/>"#);
    format!("<Relationships>{}</Relationships>", targets.iter().map(one).collect::<String>())
}

/// A Word document with a body, and other parts by their kind.
fn docx(body: &str, others: &[(&str, &str)]) -> Vec<u8> {
    let paths: Vec<String> = others.iter().map(|(kind, _)| format!("word/{kind}.xml")).collect();
    let own = relations(&others.iter().zip(&paths).map(|((kind, _), path)| (*kind, &path[5..])).collect::<Vec<_>>());
    let (root, body) = (
        relations(&[("officeDocument", "word/document.xml")]),
        format!("<w:document><w:body>{body}</w:body></w:document>"),
    );
    let mut parts = vec![("_rels/.rels", &*root), ("word/document.xml", &body), ("word/_rels/document.xml.rels", &own)];
    parts.extend(paths.iter().zip(others).map(|(path, (_, xml))| (path.as_str(), *xml)));
    archive(&parts)
}

fn p(text: &str) -> String {
    format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>")
}

#[test]
fn a_word_document_gives_everything_once_and_in_order() {
    let boxed = format!("<w:txbxContent>{}</w:txbxContent>", p("Boxed"));
    let body = format!(
        r#"<w:p><w:r><w:t>R&amp;D</w:t><w:footnoteReference w:id="5"/></w:r><w:del><w:r><w:t>old</w:t></w:r></w:del>
        <w:ins><w:r><w:t> new</w:t></w:r></w:ins><w:r><w:rPr><w:vanish/></w:rPr><w:t>secret</w:t></w:r>
        <w:r><mc:AlternateContent><mc:Choice>{boxed}</mc:Choice><mc:Fallback>{boxed}</mc:Fallback></mc:AlternateContent></w:r></w:p>
        <w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>{}</w:tc></w:tr>
        <w:sdt><w:sdtContent><w:tr><w:tc>{}</w:tc><w:tc><w:tbl><w:tr><w:tc>{}</w:tc></w:tr></w:tbl></w:tc></w:tr></w:sdtContent></w:sdt></w:tbl>
        <w:p><m:oMath><m:f><m:num><m:r><m:t>a</m:t></m:r></m:num><m:den><m:r><m:t>b</m:t></m:r></m:den></m:f></m:oMath></w:p>"#,
        p("Wide"),
        p("Cell"),
        p("Nested"),
    );
    let notes = format!(
        r#"<w:footnotes><w:footnote w:id="0">{}</w:footnote><w:footnote w:id="5">{}</w:footnote></w:footnotes>"#,
        p("-"),
        p("Note")
    );
    let others =
        [("header", &*format!("<w:hdr>{}</w:hdr>", p("Top"))), ("footnotes", &notes), ("comments", "<w:comments/>")];
    let run = Run::default();
    let result = run.call("unpack", run.file("a.docx", docx(&body, &others)), json!({})).unwrap();
    assert_eq!(
        result.output.to_string(),
        "Top\n\nR&D[^1] new\n\nBoxed\n\n| Wide |  |\n| --- | --- |\n| Cell | Nested |\n\n$\\frac{a}{b}$\n\n[^1]: Note"
    );
    assert!(["hidden text", "tracked changes", "comments"].iter().all(|what| warnings(&result).contains(what)));
}

#[test]
fn clauses_keep_the_numbers_that_word_shows() {
    let level = |format, text| format!(r#"<w:lvl><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/></w:lvl>"#);
    let numbering = format!(
        r#"<w:numbering><w:abstractNum w:abstractNumId="0">{}{}</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num></w:numbering>"#,
        level("decimal", "%1."),
        level("lowerLetter", "%1(%2)"),
    );
    let item = |level: u8| {
        p("x").replace(
            "<w:p>",
            &format!(r#"<w:p><w:pPr><w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="1"/></w:numPr></w:pPr>"#),
        )
    };
    let body = [item(0), item(1), item(1), p("Aside"), item(0), item(1)].concat();
    let run = Run::default();
    let text = run.unpacked(run.file("a.docx", docx(&body, &[("numbering", &numbering)])));
    assert_eq!(text, "1. x\n   - 1(a) x\n   - 1(b) x\n\nAside\n\n2. x\n   - 2(a) x");
}

#[test]
fn slides_pages_and_mail_are_read_whole() {
    let run = Run::default();
    let slide = "<p:sld><p:cSld><p:spTree><p:sp><p:txBody><a:p><a:r><a:t>Hello</a:t></a:r></a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>";
    let slides = archive(&[
        (
            "ppt/presentation.xml",
            r#"<p:presentation><p:sldIdLst><p:sldId r:id="slide"/></p:sldIdLst></p:presentation>"#,
        ),
        ("ppt/_rels/presentation.xml.rels", &relations(&[("slide", "slides/one.xml")])),
        ("ppt/slides/one.xml", slide),
        ("ppt/charts/chart1.xml", ""),
    ]);
    let result = run.call("unpack", run.file("a.pptx", slides), json!({})).unwrap();
    assert_eq!(result.output.to_string(), "## Slide 1\n\nHello");
    assert_eq!(warnings(&result), "a.pptx: its charts were not read");

    let page = "<header>Top</header><div>a</div><div>b!</div><form><p>Inside</p></form><script>no()</script>\
        <table><tr><td rowspan=2>x<td>y<tr><td>z</table><blockquote>Said</blockquote>";
    assert_eq!(
        run.unpacked(run.file("a.html", page)),
        "Top\n\na\n\nb!\n\nInside\n\n| x | y |\n| --- | --- |\n|  | z |\n\n> Said"
    );

    let mail =
        b"From: a@example.org\r\nSubject: Hi\r\nContent-Type: text/plain; charset=shift_jis\r\n\r\n\x93\xfa\x96\x7b";
    assert_eq!(run.unpacked(run.file("a.eml", mail)), "# Hi\n\n**From:** a@example.org\n\n日本");
}

#[test]
fn text_is_given_as_it_is_and_a_legacy_encoding_must_be_named() {
    let run = Run::default();
    assert_eq!(run.unpacked(run.file("a.csv", "\u{feff}a;b\r\n1,5;*x*\r\n")), "a;b\n1,5;*x*\n");
    assert_eq!(run.unpacked(run.file("a.txt", b"\xff\xfeh\0\xe9\0")), "hé");
    assert_eq!(run.unpacked(run.file("a.md", "<html> and %PDF-1.4")), "<html> and %PDF-1.4");
    assert_eq!(run.unpacked(run.file("empty.txt", "")), "");
    let legacy = run.file("old.txt", b"caf\xe9");
    assert!(run.call("unpack", legacy.clone(), json!({})).unwrap_err().message.contains("encoding="));
    assert_eq!(run.output("unpack", legacy, json!({"encoding": "latin1"})), "café".into());
}

#[test]
fn content_counts_for_more_than_a_name() {
    let run = Run::default();
    assert_eq!(run.unpacked(run.file("misnamed.pdf", docx(&p("Word"), &[]))), "Word");
}

#[test]
fn a_file_that_cannot_be_read_says_which_kind_of_trouble_it_has() {
    let whole = docx(&p("Hi"), &[]);
    let deep = docx(&("<w:sdt>".repeat(5000) + &"</w:sdt>".repeat(5000)), &[]);
    // The entry for the body in the archive's directory claims 2 GiB.
    let mut swollen = whole.clone();
    let entry = swollen.windows(17).rposition(|name| name == b"word/document.xml").unwrap() - 46;
    swollen[entry + 27] = 0x7f;
    for (name, bytes, kind) in [
        ("a.pdf", b"not a PDF".to_vec(), "invalid"),
        ("b.pdf", b"%PDF-1.7 and no more".to_vec(), "invalid"),
        ("cut.docx", whole[..whole.len() / 2].to_vec(), "invalid"),
        ("blank.docx", docx("<w:p/>", &[]), "no_text"),
        ("photo.png", png(4, 4), "no_text"),
        ("a.zip", archive(&[("a", "b")]), "unsupported"),
        ("a.rtf", br"{\rtf1 Hi}".to_vec(), "unsupported"),
        ("deep.docx", deep, "too_large"),
        ("swollen.docx", swollen, "too_large"),
    ] {
        let run = Run::default();
        let failure = run.call("unpack", run.file(name, bytes), json!({})).unwrap_err();
        assert_eq!(failure.kind, Some(kind), "{failure}");
        assert!(failure.message.starts_with(&format!("cannot read {name}: ")));
    }
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn damage_gives_text_or_a_failure_of_a_known_kind(edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..6)) {
        let run = Run::default();
        let pdf = crate::pdf::pdf(&["BT /F 10 Tf 50 700 Td (Some words) Tj 0 -12 Td (and more) Tj ET 9 9 90 90 re S"]);
        let sheet = run.bytes(&run.output("spreadsheet.write", json!([{"a": 1}]), json!({})));
        for (name, mut bytes) in [("a.pdf", pdf.into_bytes()), ("a.docx", docx(&p("Hi"), &[])), ("a.xlsx", sheet)] {
            edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            if let Err(failure) = run.call("unpack", run.file(name, bytes), json!({})) {
                prop_assert!(failure.kind.is_some(), "{}", failure);
            }
        }
    }
}

#[test]
fn an_exponent_is_not_one_more_digit() {
    let run = Run::default();
    let raised = |text| format!(r#"<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>{text}</w:t></w:r>"#);
    let body = format!(
        "<w:p><w:r><w:t>10</w:t></w:r>{}{}<w:r><w:t> 1</w:t></w:r>{}</w:p>",
        raised("1"),
        raised("2"),
        raised("st")
    );
    assert_eq!(run.unpacked(run.file("a.docx", docx(&body, &[]))), "10^12 1st");
    assert_eq!(run.unpacked(run.file("a.html", "<p>10<SUP class=a>12</SUP> 1<sup>st</sup>")), "10^12 1st");
}

#[test]
fn a_caption_stands_above_its_table() {
    let run = Run::default();
    let page = "<p>Before<table><caption>In <b>thousands</b></caption><tr><td>1</table>";
    assert_eq!(run.unpacked(run.file("a.html", page)), "Before\n\nIn **thousands**\n\n| 1 |\n| --- |");
}

#[test]
fn a_word_document_may_be_its_body_alone() {
    let run = Run::default();
    let body = format!("<w:document><w:body>{}</w:body></w:document>", p("Bare"));
    assert_eq!(run.unpacked(run.file("a.docx", archive(&[("word/document.xml", &body)]))), "Bare");
}

#[test]
fn an_encoding_may_be_spelled_as_other_tools_do() {
    let run = Run::default();
    for name in ["latin-1", "windows_1252", "CP-1252"] {
        assert_eq!(run.output("unpack", run.file("a.txt", b"caf\xe9"), json!({"encoding": name})), "café".into());
    }
}

#[test]
fn attachments_are_read_and_a_bad_one_is_named() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let file = |kind: &str, name: &str, bytes: &[u8]| {
        format!(
            "--b\nContent-Type: {kind}\nContent-Disposition: attachment; filename={name}\n\
             Content-Transfer-Encoding: base64\n\n{}\n",
            BASE64_STANDARD.encode(bytes)
        )
    };
    let mail = [
        "From: a@example.org\nSubject: Hi\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nSee these.\n",
        &file("application/octet-stream", "bill.docx", &docx(&p("Pay 12"), &[])),
        &file("application/pdf", "bad.pdf", b"junk"),
        &file("text/csv", "old.csv", b"caf\xe9"),
        "--b\nContent-Type: message/rfc822\n\nFrom: b@example.org\nSubject: Earlier\n\nForwarded words\n--b--\n",
    ];
    let run = Run::default();
    let result = run.call("unpack", run.file("a.eml", mail.concat()), json!({})).unwrap();
    let text = result.output.to_string();
    assert!(text.contains("## Attachment: bill.docx\n\nPay 12\n\n## Attachment: Earlier"), "{text}");
    assert!(text.ends_with("Forwarded words") && text.matches("See these.").count() == 1, "{text}");
    assert!(["attachment bad.pdf", "attachment old.csv"].iter().all(|name| warnings(&result).contains(name)));
}

#[test]
fn a_mail_that_states_no_encoding_is_not_garbled() {
    let run = Run::default();
    let mail = run.file("a.eml", b"From: a@example.org\nSubject: Hi\n\ncaf\xe9");
    assert!(run.call("unpack", mail.clone(), json!({})).unwrap_err().message.contains("encoding="));
    assert!(run.output("unpack", mail, json!({"encoding": "windows-1252"})).to_string().ends_with("café"));
}

#[test]
fn a_mailbox_gives_each_mail_decoded() {
    let mail = |subject: &str| {
        format!(
            "From a@example.org Mon Jan  1 09:00:00 2024\nSubject: {subject}\nContent-Type: text/plain; charset=utf-8\n\
             Content-Transfer-Encoding: quoted-printable\n\n>From the caf=C3=A9\n\n"
        )
    };
    let run = Run::default();
    assert_eq!(
        run.unpacked(run.file("all.mbox", mail("One") + &mail("Two"))),
        "# One\n\nFrom the café\n\n---\n\n# Two\n\nFrom the café"
    );
}

#[test]
fn a_page_is_read_in_the_encoding_that_it_states() {
    let run = Run::default();
    for page in [
        &b"<meta charset=windows-1251><p>\xe4\xe0"[..],
        b"<META http-equiv='Content-Type' content='text/html; charset=KOI8-R'><p>\xc4\xc1",
        "<meta charset=\"windows-1251\"><p>да".as_bytes(),
    ] {
        assert_eq!(run.unpacked(run.file("a.html", page)), "да");
    }
    let unstated = run.call("unpack", run.file("a.html", b"<p>\xe4\xe0"), json!({}));
    assert_eq!(unstated.unwrap_err().kind, Some("encoding"));
}

#[test]
fn an_item_of_a_page_keeps_its_own_number() {
    let run = Run::default();
    let page = "<ol start=5><li>x<li class=a value=9><p>y<li>z</ol><ul><li value='1'>u</ul><li value=2>v";
    assert_eq!(run.unpacked(run.file("a.html", page)), "5. x\n9. y\n10. z\n\n- u\n\nv");
}

#[test]
fn a_mail_gives_its_address_for_replies_and_html_that_says_more_than_its_plain_text() {
    let run = Run::default();
    let read = |plain: &str| {
        let mail = format!(
            "From: a@example.org\nReply-To: Bo <b@example.org>\nSubject: Hi\n\
             Content-Type: multipart/alternative; boundary=b\n\n--b\n\n{plain}\n\
             --b\nContent-Type: text/html\n\n<style>p {{ margin: 0 auto }}</style><p>Pay <b>12</b> today</p>\n--b--\n"
        );
        run.unpacked(run.file("a.eml", mail))
    };
    assert_eq!(
        read("Pay 12 today"),
        "# Hi\n\n**From:** a@example.org\n**Reply-To:** Bo <b@example.org>\n\nPay 12 today"
    );
    assert!(read("Please view this in HTML.").ends_with("in HTML.\n\n## HTML version\n\nPay **12** today"));
}
