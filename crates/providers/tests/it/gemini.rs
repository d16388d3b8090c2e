use super::*;

fn candidate(parts: Json, reason: Option<&str>) -> Json {
    let usage = json!({ "promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 4 });
    json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": reason }], "usageMetadata": usage })
}

fn text(text: &str, reason: Option<&str>) -> Json {
    candidate(json!([{ "text": text }]), reason)
}

#[tokio::test]
async fn speaks_generate_content_with_the_key_out_of_the_url() {
    let bench = Bench::new("gemini", [answer(200, text("{}", Some("MAX_TOKENS")))]).await;
    let completion = bench.ask(&with_image().schema(person())).await.unwrap();
    assert_eq!((completion.input_tokens, completion.output_tokens, completion.truncated), (9, 6, true));
    let (request, sent) = (bench.request(0).await, bench.sent(0).await);
    assert_eq!((request.url.path(), request.url.query()), ("/v1beta/models/m1:generateContent", None));
    assert_eq!(request.headers["x-goog-api-key"], KEY);
    assert_eq!(sent["generationConfig"]["responseJsonSchema"], person());
    assert_eq!(sent["contents"][0]["parts"][1]["inline_data"]["data"], "cGl4ZWxz");
}

#[tokio::test]
async fn a_thought_signature_goes_back_on_its_call_streamed_or_not() {
    let parts = json!([{ "functionCall": { "name": "look", "args": { "name": "Ada" } }, "thoughtSignature": "SIG" }]);
    let calling = candidate(parts.clone(), Some("STOP"));
    for (stream, first) in [(false, answer(200, calling.clone())), (true, events([calling]))] {
        let bench = Bench::new("gemini", [first, answer(200, text("Done", Some("STOP")))]).await;
        let reply = bench.ask(&Prompt { stream, ..with_tool("look") }).await.unwrap().reply;
        bench.ask(&after(with_tool("look"), &reply)).await.unwrap();
        let contents = &bench.sent(1).await["contents"];
        assert_eq!(contents[1]["parts"], parts);
        assert_eq!(contents[2]["parts"][0]["functionResponse"]["name"], "look");
    }
}

#[tokio::test]
async fn a_stream_is_whole_only_with_a_finish_reason() {
    let bench =
        Bench::new("gemini", [events([text("Hel", None), text("lo", Some("STOP"))]), events([text("Hel", None)])])
            .await;
    assert_eq!(bench.ask(&streamed(hello())).await.unwrap().reply.text, "Hello");
    assert!(matches!(bench.ask(&streamed(hello())).await, Err(ModelError::Transient { .. })));
}

#[tokio::test]
async fn a_blocked_prompt_or_reply_is_declined() {
    let blocked = json!({ "promptFeedback": { "blockReason": "SAFETY" } });
    let stopped = json!({ "candidates": [{ "finishReason": "RECITATION" }] });
    let cases = [
        (false, answer(200, blocked.clone()), "SAFETY"),
        (true, events([blocked]), "SAFETY"),
        (false, answer(200, stopped), "RECITATION"),
    ];
    for (stream, response, reason) in cases {
        let error = Bench::new("gemini", [response]).await.ask(&Prompt { stream, ..hello() }).await.unwrap_err();
        assert!(matches!(&error, ModelError::Rejected(fault) if fault.message.ends_with(reason)), "{error:?}");
    }
}

#[tokio::test]
async fn thinking_that_leads_to_no_reply_is_still_counted() {
    let usage = json!({ "promptTokenCount": 9, "thoughtsTokenCount": 500 });
    let spent = json!({ "candidates": [{ "content": {}, "finishReason": "MAX_TOKENS" }], "usageMetadata": usage });
    let completion = Bench::new("gemini", [answer(200, spent)]).await.ask(&hello()).await.unwrap();
    assert_eq!((completion.output_tokens, completion.truncated), (500, true));
}
