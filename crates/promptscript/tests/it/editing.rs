//! The routes behind the web app's editors.

use reqwest::Method;
use serde_json::{Value as Json, json};

use crate::served::{Reply, Served, send};
use crate::support::{Scratch, says};

const SETTINGS: &str =
    "[objects.notes]\nkind = \"log\"\ndescription = \"What was noted\"\n[directives]\nwarmly = \"Be warm.\"";
const TEXT: &str = "Sum   up @notes #as(sum).\n\n\n<!-- as typed -->\n\nShorten @sum.\n";

fn serving(files: &[(&str, &str)]) -> (Scratch, Served) {
    let project = Scratch::new(SETTINGS);
    files.iter().for_each(|(name, text)| project.write(name, text));
    let server = Served::start(&project, &[]);
    (project, server)
}

fn open(server: &Served, path: &str) -> Reply {
    let path: String = path.bytes().map(|byte| format!("%{byte:02x}")).collect();
    server.get(&format!("/editor/file?path={path}"))
}

fn file(server: &Served, method: Method, body: Json) -> Reply {
    send(server.request(method, "/editor/file").json(&body))
}

/// Some operations against a document as it now is.
fn change(server: &Served, path: &str, operations: Json) -> Json {
    let base = &open(server, path).json(200)["tree"]["revision"];
    json!({"path": path, "edit": {"base": base, "operations": operations}})
}

fn add(text: &str) -> Json {
    json!([{"op": "add", "into": "n1", "node": {"kind": "prompt", "content": [text]}}])
}

#[test]
fn a_new_document_has_a_tree_and_a_text_that_stay_in_step() {
    let (project, server) = serving(&[]);
    let new = json!({"path": "team/daily.idyllic", "text": ""});
    assert_eq!(file(&server, Method::POST, new.clone()).json(201)["tree"]["root"]["children"], json!([]));
    assert_eq!(file(&server, Method::POST, new).error(409), "duplicate-name");

    let saved = file(&server, Method::PATCH, change(&server, "team/daily.idyllic.json", add("Say {hi}."))).json(200);
    assert_eq!(project.read("team/daily.idyllic"), "Say \\{hi\\}.\n");
    let stored: Json = serde_json::from_str(&project.read("team/daily.idyllic.json")).unwrap();
    assert_eq!((&stored["revision"], &stored["root"]), (&saved["tree"]["revision"], &saved["tree"]["root"]));
}

#[test]
fn a_save_keeps_the_layout_of_what_it_does_not_touch() {
    let (project, server) = serving(&[("a.idyllic", TEXT)]);
    let rename = json!([{"op": "rename_label", "id": "n6", "label": "notes"}]);
    let saved = file(&server, Method::PATCH, change(&server, "a.idyllic", rename)).json(200);
    assert_eq!(project.read("a.idyllic"), TEXT.replace("Shorten @sum", "Shorten @[notes](sum)"));
    assert_eq!(saved, json!({"tree": open(&server, "a.idyllic").json(200)["tree"], "lines": [1, 4, 6]}));
    assert!(!project.path("a.idyllic.json").exists());
}

#[test]
fn of_saves_against_one_version_exactly_one_is_written() {
    let (project, server) = serving(&[("a.idyllic", "First.\n"), ("a.pscript", "// first\n")]);
    let document = |n| (Method::PATCH, change(&server, "a.idyllic", add(&format!("Take {n}."))));
    let script =
        |n| (Method::PUT, json!({"path": "a.pscript", "base": "// first\n", "text": format!("// Take {n}.\n")}));
    for (name, saves) in [("a.idyllic", [0, 1, 2, 3].map(document)), ("a.pscript", [0, 1, 2, 3].map(script))] {
        let server = &server;
        let statuses = std::thread::scope(|scope| {
            saves
                .map(|(method, body)| scope.spawn(move || file(server, method, body).status))
                .map(|it| it.join().unwrap())
        });
        assert_eq!(statuses.iter().filter(|status| **status == 409).count(), 3, "{statuses:?}");
        let winner = statuses.iter().position(|status| *status == 200).unwrap();
        assert!(project.read(name).ends_with(&format!("Take {winner}.\n")));
    }
}

#[test]
fn a_draft_names_the_paragraph_of_each_problem_and_writes_nothing() {
    let (project, server) = serving(&[("a.idyllic", TEXT)]);
    let removal = change(&server, "a.idyllic", json!([{"op": "remove", "id": "n2"}]));
    let problem = &server.post("/editor/draft", removal.clone()).json(200)["problems"][0];
    assert_eq!((&problem["node"], &problem["code"]), (&json!("n5"), &json!("unknown-mention")));
    assert_eq!(file(&server, Method::PATCH, removal).error(422), "unknown-mention");
    assert_eq!(project.read("a.idyllic"), TEXT);

    // A mistake that reads back can be saved, to be mended later.
    let reorder = change(&server, "a.idyllic", json!([{"op": "move", "id": "n2", "into": "n1"}]));
    assert_eq!(server.post("/editor/draft", reorder.clone()).json(200)["problems"][0]["code"], "out-of-scope");
    assert_eq!(file(&server, Method::PATCH, reorder).status, 200);
}

#[test]
fn a_text_that_left_its_tree_opens_as_text_and_saving_joins_them() {
    let (project, server) = serving(&[]);
    file(&server, Method::POST, json!({"path": "a.idyllic", "text": "One.\n"})).json(201);
    let edit = change(&server, "a.idyllic", add("Three."));
    project.write("a.idyllic", "Zero.\n\nOne.\n");
    assert_eq!(file(&server, Method::PATCH, edit).error(409), "text-differs");
    let opened = open(&server, "a.idyllic").json(200);
    assert_eq!((&opened["tree"], &opened["diagnostics"][0]["code"]), (&Json::Null, &json!("text-differs")));

    let save =
        |text: &Json| file(&server, Method::PUT, json!({"path": "a.idyllic", "base": opened["text"], "text": text}));
    assert_eq!(save(&json!("Say {it.")).error(422), "unbalanced-brace");
    assert_eq!(save(&opened["text"]).json(200)["tree"]["root"]["children"][1]["id"], "n2");
}

#[test]
fn only_the_projects_own_workflows_are_read_or_written() {
    let outside = Scratch::new("");
    outside.write("secret.pscript", "// secret\n");
    let (project, server) = serving(&[(".hidden/a.pscript", ""), ("b.idyllic", "Go.\n")]);
    for (to, name) in
        [("", "linked"), ("secret.pscript", "a.pscript"), ("new", "new.pscript"), ("tree", "b.idyllic.json")]
    {
        std::os::unix::fs::symlink(outside.path(to), project.path(name)).unwrap();
    }
    let absolute = outside.path("secret.pscript");
    let paths =
        ["promptscript.toml", ".hidden/a.pscript", "../a.pscript", "x/../a.pscript", absolute.to_str().unwrap()];
    for path in
        paths.into_iter().chain(["linked/secret.pscript", "a.pscript", "new.pscript", "b.idyllic", "a\0.pscript"])
    {
        let replies = [
            open(&server, path),
            file(&server, Method::POST, json!({"path": path, "text": ""})),
            file(&server, Method::PUT, json!({"path": path, "base": "// secret\n", "text": ""})),
            file(&server, Method::PATCH, json!({"path": path, "edit": {"base": "", "operations": []}})),
            server.post("/editor/problems", json!({"path": path, "text": ""})),
        ];
        replies.iter().for_each(|reply| assert_eq!(reply.error(403), "not-editable", "{path}"));
    }
    assert_eq!(outside.read("secret.pscript"), "// secret\n");
    assert!(!outside.path("new").exists());
    assert_eq!(open(&server, "absent.pscript").error(404), "unknown-workflow");
    let guest = server.request(Method::GET, "/editor/vocabulary").header("Promptscript-Session", "ann");
    assert_eq!(send(guest).status, 403);
    assert_eq!(send(server.stranger(Method::GET, "/editor/vocabulary")).status, 401);
}

#[test]
fn offsets_in_a_text_count_utf16_units() {
    let (_project, server) = serving(&[]);
    let text = "// 😀é\ngive \"a\" to ecko.mod;";
    let units = |before: &str| text[..text.find(before).unwrap()].encode_utf16().count();
    let problem = &server.post("/editor/problems", json!({"path": "a.pscript", "text": text})).json(200)[0];
    assert_eq!((&problem["from"], &problem["fixes"][0]["from"]), (&json!(units("ecko")), &json!(units("ecko"))));
    let at = |offset: usize| json!({"path": "a.pscript", "text": text.replace("ecko", "echo"), "offset": offset});
    assert_eq!(server.post("/editor/completions", at(units("ko"))).json(200)["from"], units("ecko"));
    assert_eq!(server.post("/editor/hover", at(units("ko"))).json(200)["from"], units("ecko"));
    // Inside a character, and past the end.
    [4, 9999].into_iter().for_each(|offset| assert_eq!(server.post("/editor/completions", at(offset)).status, 200));
}

#[test]
fn the_vocabulary_has_what_a_chip_needs() {
    let (_project, server) = serving(&[]);
    let vocabulary = server.get("/editor/vocabulary").json(200);
    let mention =
        |target: Json| vocabulary["mentions"].as_array().unwrap().iter().find(|it| it["ref"] == target).unwrap();
    let params =
        |target| mention(target)["params"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Json>();
    assert_eq!(mention(json!({"object": "notes"}))["description"], "What was noted");
    assert_eq!(params(json!({"store": ["notes", "append"]})), json!(["input"]));
    assert_eq!(params(json!({"function": "translate"}))[1], "target");
    assert_eq!(params(json!({"event": "time"})), json!(["when"]));
    assert!(mention(json!({"builtin": "input"}))["fields"].as_array().unwrap().contains(&json!("files")));
    let own = json!({"name": "warmly", "example": null, "description": "Be warm."});
    assert_eq!(vocabulary["directives"].as_array().unwrap().last(), Some(&own));
}

#[test]
fn a_proposal_builds_on_unsaved_changes_and_saves_nothing() {
    let project = Scratch::new(SETTINGS);
    project.write("a.idyllic", "First.\n");
    let operation = json!({"op": "add_after", "id": "n3", "text": "@notes.append @previous."});
    let model = project.serve("main", move |request| says(request, json!({"answer": {"value": [operation]}})));
    let server = Served::start(&project, &[]);
    let mut wish = change(&server, "a.idyllic", add("Unsaved."));
    assert_eq!(server.post("/editor/proposals", wish.clone()).error(400), "invalid-request");
    wish["instruction"] = json!("keep a note");
    let proposal = server.post("/editor/proposals", wish).json(200);
    assert!(model.requests()[0].to_string().contains("[n3] Unsaved."));
    assert_eq!(proposal["after"]["root"]["children"][2]["kind"], "call");
    assert_eq!(proposal["gained"][0], "change @notes");
    assert_eq!(project.read("a.idyllic"), "First.\n");
}
