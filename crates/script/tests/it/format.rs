//! The formatter's layout. That it keeps the meaning is a property test.

use promptscript_core::Source;
use promptscript_script::format;

#[test]
fn lays_out_every_construct_and_keeps_comments() {
    let messy = r#"

/// Files things.
workflow   filer(size:number=3)takes text|file gives json
import "lib.pscript" as lib;;
type Row{name:text, /// Who.
  // On its own line.
  tags:[text]?}
function f($a,$b=- -1){return -$a[0].b+$b}   // Why.


if($size>1&&!f(1)){$size++;$o={a:[1,2,],b:{}}}
else if ($prompt !like "x") { }
// Before the else.
else
{

  give $prompt+"x"
to mail.mod as $r with to = "a",
       max-size=2 retry 3 else { report $error }
  outputJson({
  "a": [
  1, // One.
  ],
  // Last.
  })
  // At the end.
}
parallel{ {give 1 to echo.mod
  undo { sleep(1s) } } $x = """ a
  b """ }
// The end."#;
    let tidy = format(&Source::new("a", messy)).unwrap();
    insta::assert_snapshot!(tidy);
    assert_eq!(format(&Source::new("a", tidy.replace('\n', "\r\n"))).unwrap(), tidy);
}

#[test]
fn an_empty_statement_goes_and_its_comments_stay() {
    let tidy = format(&Source::new("a", "repeat 1 { // One.\n; // Two.\n;}")).unwrap();
    assert_eq!(tidy, "repeat 1 { // One.\n    // Two.\n}\n");
}

#[test]
fn refuses_what_it_cannot_read() {
    assert_eq!(format(&Source::new("a", "$a = (1")).unwrap_err()[0].code, "syntax");
}
