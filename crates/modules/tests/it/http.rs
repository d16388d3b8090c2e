use super::*;

fn host(server: &MockServer) -> String {
    server.address().to_string()
}

fn bench(hosts: Json) -> Bench {
    Bench::new(json!({ "http": { "hosts": hosts } }))
}

fn redirect(status: u16, to: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).insert_header("location", to)
}

async fn get(bench: &Bench, url: &str) -> CallResult {
    bench.call("http.get", Value::Null, json!({ "url": url })).await
}

#[tokio::test]
async fn a_reply_is_data_text_or_a_file() {
    let body = |bytes: &[u8], kind| ResponseTemplate::new(200).set_body_raw(bytes, kind);
    let responses = [
        answer(200, json!({ "id": u64::MAX })),
        body(b"caf\xe9", "text/html; charset=ISO-8859-1"),
        body(b"%PDF\xff", "application/pdf"),
        ResponseTemplate::new(204),
        body(b"{oops", "application/json"),
    ];
    let server = serve(responses).await;
    let (bench, url) = (bench(json!([host(&server)])), format!("{}/a.pdf", server.uri()));
    assert_eq!(output(&get(&bench, &url).await), json!({ "id": u64::MAX }));
    assert_eq!(output(&get(&bench, &url).await), "café");
    assert_eq!(bench.content(&get(&bench, &url).await), b"%PDF\xff");
    assert_eq!(metadata(&get(&bench, &url).await, "status"), 204);
    fails(&get(&bench, &url).await, "not the JSON");
}

#[tokio::test]
async fn data_in_a_query_or_a_header_stays_data() {
    let server = serve([answer(200, json!(1))]).await;
    let bench = bench(json!([{ "host": host(&server), "key_env": KEY_ENV, "header": "X-Key" }]));
    let params = json!({ "url": server.uri() + "/?a=1", "query": { "q": "x&admin=1#", "n": [1, 2], "none": null } });
    output(&bench.call("http.get", Value::Null, params).await);
    let request = &requests(&server).await[0];
    assert_eq!(
        (request.url.query(), request.headers["x-key"].to_str().unwrap()),
        (Some("a=1&q=x%26admin%3D1%23&n=1&n=2"), KEY)
    );
    for headers in [json!({ "x-note": "a\r\nx-admin: 1" }), json!({ "Host": "other" })] {
        fails(
            &bench.call("http.get", Value::Null, json!({ "url": server.uri(), "headers": headers })).await,
            "cannot be set",
        );
    }
}

#[tokio::test]
async fn every_hop_must_be_a_listed_host() {
    let unlisted = serve([]).await;
    let server = serve([redirect(302, &unlisted.uri())]).await;
    let bench = bench(json!([host(&server)]));
    for url in
        [unlisted.uri(), server.uri(), format!("http://me:pw@{}", host(&server)), format!("ftp://{}", host(&server))]
    {
        assert_eq!(get(&bench, &url).await.error_kind(), Some("forbidden"), "{url}");
    }
    assert_eq!((requests(&unlisted).await.len(), requests(&server).await.len()), (0, 1));
}

#[tokio::test]
async fn a_key_stays_with_its_host_across_redirects() {
    let other = serve([answer(200, json!("there"))]).await;
    let server = serve([redirect(301, "/next"), redirect(307, &other.uri())]).await;
    let bench = bench(json!([{ "host": host(&server), "key_env": KEY_ENV }, host(&other)]));
    let result =
        bench.call("http.get", Value::Null, json!({ "url": server.uri(), "headers": { "cookie": "c" } })).await;
    assert_eq!(output(&result), "there");
    assert_eq!(requests(&server).await[1].headers["authorization"], format!("Bearer {KEY}"));
    let headers = &requests(&other).await[0].headers;
    assert!(!headers.contains_key("authorization") && !headers.contains_key("cookie"));
    assert_eq!(bench.offer("http.get").0.secrets(), [KEY_ENV]);
}

#[tokio::test]
async fn a_loop_of_redirects_ends() {
    let server = serve((0..9).map(|_| redirect(302, "/"))).await;
    fails(&get(&bench(json!([host(&server)])), &server.uri()).await, "more than 5 times");
}

#[tokio::test]
async fn a_public_name_may_not_lead_to_a_private_address() {
    let server = serve([]).await;
    let url = format!("http://localhost:{}", server.address().port());
    fails(&get(&bench(json!([{ "host": "localhost", "private": false }])), &url).await, "leads to a private address");
    fails(
        &get(&bench(json!([{ "host": "localhost", "private": false, "key_env": KEY_ENV }])), &url).await,
        "only sent over https",
    );
    assert!(requests(&server).await.is_empty());
}

/// A test cannot set its own environment, so this one starts itself again to be the client.
#[tokio::test]
async fn a_host_in_no_proxy_is_reached_directly() {
    if let Ok(address) = std::env::var("MOCK_ADDRESS") {
        let address: std::net::SocketAddr = address.parse().unwrap();
        for name in ["inside.test", "outside.test"] {
            let url = format!("http://{name}:{}/{name}", address.port()).parse().unwrap();
            let client = promptscript_net::client(&url).resolve(name, address).build().unwrap();
            client.get(url).send().await.unwrap();
        }
        return;
    }
    let (server, proxy) = (serve([]).await, serve([]).await);
    let mut client = std::process::Command::new(std::env::current_exe().unwrap());
    client.arg("a_host_in_no_proxy").env("MOCK_ADDRESS", host(&server));
    let ran = client.env("HTTP_PROXY", proxy.uri()).env("NO_PROXY", "inside.test").output().unwrap();
    assert!(ran.status.success(), "{ran:?}");
    for (mock, path) in [(server, "/inside.test"), (proxy, "/outside.test")] {
        assert_eq!(requests(&mock).await.iter().map(|request| request.url.path()).collect::<Vec<_>>(), [path]);
    }
}

#[tokio::test]
async fn a_post_is_retryable_only_if_it_surely_did_nothing() {
    let cases = [
        (201, None, false),
        (303, None, false),
        (422, Some("http"), false),
        (429, Some("http"), true),
        (504, Some("unknown"), false),
    ];
    let server = serve(cases.map(|(status, ..)| answer(status, json!({ "message": "said" })))).await;
    let bench = bench(json!([host(&server)]));
    for (status, kind, retryable) in cases {
        let result = bench.call("http.post", json!({ "n": 1 }), json!({ "url": server.uri() })).await;
        assert_eq!(
            (metadata(&result, "status"), result.error_kind(), result.retryable()),
            (json!(status), kind, retryable)
        );
    }
    let request = &requests(&server).await[0];
    assert_eq!(request.body, br#"{"n":1}"#);
    assert!(request.headers["content-type"] == "application/json" && request.headers["idempotency-key"] == "key-1");
}
