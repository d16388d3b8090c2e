//! Paths, limits, secrets, and modules that break their contract.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use futures::executor::block_on;
use serde_json::json;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use crate::support::{Ran, Scratch};
use crate::tools::{calls, project};

/// The error of a call whose module runs a line of Python, or its output.
fn outcome_of(project: &Scratch, module: &str, python: &str) -> String {
    let script = format!(
        "give $prompt to {module}.mod as $r; if ($r.success) {{ outputText(\"ok \" + $r.output); }} else {{ outputText($r.error); }}"
    );
    project.run(&script, &["--prompt", &format!("EXEC {python}")]).outputs()[0].as_str().unwrap().into()
}

#[test]
fn a_broken_contract_is_a_failed_result_that_names_it() {
    let project = project("[limits]\noutput_size = '1MiB'");
    project.write("secret.txt", "secret");
    let in_folder = "p = Path(request['output_dir'], 'a.png')";
    for (module, python, words) in [
        ("look", "print('hello'); sys.exit()", "not one JSON object"),
        ("look", "sys.exit()", "printed nothing"),
        ("look", "print('[1]'); sys.exit()", "a list"),
        ("look", "print('{\"output\": 1}'); sys.exit()", "`success`"),
        ("look", "answer(None)", "must give text"),
        ("look", "answer(7)", "a number"),
        ("look", "answer('a', type='image')", "an image"),
        ("look", "print('{\"success\": true, \"output\": \"a\"}'); sys.exit(3)", "status 3"),
        ("look", "raise ValueError('the cause')", "the cause"),
        ("look", "sys.stdout.buffer.write(b'\\xff'); sys.exit()", "UTF-8"),
        ("look", "while True: print('x' * 9999)", "output_size"),
        ("look", "sys.stderr.write('x' * 9999999); answer('fine')", "ok fine"),
        ("look", "subprocess.Popen(['sleep', '600']); answer('fine')", "ok fine"),
        ("save", "answer('gone.txt')", "gone.txt"),
        ("save", "answer('secret.txt')", "output_dir"),
        ("save", &format!("{in_folder}; p.symlink_to(Path('secret.txt').resolve()); answer(str(p))"), "output_dir"),
        ("save", &format!("{in_folder}; os.mkfifo(p); answer(str(p))"), "regular file"),
        ("draw", &format!("{in_folder}; p.write_text('BM, as text'); answer(str(p))"), "must give an image"),
        ("save", &format!("{in_folder}; p.write_text('a'); answer('a.png')"), "ok a.png"),
    ] {
        let outcome = outcome_of(&project, module, python);
        assert!(outcome.contains(words), "{python}: {outcome}");
    }
}

#[test]
fn a_module_gets_typed_parameters_and_only_its_own_variables() {
    let project = project("");
    project.write(
        "main.pscript",
        r#"give "EXEC answer(' '.join(os.environ.get(n, '-') for n in ['TOOL_TOKEN', 'TOOL_REGION', 'OTHER']))" to think.mod as $r;
           give "a; rm -rf --all" to draw.mod;
           $wide = 100; give "b" to draw.mod as $bad with width=$wide + length($r);
           outputJson([$r.output, $bad.error]);"#,
    );
    let variables = [("TOOL_TOKEN", "hunter2!"), ("TOOL_REGION", "eu-west-1"), ("OTHER", "unseen")];
    let outputs =
        Ran::from(project.command(&["run", "main.pscript", "--json"]).envs(variables).output().unwrap()).outputs();
    assert_eq!(outputs[0][0], "[redacted] eu-west-1 -");
    assert!(outputs[0][1].as_str().unwrap().contains("at most 99"));
    assert_eq!(
        (calls(&project, "params"), &calls(&project, "input")[1]),
        (json!([{}, {"width": 8}]), &json!("a; rm -rf --all"))
    );
}

#[test]
fn a_url_module_gets_the_same_request_with_its_token() {
    let server = block_on(MockServer::start());
    let respond = |request: &Request| match request.body_json::<serde_json::Value>().unwrap() {
        body if body["input"] == "down" => ResponseTemplate::new(502),
        body => ResponseTemplate::new(200)
            .set_body_json(json!({"success": true, "output": [body["function"], body["input"], body["params"]]})),
    };
    block_on(Mock::given(matchers::bearer_token("a-token")).respond_with(respond).mount(&server));
    let project = Scratch::new(&format!(
        "[modules.crm]\nurl = '{}'\nkey_env = 'CRM_KEY'\n[modules.crm.functions.add]\noutput = 'json'\nparams.tag = {{ type = 'text', aliases = ['label'] }}",
        server.uri()
    ));
    let script = r#"give "note" to crm.mod.add as $a with label="x"; give "down" to crm.mod.add as $b retry 2; outputJson([$a.output, $b.metadata.error_kind]);"#;
    assert!(project.run(script, &[]).end()["error"]["hint"].as_str().unwrap().contains("CRM_KEY"));
    let ran =
        Ran::from(project.command(&["run", "main.pscript", "--json"]).env("CRM_KEY", "a-token").output().unwrap());
    assert_eq!(ran.outputs(), json!([[["add", "note", {"tag": "x"}], "unknown"]]));
}

#[test]
fn a_private_certificate_is_trusted_only_once_it_is_named() {
    let project = Scratch::new("");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = Command::new("openssl").args(request.split(' ')).current_dir(project.path("")).output();
    if !made.is_ok_and(|made| made.status.success()) {
        return eprintln!("SKIPPED: openssl cannot make a certificate");
    }
    let mut python = Command::new("python3");
    python.args(["-c", include_str!("tls_module.py")]).current_dir(project.path(""));
    let mut server = python.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    project.configure(&format!("[modules.safe]\nurl = 'https://127.0.0.1:{port}'\noutput = 'text'"));
    let refused = project.run(r#"give "a" to safe.mod as $r; outputText($r.output ?? $r.error);"#, &[]);
    let trusted = project.command(&["run", "main.pscript", "--json"]).env("SSL_CERT_FILE", "cert.pem").output();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(refused.outputs()[0].as_str().unwrap().contains("certificate"));
    assert_eq!(Ran::from(trusted.unwrap()).outputs(), json!(["secure"]));
}

#[test]
fn only_supplied_files_and_the_workspace_can_be_read() {
    let outside = Scratch::new("");
    outside.write("secret.txt", "secret");
    let secret = outside.path("secret.txt").display().to_string();
    let climbing = format!("in/../../{}/secret.txt", outside.path("").file_name().unwrap().display());
    for (workspace, root_is_open) in [("in", false), (".", true)] {
        let project = project(&format!("workspace = ['{workspace}']"));
        ["in/a (1).txt", "in-other/b.txt", "given/c.txt", ".env"].iter().for_each(|name| project.write(name, "text"));
        symlink(&secret, project.path("in/out.txt")).unwrap();
        symlink("../promptscript.toml", project.path("in/settings.txt")).unwrap();
        nix::unistd::mkfifo(&project.path("in/pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
        let cases = [
            ("in/a (1).txt", true),
            ("./in/../in/a (1).txt", true),
            ("c.txt", true),
            ("in-other/b.txt", root_is_open),
            (&secret, false),
            (&climbing, false),
            ("in/out.txt", false),
            ("in/settings.txt", false),
            ("in/pipe", false),
            ("in", false),
            ("promptscript.toml", false),
            (".env", false),
            (".promptscript/journal.db", false),
        ];
        project.write("paths.json", json!(cases.map(|(path, _)| json!({"path": path}))).to_string());
        let script = "foreach $f in takeInJson() { give $f to open.mod as $r; outputJson($r.success); }";
        assert_eq!(
            project.run(script, &["--input", "paths.json", "--file", "given"]).outputs(),
            json!(cases.map(|(_, open)| open))
        );
    }
}

#[test]
fn a_file_that_becomes_a_link_after_it_was_listed_is_not_followed() {
    let project = project("workspace = ['in']");
    project.write("in/a.txt", "text");
    let script = r#"give "in" to files.mod.list as $listed with folder="in";
        give "EXEC os.remove('in/a.txt'); os.symlink('../promptscript.toml', 'in/a.txt')" to look.mod;
        give $listed.output[0] to open.mod as $r; outputJson($r.success);"#;
    assert_eq!(project.run(script, &[]).outputs(), json!([false]));
}

#[test]
fn a_secret_that_an_excerpt_cuts_short_is_still_hidden() {
    let project = project("");
    project.write("main.pscript", r#"give "EXEC print('x' * 105, os.environ['TOOL_TOKEN']); sys.exit()" to think.mod as $r; outputText($r.error);"#);
    let ran = project.command(&["run", "main.pscript"]).env("TOOL_TOKEN", "hunter2-and-a-long-tail").output().unwrap();
    assert!(Ran::from(ran).stdout.ends_with("x [redacted]…\n"));
}

#[test]
fn a_workflow_cannot_write_the_project_file_or_its_programs() {
    let project = project("workspace = ['.']");
    let settings = project.read("promptscript.toml");
    let names =
        ["promptscript.toml", "PromptScript.TOML", "tool.py", "main.pscript", "new.idyllic", "../up.txt", "notes.txt"];
    project.write("names.json", json!(names).to_string());
    let script = r#"foreach $name in takeInJson() { give "x" to files.mod.save as $r with folder=".", name=$name, overwrite=true; outputJson($r.success); }"#;
    assert_eq!(project.run(script, &["--input", "names.json"]).outputs(), json!(names.map(|name| name == "notes.txt")));
    assert_eq!(project.read("promptscript.toml"), settings);
}

#[test]
fn outputs_of_one_name_never_overwrite_each_other() {
    let project = project("");
    let ran = project.run(r#"foreach $x in ["a.txt", "A.txt", "../b.txt"] { give $x to file_writer.mod as $f with filename=$x; if ($f.success) { outputFile($f); } }"#, &[]);
    let paths = ran.outputs();
    let contents: Vec<_> = paths.as_array().unwrap().iter().map(|path| project.read(path.as_str().unwrap())).collect();
    assert_eq!(contents, ["a.txt", "A.txt"]);
    assert!(paths[1].as_str().unwrap().ends_with("A (2).txt"));
}

#[test]
fn a_file_is_replaced_whole_and_never_written_in_place() {
    let project = project("workspace = ['in']");
    project.write("in/a.txt", "old");
    let reader = std::fs::File::open(project.path("in/a.txt")).unwrap();
    project.run(r#"give "new" to files.mod.save with folder="in", name="a.txt", overwrite=true;"#, &[]).outputs();
    assert_eq!([std::io::read_to_string(reader).unwrap(), project.read("in/a.txt")], ["old", "new"]);
}

#[test]
fn each_limit_ends_the_run_at_a_line() {
    for (limit, body) in [
        ("time = '300ms'", r#"give "HANG" to look.mod;"#),
        ("time = '300ms'\nloop_iterations = 9_000_000_000_000", "$n = 1;"),
        ("generated_files = 2", r#"give "a" to file_writer.mod with filename="a.txt";"#),
        ("output_size = '4KiB'", r#"outputText("some output");"#),
        ("module_calls = 50", r#"give "a" to echo.mod;"#),
    ] {
        let project = project(&format!("[limits]\n{limit}"));
        let ran = project.run(&format!("\nwhile ($prompt != \"x\") {{ try {{ {body} }} catch {{ }} }}"), &[]);
        assert!(ran.error("failed").contains(limit.split(' ').next().unwrap()), "{ran:#?}");
        assert_eq!(ran.end()["error"]["line"], 2, "{limit}");
    }
}

#[test]
fn a_limit_lets_the_writes_in_flight_finish() {
    let project = project("[limits]\nmodule_calls = 3");
    let ran = project.run("parallel foreach $i in range(length($prompt) + 8) { give $i to send.mod; }", &[]);
    assert!(ran.error("failed").contains("module_calls"));
    assert_eq!((calls(&project, "input").as_array().unwrap().len(), &ran.end()["unknown"]), (3, &json!([])));
}

/// A write that says when it is under way, and a read that waits for that.
const SLOW: &str = r#"give "EXEC Path('sending').touch(); time.sleep(1)" to send.mod;"#;
const MEANWHILE: &str = r#"give "EXEC while not Path('sending').exists(): time.sleep(0.01)" to look.mod;"#;

#[test]
fn a_write_in_flight_finishes_whatever_ends_its_siblings() {
    for (limit, sibling, words) in [
        ("loop_iterations = 50", r#"while ($prompt == "") { }"#, "loop_iterations"),
        ("output_size = '4KiB'", r#"$s = "a"; repeat 40 { $s += $s; }"#, "output_size"),
        ("output_size = '4KiB'", r#"while ($prompt == "") { outputText("some output"); }"#, "output_size"),
        ("", "outputJson(1 / length($prompt));", "zero"),
    ] {
        let project = project(&format!("[limits]\n{limit}"));
        let ran = project.run(&format!("parallel {{ {SLOW} {{ {MEANWHILE} {sibling} }} }}"), &[]);
        assert!(ran.error("failed").contains(words), "{ran:#?}");
        assert_eq!(ran.end()["unknown"], json!([]), "{sibling}");
        project.write("main.pscript", format!("{SLOW} outputText($lastoutput.success);"));
        assert_eq!(project.cli(&["rerun", "last", "--json"]).outputs(), json!(["true"]));
        assert_eq!(calls(&project, "input").as_array().unwrap().len(), 2);
    }
}

#[test]
fn a_write_that_outlived_its_branch_does_not_upset_a_resume() {
    let project = project("");
    let script = format!(
        r#"try {{ parallel {{ {SLOW} {{ {MEANWHILE} outputJson(1 / length($prompt)); }} }} }} catch {{ }}
           give "Go on?" to approve.mod; outputText("on");"#
    );
    let resumed = project.cli(&["approve", &project.run(&script, &[]).question(), "--json"]);
    assert_eq!((resumed.outputs(), &resumed.end()["unknown"]), (json!(["on"]), &json!([])));
}

#[test]
fn the_time_limit_waits_for_a_write_but_not_for_ever() {
    let project = project("[limits]\ntime = '3s'");
    let ran = project.run(r#"give "EXEC time.sleep(3)" to send.mod; give "next" to send.mod;"#, &[]);
    assert!(ran.error("failed").contains("`time`"));
    assert_eq!((calls(&project, "input"), &ran.end()["unknown"]), (json!(["EXEC time.sleep(3)"]), &json!([])));

    let hung = crate::tools::project("[limits]\ntime = '500ms'").run(r#"give "HANG" to send.mod;"#, &[]);
    assert_eq!(hung.end()["unknown"], json!([{"module": "send", "line": 1}]));
}

#[test]
fn an_input_that_would_not_fit_in_memory_is_refused_unread() {
    let project = project("[limits]\nmemory = '1MiB'");
    project.write("wide.json", format!("[{}1]", "{},".repeat(50_000)));
    assert!(project.run("takeInJson();", &["--input", "wide.json"]).error("invalid").contains("`memory`"));

    std::fs::File::create(project.path("vast.txt")).unwrap().set_len(1 << 40).unwrap();
    let ran =
        project.run("give $file to unpack.mod as $r; outputText($r.metadata.error_kind);", &["--file", "vast.txt"]);
    assert_eq!(ran.outputs(), json!(["too_large"]));

    project.write("long.txt", "a".repeat(2 << 20));
    let ran = project.run("give $file to unpack.mod as $r; outputText($r.error);", &["--file", "long.txt"]);
    assert!(ran.outputs()[0].as_str().unwrap().contains("2MiB for long.txt"));
}

#[test]
fn a_module_that_never_reads_its_request_times_out() {
    let project = Scratch::new("[modules.deaf]\ncommand = ['sleep', '600']\neffect = 'read'\ntimeout = '200ms'");
    let script = r#"$s = "a"; repeat 20 { $s += $s; } give $s to deaf.mod as $r; outputText($r.metadata.error_kind);"#;
    assert_eq!(project.run(script, &[]).outputs(), json!(["timeout"]));
}

#[test]
fn a_script_imports_nothing_from_outside_its_project() {
    let (project, outside) = (Scratch::new(""), Scratch::new(""));
    outside.write("lib.pscript", "function f() { return 1; }");
    let library = outside.path("lib.pscript");
    symlink(&library, project.path("link.pscript")).unwrap();
    let beside = library.strip_prefix(library.ancestors().nth(2).unwrap()).unwrap();
    for path in [library.display().to_string(), format!("../{}", beside.display()), "link.pscript".into()] {
        let ran = project.run(&format!("import \"{path}\" as lib; outputJson(lib.f());"), &[]);
        assert_eq!(ran.end()["error"]["code"], "unavailable-file", "{ran:#?}");
    }
}

#[test]
fn odd_bytes_in_a_workflow_give_a_result_or_name_their_cause() {
    let project = Scratch::new("");
    let utf16: Vec<_> = "\u{feff}outputText(\"café\");".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, code, words) in [
        (&b""[..], 0, ""),
        (&utf16, 0, "café"),
        ("\u{feff}outputText(\"🙂 \u{5d0}\");\r\n".as_bytes(), 0, "🙂 \u{5d0}"),
        (b"outputText(\"caf\xe9\");", 2, "UTF-8"),
        (b"outputText(1);\0", 2, "invalid-character"),
        ("outputText(\"🙂\"); \u{202e}🙂".as_bytes(), 2, "invalid-character"),
    ] {
        project.write("main.pscript", bytes);
        let ran = project.cli(&["run", "main.pscript"]);
        assert!(ran.code == code && (ran.stdout.contains(words) || ran.stderr.contains(words)), "{ran:#?}");
    }
}

#[test]
fn what_is_sure_to_fail_is_refused_before_anything_runs() {
    let project = project("workspace = ['in']\n[limits]\nmodule_calls = 5");
    for (script, words) in [
        (r#"repeat 9 { give "a" to look.mod; }"#, "10 module calls"),
        (r#"give "in/gone.txt" to open.mod;"#, "gone.txt"),
    ] {
        assert!(project.run(&format!("give \"first\" to look.mod;\n{script}"), &[]).error("invalid").contains(words));
    }
    assert_eq!(calls(&project, "input"), json!([]));
}

#[test]
fn workflows_call_each_other_on_one_budget_and_to_a_depth() {
    let project = project("");
    project.write("lib/twice.pscript", r#"workflow twice(mark: text = "!") takes text gives text; give $prompt to look.mod as $r; if (!$r) { report "no luck"; } return $r + $mark + $mark;"#);
    let ran = project.run(r#"give "a" to twice.mod as $a with mark="?"; give "FAIL" to twice.mod as $b; give "HANG" to twice.mod as $c timeout 500ms; outputJson([$a.output, $b.error, $c.metadata.error_kind]);"#, &[]);
    assert_eq!(
        (ran.outputs(), &ran.end()["usage"]["calls"]),
        (json!([["look(a)??", "no luck", "timeout"]]), &json!(6))
    );

    project.write("ping.pscript", r#"workflow ping() takes text gives text; give "x" to pong.mod as $r; return $r;"#);
    project.write("pong.pscript", r#"workflow pong() takes text gives text; give "x" to ping.mod as $r; return $r;"#);
    assert!(project.run(r#"try { give "x" to ping.mod; } catch { }"#, &[]).error("failed").contains("deep"));
}

#[test]
fn a_called_workflow_spends_its_callers_iterations() {
    let project = project("[limits]\nloop_iterations = 50");
    project.write("spin.pscript", "workflow spin() takes text gives any; repeat length($prompt) * 30 { }");
    let call = r#"give "x" to spin.mod;"#;
    project.run(call, &[]).outputs();
    assert!(project.run(&call.repeat(2), &[]).error("failed").contains("loop_iterations"));
}

#[test]
fn a_workflow_that_takes_a_declared_type_refuses_anything_else() {
    let project = project("");
    project.write(
        "pay.pscript",
        "workflow pay() takes Bill gives any;\ntype Bill { total: number }\nreturn takeInJson().total;",
    );
    let ran = project
        .run(r#"foreach $total in [1, "x"] { give {total: $total} to pay.mod as $r; outputJson($r.success); }"#, &[]);
    assert_eq!(ran.outputs(), json!([true, false]));
    project.write("bill.json", "{}");
    assert!(project.cli(&["run", "pay.pscript", "--input", "bill.json", "--json"]).error("invalid").contains("total"));
}

#[test]
fn text_cannot_steer_the_terminal() {
    let project = project("");
    project.write("main.pscript", "feedback($prompt); report $prompt;");
    let ran = Ran::from(
        project.command(&["run", "main.pscript", "--prompt", "a\x1b[2Jb"]).env("CLICOLOR_FORCE", "1").output().unwrap(),
    );
    assert_eq!(ran.stderr, "a\u{fffd}[2Jb\na\u{fffd}[2Jb\n");
}

#[test]
fn a_setting_whose_name_ends_in_key_stays_and_a_secret_in_the_input_is_told_of() {
    let project = Scratch::new("[modules.a]\ncommand = ['true']\nenv = ['SORT_KEY', 'DB_PASSWORD']");
    project.write("main.pscript", "outputJson(takeInJson());");
    project.write("in.json", r#"{"amount": "postgres"}"#);
    let mut command = project.command(&["run", "main.pscript", "--input", "in.json", "--json"]);
    let ran = Ran::from(command.envs([("SORT_KEY", "amount"), ("DB_PASSWORD", "postgres")]).output().unwrap());
    assert_eq!(ran.outputs(), json!([{"amount": "[redacted]"}]));
    assert!(ran.stderr.contains("redacted-input"));
}

#[test]
fn json_from_a_module_is_sized_before_it_is_read() {
    let module = "[modules.a]\ncommand = ['cat', 'reply.json']\neffect = 'read'\n[limits]\noutput_size = '64KiB'";
    let project = Scratch::new(module);
    // It is cut short, so that reading it first would give another error.
    project.write("reply.json", format!(r#"{{"success": true, "output": [{}"#, "0,".repeat(10_000)));
    let ran = project.run("give 1 to a.mod as $r; outputText($r.error);", &[]);
    assert!(ran.outputs()[0].as_str().unwrap().contains("`output_size`"), "{ran:#?}");
}
