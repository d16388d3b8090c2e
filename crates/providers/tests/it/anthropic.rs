use super::*;

fn message(content: Json, reason: &str) -> ResponseTemplate {
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 3 });
    answer(
        200,
        json!({ "type": "message", "role": "assistant", "content": content, "stop_reason": reason, "usage": usage }),
    )
}

fn text(text: &str, reason: &str) -> ResponseTemplate {
    message(json!([{ "type": "text", "text": text }]), reason)
}

fn tool_use(id: &str, name: &str) -> Json {
    json!({ "type": "tool_use", "id": id, "name": name, "input": { "name": "Ada" } })
}

#[tokio::test]
async fn speaks_the_messages_api() {
    let bench = Bench::new("anthropic", [text("A cat", "max_tokens")]).await;
    let completion = bench.ask(&with_image()).await.unwrap();
    assert_eq!((completion.reply.text.as_str(), completion.input_tokens, completion.truncated), ("A cat", 25, true));
    let (request, sent) = (bench.request(0).await, bench.sent(0).await);
    assert_eq!((request.url.path(), request.headers["x-api-key"].to_str().unwrap()), ("/v1/messages", KEY));
    assert!(sent["system"] == "Be brief." && sent["max_tokens"].is_u64());
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "cGl4ZWxz" });
    assert_eq!(sent["messages"][0]["content"][1]["source"], source);
}

#[tokio::test]
async fn a_schema_is_a_forced_tool_or_else_an_output_format() {
    let error = json!({ "type": "invalid_request_error", "message": "Thinking may not be enabled when tool_choice forces tool use." });
    let responses = [
        message(json!([tool_use("t", "answer")]), "tool_use"),
        answer(400, json!({ "type": "error", "error": error })),
        text(r#"{"name":"Ada"}"#, "end_turn"),
    ];
    let bench = Bench::new("anthropic", responses).await;
    for _ in 0..2 {
        assert_eq!(bench.ask(&hello().schema(person())).await.unwrap().reply.text, r#"{"name":"Ada"}"#);
    }
    let first = bench.sent(0).await;
    assert_eq!((&first["tool_choice"]["name"], &first["tools"][0]["input_schema"]), (&json!("answer"), &person()));
    assert_eq!(bench.sent(2).await["output_config"]["format"]["schema"]["required"], json!(["name"]));
}

#[tokio::test]
async fn thinking_goes_back_unchanged_with_all_results_in_one_turn() {
    let content = json!([
        { "type": "thinking", "thinking": "Hm", "signature": "SIG" },
        { "type": "redacted_thinking", "data": "XX" },
        tool_use("a", "look"),
        tool_use("b", "look"),
    ]);
    let bench = Bench::new("anthropic", [message(content.clone(), "tool_use"), text("Done", "end_turn")]).await;
    let reply = bench.ask(&with_tool("look")).await.unwrap().reply;
    assert_eq!(reply.text, "");
    bench.ask(&after(with_tool("look"), &reply)).await.unwrap();
    let messages = &bench.sent(1).await["messages"];
    assert_eq!(messages[1]["content"], content);
    assert_eq!(messages[2]["content"][1], json!({ "type": "tool_result", "tool_use_id": "b", "content": "ok" }));
}

#[tokio::test]
async fn a_tool_called_web_search_stays_ours() {
    let bench = Bench::new("anthropic", [message(json!([tool_use("a", "own-web_search")]), "tool_use")]).await;
    assert_eq!(bench.ask(&with_tool("web_search")).await.unwrap().reply.calls[0].name, "web_search");
    assert_eq!(bench.sent(0).await["tools"][0]["input_schema"], person());
}

#[tokio::test]
async fn a_stream_keeps_its_signature_and_an_overload_within_it_is_transient() {
    let block = |start: Json, deltas: Vec<Json>| {
        let deltas = deltas.into_iter().map(|delta| json!({ "type": "content_block_delta", "delta": delta }));
        let start = json!({ "type": "content_block_start", "content_block": start });
        [start].into_iter().chain(deltas).chain([json!({ "type": "content_block_stop" })]).collect::<Vec<_>>()
    };
    let opening = json!({ "type": "message_start", "message": { "usage": { "input_tokens": 8, "output_tokens": 1 } } });
    let pieces = [
        vec![opening.clone(), json!({ "type": "ping" })],
        block(
            json!({ "type": "thinking", "thinking": "" }),
            vec![json!({ "thinking": "Hm" }), json!({ "signature": "SIG" })],
        ),
        block(json!({ "type": "text", "text": "" }), vec![json!({ "text": "Let me " }), json!({ "text": "look" })]),
        block(
            json!({ "type": "tool_use", "id": "a", "name": "look", "input": {} }),
            vec![json!({ "partial_json": "" })],
        ),
        vec![
            json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 6 } }),
        ],
        vec![json!({ "type": "message_stop" })],
    ];
    let overload = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let bench = Bench::new("anthropic", [events(pieces.concat()), events([opening, overload])]).await;
    let prompt = streamed(with_tool("look"));
    let Completion { reply, input_tokens, output_tokens, .. } = bench.ask(&prompt).await.unwrap();
    assert_eq!((input_tokens, output_tokens, &reply.calls[0].arguments), (8, 6, &json!({})));
    assert_eq!(*bench.deltas.lock().unwrap(), ["Let me ", "look"]);

    let error = bench.ask(&after(prompt, &reply)).await.unwrap_err();
    assert!(matches!(&error, ModelError::Transient { message, .. } if message.ends_with("Overloaded")), "{error:?}");
    let thinking = json!({ "type": "thinking", "thinking": "Hm", "signature": "SIG" });
    assert_eq!(bench.sent(1).await["messages"][1]["content"][0], thinking);
}

#[tokio::test]
async fn a_gateways_url_may_leave_out_the_version() {
    for given in ["/v1/me/anthropic", "/v1/me/anthropic/v1", "/v1/me/anthropic/v1/messages"] {
        let settings = ModelSettings { url: Some(given.into()), ..settings("anthropic") };
        let bench = Bench::with(settings, [text("Hi", "end_turn")]).await;
        bench.ask(&hello()).await.unwrap();
        assert_eq!(bench.request(0).await.url.path(), "/v1/me/anthropic/v1/messages");
    }
}

#[tokio::test]
async fn the_calls_of_another_model_get_ids_that_are_plain_and_different() {
    let call = promptscript_core::ToolCall { id: "call#look#0".into(), name: "look".into(), arguments: json!({}) };
    let reply = Reply { calls: vec![call.clone(), call], model: "gemini".into(), ..Reply::default() };
    let bench = Bench::new("anthropic", [text("Done", "end_turn")]).await;
    bench.ask(&after(after(with_tool("look"), &reply), &reply)).await.unwrap();
    let sent = bench.sent(0).await;
    for (turn, block, id) in [(1, 0, "call00001"), (1, 1, "call00002"), (3, 0, "call00003"), (3, 1, "call00004")] {
        assert_eq!(sent["messages"][turn]["content"][block]["id"], id);
        assert_eq!(sent["messages"][turn + 1]["content"][block]["tool_use_id"], id);
    }
}
