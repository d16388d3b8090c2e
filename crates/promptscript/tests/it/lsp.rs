//! The language server: through its protocol, through Neovim, and the VS Code extension's grammars.

use std::io::BufReader;
use std::process::{Child, ChildStdout, Command, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value as Json, json};

use crate::idyllic::fenced;
use crate::support::{Ran, Scratch, repository};

/// An editor that has started the server in a project.
struct Editor<'a> {
    project: &'a Scratch,
    server: Child,
    messages: BufReader<ChildStdout>,
}

impl<'a> Editor<'a> {
    fn new(project: &'a Scratch) -> Self {
        let mut server = project.command(&["lsp", "--stdio"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut editor = Self { project, messages: BufReader::new(server.stdout.take().unwrap()), server };
        editor.request("initialize", json!({"capabilities": {}})).unwrap();
        editor.notify("initialized", json!({}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.project.path(name).display()).replace(' ', "%20")
    }

    fn notify(&mut self, method: &str, params: Json) {
        Message::from(Notification::new(method.into(), params)).write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    /// The result of a request, or its error's code.
    fn request(&mut self, method: &str, params: Json) -> Result<Json, i32> {
        Message::from(Request::new(1.into(), method.into(), params))
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
        loop {
            if let Message::Response(response) = Message::read(&mut self.messages).unwrap().unwrap() {
                return response.response_result.map_err(|error| error.code);
            }
        }
    }

    fn at(&mut self, method: &str, name: &str, line: u32, character: u32) -> Json {
        let place =
            json!({"textDocument": {"uri": self.uri(name)}, "position": {"line": line, "character": character}});
        self.request(&format!("textDocument/{method}"), place).unwrap()
    }

    fn open(&mut self, name: &str, text: &str) -> Vec<Json> {
        let document = json!({"uri": self.uri(name), "languageId": "", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
        self.diagnostics(name)
    }

    fn change(&mut self, name: &str, change: Json) {
        let document = json!({"uri": self.uri(name), "version": 2});
        self.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": [change]}));
    }

    /// The next diagnostics that are published for a file.
    fn diagnostics(&mut self, name: &str) -> Vec<Json> {
        loop {
            if let Message::Notification(note) = Message::read(&mut self.messages).unwrap().unwrap()
                && note.params["uri"] == self.uri(name)
            {
                return note.params["diagnostics"].as_array().unwrap().clone();
            }
        }
    }

    /// The diagnostics of a file once something on disk has changed.
    fn recheck(&mut self, name: &str) -> Vec<Json> {
        self.notify("workspace/didChangeWatchedFiles", json!({"changes": []}));
        self.diagnostics(name)
    }
}

impl Drop for Editor<'_> {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        _ = self.server.wait();
    }
}

fn codes(diagnostics: &[Json]) -> Vec<&str> {
    diagnostics.iter().map(|it| it["code"].as_str().unwrap()).collect()
}

fn range(line: u32, from: u32, to: u32) -> Json {
    json!({"start": {"line": line, "character": from}, "end": {"line": line, "character": to}})
}

#[test]
fn edits_and_places_count_utf16_and_keep_line_endings() {
    let project = Scratch::new("");
    let (mut editor, name) = (Editor::new(&project), "new folder/a b.pscript");
    let found = editor.open(name, "$name = 1;\r\noutputText(\"😀é\"+$nme);\r\n");
    assert_eq!((codes(&found), &found[0]["range"]), (vec!["unknown-variable"], &range(1, 17, 21)));
    editor.change(name, json!({"range": range(1, 19, 19), "text": "a"}));
    assert!(editor.diagnostics(name).is_empty());
    assert_eq!(editor.at("definition", name, 1, 19), json!({"uri": editor.uri(name), "range": range(0, 0, 5)}));

    let whole = json!({"textDocument": {"uri": editor.uri(name)}, "options": {"tabSize": 4, "insertSpaces": true}});
    let edits = editor.request("textDocument/formatting", whole).unwrap();
    assert_eq!(
        (&edits[0]["newText"], &edits[0]["range"]["start"]["line"]),
        (&json!("outputText(\"😀é\" + $name);\r\n"), &json!(1))
    );
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri(name)}}));
    assert!(editor.diagnostics(name).is_empty());
}

#[test]
fn several_changes_in_one_message_each_follow_the_one_before() {
    let project = Scratch::new("");
    let mut editor = Editor::new(&project);
    editor.open("a.pscript", "$a=1;\n$b=2;\n$c=3;\n");
    let change = |line, from, to, text| json!({"range": range(line, from, to), "text": text});
    // Two from the end, one that adds a line, and two that count that line.
    let changes = [
        change(2, 3, 4, "$b"),
        change(1, 3, 4, "$a"),
        change(0, 5, 5, "\n$d=4;"),
        change(3, 1, 2, "e"),
        change(1, 3, 4, "\"😀\""),
    ];
    let document = json!({"uri": editor.uri("a.pscript"), "version": 2});
    editor.notify("textDocument/didChange", json!({"textDocument": document, "contentChanges": changes}));
    let whole = json!({"textDocument": document, "options": {"tabSize": 4, "insertSpaces": true}});
    let edits = editor.request("textDocument/formatting", whole).unwrap();
    assert_eq!(edits[0]["newText"], "$a = 1;\n$d = \"😀\";\n$b = $a;\n$e = $b;\n");
}

#[test]
fn a_full_stop_after_a_mention_opens_no_menu() {
    let project = Scratch::new("[objects.notes]\nkind = \"log\"");
    let mut editor = Editor::new(&project);
    editor.open("a.idyllic", "Sum up @notes.");
    editor.open("a.pscript", "give to llm.");
    let mut after_dot = |name| {
        let (document, end) = (json!({"uri": editor.uri(name)}), json!({"line": 0, "character": 99}));
        let context = json!({"triggerKind": 2, "triggerCharacter": "."});
        let params = json!({"textDocument": document, "position": end, "context": context});
        editor.request("textDocument/completion", params).unwrap()
    };
    assert_eq!(after_dot("a.idyllic"), Json::Null);
    assert_eq!(after_dot("a.pscript")["items"][0]["label"], "mod");
    assert_eq!(editor.at("completion", "a.idyllic", 0, 99)["items"][0]["label"], "append");
}

#[test]
fn a_text_follows_the_other_open_texts_and_the_project_file() {
    let project = Scratch::new("");
    let mut editor = Editor::new(&project);
    assert!(editor.open("job.pscript", "workflow job;").is_empty());
    assert!(editor.open("a.idyllic", "@job").is_empty());
    editor.change("job.pscript", json!({"text": "workflow task;"}));
    while editor.diagnostics("a.idyllic").is_empty() {}

    project.configure("[objects.job]\nkind = \"log\"\ndescription = \"![x](http://localhost/x.png) <img>\"");
    assert!(editor.recheck("a.idyllic").is_empty());
    let hover = editor.at("hover", "a.idyllic", 0, 2);
    assert!(hover["contents"]["value"].as_str().unwrap().ends_with(r"!\[x](http://localhost/x.png) \<img>"), "{hover}");
    project.configure("kynd = 1");
    let found = editor.recheck("a.idyllic");
    assert_eq!(codes(&found), ["invalid-project"]);
    assert_eq!(found[0]["relatedInformation"][0]["location"]["uri"], editor.uri("promptscript.toml"));
}

#[test]
fn a_server_is_never_started_but_its_tools_are_known_once_it_has_run() {
    let project = Scratch::new("[modules.odd]\nmcp = [\"python3\", \"server.py\"]");
    project.write("server.py", include_str!("mcp_server.py"));
    let mut editor = Editor::new(&project);
    let found = editor.open("a.pscript", "give to odd.mod.mial;\nif ($prompt ~= \"a greeting\") { }");
    assert_eq!((codes(&found), &found[0]["severity"]), (vec!["unstarted-server"], &json!(3)));
    assert!(!project.path("pids").exists() && !project.path(".promptscript").exists());

    assert_eq!(project.cli(&["modules", "odd"]).code, 0);
    let started = project.read("pids");
    assert!(editor.recheck("a.pscript")[0]["message"].as_str().unwrap().contains("did you mean `mail`?"));
    assert!(
        editor.at("completion", "a.pscript", 0, 17)["items"].as_array().unwrap().iter().any(|it| it["label"] == "hang")
    );
    project.write("promptscript.toml", "[modules.odd]\nmcp = [\"python3\", \"other.py\"]");
    assert_eq!(codes(&editor.recheck("a.pscript")), ["unstarted-server"]);
    assert_eq!(project.read("pids"), started);
}

#[test]
fn a_bad_message_is_refused_and_the_session_goes_on() {
    let project = Scratch::new("[workflows.stuck]\nfile = \"stuck.idyllic\"");
    std::os::unix::fs::symlink("/dev/stdin", project.path("stuck.idyllic")).unwrap();
    let mut editor = Editor::new(&project);
    assert_eq!(editor.request("textDocument/rename", json!({})), Err(-32601));
    assert_eq!(editor.request("textDocument/hover", json!({"position": 1})), Err(-32602));
    assert_eq!(editor.at("hover", "closed.pscript", 0, 0), Json::Null);
    editor.notify("textDocument/didChange", json!([]));
    assert_eq!(codes(&editor.open("a.pscript", "give to stuck.mod;")), ["unavailable-file"]);
    editor.change("a.pscript", json!({"range": range(99, 9, 3), "text": " $"}));
    assert!(
        editor.at("completion", "a.pscript", 0, 999)["items"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["label"] == "$prompt")
    );
    assert_eq!(editor.request("shutdown", Json::Null), Ok(Json::Null));
    editor.notify("exit", Json::Null);
    assert!(editor.server.wait().unwrap().success());
}

/// What a person does in each of two files, through Neovim's own client. It leaves what it saw in `seen.json`.
const SESSION: &str = r#"
local seen = {}
local function await(what, holds) assert(vim.wait(60000, holds, 10), what) end
local function ask(method, params) return select(2, next(vim.lsp.buf_request_sync(0, method, params, 60000))).result end
local function put_cursor(word)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(word, "ce") > 0, word)
  return vim.lsp.util.make_position_params()
end
local function session(file, slip, known)
  vim.cmd("edit " .. file)
  await("a diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
  table.insert(seen, vim.diagnostic.get(0)[1].message)
  put_cursor(slip)
  local params = vim.lsp.util.make_range_params()
  params.context = { diagnostics = vim.lsp.diagnostic.get_line_diagnostics() }
  vim.lsp.util.apply_workspace_edit(ask("textDocument/codeAction", params)[1].edit, "utf-16")
  await("the fix", function() return #vim.diagnostic.get(0) == 0 end)
  local labels = vim.tbl_map(function(item) return item.label end, ask("textDocument/completion", put_cursor(known)).items)
  table.insert(seen, table.concat(labels, " "))
  table.insert(seen, ask("textDocument/hover", put_cursor(known)).contents.value)
  local layout = ask("textDocument/formatting", vim.lsp.util.make_formatting_params())
  vim.lsp.util.apply_text_edits(layout, vim.api.nvim_get_current_buf(), "utf-16")
  vim.cmd("write")
  put_cursor(known)
  vim.lsp.buf.definition()
  await("the jump", function() return vim.fn.expand("%:t") ~= file end)
  table.insert(seen, vim.fn.expand("%:t") .. ": " .. vim.fn.getline("."))
end
local ok, why = pcall(function()
  session("a.pscript", "targt", "greet")
  session("a.idyllic", "notse", "notes")
end)
vim.fn.writefile({ vim.fn.json_encode(ok and seen or why) }, "seen.json")
vim.cmd("qall!")
"#;

#[test]
fn neovim_uses_the_server_as_the_manual_sets_it_up() {
    let project = Scratch::new("[objects.notes]\nkind = \"log\"\ndescription = \"What was said\"");
    let manual = std::fs::read_to_string(repository().join("docs/editors.md")).unwrap();
    project.write("init.lua", fenced(&manual, "lua")[0]);
    project.write("session.lua", SESSION);
    project.write("greet.pscript", "/// Says hello.\nworkflow greet;\n");
    project.write("a.pscript", "give \"😀\" to translate.mod with targt=\"zu\"\ngive   to greet.mod\n");
    project.write("a.idyllic", "decision {\ncase: 😀 is in @notse {\nGo.\n}\notherwise {\n}\n}\n");
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_promptscript"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut neovim = Command::new("nvim");
    neovim.args(["--headless", "-n", "-i", "NONE", "-u", "init.lua", "-c", "luafile session.lua", "-c", "cquit"]);
    neovim.env("PATH", path).envs(["XDG_CACHE_HOME", "XDG_STATE_HOME"].map(|name| (name, project.path(".nvim"))));
    let Ok(ran) = neovim.current_dir(project.path("")).stdin(Stdio::null()).output().map(Ran::from) else {
        return eprintln!("SKIPPED: nvim is not on the PATH; Debian has it as neovim");
    };

    let seen = project.read("seen.json");
    let seen: Vec<String> = serde_json::from_str(&seen).unwrap_or_else(|_| panic!("{seen}\n{ran:#?}"));
    let of_script = ["did you mean `target`?", "translate", "Says hello.", "greet.pscript: workflow greet;"];
    let of_document = ["did you mean `@notes`?", "notes load", "What was said", "promptscript.toml: [objects.notes]"];
    assert_eq!(seen.len(), 8);
    for (seen, wanted) in seen.iter().zip(of_script.iter().chain(&of_document)) {
        assert!(seen.contains(wanted), "{seen} lacks {wanted}");
    }
    assert_eq!(project.read("a.pscript"), "give \"😀\" to translate.mod with target=\"zu\";\ngive to greet.mod;\n");
    assert_eq!(
        project.read("a.idyllic"),
        "decision {\n  case: 😀 is in @notes {\n    Go.\n  }\n\n  otherwise {\n  }\n}\n"
    );
}

#[test]
fn the_extensions_grammars_colour_both_languages() {
    let extension = repository().join("editors/vscode");
    if !extension.join("node_modules").exists() {
        return eprintln!("SKIPPED: run `npm ci` in editors/vscode");
    }
    let ran = Ran::from(Command::new("npm").arg("test").current_dir(extension).output().unwrap());
    assert_eq!(ran.code, 0, "{}\n{}", ran.stdout, ran.stderr);
}
