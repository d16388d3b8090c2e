//! CSV as people save it.

use promptscript_core::table::{Csv, Table, parse_csv, to_csv};
use promptscript_core::{Object, Value, stored};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

fn read(text: &str) -> serde_json::Value {
    parse_csv(text, None).unwrap_or_else(|fault| panic!("{text:?}: {fault}")).to_json()
}

fn refusal(text: &str) -> String {
    parse_csv(text, None).unwrap_err().message
}

#[test]
fn every_way_of_saving_reads_like_the_clean_file() {
    let clean = json!([{"id": "00123", "name": "NA", "price": "1.00"}, {"id": "7", "name": "Li, Bo", "price": "-2"}]);
    for text in [
        "id,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n",
        "\u{feff}id;name;price\r\n00123;NA;1.00\r\n7;Li, Bo;-2",
        "id\tname\tprice\r00123\tNA\t1.00\r7\tLi, Bo\t-2\r",
        "```csv\nid,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n```\n",
        "sep=:\nid:name:price\n00123:NA:1.00\n7:Li, Bo:-2\n",
        "id, name , price\n00123, NA, 1.00\n7, \"Li, Bo\", -2\n",
        "id,name,price,\n\n00123,NA,1.00,\n,,,\n7,\"Li, Bo\",-2,\n,,,\n",
        "Prices,,\n,,\nid,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n",
        "Prices, as of May\nid;name;price\n00123;NA;1.00\n7;Li, Bo;-2\n",
        "# Exported: today\n# Source: a, b, c\nid,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n",
        "Account,1\nFrom,May\n\nid,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n",
        "Account,Main\nCurrency,EUR\nid,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n",
        "Item,,Money\nid,name,price\n00123,NA,1.00\n7,\"Li, Bo\",-2\n",
        ",,,\n,id,name,price\n,00123,NA,1.00\n,7,\"Li, Bo\",-2\n",
    ] {
        assert_eq!(read(text), clean, "{text:?}");
    }
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    assert_eq!(read(",a,a,a_2\n0,1,2,3"), json!([{"column_1": "0", "a": "1", "a_3": "2", "a_2": "3"}]));
    assert_eq!(read("name,,city\nAnn,x,Rome"), json!([{"name": "Ann", "column_2": "x", "city": "Rome"}]));
    assert_eq!(read("a,b\n1"), json!([{"a": "1", "b": ""}]));
    assert_eq!((read(""), read("a,b\n")), (json!([]), json!([])));
}

#[test]
fn a_column_with_decimal_commas_settles_its_ambiguous_cells() {
    let column = |text| read(text).as_array().unwrap().iter().map(|row| row["n"].clone()).collect::<Vec<_>>();
    assert_eq!(column("k;n\na;12,5\nb;1.234\nc;1,234\nd;1.234,5"), ["12,5", "1234", "1,2340", "1.234,5"]);
    assert_eq!(column("k;n\na;1.234\nb;1,234"), ["1.234", "1,234"]);
    assert_eq!(column("n\n1,5\n2,25\n"), ["1,5", "2,25"]);
}

#[test]
fn a_negative_from_a_ledger_is_settled_with_its_column() {
    assert_eq!(read("k;n\na;(12,5)\nb;1.234-"), json!([{"k": "a", "n": "(12,5)"}, {"k": "b", "n": "1234-"}]));
}

#[test]
fn a_title_of_one_word_may_stand_over_a_table_of_words() {
    for text in ["Staff\nname,city\nAnn,Rome\n", "Staff\r\nname;city\r\nAnn;Rome"] {
        assert_eq!(read(text), json!([{"name": "Ann", "city": "Rome"}]), "{text:?}");
    }
}

#[test]
fn what_cannot_be_read_one_way_names_its_line() {
    assert_eq!(refusal("a,b\n1,2\n3,4,5\n"), "line 3 has 3 cells, but the header on line 1 has 2");
    assert_eq!(refusal("a,b\n1,\"x\n2,y\n"), "the quote that opens a cell on line 2 is not closed");
    assert_eq!(refusal("name\nLi, Bo\nNg, Al\n"), "line 1 could be a title or the name of the only column");
    assert!(refusal(&format!("{}\n{}", "a,".repeat(3000), "1\n".repeat(3000))).contains("more than"));
}

#[test]
fn text_never_becomes_a_formula() {
    let rows = json!([{"=a": "=1+1", "b": -5}, {"b": "-1.5", "c": " @x"}, {"c": "-2+3"}, {"c": "x;=1"}]);
    assert_eq!(to_csv(&rows.into()).unwrap(), "'=a,b,c\n'=1+1,-5,\n,-1.5,' @x\n,,'-2+3\n,,\"x;=1\"\n");
    assert!(to_csv(&json!([{"a": 1}, 2]).into()).unwrap_err().message.ends_with("item 1 is a number"));
}

#[test]
fn a_table_that_is_read_and_written_back_keeps_its_meaning() {
    let rows = parse_csv("k;n\na;1,50\nb;1,234\nc;(1,234)\nd;1.234", None).unwrap();
    assert_eq!(parse_csv(&to_csv(&rows).unwrap(), None).unwrap(), rows);
    let guarded = json!([{"@a": "+27 82 555 1234", "b": "'=1"}, {"@a": "'tis", "b": "'-5"}]);
    assert_eq!(read(&to_csv(&guarded.clone().into()).unwrap()), guarded);
}

#[test]
fn a_first_row_that_is_a_record_is_kept_and_a_doubtful_header_is_told() {
    for (text, first_name, rows, doubt) in [
        ("2031-01-01,Shop,5\n2031-01-02,Cafe,6", "column_1", 2, "reads as a record"),
        ("Shop,5.00\nCafe,6", "column_1", 2, "reads as a record"),
        ("a@x.org\nb@x.org", "column_1", 2, "reads as a record"),
        ("1,2\n3,4", "column_1", 2, "reads as a record"),
        ("Ann,36\nBo,41", "Ann", 1, "though it holds `36`"),
        ("name,2031-01-01\nAnn,5", "name", 1, "though it holds"),
        ("date,0.5\n2031-01-01,1.2", "date", 1, "though it holds"),
        ("name,,\nAnn,x,y\nBo,z,w", "Ann", 1, "above the header in row 2"),
        ("Account:,12345\nPeriod:,March\n\nDate,Amount\n2031-01-01,5", "Date", 1, "above the header in row 4"),
        ("2030,2031\n1,2", "2030", 1, ""),
        ("name,n\nAnn,1\n\nBo,none\nCy,2", "name", 3, ""),
    ] {
        let found = Table::find(Csv::split(text, None).unwrap().rows, None).unwrap();
        assert_eq!((found.table.columns[0].as_str(), found.table.rows.len()), (first_name, rows), "{text:?}");
        assert!(found.doubt().map_or(doubt.is_empty(), |told| !doubt.is_empty() && told.contains(doubt)), "{text:?}");
    }
    assert!(parse_csv("a,b\nc,d\ne,f,g\nh,i,j", None).unwrap_err().advice().contains("`header=3`"));
}

#[test]
fn a_row_finds_its_columns_however_they_are_typed_even_after_it_was_stored() {
    let rows = parse_csv("Due Date,id,ID,$row\nsoon,a,b,c", None).unwrap();
    let json = stored::serialize(&rows, serde_json::value::Serializer).unwrap();
    for rows in [rows, stored::deserialize(json).unwrap()] {
        let Value::List(rows) = rows else { panic!("the rows are a list") };
        let Value::Object(row) = &rows[0] else { panic!("a row is an object") };
        let keys = ["due_date", "ID", "Id", "$ROW", "other"].map(|name| row.key_for(name.into()));
        assert_eq!(keys, ["Due Date", "ID", "id", "$row", "other"]);
    }
    assert_eq!(Object::from_iter([("Due Date", Value::Null)]).key_for("due_date".into()), "due_date");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_is_read_back(cells in prop::collection::vec(["x[a-z,;|\t\n\" é]{0,6}", "[a-z,;\n\" ]{0,6}y"], 1..6)) {
        let rows = Value::from(json!(cells.iter().map(|[a, b]| json!({"a": a, "b": b})).collect::<Vec<_>>()));
        prop_assert_eq!(parse_csv(&to_csv(&rows).unwrap(), None).unwrap(), rows);
    }

    #[test]
    fn no_text_panics_and_rows_share_their_keys(text in "[a1,;.\t\r\n\"# é]{0,40}") {
        if let Ok(Value::List(rows)) = parse_csv(&text, None) {
            let width = |row: &Value| row.to_json().as_object().map(|row| row.len());
            prop_assert!(rows.iter().all(|row| width(row) == width(&rows[0])));
        }
    }
}
