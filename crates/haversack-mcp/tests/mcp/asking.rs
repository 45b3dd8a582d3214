//! Questions of the tools that we serve.

use std::time::Duration;

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Question, Schema, Sessions, ToolError, tool, tools};
use haversack_mcp::{Client, Elicitation, Server};
use http_body_util::BodyExt;
use serde_json::{Value, json};

use crate::questions::result_given_to;
use crate::stdio::child;
use crate::{run, shop, soon, toolkit};

#[derive(schemars::JsonSchema)]
#[allow(dead_code)]
enum Seat {
    /// By the fire.
    Inside,
    Outside,
}

#[derive(schemars::JsonSchema)]
#[allow(dead_code)]
struct Wishes {
    seat: Option<Seat>,
    note: Option<String>,
}

/// Book a table.
#[tool]
pub(crate) fn book(ctx: Context, day: &str) -> Result<Value, ToolError> {
    let Some(answer) = ctx.answer() else {
        let schema = if day == "nested" { Schema::of::<Vec<Wishes>>() } else { Schema::of::<u8>() };
        let question = Question::new("guests", json!({"message": "How many?"}), schema);
        let question = if day == "past" { question.within(Duration::ZERO) } else { question };
        return Err(question.ask());
    };
    let value = answer.value().ok_or("No table, then.")?;
    if answer.state().is_null() {
        let question = Question::new("wishes", json!("Any wishes?"), Schema::of::<Wishes>());
        return Err(question.with_state(json!([value, ctx.call_id()])).ask());
    }
    assert_eq!(answer.state()[1], json!(ctx.call_id()));
    Ok(json!([day, answer.state()[0], value]))
}

#[tokio::test]
async fn a_served_tool_asks_over_both_transports() {
    let url = shop::listen(shop::server(tools![book])).await;
    let http = Client::http(url).header("x-account", "a1").elicitation().await.unwrap();
    for client in [http, child().elicitation().await.unwrap()] {
        let agent = Agent::new("host").tools(toolkit(&client).await);
        let call =
            |model: ScriptedModel| model.call("book", json!({"day": "Monday"})).text("Done.");
        let model = call(call(ScriptedModel::new()));
        let ctx = Context::new(()).with_model(&model);

        let first = soon(agent.run(&ctx, "Book.")).await.unwrap();
        let guests = Elicitation::of(&first.pending_results()[0]).unwrap();
        assert_eq!(guests.message(), "How many?");
        let second = soon(first.resume(&ctx, guests.accept(json!({"value": 4})))).await.unwrap();
        let wishes = Elicitation::of(&second.pending_results()[0]).unwrap();
        let seats = &wishes.schema().unwrap()["properties"]["seat"]["enum"];
        assert_eq!(seats.as_array().map(Vec::len), Some(2), "{wishes:?}");
        soon(second.resume(&ctx, wishes.accept(json!({"seat": "Inside"})))).await.unwrap();
        assert_eq!(result_given_to(&model), r#"["Monday",4,{"seat":"Inside"}]"#);

        let again = soon(agent.run(&ctx, "Book.")).await.unwrap();
        let declined = Elicitation::of(&again.pending_results()[0]).unwrap().decline();
        soon(again.resume(&ctx, declined)).await.unwrap();
        assert_eq!(result_given_to(&model), "No table, then.");
    }
}

#[tokio::test]
async fn a_client_that_takes_no_questions_is_told_so() {
    let tools = toolkit(&child().await.unwrap()).await;
    let output = run(&tools, "book", json!({"day": "Monday"})).await;
    assert!(output.text().as_str().ends_with("this client cannot be asked."), "{output:?}");
}

/// One request for `book`, which goes on from `earlier` with a number of guests.
async fn post(server: &Server, user: &str, day: &str, earlier: Option<(&Value, Value)>) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let mut params = json!({"name": "book", "arguments": {"day": day}, "_meta": meta});
    if let Some((asked, guests)) = earlier {
        params["requestState"] = asked["result"]["requestState"].clone();
        params["inputResponses"] =
            json!({"guests": {"action": "accept", "content": {"value": guests}}});
    }
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let request = axum::http::Request::post("/mcp")
        .header("host", "localhost")
        .header("accept", "application/json, text/event-stream")
        .header("content-type", "application/json")
        .header("mcp-protocol-version", "2026-07-28")
        .header("mcp-method", "tools/call")
        .header("mcp-name", "book");
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "shop", user, "s1");
    let response = server.respond(&ctx, request.body(body.to_string()).unwrap()).await;
    serde_json::from_slice(&response.into_body().collect().await.unwrap().to_bytes()).unwrap()
}

#[tokio::test]
async fn an_answer_counts_only_if_it_fits_its_own_call_in_time() {
    let instance = || Server::<()>::new("tables", "1.0.0", tools![book]).unwrap();
    let server = instance().secret([7; 32]).unwrap();
    let asked = post(&server, "ann", "Monday", None).await;
    let answer = || Some((&asked, json!(4)));
    let twin = instance().secret([7; 32]).unwrap();
    let taken = post(&twin, "ann", "Monday", answer()).await;
    assert_eq!(taken["result"]["inputRequests"]["wishes"]["params"]["message"], "Any wishes?");

    let overdue = post(&server, "ann", "past", None).await;
    let made_up = json!({"result": {"requestState": "AAAA"}});
    for refused in [
        post(&instance(), "ann", "Monday", answer()).await,
        post(&server, "bob", "Monday", answer()).await,
        post(&server, "ann", "Friday", answer()).await,
        post(&server, "ann", "Monday", Some((&asked, json!(300)))).await,
        post(&server, "ann", "Monday", Some((&made_up, json!(4)))).await,
        post(&server, "ann", "past", Some((&overdue, json!(4)))).await,
    ] {
        assert_eq!(refused["error"]["code"], -32602, "{refused}");
    }
    assert_eq!(post(&server, "ann", "nested", None).await["result"]["isError"], true);
    assert!(instance().secret("hunter2").is_err());
}
