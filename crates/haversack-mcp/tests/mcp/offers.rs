//! Progress, resources, prompts and output schemas, from our server to our client.

use futures_util::StreamExt;
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, ErrorKind, Event, Media, Role, ToolError, tool, tools};
use haversack_mcp::{Client, PROGRESS, Server};
use serde_json::{Value, json};

use crate::foreign::{connect, result};
use crate::recovery::cause;
use crate::shop::{self, Customer, PNG, listen};
use crate::{run, soon, text, toolkit};

/// Take stock.
#[tool]
pub(crate) async fn take_stock(ctx: Context, shelf: &str) -> &'static str {
    for done in 1..=3 {
        ctx.run().emit(PROGRESS, json!({"progress": done, "total": 3, "message": shelf}));
        ctx.run().emit("private", "hunter2");
        tokio::task::yield_now().await;
    }
    "Counted."
}

/// An order.
#[tool]
fn order(ctx: Context<Customer>, id: &str) -> Result<String, ToolError> {
    match id {
        "lost" => Err(std::io::Error::other("hunter2").into()),
        _ => Ok(format!("order {id} of {}", ctx.deps.account)),
    }
}

/// The logo.
#[tool]
fn logo() -> Media {
    Media::new("image/png", PNG)
}

/// Complain.
#[tool]
fn complain(about: &str, tone: Option<String>) -> String {
    format!("Complain about {about}, {}.", tone.as_deref().unwrap_or("politely"))
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Price {
    cents: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

/// The prices.
#[tool]
fn prices() -> Vec<Price> {
    vec![Price { cents: 5, notes: Vec::new() }]
}

async fn client_of(server: haversack::Result<Server<Customer>>) -> Client {
    Client::http(listen(server.unwrap()).await).header("x-account", "a1").await.unwrap()
}

#[tokio::test]
async fn progress_reaches_the_stream_in_order_and_under_its_own_call() {
    let http = client_of(Ok(shop::server(tools![take_stock]))).await;
    for client in [http, crate::stdio::child().await.unwrap()] {
        let tools = toolkit(&client).await;
        let count = async |shelf: &str| {
            let model =
                ScriptedModel::new().call("take_stock", json!({"shelf": shelf})).text("Done.");
            let ctx = Context::new(()).with_model(model);
            let agent = Agent::new("clerk").tools(tools.clone());
            let mut stream = agent.run(&ctx, "Count.").stream().await.unwrap();
            let mut seen = Vec::new();
            while let Some(event) = stream.next().await {
                match event.unwrap() {
                    Event::Custom { name, data, call_id: Some(_), .. } => {
                        seen.push(json!([name, data]))
                    }
                    Event::ToolEnd { text, .. } => seen.push(text.into()),
                    _ => {}
                }
            }
            let step = |done| json!([PROGRESS, {"progress": done, "total": 3.0, "message": shelf}]);
            assert_eq!(seen, [step(1.0), step(2.0), step(3.0), json!("Counted.")]);
        };
        soon(async { tokio::join!(count("top"), count("bottom")) }).await;
    }
}

#[tokio::test]
async fn resources_are_listed_and_read_with_the_callers_context() {
    let server = shop::server(tools![]).resource("shop://orders/{id}/text", tools![order]);
    let client =
        client_of(server.and_then(|server| server.resource("shop://logo", tools![logo]))).await;

    let listed = client.resources().await.unwrap();
    assert_eq!((listed.len(), &*listed[0].uri, &*listed[0].name), (1, "shop://logo", "logo"));
    assert_eq!(client.resource_templates().await.unwrap()[0].uri, "shop://orders/{id}/text");
    assert_eq!(
        client.read("shop://logo").await.unwrap()[..],
        [Media::new("image/png", PNG).into()]
    );
    assert_eq!(client.read("shop://orders/7%20b/text").await.unwrap().text(), "order 7 b of a1");
    for absent in ["shop://x", "shop://orders/a/b/text", "shop://orders/..%2Fb/text"] {
        assert_eq!(client.read(absent).await.unwrap_err().kind(), ErrorKind::NotFound, "{absent}");
    }
    let hidden = client.read("shop://orders/lost/text").await.unwrap_err();
    assert!(
        hidden.kind() == ErrorKind::Server && !hidden.message().contains("hunter2"),
        "{hidden}"
    );

    let readers = client.tools().with_resources().await.unwrap();
    let tools = tools![..readers];
    assert!(text(&tools, "list_resources", json!({})).await.contains("shop://orders/{id}/text"));
    let uri = json!({"uri": "shop://orders/7/text"});
    assert_eq!(text(&tools, "read_resource", uri).await, "order 7 of a1");

    let misfit = shop::server(tools![]).resource("shop://orders/{number}", tools![order]);
    assert_eq!(misfit.unwrap_err().kind(), ErrorKind::Config);
}

#[tokio::test]
async fn a_prompt_becomes_messages() {
    let client = client_of(shop::server(tools![]).prompts(tools![complain])).await;
    let listed = client.prompts().await.unwrap();
    let arguments: Vec<_> =
        listed[0].arguments.iter().map(|it| (&*it.name, it.is_required)).collect();
    assert_eq!(arguments, [("about", true), ("tone", false)]);

    let messages = client.prompt("complain", &[("about", "the rain")]).await.unwrap();
    assert_eq!((messages.len(), messages[0].role()), (1, Role::User));
    assert_eq!(messages[0].text(), "Complain about the rain, politely.");
    for name in ["complain", "absent"] {
        assert_eq!(client.prompt(name, &[]).await.unwrap_err().kind(), ErrorKind::BadRequest);
    }
}

#[tokio::test]
async fn a_server_keeps_to_the_output_schemas_that_it_promises() {
    let server = shop::server(tools![prices, ..shop::tools()]).output::<Vec<Price>>("prices");
    let server = server.and_then(|it| it.output::<String>("echo")?.output::<Price>("who_am_i"));
    let client = client_of(server).await;
    let listed = client.tools().await.unwrap();
    let schema = listed[0].output_schema().unwrap();
    assert!(schema.validate(&json!({"result": [{"cents": "five"}]})).is_err());

    let tools = tools![..listed];
    assert_eq!(text(&tools, "prices", json!({})).await, r#"[{"cents":5}]"#);
    assert_eq!(text(&tools, "echo", json!({"text": "42"})).await, "42");
    let broken = run(&tools, "who_am_i", json!({})).await;
    assert_eq!(broken.text(), "The tool ran, but its result does not fit its schema.");
    assert!(shop::server(tools![]).output::<Price>("absent").is_err());
}

#[tokio::test]
async fn a_client_holds_a_server_to_its_output_schema() {
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}});
    let listed = json!([{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": schema}]);
    let echo = |request: &Value| result(request, request["params"]["arguments"].clone());
    let (_server, client) = connect(listed, echo).await;
    let tools = toolkit(&client).await;
    let giving = |value: Value| json!({"content": [], "structuredContent": value});

    assert_eq!(text(&tools, "t", giving(json!({"n": 1}))).await, r#"{"n":1}"#);
    for answer in [giving(json!({"n": "one"})), json!({"content": []})] {
        let output = run(&tools, "t", answer).await;
        assert!(output.text().as_str().contains("does not fit its schema"), "{output:?}");
        assert_eq!(cause(&output).kind(), ErrorKind::Protocol);
    }
    let lenient = client.tools().await.unwrap().remove(0).without_output_schema();
    assert_eq!(text(&tools![..lenient], "t", giving(json!({"n": "one"}))).await, r#"{"n":"one"}"#);
}
