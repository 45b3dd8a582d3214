//! Elicitation.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, ErrorKind, SessionStatus, Sessions, Toolkit};
use haversack_mcp::{Client, Elicitation};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::foreign::newest_only;
use crate::recovery::cause;
use crate::stdio::{ROLE, child};
use crate::{run, soon, toolkit};

fn form(message: &str) -> Value {
    let fields =
        json!({"guests": {"type": "integer"}, "seat": {"type": "string", "default": "in"}});
    let schema = json!({"type": "object", "properties": fields, "required": ["guests", "seat"]});
    json!({"method": "elicitation/create", "params": {"message": message, "requestedSchema": schema}})
}

/// Asks twice, and gives the second answer with the state in which the first is.
fn asking_twice() -> Server {
    Server::with(|received, _| {
        let request = received.json();
        let params = &request["params"];
        let answers = &params["inputResponses"];
        let needs = |message, state: String| json!({"resultType": "input_required", "inputRequests": {"q": form(message)}, "requestState": state});
        let result = match (request["method"].as_str(), params["requestState"].as_str()) {
            (Some("tools/call"), None) => needs("Lunch?", "first".into()),
            (Some("tools/call"), Some("first")) => needs("Dinner?", answers["q"].to_string()),
            (Some("tools/call"), Some(state)) => {
                let text = format!("[{state},{}]", answers["q"]);
                json!({"resultType": "complete", "content": [{"type": "text", "text": text}]})
            }
            _ => return Answer::json(newest_only(&request)),
        };
        Answer::json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    })
}

/// A server of 2025 on stdio, which asks while the call is open, and gives the answer as its result.
pub(crate) fn play_asker() {
    for line in std::io::stdin().lines() {
        let message: Value = line.unwrap().parse().unwrap();
        let answer = |id: &Value, result| json!({"jsonrpc": "2.0", "id": id, "result": result});
        let said = |text: String| json!({"content": [{"type": "text", "text": text}]});
        let id = &message["id"];
        let reply = match message["method"].as_str() {
            Some("initialize") => answer(id, crate::foreign::info()),
            Some("tools/list") => answer(id, json!({"tools": [crate::foreign::tool("modern")]})),
            Some("tools/call") => {
                let mut question = form(message["params"]["arguments"]["for"].as_str().unwrap());
                question["jsonrpc"] = "2.0".into();
                question["id"] = id.clone();
                question
            }
            Some(_) => continue,
            None => answer(id, said(message["result"].to_string())),
        };
        println!("{reply}");
    }
}

fn host(tools: Toolkit) -> Agent {
    Agent::new("host").tools(tools)
}

pub(crate) fn result_given_to(model: &ScriptedModel) -> String {
    let requests = model.requests();
    let last = requests.last().unwrap().history.last().unwrap().clone();
    last.results().next().unwrap().text().to_string()
}

#[tokio::test]
async fn each_question_is_answered_once_in_any_process() {
    let server = asking_twice();
    let sessions = Sessions::in_memory();
    let model = ScriptedModel::new().call("modern", json!({})).text("Booked.");
    let ctx = || Context::new(()).with_model(&model).with_session(&sessions, "app", "u1", "s1");
    let anew =
        async || host(toolkit(&Client::http(server.url()).elicitation().await.unwrap()).await);

    let waiting = anew().await.run(&ctx(), "Book.").await.unwrap();
    let lunch = Elicitation::of(&waiting.pending_results()[0]).unwrap();
    assert_eq!(
        (lunch.message(), lunch.tool(), lunch.server()),
        ("Lunch?", "modern", &*server.url())
    );
    let unfit = anew().await.run(&ctx(), lunch.accept(json!({"guests": "many"}))).await;
    assert_eq!(unfit.unwrap_err().kind(), ErrorKind::InvalidInput);

    let answer = lunch.accept(json!({"guests": 2}));
    anew().await.run(&ctx(), answer.clone()).await.unwrap();
    let again = anew().await.run(&ctx(), answer).await;
    assert_eq!(again.unwrap_err().kind(), ErrorKind::NotFound);

    let status = sessions.status(ctx().session()).await.unwrap();
    let SessionStatus::Waiting { results, .. } = status else { panic!("{status:?}") };
    let dinner = Elicitation::of(&results[0]).unwrap();
    assert_eq!(dinner.message(), "Dinner?");
    assert_eq!(anew().await.run(&ctx(), dinner.decline()).await.unwrap().text(), "Booked.");

    let accepted = json!({"action": "accept", "content": {"guests": 2, "seat": "in"}});
    let told: Value = result_given_to(&model).parse().unwrap();
    assert_eq!(told, json!([accepted, {"action": "decline"}]));
    assert_eq!(server.requests().iter().filter(|it| it.body.contains("tools/call")).count(), 3);
}

#[tokio::test]
async fn a_server_may_not_ask_unless_that_is_allowed() {
    let server = asking_twice();
    let output =
        run(&toolkit(&Client::http(server.url()).await.unwrap()).await, "modern", json!({})).await;
    assert!(cause(&output).message().contains("`elicitation`"), "{output:?}");
}

#[tokio::test]
async fn an_older_server_is_answered_over_the_request_that_it_holds_open() {
    let connect = async || toolkit(&child().env(ROLE, "asker").elicitation().await.unwrap()).await;
    let agent = host(connect().await);
    let sessions = Sessions::in_memory();
    let mut asked = Vec::new();
    for user in ["ann", "bob", "cy"] {
        let model = ScriptedModel::new().call("modern", json!({"for": user})).text("Booked.");
        let ctx = Context::new(()).with_model(&model).with_session(&sessions, "app", user, "s1");
        let waiting = soon(agent.run(&ctx, "Book.")).await.unwrap();
        assert!(waiting.deadline().is_some());
        let question = Elicitation::of(&waiting.pending_results()[0]).unwrap();
        assert_eq!(question.message(), user);
        asked.push((model, ctx, question));
    }

    let (model, ctx, question) = asked.pop().unwrap();
    let restarted = host(connect().await);
    soon(restarted.run(&ctx, question.accept(json!({"guests": 1})))).await.unwrap();
    assert!(result_given_to(&model).starts_with("The tool's question is no longer open."));

    for (guests, (model, ctx, question)) in asked.into_iter().enumerate().rev() {
        soon(agent.run(&ctx, question.accept(json!({"guests": guests})))).await.unwrap();
        assert_eq!(result_given_to(&model).parse::<Value>().unwrap()["content"]["guests"], guests);
    }
}

#[tokio::test]
async fn a_question_that_may_be_anothers_is_put_to_nobody() {
    let tools = toolkit(&child().env(ROLE, "asker").elicitation().await.unwrap()).await;
    let ask = async |user: &str| {
        let model = ScriptedModel::new().call("modern", json!({"for": user})).text("Sorry.");
        let ctx = Context::new(()).with_model(model);
        let response = host(tools.clone()).run(&ctx, "Book.").await.unwrap();
        // The server may be quick enough to ask before the other call is sent.
        let asked = response.pending_results().iter().find_map(Elicitation::of);
        assert!(asked.map_or(response.text() == "Sorry.", |asked| asked.message() == user));
    };
    soon(async { tokio::join!(ask("ann"), ask("bob"), ask("cy")) }).await;
}

#[tokio::test]
async fn a_question_reaches_the_outermost_run_and_approval_is_asked_once() {
    let server = asking_twice();
    let client = Client::http(server.url()).elicitation().await.unwrap();
    let guarded = client.tools().await.unwrap().remove(0).with_approval(|_| true);
    let inner = host(Toolkit::new().with(guarded)).description("Books.");
    let model = ScriptedModel::new()
        .call("host", json!({"task": "Book."}))
        .call("modern", json!({}))
        .text("Booked.")
        .text("Done.");
    let ctx = Context::new(()).with_model(model);
    let outer = Agent::new("front").tools(Toolkit::new().with(inner));

    let paused = outer.run(&ctx, "Book.").await.unwrap();
    let approval = haversack::Decision::approve(paused.pending_approvals()[0].id());
    let mut response = paused.resume(&ctx, approval).await.unwrap();
    for message in ["Lunch?", "Dinner?"] {
        let asked = Elicitation::of(&response.pending_results()[0]).unwrap();
        assert_eq!(asked.message(), message);
        response = response.resume(&ctx, asked.decline()).await.unwrap();
    }
    assert_eq!(response.text(), "Done.");
}
