use std::time::Duration;

use super::*;

/// What a response comes to, which must be the same whether or not a stream was asked for.
async fn check(provider: &str, response: ResponseTemplate, class: &str, words: &str) {
    for stream in [false, true] {
        let error =
            Bench::new(provider, [response.clone()]).await.ask(&Prompt { stream, ..hello() }).await.unwrap_err();
        let found = match &error {
            ModelError::Transient { retry_after: Some(wait), .. } => format!("wait {}", wait.as_secs()),
            ModelError::Transient { .. } => "transient".into(),
            ModelError::Operator(_) => "operator".into(),
            ModelError::Rejected(fault) => fault.code.to_string(),
        };
        assert!(found == class && error.to_string().contains(words), "{provider}, stream {stream}: {found}: {error}");
    }
}

fn error(status: u16, error: Json) -> ResponseTemplate {
    answer(status, json!({ "error": error }))
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_but_an_empty_account_is_not() {
    for provider in ["openai", "anthropic"] {
        let limited = error(429, json!({ "message": "Slow down" })).insert_header("retry-after", "7");
        check(provider, limited, "wait 7", "Slow down").await;
        check(provider, error(429, json!({ "message": "Slow down" })), "wait 0", "Slow down").await;
    }
    check("openai", error(429, json!({ "message": "No", "code": "insufficient_quota" })), "operator", "used up").await;
    check("anthropic", error(400, json!({ "message": "Your credit balance is too low" })), "operator", "used up").await;
    let quota = |id: &str| {
        let details = json!([{ "violations": [{ "quotaId": id }] }, { "retryDelay": "38s" }]);
        error(429, json!({ "code": 429, "message": "You exceeded your current quota", "details": details }))
    };
    check("gemini", quota("GenerateRequestsPerMinutePerProjectPerModel"), "wait 38", "quota").await;
    check("gemini", quota("GenerateRequestsPerDayPerProjectPerModel"), "operator", "used up").await;
}

#[tokio::test]
async fn a_refused_key_or_a_wrong_name_needs_the_operator() {
    check(
        "openai",
        error(401, json!({ "message": format!("Incorrect key {KEY}") })),
        "operator",
        "Incorrect key [key]",
    )
    .await;
    check("anthropic", error(401, json!({ "type": "authentication_error" })), "operator", KEY_ENV).await;
    check("gemini", error(400, json!({ "details": [{ "reason": "API_KEY_INVALID" }] })), "operator", KEY_ENV).await;
    check("ollama", error(404, json!("model 'm1' not found")), "operator", "model 'm1' not found").await;
}

#[tokio::test]
async fn outages_are_transient() {
    check("anthropic", error(529, json!({ "message": "Overloaded" })), "transient", "Overloaded").await;
    check("openai", ResponseTemplate::new(502).set_body_string("<h1>Bad gateway</h1>"), "transient", "Bad gateway")
        .await;
    check("gemini", ResponseTemplate::new(503), "transient", "503").await;
}

#[tokio::test]
async fn status_200_is_judged_by_its_body() {
    check("openai", error(200, json!({ "message": "Provider is busy", "code": 429 })), "wait 0", "Provider is busy")
        .await;
    check("openai", error(200, json!({ "message": "Out of credits", "code": 402 })), "operator", "Out of credits")
        .await;
    check("openai", answer(200, json!({ "message": "Try later" })), "transient", "Try later").await;
    check("openai", answer(200, json!({ "choices": [] })), "transient", "no choices").await;
    check("openai", ResponseTemplate::new(200).set_body_string("<html>Log in"), "transient", "not JSON").await;
}

#[tokio::test]
async fn a_bad_request_is_not_tried_again() {
    check("openai", error(400, json!({ "code": "context_length_exceeded" })), "prompt-too-long", "400").await;
    check("openai", error(429, json!({ "message": "Request too large for m1" })), "prompt-too-long", "429").await;
    check("anthropic", error(400, json!({ "message": "prompt is too long: 9 tokens" })), "prompt-too-long", "9").await;
    check("openai", error(400, json!({ "message": "No images here" })), "model-rejected", "No images here").await;
}

#[tokio::test]
async fn the_key_does_not_follow_a_redirect() {
    let elsewhere = MockServer::builder().start().await;
    for provider in ["openai", "anthropic"] {
        check(provider, ResponseTemplate::new(307).insert_header("location", elsewhere.uri()), "operator", "`url`")
            .await;
    }
    assert!(elsewhere.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    for (provider, stream) in [("openai", false), ("anthropic", false), ("gemini", true)] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = Some(format!("http://{}", listener.local_addr().unwrap()));
        let model = promptscript_providers::remote(&ModelSettings { url, ..settings(provider) }).unwrap();
        let (session, prompt) = (Bench::new(provider, []).await, Prompt { stream, ..hello() });
        let silence = async {
            let (connection, _) = listener.accept().await.unwrap();
            connection.readable().await.unwrap();
            tokio::time::pause();
            tokio::time::sleep(Duration::from_secs(3600)).await;
            tokio::time::resume();
        };
        let (outcome, ()) = tokio::join!(model.complete(&prompt, &session), silence);
        let error = outcome.unwrap_err();
        assert!(
            matches!(&error, ModelError::Transient { message, .. } if message.contains("nothing for 10m")),
            "{error}"
        );
    }
}

#[tokio::test]
async fn billing_and_length_are_told_from_a_rate_limit_by_their_codes() {
    for code in ["credit_balance_exhausted", "project_spend_limit_exceeded", "organization_usage_limit_exceeded"] {
        check("openai", error(429, json!({ "message": "No", "code": code })), "operator", "used up").await;
    }
    let capped = json!({ "type": "rate_limit_error", "details": { "error_code": "enforced_spend_limit_reached" } });
    check("anthropic", error(429, capped), "operator", "used up").await;
    check("gemini", error(400, json!({ "status": "FAILED_PRECONDITION" })), "operator", "billing and region").await;
    for (provider, message) in [
        ("gemini", "Your prepayment credits are depleted."),
        ("gemini", "Your project has exceeded its monthly spending cap."),
        ("openai", "Rate limit exceeded: free-models-per-day"),
    ] {
        check(provider, error(429, json!({ "code": 429, "message": message })), "operator", "used up").await;
    }
    let long = json!({ "message": "input length and `max_tokens` exceed context limit: 150000 + 64000 > 200000" });
    check("anthropic", error(400, long), "prompt-too-long", "64000").await;
}

#[tokio::test]
async fn a_wait_may_be_given_in_milliseconds() {
    check("openai", error(429, json!("Slow down")).insert_header("retry-after-ms", "6000"), "wait 6", "Slow down")
        .await;
}

#[tokio::test]
async fn a_crowded_llama_server_is_told_from_a_long_prompt() {
    let said = |message: &str| json!({ "code": 500, "message": message });
    for status in [200, 500] {
        check("openai", error(status, said("Context size has been exceeded.")), "transient", "`concurrency`").await;
    }
    check("openai", error(500, said("the request exceeds the available context size")), "prompt-too-long", "500").await;
}
