use promptscript_providers::{key_env, remote};

use super::*;

#[test]
fn a_providers_usual_key_is_for_its_own_server_alone() {
    let home = ModelSettings { key_env: None, ..settings("anthropic") };
    assert_eq!(key_env(&home).as_deref(), Some("ANTHROPIC_API_KEY"));
    let elsewhere = ModelSettings { url: Some("http://127.0.0.1/v1".into()), ..home };
    assert_eq!(key_env(&elsewhere), None);
    assert_eq!(key_env(&ModelSettings { key_env: Some("MINE".into()), ..elsewhere }).as_deref(), Some("MINE"));
}

#[test]
fn mistakes_say_what_to_write() {
    let cases = [
        (settings("antropic"), "did you mean `anthropic`?"),
        (ModelSettings { provider: None, ..settings("") }, "set `url`"),
        (ModelSettings { model: None, ..settings("gemini") }, "set `model`"),
        (ModelSettings { url: Some("localhost:8080".into()), ..settings("openai") }, "write it whole"),
        (ModelSettings { window: Some(0), ..settings("openai") }, "above 0"),
    ];
    for (settings, words) in cases {
        let advice = remote(&settings).err().unwrap().advice();
        assert!(advice.contains(words), "{advice}");
    }
}

#[tokio::test]
async fn a_missing_key_is_found_before_anything_is_sent() {
    let bench =
        Bench::with(ModelSettings { key_env: Some("PROMPTSCRIPT_UNSET".into()), ..settings("openai") }, []).await;
    assert!(bench.model.prepare(&bench).await.unwrap_err().message.contains("PROMPTSCRIPT_UNSET is not set"));
    assert!(matches!(bench.ask(&hello()).await, Err(ModelError::Operator(_))));
    assert!(bench.server.received_requests().await.unwrap().is_empty());
}
