use promptscript_core::{Host, Message, Part};

use super::*;

fn invoice() -> Json {
    let line = json!({ "type": "object", "properties": { "price": { "type": "number" } }, "required": ["price"] });
    json!({
        "type": "object",
        "properties": {
            "vendor": { "type": "string" },
            "status": { "$ref": "#/$defs/Status" },
            "note": { "type": ["string", "null"] },
            "lines": { "type": "array", "items": { "$ref": "#/$defs/Line" } },
        },
        "required": ["vendor", "status", "lines"],
        "$defs": { "Line": line, "Status": { "type": "string", "enum": ["paid", "open"] } },
    })
}

fn bench(schema: Json, answer: &Json) -> Bench {
    let mut bench = Bench::plain().saying(answer);
    bench.schema = Some(schema.into());
    bench
}

async fn extract(schema: Json, answer: Json) -> CallResult {
    bench(schema, &answer).call("extract", "a bill for 1, 2.5 or three", json!({})).await
}

#[tokio::test]
async fn gives_the_declared_type() {
    let answer = json!({ "vendor": "Acme", "status": "paid", "note": null, "lines": [{ "price": 2.5 }] });
    assert_eq!(output(&extract(invoice(), answer.clone()).await), answer);
}

#[tokio::test]
async fn the_model_may_say_that_a_required_value_is_absent() {
    let answer = json!({ "vendor": "Acme", "status": null, "lines": [{ "price": 1 }, { "price": null }] });
    let result = extract(invoice(), answer.clone()).await;
    fails(&result, "does not give `status`, `lines[1].price`");
    assert_eq!((result.error_kind(), metadata(&result, "partial")), (Some("missing"), answer));
}

#[tokio::test]
async fn values_that_the_text_does_not_state_are_reported_or_dropped() {
    let mut schema = invoice();
    schema["properties"]["status"] = schema["$defs"]["Status"].clone();
    let text = "ACME, Ltd. 1.234,50 and 2 000 less 7.5, on 3 March 2026";
    let lines = [1234.5, 2000.0, -7.5].map(|price| json!({ "price": price }));
    let answer = |note: &str| json!({ "vendor": "Acme Ltd", "status": "open", "note": note, "lines": lines });
    let call = async |answer: &Json, strict: bool| {
        bench(schema.clone(), answer).call("extract", text, json!({ "strict": strict })).await
    };
    assert_eq!(metadata(&call(&answer("2026-03-03"), false).await, "unverified"), json!([]));

    let doubted = call(&answer("2022-01-01"), false).await;
    assert_eq!(metadata(&doubted, "unverified"), json!(["note"]));
    assert_eq!(output(&doubted)["note"], Json::Null);
    assert!(metadata(&doubted, "warnings")[0].as_str().unwrap().contains("2022-01-01"));
    assert_eq!(output(&call(&answer("2022-01-01"), true).await)["note"], Json::Null);
    fails(&call(&json!({ "vendor": "Globex", "status": "open", "lines": [] }), true).await, "does not give `vendor`");
}

#[tokio::test]
async fn an_optional_record_left_blank_is_absent() {
    let optional = json!({ "anyOf": [invoice()["$defs"]["Line"], { "type": "null" }] });
    let schema = json!({ "type": "object", "properties": { "fee": optional } });
    assert_eq!(output(&extract(schema, json!({ "fee": { "price": null } })).await), json!({ "fee": null }));
}

#[tokio::test]
async fn enums_and_lists_need_no_object_around_them() {
    let kind = json!({ "type": "string", "enum": ["bug", "billing"] });
    assert_eq!(output(&extract(kind.clone(), json!({ "value": "bug" })).await), "bug");
    fails(&extract(kind, json!({ "value": null })).await, "holds no value of this type");
    let lines = json!({ "type": "array", "items": { "$ref": "#/$defs/Line" }, "$defs": invoice()["$defs"] });
    assert_eq!(output(&extract(lines, json!({ "value": [{ "price": 3 }] })).await), json!([{ "price": 3 }]));
}

#[tokio::test]
async fn an_image_goes_to_the_model_as_an_image() {
    let bench = bench(json!({ "type": "boolean" }), &json!({ "value": true }));
    let scan = bench.create("scan.png", &crate::images::png(2, 2)).unwrap();
    assert_eq!(output(&bench.call("extract", scan.clone(), json!({})).await), true);
    assert_eq!(bench.prompts()[0].messages, [Message::User(vec![Part::Image(scan)])]);
}

#[tokio::test]
async fn a_figure_that_the_text_lacks_fails_unless_it_may_be_computed_and_the_model_stands_by_it() {
    let asked_twice = async |second: Json, computed: bool| {
        let answers = std::sync::Mutex::new(vec![second, json!(36)]);
        let mut bench =
            Bench::plain().answering(move |_| Ok(json!({ "price": answers.lock().unwrap().pop() }).to_string()));
        bench.schema = Some(invoice()["$defs"]["Line"].clone().into());
        let result = bench.call("extract", "3 boxes at 12", json!({ "computed": computed })).await;
        let Message::User(parts) = &bench.prompts()[1].messages[2] else { panic!("the doubt is the user's turn") };
        assert!(matches!(&parts[0], Part::Text(doubt) if doubt.ends_with("\nprice: 36")));
        result
    };
    fails(&asked_twice(json!(36), false).await, "does not state 36, which the model gave for `price`");
    assert_eq!(output(&asked_twice(json!(36), true).await), json!({ "price": 36 }));
    assert_eq!(output(&asked_twice(json!(12), false).await), json!({ "price": 12 }));
    for second in [Json::Null, json!(40)] {
        fails(&asked_twice(second, true).await, "does not give `price`");
    }
}

#[tokio::test]
async fn numbers_in_english_words_are_checked_and_others_are_kept_with_a_warning() {
    let price = async |text: &str, price: u32| {
        bench(invoice()["$defs"]["Line"].clone(), &json!({ "price": price })).call("extract", text, json!({})).await
    };
    assert_eq!(output(&price("Forty-two euros", 42).await), json!({ "price": 42 }));
    fails(&price("Forty-two euros", 2).await, "does not state 2");
    let unread = price("Hundert Euro", 100).await;
    assert_eq!(output(&unread), json!({ "price": 100 }));
    assert!(metadata(&unread, "warnings")[0].as_str().unwrap().contains("does not state 100"));
}

#[tokio::test]
async fn a_figure_counts_only_as_the_text_has_it() {
    let (found, absent) = ("", "does not state");
    for (text, value, told) in [
        ("Total: 12.50", json!(12.5), found),
        ("Total: 12.50", json!(1250), absent),
        ("Total: 12.50", json!(50), absent),
        ("Total: 1,250.00", json!(1250), found),
        ("Total: 1,250.00", json!(1.25), absent),
        ("Bolt,3,12.50", json!(3), found),
        ("Rs 1,25,000 or $.50", json!(125_000), found),
        ("Rs 1,25,000 or $.50", json!(0.5), found),
        ("Refund: -12.50", json!(12.5), "has a minus"),
        ("Pages 3-12", json!(12), found),
        ("Invoice 2031-03-09. Thanks", json!(9), absent),
        ("Invoice 2031-03-09. Thanks", json!(2031), found),
        ("Invoice of 9 March 2031, pay in 30 days", json!("2031-03-09"), found),
        ("Invoice of 9 March 2031, pay in 30 days", json!("2031-03-30"), absent),
        ("Invoice of 9 March 2031", json!("2031-04-09"), absent),
        ("From the 3rd to the 9th of March, 2031", json!("2031-03-03"), found),
        ("Sent 1.2.2031, due Mar. 9", json!("2031-03-09"), found),
        ("9 marraskuuta 2031", json!("2031-11-09"), found),
        ("2031年3月9日", json!("2031-03-09"), found),
        ("09-Mar-31", json!("2031-03-09"), found),
        ("Due 03/04/2031", json!("2031-03-04"), "other way round"),
        ("Sent 25/03/31, due 03/04/31", json!("2031-04-03"), found),
        ("Sent 25/03/31, due 03/04/31", json!("2031-03-04"), absent),
        ("9 March 2031 at 2pm", json!("2031-03-09T14:00:00"), found),
        ("IBAN DE89 3704 0044", json!("DE8937040044"), found),
        ("IBAN DE89 3704 0044", json!("DE89 3704 0045"), "has digits"),
    ] {
        let schema = json!({ "type": ["number", "string", "null"] });
        let result = bench(schema, &json!({ "value": value })).call("extract", text, json!({})).await;
        let warnings = metadata(&result, "warnings");
        assert_eq!(output(&result), if told == absent { Json::Null } else { value }, "{text}");
        assert!(
            warnings[0].as_str().map_or(told == found, |said| told != found && said.contains(told)),
            "{text}: {warnings}"
        );
    }
}
