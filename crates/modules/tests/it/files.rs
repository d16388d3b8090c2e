use promptscript_core::Host;

use super::*;

#[tokio::test]
async fn a_pattern_means_what_it_does_in_a_shell_or_is_refused() {
    let bench = Bench::plain();
    for path in ["a.txt", "b.MD", "s/c.txt", "{d}.pdf", "~$e.txt", "Thumbs.db"] {
        bench.create(path, b"").unwrap();
    }
    let list =
        async |pattern: &str| bench.call("files.list", Value::Null, json!({ "folder": ".", "pattern": pattern })).await;
    for (pattern, paths) in [
        ("*", json!(["a.txt", "b.MD", "{d}.pdf"])),
        ("{a,b}.{txt, md}", json!(["a.txt", "b.MD"])),
        ("**/*.txt", json!(["a.txt", "s/c.txt"])),
        (".txt", json!(["a.txt"])),
        ("{d}*", json!(["{d}.pdf"])),
    ] {
        assert_eq!(output(&list(pattern).await), paths, "{pattern}");
    }
    fails(&list("s/*.txt").await, "`folder`");
    fails(&list(&"{a,b}".repeat(40)).await, "choices");
}

#[tokio::test]
async fn a_slash_in_a_name_makes_no_folder() {
    let params = json!({ "folder": "bills", "name": "INV 12/2031.txt" });
    fails(&Bench::plain().call("files.save", "x", params).await, "replace it");
}
