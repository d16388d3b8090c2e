//! What a run does on either engine. Each case is run on both, and knows of neither.

use serde_json::{Value as Json, json};

use super::{Stage, VARIABLES, finish};
use crate::served::Served;
use crate::support::{ModelServer, Ran, Scratch, says};
use crate::tools::{calls, eventually, is_alive, project};

/// Makes a stage of a project.
type Engine = fn(Scratch) -> Option<Box<dyn Stage>>;

macro_rules! on_both_engines {
    ($($case:ident),* $(,)?) => {
        mod local {
            $(#[test]
            fn $case() {
                super::$case(|project| Some(Box::new(project)));
            })*
        }

        #[cfg(feature = "temporal")]
        mod temporal {
            $(#[test]
            fn $case() {
                super::$case(|project| Some(Box::new(crate::engines::cluster::Cluster::start(project, 1)?)));
            })*
        }
    };
}

on_both_engines!(
    events_outputs_and_the_trace_tell_the_whole_run,
    errors_and_reports_keep_their_places,
    a_document_asks_its_model_and_keeps_its_log,
    retries_timeouts_and_deadlines_follow_the_script,
    parallel_branches_cannot_overshoot_a_budget,
    people_answer_each_question_once,
    a_question_expires,
    data_chooses_no_destination_unasked,
    a_refused_key_waits_for_the_operator,
    files_and_large_values_reach_modules_and_come_back,
    secrets_are_redacted,
    a_cancellation_ends_children_and_undoes,
    a_busy_loop_is_cancelled_or_runs_out_of_time,
    a_crash_repeats_a_read_and_asks_about_a_write,
    a_rerun_repeats_nothing_that_succeeded,
    a_rerun_first_undoes_an_open_transaction,
    a_request_id_starts_one_run,
    a_server_shows_answers_and_gives_files,
    a_plan_runs_and_its_session_remembers_it,
    a_schedule_fires_and_what_it_emits_is_heard,
    a_crash_pays_for_no_reply_twice,
);

/// A project whose `main` model gives whatever `answer` makes of each request.
fn with_model(settings: &str, answer: fn(&Json) -> wiremock::ResponseTemplate) -> (Scratch, ModelServer) {
    let project = project(settings);
    let model = project.serve("main", answer);
    (project, model)
}

/// A run's events, each in a word or two. Heartbeats come by the clock, so they are left out.
fn story(ran: &Ran) -> Vec<String> {
    let tell = |event: &Json| {
        let detail = ["text", "state", "value", "status"].into_iter().find_map(|field| event[field].as_str());
        format!("{} {}", event["event"].as_str().unwrap(), detail.unwrap_or_default()).trim().into()
    };
    ran.lines().iter().filter(|event| event["state"] != "heartbeat").map(tell).collect()
}

fn events_outputs_and_the_trace_tell_the_whole_run(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    stage.client().write(
        "shout.pscript",
        r#"workflow shout() takes text gives text; give takeInText() to put.mod as $p; return upper($p);"#,
    );
    let script = r#"feedback("Starting."); startProgress(); give $prompt to think.mod as $thought; outputText($thought);
        sleep(20ms); give $thought to shout.mod as $loud; give "FAIL" to look.mod; endProgress(true); return $loud;"#;
    let ran = stage.run(script, &["--prompt", "hi", "--session", "ana"]);
    assert_eq!(
        story(&ran).join(", "),
        "start, feedback Starting., progress start, task start, task finish, output think(hi), progress end, \
         output PUT(THINK(HI)), end completed"
    );
    assert_eq!(ran.end()["usage"], json!({"calls": 4, "ai_calls": 1, "tokens": 0, "failed_calls": 1}));

    let trace = stage.cli(&["show", &ran.id()]).lines().remove(0);
    let step = |entry: &Json| json!([entry["line"], entry["request"]["call"]["offer"], entry["state"]]);
    let steps: Json = trace["entries"].as_array().unwrap().iter().map(step).collect();
    let expected = [(1, Some("think")), (2, None), (2, Some("shout")), (1, Some("put")), (2, Some("look"))];
    assert_eq!(steps, json!(expected.map(|(line, offer)| json!([line, offer, "done"]))));
    assert_eq!((&trace["inputs"]["prompt"], &trace["end"]["outputs"]), (&json!("hi"), &ran.end()["outputs"]));
    let listed = stage.newest("completed");
    assert_eq!([&listed["run"], &listed["workflow"], &listed["session"]], [&ran.id(), "main.pscript", "ana"]);
    assert_eq!(stage.cli(&["resume", "last"]).end(), ran.end());
    assert_eq!(stage.cli(&["show", "nothing"]).code, 2);
    Some(())
}

fn errors_and_reports_keep_their_places(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let failed = stage.run("outputText(1);\ngive \"FAIL\" to look.mod as $r;\n  outputText($r);", &[]);
    assert!(failed.error("failed").contains("it could not be done"));
    assert_eq!((failed.code, &failed.end()["error"]["line"], &failed.end()["partial"]), (1, &json!(3), &json!(true)));
    assert!(failed.stderr.contains("main.pscript:3:") && failed.stderr.contains("3 |   outputText($r);"), "{failed:?}");
    assert_eq!(stage.run(r#"report("No.");"#, &[]).error("reported"), "No.");
    assert_eq!(stage.run("give 1 to nothing.mod;", &[]).code, 2);
    Some(())
}

fn a_document_asks_its_model_and_keeps_its_log(engine: Engine) -> Option<()> {
    let (project, model) = with_model("objects.Lessons.kind = 'log'", |request| match request.get("response_format") {
        Some(_) => says(request, r#"{"match": true}"#),
        None => says(request, "Rest more."),
    });
    let stage = engine(project)?;
    stage.client().write("a.idyllic", "Draw a lesson from @Lessons #as(lesson).\n\n@Lessons.Append @lesson.\n");
    let ends = [(); 2].map(|()| stage.cli(&["run", "a.idyllic"]));
    assert!(ends.iter().all(|ran| ran.code == 0 && ran.end()["usage"]["ai_calls"] == 1), "{ends:?}");
    assert_eq!(
        ends[0].events("delta").iter().filter_map(|delta| delta["text"].as_str()).collect::<String>(),
        "Rest more."
    );
    let remembers = |request: &Json| request.to_string().contains("Rest more.");
    assert_eq!(model.requests().iter().map(remembers).collect::<Vec<_>>(), [false, true]);
    let trace = stage.cli(&["show", &ends[1].id()]).lines().remove(0);
    assert_eq!(trace["entries"].as_array().unwrap().iter().filter(|entry| entry["state"] == "step").count(), 2);

    let script = r#"if ($prompt ~= "a greeting") { give "Say it" to llm.mod as $said; outputText($said); }"#;
    let ran = stage.run(script, &["--prompt", "Hello"]);
    assert_eq!((ran.outputs(), &ran.end()["usage"]["ai_calls"]), (json!(["Rest more."]), &json!(2)));
    assert!(ran.end()["usage"]["tokens"].as_u64().unwrap() > 10);
    Some(())
}

fn retries_timeouts_and_deadlines_follow_the_script(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let ran = stage.run(
        r#"give "BUSY" to put.mod as $third retry 3 backoff 1ms;
           give "HANG" to send.mod as $slow retry 3 timeout 500ms;
           within 50ms { sleep(1h); } else { $late = true; }
           outputJson([$third.output, $slow.metadata.error_kind, $late]);"#,
        &[],
    );
    assert_eq!(ran.outputs(), json!([["put(BUSY)", "unknown", true]]));
    assert_eq!(
        (&ran.end()["usage"]["calls"], &ran.end()["unknown"]),
        (&json!(4), &json!([{"module": "send", "line": 2}]))
    );
    let keys = calls(stage.backstage(), "key");
    assert!(keys[0] == keys[1] && keys[1] == keys[2]);
    Some(())
}

fn parallel_branches_cannot_overshoot_a_budget(engine: Engine) -> Option<()> {
    let (project, model) =
        with_model("limits = { module_calls = 3, ai_calls = 2 }", |request| says(request, r#"{"match": true}"#));
    let stage = engine(project)?;
    let fan = |step: &str| {
        stage.run(&format!("parallel foreach $x in split($prompt, \" \") {{ {step} }}"), &["-p", "a b c d e f"])
    };
    let ran = fan("give $x to send.mod;");
    assert!(ran.error("failed").contains("module_calls"));
    assert_eq!((stage.sent().as_array().unwrap().len(), &ran.end()["unknown"]), (3, &json!([])));
    assert!(fan(r#"if ($x ~= "a letter") { }"#).error("failed").contains("ai_calls"));
    assert!(model.requests().len() <= 2);
    Some(())
}

fn people_answer_each_question_once(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let first = stage.run(
        r#"parallel { give "Send it?" to approve.mod as $ok; give "Which?" to ask.mod as $a with choices=["Red", "Blue"]; }
           feedback("Thanks."); outputJson([$ok.output, $ok.metadata.by, $a.output]);"#,
        &[],
    );
    let (approval, question) = (first.question(), first.end()["waiting"][1]["id"].as_str().unwrap().to_owned());
    assert_eq!(stage.newest("waiting")["waiting"], first.end()["waiting"]);
    assert_eq!(stage.cli(&["resume", &first.id()]).end(), first.end());

    let racers = ["ana", "ben"].map(|by| stage.spawn(&["approve", &approval, "--edit", by, "--by", by])).map(finish);
    let loser = racers.iter().position(|ran| ran.code == 2).unwrap();
    let winner = ["ana", "ben"][1 - loser];
    assert!(racers[loser].error("invalid").contains(&format!("already answered by {winner}")));
    assert_eq!(racers[1 - loser].question(), question);
    assert!(stage.cli(&["answer", &question, "green"]).error("invalid").contains("not one of the choices"));
    assert!(stage.cli(&["approve", "nothing-at-all"]).error("invalid").contains("no question"));
    let last = stage.cli(&["answer", &question, "blue"]);
    assert_eq!((last.outputs(), last.events("feedback").len()), (json!([[winner, winner, "Blue"]]), 1));
    Some(())
}

fn a_question_expires(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let waiting =
        stage.run(r#"give "Send it?" to approve.mod as $ok timeout 2s; outputText($ok.metadata.error_kind);"#, &[]);
    let id = waiting.id();
    eventually(|| stage.cli(&["resume", &id]).code == 0);
    assert_eq!(stage.cli(&["resume", &id]).outputs(), json!(["expired"]));
    assert!(stage.cli(&["approve", &waiting.question()]).error("invalid").contains("expired"));
    Some(())
}

fn data_chooses_no_destination_unasked(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let script = r#"foreach $who in ["A@example.org", "B@else.where", "C@else.where"] {
                        give $who to mail.mod with to=lower($who); }"#;
    let waiting = stage.run(script, &[]);
    assert_eq!((&waiting.end()["waiting"][0]["kind"], stage.sent()), (&json!("destination"), json!(["A@example.org"])));
    stage.cli(&["approve", &waiting.question(), "--all"]).outputs();
    assert_eq!(stage.sent(), json!(["A@example.org", "B@else.where", "C@else.where"]));
    Some(())
}

fn a_refused_key_waits_for_the_operator(engine: Engine) -> Option<()> {
    let project = project("");
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let _model =
        project.serve("main", move |request| match is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            true => wiremock::ResponseTemplate::new(401).set_body_json(json!({"error": {"message": "bad key"}})),
            false => says(request, "Hello."),
        });
    let stage = engine(project)?;
    let waiting = stage.run(r#"give "Hi" to llm.mod as $said; outputText($said);"#, &[]);
    assert_eq!(waiting.end()["waiting"][0]["kind"], "operator");
    assert_eq!(stage.cli(&["approve", &waiting.question()]).outputs(), json!(["Hello."]));
    Some(())
}

fn files_and_large_values_reach_modules_and_come_back(engine: Engine) -> Option<()> {
    let project = project("");
    project.write("copy.py", COPY);
    project.configure(
        "[modules.copy]\ncommand = ['python3', '-S', 'copy.py']\neffect = 'read'\ninput = 'file'\noutput = 'file'",
    );
    let stage = engine(project)?;
    stage.client().write("in/a.txt", "abc ".repeat(550_000));
    let ran = stage.run(
        r#"give $file to copy.mod as $copy; give $copy to unpack.mod as $text;
           give $text + "!" to file_writer.mod as $made with name="b.txt";
           give "a.txt" to copy.mod as $named; give $made to copy.mod as $again;
           outputFile($named); outputFile($again); outputText(length($text) > 2100000);"#,
        &["--file", "in/a.txt"],
    );
    let [named, again] = [0, 1].map(|nth| stage.client().read(ran.outputs()[nth].as_str().unwrap()));
    assert!(named == "ABC ".repeat(550_000) && again.starts_with("ABC ABC") && again.ends_with('!'));
    assert_eq!((&ran.outputs()[2], ran.end()["files"].as_array().unwrap().len()), (&json!("true"), 4));
    Some(())
}

/// A module that gives its file back in capitals.
const COPY: &str = "import json, os, sys
request = json.load(sys.stdin)
made = os.path.join(request['output_dir'], os.path.basename(request['input']))
open(made, 'w').write(open(request['input']).read().upper())
print(json.dumps({'success': True, 'output': made}))";

fn secrets_are_redacted(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let script =
        r#"give "EXEC answer(os.environ['TOOL_TOKEN'])" to think.mod as $r; outputText($r); outputText($prompt);"#;
    let ran = stage.run(script, &["--prompt", VARIABLES[0].1]);
    assert_eq!(ran.outputs(), json!(["[redacted]", "[redacted]"]));
    assert!(!stage.cli(&["show", &ran.id()]).stdout.contains(VARIABLES[0].1));
    Some(())
}

fn a_cancellation_ends_children_and_undoes(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let (shown, pids) = stage.hang(
        r#"startProgress(); transaction { give "seat" to send.mod undo { give "free seat" to send.mod; }
           give "STUBBORN HANG" to think.mod; } endProgress(true);"#,
    );
    eventually(|| !stage.cli(&["tasks"]).lines().is_empty());
    let task = stage.cli(&["tasks"]).lines().remove(0);
    assert_eq!((&task["module"], &task["pid"]), (&json!("think"), &json!(pids[0])));
    assert_eq!(stage.cli(&["cancel", task["id"].as_str().unwrap()]).end()["status"], "cancelled");
    let ran = finish(shown);
    assert!(!is_alive(pids[0]));
    assert_eq!((ran.code, &ran.events("progress").last().unwrap()["ok"]), (130, &json!(false)));
    assert_eq!(ran.events("task").last().unwrap()["state"], "cancelled");
    assert_eq!(stage.sent(), json!(["seat", "STUBBORN HANG", "free seat"]));
    eventually(|| !is_alive(pids[1]));
    stage.newest("cancelled");
    Some(())
}

fn a_busy_loop_is_cancelled_or_runs_out_of_time(engine: Engine) -> Option<()> {
    let stage = engine(project("limits = { loop_iterations = 9_000_000_000_000, time = '2s' }"))?;
    assert!(stage.run("repeat 999999 { repeat 999999 { } }", &[]).error("failed").contains("`time`"));
    assert!(stage.run("sleep(1h);", &[]).error("failed").contains("`time`"));
    let waiting = stage.run(r#"give "Go on?" to approve.mod;"#, &[]);
    assert_eq!(stage.cli(&["cancel", &waiting.id()]).end()["status"], "cancelled");
    assert_eq!(stage.cli(&["approve", &waiting.question()]).code, 2);
    Some(())
}

fn a_crash_repeats_a_read_and_asks_about_a_write(engine: Engine) -> Option<()> {
    let mut stage = engine(project(""))?;
    let (shown, _) = stage.hang(
        r#"give "first" to send.mod;
           parallel { give "HANG r" to look.mod as $r; give "HANG a" to send.mod as $a; give "HANG b" to send.mod as $b;
                      give "HANG c" to send.mod as $c; }
           outputJson([$r.output, $a.output, $b.output, $c.metadata.error_kind]);"#,
    );
    eventually(|| stage.sent().as_array().unwrap().len() == 5);
    stage.crash(shown);
    stage.backstage().write("go", "");
    let waiting = stage.cli(&["resume", "last"]);
    let questions = waiting.end()["waiting"].as_array().unwrap().clone();
    assert!(questions.len() == 3 && questions.iter().all(|wait| wait["kind"] == "unknown"), "{waiting:?}");
    let about = |input: &str| {
        let wait = questions.iter().find(|wait| wait["question"].as_str().unwrap().contains(input));
        wait.unwrap()["id"].as_str().unwrap()
    };
    stage.cli(&["approve", about("HANG a")]).question();
    stage.cli(&["approve", about("HANG b"), "--done", "--output", "ticket 7"]).question();
    let ran = stage.cli(&["deny", about("HANG c")]);
    assert_eq!(ran.outputs(), json!([["look(HANG r)", "send(HANG a)", "ticket 7", "unknown"]]));
    let times = |input: &str| stage.sent().as_array().unwrap().iter().filter(|sent| *sent == input).count();
    assert_eq!(["first", "HANG r", "HANG a", "HANG b", "HANG c"].map(times), [1, 2, 2, 1, 1]);
    Some(())
}

fn a_rerun_repeats_nothing_that_succeeded(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let script = r#"give "note" to file_writer.mod as $note; give "a" to send.mod; give "FAIL" to send.mod as $r;
                    outputText($r); give "Go on?" to approve.mod; give $note to unpack.mod as $text; outputText($text);"#;
    let failed = stage.run(script, &[]);
    stage.backstage().write("fixed", "");
    let second = stage.cli(&["rerun", &failed.id()]);
    let third = stage.cli(&["rerun", &failed.id()]);
    assert_eq!(stage.cli(&["resume", &second.id()]).error("cancelled"), "a rerun has taken its place");
    assert_eq!(stage.cli(&["approve", &third.question()]).outputs(), json!(["send(FAIL)", "note"]));
    assert_eq!(stage.sent(), json!(["a", "FAIL", "FAIL"]));
    Some(())
}

fn a_rerun_first_undoes_an_open_transaction(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let script = r#"give "keep" to send.mod;
        transaction { give "hold" to send.mod undo { give "free" to send.mod; } give "Go on?" to approve.mod; }"#;
    let first = stage.run(script, &[]);
    stage.cli(&["rerun", &first.id()]).question();
    assert_eq!(stage.sent(), json!(["keep", "hold", "free", "hold"]));
    Some(())
}

fn a_request_id_starts_one_run(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    stage.client().write("main.pscript", r#"give "a" to send.mod as $r; outputText($r);"#);
    let ends = [(); 3].map(|()| stage.spawn(&["run", "main.pscript", "--request-id", "r1"])).map(finish);
    assert!(ends.iter().all(|ran| ran.outputs() == json!(["send(a)"]) && ran.id() == ends[0].id()));
    assert_eq!(stage.sent(), json!(["a"]));
    Some(())
}

fn a_server_shows_answers_and_gives_files(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    let script = r#"feedback("Asking."); give "Go on?" to approve.mod as $ok;
                    give $ok to file_writer.mod as $made with name="ok.txt"; outputFile($made);"#;
    let run = Served::start(stage.client(), &[]).run(json!({"script": script, "session": "ana"}));
    let (id, question) = (run["run"].as_str().unwrap(), run["waiting"][0]["id"].as_str().unwrap());

    let server = Served::start(stage.client(), &[]);
    eventually(|| server.get("/waits").json(200)[0]["id"] == question);
    let answer = || server.post(&format!("/waits/{question}"), json!({"decision": "approve", "value": "Yes"}));
    assert_eq!((answer().status, answer().status), (200, 409));
    let events: Vec<_> = server.events(id, 0).map(|(_, event)| event["event"].as_str().unwrap().to_owned()).collect();
    assert_eq!(
        events.iter().filter(|event| ["feedback", "output", "end"].contains(&event.as_str())).count(),
        3,
        "{events:?}"
    );
    assert_eq!(server.get(&format!("/runs/{id}/files/ok.txt")).text, "Yes");
    assert_eq!(server.get(&format!("/runs/{id}/trace")).json(200)["entries"].as_array().unwrap().len(), 2);
    assert_eq!(server.get("/runs?session=ana").json(200)[0]["run"], id);
    assert_eq!(server.get("/runs?session=ben").json(200), json!([]));
    Some(())
}

fn a_plan_runs_and_its_session_remembers_it(engine: Engine) -> Option<()> {
    let plan = |request: &Json| says(request, "give $prompt to look.mod as $r else { report $error; } outputText($r);");
    let (project, model) = with_model("", plan);
    let stage = engine(project)?;
    let ask = |request| stage.cli(&["ask", request, "--session", "ana", "--yes"]);
    let first = ask("Look at this");
    assert_eq!((first.outputs(), &first.end()["usage"]["ai_calls"]), (json!(["look(Look at this)"]), &json!(1)));
    assert_eq!(stage.cli(&["rerun", &first.id()]).outputs(), first.outputs());
    ask("And again").outputs();
    assert!(model.requests().last().unwrap().to_string().contains("Look at this"));
    assert_eq!(stage.sent(), json!(["Look at this", "And again"]));
    Some(())
}

fn a_schedule_fires_and_what_it_emits_is_heard(engine: Engine) -> Option<()> {
    let stage = engine(project(""))?;
    stage.client().write("hear.pscript", r#"on "ticked" as $tick { give [$tick.time, $tick.last] to send.mod; }"#);
    stage.client().write("tick.pscript", TICK);
    let _server = Served::start(stage.client(), &[]);
    eventually(|| stage.sent().as_array().unwrap().len() >= 2);
    let sent = stage.sent();
    assert!(sent[0][0].is_string() && sent[0][1].is_null() && sent[1][1] == sent[0][0], "{sent}");
    Some(())
}

const TICK: &str = r#"schedule "every 2 seconds" as $now { emit "ticked" with time=$now.time, last=$now.lastRun; }"#;

fn a_crash_pays_for_no_reply_twice(engine: Engine) -> Option<()> {
    let (project, asked) = (project(""), std::sync::atomic::AtomicU64::new(0));
    let model = project.serve("main", move |request| {
        let is_second = asked.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 1;
        says(request, "In short.").set_delay(std::time::Duration::from_secs(if is_second { 600 } else { 0 }))
    });
    project.configure("window = 2048\nconcurrency = 1");
    let mut stage = engine(project)?;
    let text: String = (0..600).map(|n| format!("This is sentence {n}. ")).collect();
    stage.client().write("main.pscript", "give $prompt to summariser.mod as $short; outputText($short);");
    let shown = stage.spawn(&["run", "main.pscript", "--prompt", &text]);
    eventually(|| model.requests().len() == 2);
    // The first reply is stored while the second is asked for.
    std::thread::sleep(std::time::Duration::from_millis(500));
    stage.crash(shown);
    let ran = stage.cli(&["resume", "last"]);
    let requests = model.requests();
    let times = |nth: usize| requests.iter().filter(|request| **request == requests[nth]).count();
    assert_eq!((ran.outputs(), times(0), times(1)), (json!(["In short."]), 1, 2));
    assert!(ran.end()["usage"]["ai_calls"].as_u64().unwrap() >= requests.len() as u64 - 1);
    Some(())
}
