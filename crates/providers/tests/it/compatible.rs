use super::*;

fn message(message: Json, reason: &str) -> ResponseTemplate {
    let choice = json!({ "index": 0, "message": message, "finish_reason": reason });
    answer(200, json!({ "choices": [choice], "usage": { "prompt_tokens": 11, "completion_tokens": 3 } }))
}

fn text(content: &str) -> ResponseTemplate {
    message(json!({ "role": "assistant", "content": content, "refusal": null }), "stop")
}

fn call(id: &str, name: &str, arguments: &str) -> Json {
    json!({ "id": id, "type": "function", "function": { "name": name, "arguments": arguments } })
}

fn delta(delta: Json) -> Json {
    json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": null }], "usage": null, "error": null })
}

fn malformed(message: &str) -> ResponseTemplate {
    answer(400, json!({ "error": { "message": message, "type": "invalid_request_error" } }))
}

#[tokio::test]
async fn sends_the_prompt_and_the_model_name_unchanged() {
    let settings = ModelSettings { model: Some("qwen3-max".into()), temperature: Some(0.5), ..settings("openai") };
    let bench = Bench::with(settings, [text("Hi")]).await;
    let completion = bench.ask(&hello()).await.unwrap();
    assert_eq!((completion.reply.text.as_str(), completion.input_tokens, completion.output_tokens), ("Hi", 11, 3));
    let messages = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "Hello" }]);
    assert_eq!(
        bench.sent(0).await,
        json!({ "model": "qwen3-max", "messages": messages, "stream": false, "temperature": 0.5 })
    );
    assert_eq!(bench.request(0).await.headers["authorization"], format!("Bearer {KEY}"));
}

#[tokio::test]
async fn a_url_may_be_the_server_its_root_or_the_endpoint() {
    for (given, path) in [("", "/v1"), ("/v1/", "/v1"), ("/api/chat/completions", "/api"), ("/x?version=2", "/x")] {
        let settings = ModelSettings { url: Some(given.into()), key_env: None, ..settings("ollama") };
        let bench = Bench::with(settings, [text("Hi")]).await;
        bench.ask(&hello()).await.unwrap();
        let request = bench.request(0).await;
        assert_eq!(request.url.path(), format!("{path}/chat/completions"));
        assert_eq!(request.url.query(), given.split_once('?').map(|(_, query)| query));
        assert!(!request.headers.contains_key("authorization"));
    }
}

#[tokio::test]
async fn an_optional_field_stays_optional() {
    let bench = Bench::new("openai", [text("{}"), text("{}")]).await;
    bench.ask(&hello().schema(person())).await.unwrap();
    let sent = bench.sent(0).await;
    assert_eq!(
        sent["response_format"]["json_schema"],
        json!({ "name": "answer", "strict": false, "schema": person() })
    );
    assert!(sent["messages"][0]["content"].as_str().unwrap().ends_with(&person().to_string()));

    let closed = json!({ "type": "object", "properties": { "a": { "type": "boolean" } }, "required": ["a"], "additionalProperties": false });
    bench.ask(&hello().schema(closed)).await.unwrap();
    assert_eq!(bench.sent(1).await["response_format"]["json_schema"]["strict"], true);
}

#[tokio::test]
async fn a_refused_format_becomes_a_forced_tool_from_then_on() {
    let called =
        || message(json!({ "content": null, "tool_calls": [call("c", "answer", r#"{"name":"Ada"}"#)] }), "tool_calls");
    let bench =
        Bench::new("openai", [malformed("This response_format type is unavailable now"), called(), called()]).await;
    for request in [1, 2] {
        let reply = bench.ask(&hello().schema(person())).await.unwrap().reply;
        assert_eq!((reply.text.as_str(), reply.calls.len()), (r#"{"name":"Ada"}"#, 0));
        assert_eq!(bench.sent(request).await["tool_choice"]["function"]["name"], "answer");
    }
}

#[tokio::test]
async fn a_server_with_neither_formats_nor_tools_gets_the_schema_in_words() {
    let bench = Bench::new(
        "openai",
        [malformed("json_schema is unsupported"), malformed("m1 does not support tools"), text("{}")],
    )
    .await;
    bench.ask(&hello().schema(person())).await.unwrap();
    let sent = bench.sent(2).await;
    assert!(sent["tools"].is_null() && sent["response_format"].is_null());
    assert!(sent["messages"][0]["content"].as_str().unwrap().contains(r#""required":["name"]"#));
}

#[tokio::test]
async fn learns_which_parameters_a_server_takes() {
    let responses = [
        malformed("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        answer(
            422,
            json!({ "detail": [{ "loc": ["body", "stream_options"], "msg": "Extra inputs are not permitted" }] }),
        ),
        text("Hi"),
    ];
    let bench = Bench::with(ModelSettings { max_tokens: Some(9), ..settings("openai") }, responses).await;
    bench.ask(&streamed(hello())).await.unwrap();
    let (first, last) = (bench.sent(0).await, bench.sent(2).await);
    assert_eq!((&first["max_tokens"], &last["max_completion_tokens"]), (&json!(9), &json!(9)));
    assert!(last["max_tokens"].is_null() && last["stream_options"].is_null());
    assert_eq!(*bench.deltas.lock().unwrap(), ["Hi"], "a whole reply to a request for a stream is still shown");
}

#[tokio::test]
async fn empty_arguments_are_an_object_and_broken_ones_stay_text() {
    let calls = [
        call("a", "look", ""),
        call("b", "look", "{\"name\":"),
        json!({ "function": { "name": "look", "arguments": { "name": "x" } } }),
    ];
    let bench = Bench::new("openai", [message(json!({ "tool_calls": calls }), "tool_calls"), text("Done")]).await;
    let reply = bench.ask(&with_tool("look")).await.unwrap().reply;
    let arguments: Vec<_> = reply.calls.iter().map(|call| call.arguments.clone()).collect();
    assert_eq!(arguments, [json!({}), json!("{\"name\":"), json!({ "name": "x" })]);
    bench.ask(&after(with_tool("look"), &reply)).await.unwrap();
    let messages = &bench.sent(1).await["messages"];
    assert_eq!(messages[2]["tool_calls"][1]["function"]["arguments"], "{}");
    assert_eq!(messages[5], json!({ "role": "tool", "tool_call_id": "call_2", "content": "ok" }));
}

#[tokio::test]
async fn a_gateways_own_fields_go_back_unchanged_and_to_that_model_alone() {
    let mut signed = call("a", "look", "{}");
    signed["extra_content"] = json!({ "google": { "thought_signature": "SIG" } });
    let said =
        json!({ "role": "assistant", "content": "", "reasoning_details": [{ "data": "X" }], "tool_calls": [signed] });
    let bench = Bench::new("openai", [message(said.clone(), "tool_calls"), text("Done")]).await;
    let next = after(with_tool("look"), &bench.ask(&with_tool("look")).await.unwrap().reply);
    bench.ask(&next).await.unwrap();
    assert_eq!(bench.sent(1).await["messages"][2], said);

    let fallback = Bench::with(ModelSettings { model: Some("m2".into()), ..settings("openai") }, [text("Done")]).await;
    fallback.ask(&next).await.unwrap();
    assert!(!fallback.sent(0).await.to_string().contains("SIG"));
}

#[tokio::test]
async fn a_stream_gives_text_calls_and_usage() {
    let piece = |index: u32, arguments: &str| json!({ "tool_calls": [{ "index": index, "function": { "arguments": arguments } }] });
    let start =
        |index: u32, id: &str| json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": "look" } }] });
    let pieces = [
        json!({ "choices": [], "prompt_filter_results": [] }),
        delta(json!({ "role": "assistant", "reasoning_content": "Hm" })),
        delta(json!({ "content": "Hé" })),
        delta(json!({ "content": "llo" })),
        delta(start(0, "a")),
        delta(start(1, "b")),
        delta(piece(0, "{\"name\"")),
        delta(piece(1, "{}")),
        delta(piece(0, ":\"x\"}")),
        json!({ "choices": [{ "delta": {}, "finish_reason": "tool_calls" }] }),
        json!({ "choices": [], "usage": { "prompt_tokens": 7, "completion_tokens": 2 } }),
        json!("[DONE]"),
    ];
    let bench = Bench::new("openai", [events(pieces)]).await;
    let Completion { reply, input_tokens, output_tokens, .. } = bench.ask(&streamed(with_tool("look"))).await.unwrap();
    assert_eq!((reply.text.as_str(), input_tokens, output_tokens), ("Héllo", 7, 2));
    assert_eq!(*bench.deltas.lock().unwrap(), ["Hé", "llo"]);
    let calls: Vec<_> = reply.calls.iter().map(|call| (call.id.as_str(), call.arguments.clone())).collect();
    assert_eq!(calls, [("a", json!({ "name": "x" })), ("b", json!({}))]);
    assert_eq!(bench.sent(0).await["stream_options"]["include_usage"], true);
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_no_reply() {
    let half = || delta(json!({ "content": "Half" }));
    let bench =
        Bench::new("openai", [events([half()]), events([half(), json!({ "error": { "message": "Upstream died" } })])])
            .await;
    for expected in ["ended before", "Upstream died"] {
        let error = bench.ask(&streamed(hello())).await.unwrap_err();
        assert!(matches!(&error, ModelError::Transient { message, .. } if message.contains(expected)), "{error:?}");
    }
}

#[tokio::test]
async fn reports_truncation_and_never_takes_reasoning_for_the_answer() {
    let bench =
        Bench::new("openai", [message(json!({ "content": "", "reasoning_content": "It is 4" }), "length")]).await;
    let completion = bench.ask(&hello()).await.unwrap();
    assert!(completion.truncated && completion.reply.text.is_empty());
}

#[tokio::test]
async fn a_refusal_or_a_filtered_reply_is_not_an_answer() {
    let responses =
        [message(json!({ "refusal": "I cannot" }), "stop"), message(json!({ "content": "Half" }), "content_filter")];
    let bench = Bench::new("openai", responses).await;
    for _ in 0..2 {
        assert!(
            matches!(bench.ask(&hello()).await, Err(ModelError::Rejected(fault)) if fault.code == "model-declined")
        );
    }
}

#[tokio::test]
async fn images_go_inline() {
    let bench = Bench::new("openai", [text("A cat")]).await;
    bench.ask(&with_image()).await.unwrap();
    assert_eq!(bench.sent(0).await["messages"][1]["content"][1]["image_url"]["url"], "data:image/png;base64,cGl4ZWxz");
}
