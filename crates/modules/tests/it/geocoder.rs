use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::*;

fn found() -> ResponseTemplate {
    let licence = "Data © OpenStreetMap contributors, ODbL 1.0.";
    answer(200, json!([{ "licence": licence, "lat": "-33.9288301", "lon": "18.4172197", "display_name": "Cape Town" }]))
}

fn bench(server: &MockServer) -> Bench {
    Bench::new(json!({ "geocoder": { "url": server.uri(), "interval": "0s", "email": "me@example.org" } }))
}

async fn queries(server: &MockServer) -> Vec<String> {
    let query = |request: &Request| request.url.query_pairs().find(|(name, _)| name == "q").unwrap().1.into_owned();
    requests(server).await.iter().map(query).collect()
}

#[tokio::test]
async fn finds_a_place_once_and_links_to_it() {
    let server = serve([found()]).await;
    let bench = bench(&server);
    let result = bench.call("geocoder", "Cape Town", json!({ "country": "za" })).await;
    assert_eq!(output(&result), json!({ "lat": -33.9288301, "lon": 18.4172197 }));
    assert!(metadata(&result, "attribution").as_str().unwrap().contains("OpenStreetMap"));
    assert_eq!(bench.call("geocoder", "Cape Town", json!({ "country": "za" })).await, result);

    let [request] = &requests(&server).await[..] else { panic!("the answer was not cached") };
    let query = "q=Cape+Town&format=jsonv2&limit=1&countrycodes=za&email=me%40example.org";
    assert_eq!((request.url.path(), request.url.query()), ("/search", Some(query)));
    assert!(request.headers["user-agent"].to_str().unwrap().starts_with("promptscript/"));
    let link = "https://www.openstreetmap.org/?mlat=-33.9288301&mlon=18.4172197#map=13/-33.9288301/18.4172197";
    assert_eq!(output(&bench.call("maps", result.output, json!({})).await), link);
}

#[tokio::test]
async fn usual_requests_and_addresses_need_no_model() {
    let cases = [
        ("Show me Soweto on a map.", "Soweto"),
        ("Could you show me where the Eiffel Tower is, please?", "the Eiffel Tower"),
        ("where is São Paulo?", "São Paulo"),
        ("Give me a map of Portland, ME", "Portland, ME"),
        ("What are the coordinates of 1 A&B Road #2?", "1 A&B Road #2"),
        ("東京駅", "東京駅"),
    ];
    let server = serve(cases.map(|_| found())).await;
    for (request, _) in cases {
        output(&bench(&server).call("geocoder", request, json!({})).await);
    }
    assert_eq!(queries(&server).await, cases.map(|(_, place)| place));
}

#[tokio::test]
async fn coordinates_are_read_without_a_request() {
    let server = serve([]).await;
    let bench = bench(&server);
    assert_eq!(
        output(&bench.call("geocoder", "Show -26.2, 28 on a map", json!({})).await),
        json!({ "lat": -26.2, "lon": 28 })
    );
    fails(&bench.call("geocoder", "120.5, 30.1", json!({})).await, "not on Earth");
}

#[tokio::test]
async fn only_the_place_in_a_longer_message_leaves_the_machine() {
    let server = serve([found()]).await;
    let request = "I am visiting my sick aunt in Cape Town next week";
    output(&bench(&server).saying(json!({ "place": "Cape Town" })).call("geocoder", request, json!({})).await);
    let nowhere = bench(&server).saying(json!({ "place": null })).call("geocoder", "How are you?", json!({})).await;
    assert_eq!((nowhere.error_kind(), queries(&server).await), (Some("not_found"), vec!["Cape Town".into()]));
}

#[tokio::test]
async fn empty_answers_and_errors_are_failures() {
    let responses = [
        answer(200, json!([])),
        ResponseTemplate::new(429).insert_header("retry-after", "9"),
        answer(400, json!({ "error": { "code": 400, "message": "Query is too long." } })),
        ResponseTemplate::new(200).set_body_string("<html>"),
        answer(200, json!([{ "lat": "north" }])),
    ];
    let server = serve(responses).await;
    let look = async || bench(&server).call("geocoder", "Atlantis", json!({})).await;
    assert_eq!(look().await.error_kind(), Some("not_found"));
    let limited = look().await;
    assert_eq!((limited.retryable(), metadata(&limited, "retry_after")), (true, json!(9)));
    for words in ["Query is too long.", "not JSON", "no usable answer"] {
        fails(&look().await, words);
    }
}

#[tokio::test]
async fn calls_made_together_reach_the_server_a_second_apart_even_from_two_projects() {
    let (server, arrivals) = (serve([]).await, Arc::new(Mutex::new(Vec::new())));
    let log = arrivals.clone();
    let note = move |_: &Request| {
        log.lock().unwrap().push(Instant::now());
        found()
    };
    Mock::given(any()).respond_with(note).mount(&server).await;
    let [one, other] = [(); 2].map(|()| Bench::new(json!({ "geocoder": { "url": server.uri() } })));
    let calls = [(&one, "Oslo"), (&one, "Lima"), (&other, "Pune")];
    futures::future::join_all(calls.map(|(bench, place)| bench.call("geocoder", place, json!({})))).await;
    let arrivals = arrivals.lock().unwrap();
    assert!((1..3).all(|at| arrivals[at] - arrivals[at - 1] >= Duration::from_secs(1)));
}

#[tokio::test]
async fn no_country_is_sent_in_a_form_that_the_server_would_skip() {
    let server = serve([found()]).await;
    let look = async |country: &str| bench(&server).call("geocoder", "Kanye", json!({ "country": country })).await;
    fails(&look("Botswana").await, "two-letter codes");
    output(&look("za, bw").await);
    assert!(requests(&server).await[0].url.query().unwrap().contains("countrycodes=za%2Cbw&"));
}
