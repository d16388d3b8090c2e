use promptscript_documents::Decoder;

use super::*;

#[test]
fn mistakes_say_what_to_write() {
    let cases = [
        (json!({ "geocoder": { "emial": "x" } }), "has no setting `emial`: did you mean `email`?"),
        (json!({ "translat": {} }), "did you mean `translate`?"),
        (json!({ "ocr": { "url": "http://127.0.0.1" } }), "no standard module is called `ocr`"),
        (json!({ "unpack": { "pages": 3 } }), "[modules.unpack] has no setting `pages`"),
        (json!({ "image_generator": { "url": "localhost:80" } }), "starts with http://"),
        (json!({ "geocoder": { "interval": "10ms" } }), "one request a second"),
        (json!({ "http": { "hosts": "example.com" } }), "`hosts` in [modules.http] is not valid"),
        (json!({ "http": { "hosts": ["https://example.com"] } }), "is not like api.example.com"),
        (json!({ "http": { "hosts": [{ "host": "example.com", "keyenv": "K" }] } }), "did you mean `key_env`?"),
    ];
    for (settings, words) in cases {
        let advice =
            promptscript_modules::standard(settings.as_object().unwrap(), &Decoder::default()).err().unwrap().advice();
        assert!(advice.contains(words), "{advice}");
    }
}

#[test]
fn an_offer_says_what_it_still_needs() {
    let needs = |settings: Json, offer: &str| Bench::new(settings).offer(offer).1.unready.clone().unwrap_or_default();
    assert!(needs(json!({}), "image_generator").contains("set `url`"));
    assert!(needs(json!({}), "http.post").contains("`hosts`"));
    assert_eq!(needs(json!({}), "image_editor"), "");
    let keyless = json!({ "image_generator": { "url": "http://127.0.0.1", "key_env": "PROMPTSCRIPT_UNSET" } });
    assert_eq!(needs(keyless, "image_generator"), "set the environment variable PROMPTSCRIPT_UNSET");
}
