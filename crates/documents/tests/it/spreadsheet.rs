//! `spreadsheet`: rows in, rows out, and rows added without harm to the rest.

use promptscript_core::{Json, Value};
use proptest::prelude::*;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::json;

use crate::host::{Run, part, warnings};

fn read(run: &Run, file: &Value) -> Json {
    run.output("spreadsheet.read", file.clone(), json!({})).to_json()
}

/// A sheet of notes, then a table under a title and away from the corner, with a formatted empty row below.
fn ledger() -> Vec<u8> {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().set_name("Notes").unwrap().write(0, 0, "Read me").unwrap();
    let sheet = workbook.add_worksheet().set_name("Ledger").unwrap();
    let format = |pattern| Format::new().set_num_format(pattern);
    sheet.write(0, 1, "Ledger for May").unwrap().write_row(2, 1, ["Id", "Due date", "At", "Amount"]).unwrap();
    sheet.write(3, 1, "00123").unwrap().write_with_format(3, 2, 46205, &format("dd/mm/yyyy")).unwrap();
    let moment = ExcelDateTime::parse_from_str("2026-03-29T02:30:00").unwrap();
    sheet.write_with_format(3, 3, moment, &format("d/m/yy hh:mm")).unwrap();
    sheet.write_formula_with_format(3, 4, "=2*3", &format("0.00")).unwrap().set_formula_result(3, 4, "6");
    sheet.write_blank(4, 4, &format("0.00")).unwrap().write_blank(9, 4, &format("0.00")).unwrap();
    workbook.save_to_buffer().unwrap()
}

#[test]
fn a_workbook_gives_its_table_with_dates_in_iso() {
    let run = Run::default();
    let file = run.file("a.xlsx", ledger());
    let result = run.call("spreadsheet.read", file.clone(), json!({})).unwrap();
    assert_eq!(
        result.output.to_json(),
        json!([{"Id": "00123", "Due date": "2026-07-02", "At": "2026-03-29T02:30:00", "Amount": 6}])
    );
    assert!(warnings(&result).contains("Ledger was used") && warnings(&result).contains("header in row 3"));
    assert!(run.unpacked(file.clone()).ends_with("| 00123 | 2026-07-02 | 2026-03-29T02:30:00 | 6 |"));
    let failure = run.call("spreadsheet.read", file, json!({"sheet": "June"})).unwrap_err();
    assert!(failure.message.ends_with("no sheet `June`: its sheets are Notes, Ledger"));
}

#[test]
fn the_caller_can_name_the_header_the_separator_and_the_encoding() {
    let run = Run::default();
    let file = run.file("a.csv", b"from:to\nname:n\nZo\xeb:1\nTotal:1\n");
    let result =
        run.call("spreadsheet.read", file, json!({"header": 2, "separator": ":", "encoding": "windows-1252"})).unwrap();
    assert_eq!(result.output.to_json(), json!([{"name": "Zoë", "n": "1"}, {"name": "Total", "n": "1"}]));
    assert!(warnings(&result).contains("looks like a total"));
}

#[test]
fn text_among_numbers_is_pointed_out() {
    let run = Run::default();
    let typed = run.output("spreadsheet.write", json!([{"n": "7"}, {"n": 1}, {"n": 2}]), json!({}));
    for (file, text) in [(run.file("a.csv", "id,n\n,kg\na,1\nb,2\n"), "`kg`"), (typed, "`7`")] {
        assert!(warnings(&run.call("spreadsheet.read", file, json!({})).unwrap()).ends_with(text));
    }
}

#[test]
fn text_never_becomes_a_formula_and_no_digit_is_lost() {
    let run = Run::default();
    let rows = json!([{"a": "=1+1", "b": -5, "c": 9_007_199_254_740_993u64, "d": true}]);
    let expected = json!({"a": "=1+1", "b": -5, "c": "9007199254740993", "d": true});
    let file = run.output("spreadsheet.write", rows.clone(), json!({}));
    let file = run.output("spreadsheet.append", rows.clone(), json!({"file": file.to_string()}));
    assert_eq!(read(&run, &file), json!([expected, expected]));
    assert!(!part(&run.bytes(&file), "xl/worksheets/sheet1.xml").contains("<f>"));
    let csv = run.output("spreadsheet.write", rows, json!({"filename": "a.csv"}));
    assert_eq!(run.text(&csv), "a,b,c,d\n'=1+1,-5,9007199254740993,true\n");
}

#[test]
fn adding_to_a_workbook_keeps_all_else_in_it() {
    let run = Run::default();
    run.file("a.xlsx", ledger());
    let rows = json!([{"id": "00123"}, {"id": "7 <&>", "amount": 1.5, "due_date": "2026-08-01"}]);
    let result = run.call("spreadsheet.append", rows, json!({"file": "a.xlsx", "unique": "id"})).unwrap();
    assert_eq!([result.metadata.get("added"), result.metadata.get("skipped")], [Some(&1.into()); 2]);
    assert_eq!(
        read(&run, &result.output)[1],
        json!({"Id": "7 <&>", "Due date": "2026-08-01", "At": "", "Amount": 1.5})
    );
    let (bytes, sheet) = (run.bytes(&result.output), "xl/worksheets/sheet2.xml");
    assert!(part(&bytes, sheet).contains("<f>2*3</f>") && part(&bytes, sheet).contains(r#"<row r="10""#));
    assert!(part(&bytes, sheet).contains(r#"<c r="C5" t="d""#));
    assert_eq!(part(&bytes, sheet).matches(r#"<row r="5""#).count(), 1);
    assert_eq!(part(&bytes, "xl/styles.xml"), part(&ledger(), "xl/styles.xml"));
}

#[test]
fn adding_to_a_csv_follows_its_dialect() {
    let run = Run::default();
    let add = |old: &[u8], rows: Json| {
        run.file("a.csv", old);
        run.bytes(&run.output("spreadsheet.append", rows, json!({"file": "a.csv"})))[old.len()..].to_vec()
    };
    assert_eq!(add(b"Title\r\n\r\nname;n\r\nAnn;1,5", json!({"n": 2.25, "name": "Bo"})), b"\r\nBo;2,25\r\n");
    assert_eq!(add(b"", json!([{"a": 1}])), b"a\n1\n");
    assert_eq!(add(b"a,b\n", json!([[1, "x"]])), b"1,x\n");
    assert_eq!(add(b"\xff\xfea\0\n\0", json!({"a": "é"})), b"\xe9\0\n\0");
}

#[test]
fn rows_that_do_not_fit_change_nothing() {
    let run = Run::default();
    let file = run.file("a.csv", "id,n\n1,2\n");
    for (rows, unique, cause) in [
        (json!([{"id": 2}, {"id": 3, "colour": "red"}]), "id", "no column `colour`: its columns are id, n"),
        (json!({"id": 2}), "key", "no column `key`"),
        (json!({"n": 2}), "id", "item 0 has no `id`"),
        (json!([[1, 2, 3]]), "id", "a row has 3 cells"),
        (json!("text"), "id", "a list of objects"),
    ] {
        let failure = run.call("spreadsheet.append", rows, json!({"file": "a.csv", "unique": unique})).unwrap_err();
        assert!(failure.message.contains(cause), "{failure}");
        assert_eq!(run.text(&file), "id,n\n1,2\n");
    }
}

#[test]
fn cells_that_are_far_apart_take_no_grid() {
    let mut workbook = Workbook::new();
    workbook.add_worksheet().write(0, 0, "a").unwrap().write(1_048_575, 16_383, "z").unwrap();
    let run = Run::default();
    assert_eq!(
        read(&run, &run.file("a.xlsx", workbook.save_to_buffer().unwrap())),
        json!([{"a": "", "column_16384": "z"}])
    );
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn adding_the_same_rows_again_adds_none(keys in prop::collection::hash_set("[=a1,;\"<é-]{1,4}(_x0041_)?k", 1..5)) {
        for name in ["a.csv", "a.tsv", "a.xlsx"] {
            let (run, mut rows) = (Run::default(), Vec::new());
            for key in &keys {
                rows.push(json!({"key": key, "n": 1}));
                let file = run.output("spreadsheet.append", json!(rows), json!({"file": name, "unique": "key, n"}));
                prop_assert_eq!(read(&run, &file).as_array().unwrap().len(), rows.len());
            }
        }
    }
}

#[test]
fn a_repeat_is_known_however_its_number_is_spelled() {
    let run = Run::default();
    let added = |row: Json| {
        run.file("a.csv", "payee;amount\nAnn;10,50\nBo;7,00\n");
        let result = run.call("spreadsheet.append", row, json!({"file": "a.csv", "unique": ["payee", "amount"]}));
        result.unwrap().metadata.get("added").unwrap().to_json()
    };
    assert_eq!(added(json!([{"payee": "Ann", "amount": 10.5}, {"payee": "Bo", "amount": 7}])), 0);
    assert_eq!(added(json!({"payee": "Bo", "amount": 10.5})), 1);
    assert_eq!(added(json!({"payee": "Ann", "amount": "10.5"})), 1);
}
