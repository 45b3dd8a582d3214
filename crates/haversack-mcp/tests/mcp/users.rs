//! A token from the context, and lists that change.

use std::collections::HashSet;
use std::sync::Mutex;

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Deps, ErrorKind, ToolCall, Toolkit, tool, tools};
use haversack_mcp::{Client, List, PerUser};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::foreign::{handshake, info, result, tool};
use crate::recovery::cause;
use crate::soon;

struct User(&'static str);

#[derive(Deps)]
struct App {
    #[provide]
    user: User,
}

/// Its session's id is the token that opened it. `unlock` swaps itself for `secret`, for one user.
fn tracker() -> Server {
    let unlocked = Mutex::new(HashSet::new());
    Server::with(move |received, _| {
        let token = received.header("authorization").unwrap().replace("Bearer ", "");
        if token == "expired-token" {
            return Answer::new(401, "expired-token is no good");
        }
        if received.body.contains(r#""initialize""#) {
            return result(&received.json(), info()).header("mcp-session-id", &token);
        }
        handshake(received, |request| {
            let mut unlocked = unlocked.lock().unwrap();
            let session = received.header("mcp-session-id").unwrap();
            let content =
                json!({"content": [{"type": "text", "text": format!("{token} in {session}")}]});
            match request["params"]["name"].as_str() {
                None => {
                    let other = if unlocked.contains(&token) { "secret" } else { "unlock" };
                    result(request, json!({"tools": [tool("who"), tool(other)]}))
                }
                Some("unlock") => {
                    unlocked.insert(token.clone());
                    Answer::events([
                        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}),
                        json!({"jsonrpc": "2.0", "id": request["id"], "result": content}),
                    ])
                }
                Some(_) => result(request, content),
            }
        })
    })
}

fn per_user(server: &Server) -> PerUser<User> {
    let token = |ctx: Context<User>| async move { Ok(ctx.deps.0.to_owned()) };
    Client::http(server.url()).per_user(token).unwrap()
}

fn count(server: &Server, method: &str) -> usize {
    server.requests().iter().filter(|it| it.body.contains(&format!("\"{method}\""))).count()
}

#[tokio::test]
async fn each_call_has_the_token_and_the_session_of_its_own_context() {
    let server = tracker();
    let listed = per_user(&server).tools().of(&Context::new(User("ann"))).await.unwrap();
    let tools: Toolkit<App> = tools![..listed];
    let call = async |token| {
        let call = ToolCall::new("call_1", "who", "{}");
        soon(tools.execute(&Context::new(App { user: User(token) }), &call)).await
    };
    let tokens = ["ann", "bob", "cy"].repeat(5);
    let outputs = futures_util::future::join_all(tokens.iter().map(|token| call(token))).await;
    for (output, token) in outputs.iter().zip(tokens) {
        assert_eq!(output.text().as_str(), format!("{token} in {token}"));
    }
    assert_eq!(count(&server, "initialize"), 3);

    for token in ["", "expired-token"] {
        let output = call(token).await;
        assert_eq!(cause(&output).kind(), ErrorKind::Auth);
        assert!(!format!("{output:?}").contains("expired-token"), "{output:?}");
    }
    let shared =
        Client::http(server.url()).bearer("all").per_user(|_: Context| async { Ok("".into()) });
    assert_eq!(shared.unwrap_err().kind(), ErrorKind::Config);
}

/// Not the server's.
#[tool]
fn secret() {}

#[tokio::test]
async fn a_run_follows_its_own_users_list() {
    let server = tracker();
    let tracker = per_user(&server);
    let agent =
        Agent::<User>::new("planner").tools(tools![secret]).hook(tracker.tools().live("t_"));
    let offered = async |token, model: ScriptedModel| {
        soon(agent.run(&Context::new(User(token)).with_model(&model), "Go.")).await.unwrap();
        let names = |request: &haversack::Request| {
            let names = request.tools.iter().map(|tool| tool.name());
            names.filter(|name| *name != "read_stored_result").collect::<Vec<_>>().join(" ")
        };
        model.requests().iter().map(names).collect::<Vec<_>>()
    };
    let changes = async |token| {
        tracker.client(&Context::new(User(token))).await.unwrap().changes().await.unwrap()
    };
    let mut anns = changes("ann").await;
    let mut bobs = changes("bob").await;
    let locked = "secret t_who t_unlock";
    let unlocked = "secret t_who t_secret";

    assert_eq!(offered("bob", ScriptedModel::new().text("Hi.")).await, [locked]);
    let unlocking = ScriptedModel::new().call("t_unlock", json!({})).call("t_secret", json!({}));
    assert_eq!(offered("ann", unlocking.text("Done.")).await, [locked, unlocked, unlocked]);
    assert_eq!(offered("bob", ScriptedModel::new().text("Hi.")).await, [locked]);
    assert_eq!(count(&server, "tools/list"), 3);

    assert_eq!(soon(anns.next()).await.unwrap(), List::Tools);
    assert!(futures_util::FutureExt::now_or_never(bobs.next()).is_none());
}
