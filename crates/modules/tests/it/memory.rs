use super::*;

#[tokio::test]
async fn an_unset_key_says_so() {
    let bench = Bench::plain();
    let get = async || bench.call("memory.get", Value::Null, json!({ "key": "n", "default": 0 })).await;
    assert_eq!((output(&get().await), metadata(&get().await, "found")), (json!(0), json!(false)));
    bench.call("memory.set", false, json!({ "key": "n" })).await;
    assert_eq!((output(&get().await), metadata(&get().await, "found")), (json!(false), json!(true)));
}

#[tokio::test]
async fn a_list_is_appended_as_one_entry() {
    let bench = Bench::plain();
    for entry in [json!([1, 2]), json!("x")] {
        bench.call("memory.append", entry, json!({ "key": "log" })).await;
    }
    assert_eq!(output(&bench.call("memory.get", Value::Null, json!({ "key": "log" })).await), json!([[1, 2], "x"]));
}

#[tokio::test]
async fn search_puts_rare_words_first() {
    let bench = Bench::plain();
    for note in ["The boilers need a service", "Feed the cat", "Water the plants", "去東京旅行"] {
        bench.call("memory.append", note, json!({ "key": "notes" })).await;
    }
    bench.call("memory.set", "4 May", json!({ "key": "my_birthday" })).await;
    let best = async |query: &str| output(&bench.call("memory.search", query, json!({ "limit": 1 })).await);
    assert_eq!(
        best("what about the Boiler?").await,
        json!([{ "key": "notes", "value": "The boilers need a service" }])
    );
    assert_eq!(best("birthday").await[0]["value"], "4 May");
    assert_eq!(best("東京").await[0]["value"], "去東京旅行");
    assert_eq!(best("submarine").await, json!([]));
}
