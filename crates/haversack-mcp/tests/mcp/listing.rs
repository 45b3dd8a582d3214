//! The lists that other people's servers give.

use std::time::Duration;

use haversack::ErrorKind;
use haversack_mcp::{Client, RemoteTool};
use serde_json::{Value, json};

use crate::foreign::{connect, mirror, result, serve, tool};
use crate::{run, soon, text, toolkit};

fn names(tools: &[RemoteTool]) -> Vec<&str> {
    tools.iter().map(RemoteTool::name).collect()
}

#[tokio::test]
async fn every_page_is_read() {
    let server = serve(|request| {
        let page = match request["params"]["cursor"].as_str() {
            None => json!({"tools": [tool("a"), tool("b")], "nextCursor": ""}),
            Some("") => json!({"tools": [], "nextCursor": "last"}),
            Some(_) => json!({"tools": [tool("c")]}),
        };
        result(request, page)
    });
    let client = Client::http(server.url()).await.unwrap();
    assert_eq!(names(&client.tools().await.unwrap()), ["a", "b", "c"]);

    let chosen = client.tools().prefix("x_").filter(|name| name != "a").filter(|name| name != "b");
    assert_eq!(names(&chosen.await.unwrap()), ["x_c"]);
}

#[tokio::test]
async fn a_list_without_end_is_an_error() {
    let server = serve(|request| result(request, json!({"tools": [], "nextCursor": "again"})));
    let client = Client::http(server.url()).startup_timeout(Duration::MAX).await.unwrap();
    let error = client.tools().await.unwrap_err();
    assert!(error.message().ends_with("within 1000 pages"), "{error}");
}

#[tokio::test]
async fn names_that_providers_refuse_are_changed_for_the_model_alone() {
    let long_a = "x".repeat(127) + "a";
    let long_b = "x".repeat(127) + "b";
    let remote = ["admin/list", "3d", "a.b", "a_b", "a b", "天気", "時間", "", &long_a, &long_b];
    let (_server, client) = connect(remote.map(tool).into(), mirror).await;

    let listed = client.tools().await.unwrap();
    assert_eq!(names(&listed)[..4], ["admin_list", "_3d", "a_b_108bf50c", "a_b"]);
    let tools = toolkit(&client).await;
    tools.validate().unwrap();
    for (tool, remote) in listed.iter().zip(remote) {
        assert_eq!(tool.remote_name(), remote);
        assert_eq!(text(&tools, tool.name(), json!({})).await, format!("{remote} {{}}"));
    }

    let (_server, reversed) = connect(remote.into_iter().rev().map(tool).collect(), mirror).await;
    let alone = reversed.tools().filter(|name| name == "a.b").await.unwrap();
    assert_eq!(names(&alone), [listed[2].name()]);

    let prefixed = client.tools().prefix("my server.").await.unwrap();
    assert_eq!(prefixed[1].name(), "my_server_3d");
    haversack::Toolkit::<()>::new().with_all(prefixed).validate().unwrap();
}

#[tokio::test]
async fn the_server_gets_its_arguments_in_its_own_shape() {
    let union = json!({"type": "object", "oneOf": [
        {"properties": {"id": {"type": "integer"}}, "required": ["id"]},
        {"properties": {"mail": {"type": "string"}}, "required": ["mail"]},
    ]});
    let untyped = json!({"properties": {"limit": {"type": "integer"}}});
    let listed = [("union", union), ("untyped", untyped), ("blank", json!({}))]
        .map(|(name, schema)| json!({"name": name, "inputSchema": schema}));
    let (server, client) = connect(listed.into(), mirror).await;
    let tools = toolkit(&client).await;

    assert_eq!(text(&tools, "union", json!({"value": {"id": 7}})).await, r#"union {"id":7}"#);
    assert_eq!(text(&tools, "untyped", json!({"limit": null})).await, "untyped {}");
    assert_eq!(text(&tools, "blank", json!({"any": 1})).await, r#"blank {"any":1}"#);

    let invalid = run(&tools, "untyped", json!({"limit": "many"})).await;
    assert!(invalid.text().as_str().starts_with("Invalid arguments: `limit`"), "{invalid:?}");
    assert!(!server.requests().iter().any(|request| request.body.contains("many")));
}

#[tokio::test]
async fn a_tool_whose_schema_cannot_be_enforced_is_left_out() {
    let schema = json!({"type": "object", "properties": {"a": {"$ref": "other.json"}}});
    let listed = json!([{"name": "odd", "inputSchema": schema}, tool("fine")]);
    let (_server, client) = connect(listed, mirror).await;
    assert_eq!(names(&client.tools().await.unwrap()), ["fine"]);
    let error = soon(client.tools().filter(|name| name == "odd")).await.unwrap_err();
    assert!(error.message().contains("`odd`"), "{error}");
}

#[tokio::test]
async fn two_tools_of_one_name_are_named_and_can_be_left_out() {
    let (_server, client) = connect(json!([tool("odd"), tool("fine"), tool("odd")]), mirror).await;
    let error = soon(client.tools()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Protocol);
    assert!(error.message().contains("`odd`"), "{error}");
    assert_eq!(names(&client.tools().filter(|name| name != "odd").await.unwrap()), ["fine"]);
}

#[tokio::test]
async fn a_servers_hints_are_reported_and_not_acted_on() {
    let mut hinted: Value = tool("hinted");
    hinted["annotations"] = json!({"readOnlyHint": true, "idempotentHint": true});
    let (_server, client) = connect(json!([hinted, tool("plain")]), mirror).await;
    let listed = client.tools().await.unwrap();
    assert_eq!(listed.iter().map(RemoteTool::is_read_only).collect::<Vec<_>>(), [true, false]);
    assert!(!toolkit(&client).await.definitions().any(|tool| tool.is_idempotent()));
}
