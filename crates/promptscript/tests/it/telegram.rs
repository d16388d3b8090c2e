//! The `telegram` module under a server, against a mock of the Bot API.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures::executor::block_on;
use reqwest::Method;
use serde_json::{Value as Json, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use crate::served::{Served, send};
use crate::support::{Ran, Scratch, says};
use crate::tools::eventually;
use crate::triggers::{DESK, linger, outputs, runs, set_back, ticket};

const TOKEN: &str = "42:not-a-real-token";
const ANN: i64 = 7;
const BOB: i64 = 8;
/// The operator's chat.
const HOME: i64 = 100;

#[derive(Default)]
struct State {
    updates: Vec<Json>,
    /// Updates before this have been acknowledged.
    offset: u64,
    /// Whether it behaves as if no acknowledgement ever reached it.
    forgetful: bool,
    /// Each request that changed a chat, with its `method`.
    sent: Vec<Json>,
    /// What to answer the next messages with, in place of taking them.
    refusals: Vec<ResponseTemplate>,
    /// Whether it takes a message and never says so.
    hangs: bool,
}

fn refusal(status: u16, description: &str) -> ResponseTemplate {
    let mut body = json!({"ok": false, "error_code": status, "description": description});
    if status == 429 {
        body["parameters"] = json!({"retry_after": 1});
    }
    ResponseTemplate::new(status).set_body_json(body)
}

impl State {
    fn respond(&mut self, request: &Request) -> ResponseTemplate {
        let ok = |result: Json| ResponseTemplate::new(200).set_body_json(json!({"ok": true, "result": result}));
        if request.url.path() == format!("/file/bot{TOKEN}/documents/file_0.txt") {
            return ResponseTemplate::new(200).set_body_string("The roof leaks.");
        }
        let Some(method) = request.url.path().strip_prefix(&format!("/bot{TOKEN}/")) else {
            return refusal(401, "Unauthorized");
        };
        let mut body = request.body_json().unwrap_or_else(|_| json!({"form": String::from_utf8_lossy(&request.body)}));
        let length = body["text"].as_str().unwrap_or_default().encode_utf16().count();
        match method {
            "getUpdates" => {
                self.offset = self.offset.max(body["offset"].as_u64().filter(|_| !self.forgetful).unwrap_or(0));
                ok(self
                    .updates
                    .iter()
                    .filter(|update| update["update_id"].as_u64() >= Some(self.offset))
                    .cloned()
                    .collect())
            }
            "getFile" if body["file_id"] == "big" => refusal(400, "Bad Request: file is too big"),
            "getFile" => ok(json!({"file_id": body["file_id"], "file_path": "documents/file_0.txt"})),
            "sendMessage" if let Some(refusal) = self.refusals.pop() => refusal,
            "sendMessage" if !(1..=4096).contains(&length) => refusal(400, "Bad Request: message is too long"),
            "sendMessage" if body.get("parse_mode").is_some() => refusal(400, "Bad Request: can't parse entities"),
            _ => {
                body["method"] = method.into();
                self.sent.push(body);
                ok(json!({"message_id": self.sent.len()})).set_delay(Duration::from_secs(if self.hangs {
                    600
                } else {
                    0
                }))
            }
        }
    }
}

/// A project whose bot is on a mock.
struct Bot {
    project: Scratch,
    state: Arc<Mutex<State>>,
    _server: MockServer,
}

impl Bot {
    fn new(file: &str, program: &str) -> Self {
        let (server, state) = (block_on(MockServer::builder().start()), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        let respond = move |request: &Request| shared.lock().unwrap().respond(request);
        block_on(Mock::given(matchers::any()).respond_with(respond).mount(&server));
        let url = server.uri();
        let project = Scratch::new(&format!(
            "{DESK}\n[modules.telegram]\nurl = '{url}'\nchat = {HOME}\nallow = [{ANN}, '@User{BOB}']"
        ));
        project.write(file, program);
        Self { project, state, _server: server }
    }

    /// One whose handler has these statements, and the message as `$m`.
    fn answering(statements: &str) -> Self {
        Self::new("main.pscript", &format!("on telegram.mod.new_message as $m {{ {statements} }}"))
    }

    fn serve(&self) -> Served {
        Served::with(&self.project, &[], &[("TELEGRAM_BOT_TOKEN", TOKEN)])
    }

    fn run(&self, token: &str) -> Ran {
        self.project
            .command(&["run", "main.pscript", "--json"])
            .env("TELEGRAM_BOT_TOKEN", token)
            .output()
            .unwrap()
            .into()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn update(&self, kind: &str, user: i64, mut content: Json) {
        let from = json!({"id": user, "is_bot": content["is_bot"] == true, "username": format!("user{user}")});
        (content["from"], content["chat"]) = (from, json!({"id": user, "type": "private"}));
        let mut state = self.state();
        let update = json!({"update_id": 500 + state.updates.len(), kind: content});
        state.updates.push(update);
    }

    fn write(&self, user: i64, text: &str) {
        self.update("message", user, json!({"text": text}));
    }

    /// Presses a button of a question, as if the question stood in `chat`.
    fn press(&self, user: i64, chat: i64, question: &Json, button: usize) {
        let data = &question["reply_markup"]["inline_keyboard"][button][0]["callback_data"];
        assert!(data.as_str().unwrap().len() <= 64);
        let message = json!({"message_id": 1, "chat": {"id": chat}});
        self.update("callback_query", user, json!({"id": "q", "data": data, "message": message}));
    }

    /// The requests for a method, once there are that many.
    fn sent(&self, method: &str, count: usize) -> Vec<Json> {
        let all = || self.state().sent.iter().filter(|sent| sent["method"] == method).cloned().collect::<Vec<_>>();
        eventually(|| all().len() >= count);
        all()
    }

    /// The chat and the text of each message, once there are that many.
    fn messages(&self, count: usize) -> Json {
        self.sent("sendMessage", count).iter().map(|sent| json!([sent["chat_id"], sent["text"]])).collect()
    }
}

#[test]
fn only_listed_people_are_heard_and_what_a_run_says_comes_back_in_order_and_once() {
    let bot = Bot::answering(
        r#"feedback("Thinking"); give "You said " + $m.text to telegram.mod.send_message as $said;
        outputText($said); outputText("Bye"); outputText("Bye"); if ($m.from == "8") { report "Enough."; }"#,
    );
    bot.write(9, "Let me in");
    bot.update("message", ANN, json!({"text": "Beep", "is_bot": true}));
    bot.write(ANN, "*one_");
    bot.write(ANN, "two");
    let server = bot.serve();
    let said =
        |chat, text: &str| ["Thinking", &format!("You said {text}"), "Bye", "Bye"].map(|text| json!([chat, text]));
    assert_eq!(bot.messages(8), json!([said(ANN, "*one_"), said(ANN, "two")].concat()));
    bot.write(BOB, "three");
    assert_eq!(bot.messages(13)[12], json!([BOB, "Enough."]));
    assert_eq!((runs(&server).len(), bot.state().offset), (3, 505));
    let log = bot.project.read("serve.log");
    assert!(log.contains("not in `allow`") && !log.contains("Let me in") && !log.contains(TOKEN), "{log}");
}

#[test]
fn a_long_message_is_split_and_waits_when_told_to() {
    let text = "A line with a 😀 in it.\n".repeat(400);
    let bot = Bot::new(
        "main.pscript",
        &format!("give {} to telegram.mod.send_message else {{ report $error; }}", json!(text)),
    );
    bot.state().refusals.push(refusal(429, "Too Many Requests: retry after 1"));
    bot.run(TOKEN).outputs();
    let parts = bot.sent("sendMessage", 3);
    let parts: Vec<_> = parts.iter().map(|part| part["text"].as_str().unwrap()).collect();
    assert!(parts.concat() == text && parts.iter().all(|part| part.ends_with('\n')));
}

#[test]
fn a_send_that_may_have_gone_is_not_retried_and_no_error_shows_the_token() {
    let script =
        r#"give "Hi" to telegram.mod.send_message as $r retry 3; outputJson([$r.metadata.error_kind, $r.error]);"#;
    let bot = Bot::new("main.pscript", script);
    bot.state().refusals.push(refusal(502, &format!("Bad Gateway for /bot{TOKEN}")));
    assert_eq!(bot.run(TOKEN).outputs()[0], json!(["unknown", "Telegram answered `Bad Gateway for /bot[redacted]`"]));
    let moved = json!({"ok": false, "error_code": 400, "parameters": {"migrate_to_chat_id": -1009}});
    bot.state().refusals.push(ResponseTemplate::new(400).set_body_json(moved));
    assert!(bot.run(TOKEN).outputs()[0][1].as_str().unwrap().ends_with("the chat's id is now -1009"));
    assert!(bot.run("42:wrong-token").outputs()[0][1].as_str().unwrap().contains("TELEGRAM_BOT_TOKEN"));
    assert_eq!(bot.run("").end()["error"]["code"], "module-not-ready");
    assert!(bot.state().sent.is_empty());
}

#[test]
fn updates_that_come_again_after_a_crash_get_no_second_reply() {
    let bot = Bot::answering(r#"give $m.text to telegram.mod.send_message; outputText("Done");"#);
    bot.state().forgetful = true;
    bot.write(ANN, "one");
    let server = bot.serve();
    bot.messages(2);
    drop(server);
    bot.write(ANN, "two");
    let server = bot.serve();
    assert_eq!(bot.messages(4), json!([[ANN, "one"], [ANN, "Done"], [ANN, "two"], [ANN, "Done"]]));
    assert_eq!(runs(&server).len(), 2);
}

/// Kills the server while its first message is in flight, and starts another.
fn restart_in_mid_send(bot: &Bot) -> Served {
    bot.state().hangs = true;
    bot.write(ANN, "Hi");
    let server = bot.serve();
    bot.messages(1);
    drop(server);
    bot.state().hangs = false;
    bot.serve()
}

#[test]
fn a_message_in_flight_at_a_crash_is_not_sent_again_and_those_behind_it_are_not_lost() {
    let bot = Bot::answering(r#"outputText("first"); outputText("second");"#);
    let _server = restart_in_mid_send(&bot);
    assert_eq!(bot.messages(2), json!([[ANN, "first"], [ANN, "second"]]));
}

#[test]
fn the_operator_says_what_became_of_a_call_that_a_crash_cut_short() {
    let bot = Bot::answering(r#"give "Paid" to telegram.mod.send_message; outputText("after");"#);
    let _server = restart_in_mid_send(&bot);
    let question = bot.sent("sendMessage", 2).remove(1);
    assert_eq!(
        (&question["chat_id"], &question["reply_markup"]["inline_keyboard"][1][0]["text"]),
        (&json!(HOME), &json!("It was done"))
    );
    bot.press(ANN, HOME, &question, 1);
    assert_eq!(bot.messages(3)[2], json!([ANN, "after"]));
}

#[test]
fn a_button_answers_once_from_its_own_chat_and_outlasts_a_crash() {
    let bot =
        Bot::answering(r#"give $m.text to approve.mod as $ok; outputText($ok.success + " by " + $ok.metadata.by);"#);
    bot.write(ANN, "Refund?");
    let server = bot.serve();
    let question = bot.sent("sendMessage", 1).remove(0);
    drop(server);

    let server = bot.serve();
    bot.press(9, ANN, &question, 0);
    bot.press(BOB, BOB, &question, 0);
    bot.press(ANN, ANN, &question, 1);
    bot.press(ANN, ANN, &question, 0);
    let told: Vec<_> = bot.sent("answerCallbackQuery", 3).iter().map(|sent| sent["text"].clone()).collect();
    assert_eq!(told, ["This question is no longer open", "Deny", "This question is no longer open"]);
    assert_eq!(bot.messages(2), json!([[ANN, "Refund?"], [ANN, "false by telegram:7"]]));
    assert_eq!((runs(&server).len(), &bot.sent("editMessageReplyMarkup", 2)[1]["chat_id"]), (1, &json!("7")));
}

#[test]
fn a_question_is_answered_by_a_button_or_by_the_next_message() {
    let bot = Bot::answering(
        r#"give "Size?" to ask.mod as $size with choices=["S", "L"]; give "Name?" to ask.mod as $name;
        outputText($size + " for " + $name);"#,
    );
    bot.write(ANN, "A shirt");
    let server = bot.serve();
    bot.press(ANN, ANN, &bot.sent("sendMessage", 1)[0], 1);
    bot.messages(2);
    bot.write(ANN, "Ann");
    assert_eq!((&bot.messages(3)[2], runs(&server).len()), (&json!([ANN, "L for Ann"]), 1));
}

#[test]
fn a_run_from_elsewhere_sends_and_asks_in_the_operators_chat() {
    let script = r#"on desk.mod.ticket {
        give "Tell them?" to approve.mod else { report $error; }
        give "A ticket" to telegram.mod.send_message; outputText("Told");
    }"#;
    let bot = Bot::new("main.pscript", script);
    let server = bot.serve();
    ticket(&server, json!({"id": 1, "from": "666"}));
    bot.press(ANN, HOME, &bot.sent("sendMessage", 1)[0], 0);
    assert_eq!(outputs(&server, 1), json!(["Told"]));
    assert_eq!(bot.messages(2), json!([[HOME, "main.pscript asks: Tell them?"], [HOME, "A ticket"]]));
}

#[test]
fn files_come_in_and_go_out_and_one_that_is_too_big_is_explained() {
    let bot = Bot::answering(
        r#"give $m.file to unpack.mod as $text;
        give $m.text + " " + $m.file.name + ": " + $text to file_writer.mod as $made with filename="note.txt";
        outputFile($made);"#,
    );
    bot.update("message", ANN, json!({"document": {"file_id": "big", "file_name": "film.mkv"}}));
    bot.update("message", ANN, json!({"caption": "Read", "document": {"file_id": "a", "file_name": "../../roof.txt"}}));
    let _server = bot.serve();
    let upload = bot.sent("sendDocument", 1).remove(0);
    let form = upload["form"].as_str().unwrap();
    assert!(form.contains(r#"filename="note.txt""#) && form.contains("Read roof.txt: The roof leaks."), "{form}");
    assert!(bot.messages(1)[0][1].as_str().unwrap().contains("file is too big"));
}

#[test]
fn a_reply_knows_what_the_morning_message_said_and_neither_is_echoed() {
    let document = "watch @time(every day at 7am) {\n  @Telegram.SendMessage(\"Frost tonight\")\n\n  Update @Log.\n}\n\n\
                    watch @Telegram.NewMessage {\n  Answer with the help of @Log.\n\n  @Telegram.SendMessage @previous.\n}\n";
    let bot = Bot::new("main.idyllic", document);
    bot.project.write("promptscript.toml", bot.project.read("promptscript.toml").replace("chat = 100", "chat = 7"));
    bot.project.configure("[objects.Log]\nkind = 'log'");
    let _model = bot.project.serve("main", |request| says(request, request.to_string().contains("Frost tonight")));
    drop(bot.serve());
    set_back(&bot.project, 1);
    let server = bot.serve();
    outputs(&server, 1);
    bot.write(ANN, "Really?");
    outputs(&server, 2);
    linger();
    assert_eq!(bot.messages(2), json!([[ANN, "Frost tonight"], [ANN, "true"]]));
}

#[test]
fn a_chat_shares_its_memory_with_no_webhook_or_guest_of_the_same_name() {
    let script = r#"
        function note($text) {
            give $text to memory.mod.append with key="said";
            give null to memory.mod.get as $all with key="said";
            outputJson($all.output);
        }
        if ($prompt != "") { note($prompt); }
        on telegram.mod.new_message as $m { note($m.text); }
        on desk.mod.ticket as $t { note($t.id); }"#;
    let bot = Bot::new("main.pscript", script);
    let server = bot.serve();
    let as_guest = |session: &str| {
        let request = server.request(Method::POST, "/runs").header("Promptscript-Session", session);
        send(request.json(&json!({"workflow": "main.pscript", "prompt": "guest", "wait": true})))
    };
    bot.write(ANN, "secret");
    outputs(&server, 1);
    ticket(&server, json!({"id": "ticket", "from": ANN}));
    outputs(&server, 2);
    as_guest("7").json(201);
    assert_eq!(as_guest("telegram.mod:7").error(403), "forbidden");
    server.run(json!({"workflow": "main.pscript", "prompt": "operator", "session": "telegram.mod:7"}));
    assert_eq!(outputs(&server, 4), json!([["secret"], ["ticket"], ["guest"], ["secret", "operator"]]));
}

#[test]
fn the_assistant_example_chats_through_its_stand_in_and_remembers() {
    let project = Scratch::example("chat-assistant");
    let mut pretend = Command::new("python3");
    pretend.arg(project.path("pretend.py")).arg("0").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut pretend = pretend.spawn().unwrap();
    let (mut keyboard, mut screen) =
        (pretend.stdin.take().unwrap(), BufReader::new(pretend.stdout.take().unwrap()).lines());
    let greeting = screen.next().unwrap().unwrap();
    let settings = project.read("promptscript.toml");
    assert!(settings.contains("url = \"http://127.0.0.1:7728\""));
    project.write("promptscript.toml", settings.replace("http://127.0.0.1:7728", greeting.rsplit(' ').next().unwrap()));
    let _model = project.serve("main", |request| match request.to_string() {
        _ if request.get("response_format").is_some() => says(request, json!({"take": "last", "count": 5})),
        asked if asked.contains("In autumn.") => says(request, "As I said."),
        _ => says(request, "In autumn."),
    });
    let server = Served::with(&project, &[], &[("TELEGRAM_BOT_TOKEN", "pretend")]);
    writeln!(keyboard, "When do I plant garlic?\nWhen?").unwrap();
    outputs(&server, 2);
    drop((server, keyboard));
    assert_eq!(screen.map(Result::unwrap).collect::<Vec<_>>(), ["bot: In autumn.", "bot: As I said."]);
    pretend.wait().unwrap();
}
