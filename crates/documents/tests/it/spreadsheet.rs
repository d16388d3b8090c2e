//! `spreadsheet`: rows in, rows out, and rows added without harm to the rest.

use promptscript_core::{Json, Value};
use proptest::prelude::*;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook, Worksheet, XlsxError};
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

/// A workbook of one sheet.
fn sheet(fill: impl FnOnce(&mut Worksheet) -> Result<&mut Worksheet, XlsxError>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet()).unwrap();
    workbook.save_to_buffer().unwrap()
}

#[test]
fn numbers_take_the_decimal_mark_of_the_file_that_they_go_into() {
    let run = Run::default();
    let add = |old: &str, rows: Json| {
        run.file("a.csv", old);
        let call = || run.call("spreadsheet.append", rows.clone(), json!({"file": "a.csv", "unique": "k,p"}));
        call().and_then(|_| call()).map(|result| run.text(&result.output)[old.len()..].to_owned())
    };
    let (german, english) = ("k;p\nz;2,50\n", "k,p\nz,2.50\n");
    let rows = read(&run, &run.file("b.csv", "k;p\nx;1,50\ny;1,234\n"));
    assert_eq!(add(german, rows.clone()).unwrap(), "x;1,50\ny;1,2340\n");
    assert_eq!(add(english, rows).unwrap(), "x,1.50\ny,1.2340\n");
    assert_eq!(add(german, json!([["1.5", "1,200.50"], ["y", "1.234"]])).unwrap(), "1.5;1200,50\ny;1,2340\n");
    assert!(add(german, json!([["y", "1.234"]])).unwrap_err().message.contains("could be 1234 or 1,234"));
}

#[test]
fn amounts_from_a_csv_are_numbers_in_a_workbook_and_codes_stay_text() {
    let run = Run::default();
    let add = |csv: &str| {
        let rows = read(&run, &run.file("a.csv", format!("id;clause;sum\n{csv}")));
        run.call("spreadsheet.append", rows, json!({"file": "a.xlsx", "unique": "sum"})).unwrap()
    };
    let first = warnings(&add("007;1.1;8,50\n008;1.10;1.200"));
    assert!(first.lines().count() == 1 && first.contains("`clause` were stored as text"), "{first}");
    let second = add("9;x;8.5\n9;x;(3)\n9;x;042");
    assert_eq!(warnings(&second), "a.xlsx: the column `sum` holds numbers, but `042` was stored as text");
    let rows = read(&run, &second.output);
    let column = |name: &str| rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect::<Json>();
    assert_eq!([column("sum"), column("id")], [json!([8.5, 1200, -3, "042"]), json!(["007", "008", "9", "9"])]);
    assert_eq!(rows[1]["clause"], "1.10");
}

#[test]
fn overwriting_one_sheet_never_deletes_the_others() {
    let run = Run::default();
    let file = run.file("a.xlsx", ledger());
    let write = |params| run.call("spreadsheet.write", json!({"a": 1}), params);
    let failure = write(json!({"file": "a.xlsx", "sheet": "ledger", "overwrite": true})).unwrap_err();
    assert!(failure.message.contains("other sheets (Notes)") && read(&run, &file)[0]["Id"] == "00123", "{failure}");
    write(json!({"file": "a.xlsx", "overwrite": true})).unwrap();
    write(json!({"file": "a.xlsx", "sheet": "Sheet1", "overwrite": true})).unwrap();
}

#[test]
fn a_file_may_have_no_header() {
    let (run, params) = (Run::default(), json!({"file": "a.csv", "header": 0}));
    run.output("spreadsheet.append", json!({"a": "Ann", "b": 36}), params.clone());
    let file = run.output("spreadsheet.append", json!([["Bo", 41]]), params.clone());
    assert!(run.call("spreadsheet.append", json!({"a": "Cy"}), params).unwrap_err().message.contains("no header"));
    let result = run.call("spreadsheet.read", file.clone(), json!({"header": 0})).unwrap();
    let rows = json!([{"column_1": "Ann", "column_2": "36"}, {"column_1": "Bo", "column_2": "41"}]);
    assert_eq!((result.output.to_json(), warnings(&result)), (rows, String::new()));
    assert!(warnings(&run.call("spreadsheet.read", file, json!({})).unwrap()).ends_with("or 0 if there is none"));
}

#[test]
fn hidden_cells_are_told_of_and_merged_text_is_in_each_of_its_rows() {
    let (run, plain) = (Run::default(), Format::new());
    let workbook = sheet(|sheet| {
        sheet.write_row(0, 0, ["team", "pay", "name", "fee"])?.write_column(1, 1, [1, 2, 3])?;
        sheet.write_column(1, 2, ["Ann", "Bo", "Cy"])?.merge_range(1, 0, 3, 0, "Red", &plain)?;
        sheet.merge_range(1, 3, 2, 3, "", &plain)?.write(1, 3, 9)?.set_row_hidden(2)?.set_column_hidden(1)
    });
    let file = run.file("a.xlsx", workbook);
    let all = run.call("spreadsheet.read", file.clone(), json!({})).unwrap();
    assert_eq!(all.output.to_json()[1], json!({"team": "Red", "pay": 2, "name": "Bo", "fee": ""}));
    assert!(["rows (3) and columns (B) of Sheet1 were read", "D2"].iter().all(|told| warnings(&all).contains(told)));
    let seen = run.output("spreadsheet.read", file.clone(), json!({"hidden": false}));
    assert_eq!(seen.to_json()[1], json!({"team": "Red", "name": "Cy", "fee": ""}));
    let text = run.call("unpack", file, json!({})).unwrap();
    assert!(
        text.output.to_string().ends_with("| Red | Ann | 9 |\n|  | Cy |  |") && warnings(&text).ends_with("not read")
    );
}

#[test]
fn a_row_goes_beside_formulas_that_were_filled_down_but_never_over_one() {
    let run = Run::default();
    let add = |last: &str, row: Json| {
        let workbook = sheet(|sheet| {
            sheet.write_row(0, 0, ["a", "b", "c"])?.write_row(1, 0, [1, 2, 3])?;
            sheet.write_formula(2, 2, "=A3+B3")?.write_formula(3, 2, last)
        });
        run.file("a.xlsx", workbook);
        let result = run.call("spreadsheet.append", row, json!({"file": "a.xlsx"})).unwrap();
        (part(&run.bytes(&result.output), "xl/worksheets/sheet1.xml"), warnings(&result))
    };
    let (xml, told) = add("=A4+B4", json!({"a": 7}));
    assert!(xml.contains(r#"<c r="A3" s="0"><v>7</v></c><c r="C3"><f>A3+B3</f></c></row><row r="4""#), "{xml}");
    assert_eq!(told, "");
    for (last, row) in [("=A4+B4", json!({"c": 7})), ("=SUM(C2:C3)", json!({"a": 7}))] {
        let (xml, told) = add(last, row);
        assert!(xml.matches("<f>").count() == 2 && told.contains("from row 5"), "{xml}");
    }
}
