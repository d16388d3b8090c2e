//! CSV: any text gives rows or an error, and rows that are written keep their cells when they are read again.
#![no_main]

use promptscript_core::table::{Csv, Table, to_csv};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(found) = Csv::split(text, None).and_then(|csv| Table::find(csv.rows, None)) else { return };
    _ = (found.doubt(), found.table.total_row());
    if found.table.rows.is_empty() {
        return;
    }
    let written = to_csv(&found.table.clone().into_objects()).expect("rows can be written");
    let again = Csv::split(&written, Some(',')).and_then(|csv| Table::find(csv.rows, Some(1))).expect("it is a table");
    assert_eq!(again.table.rows, found.table.rows);
});
