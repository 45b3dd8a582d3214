//! Tools that follow a server's list, in stored sessions.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Decision, Sessions, tools};
use haversack_mcp::{Client, Elicitation};
use serde_json::json;

use crate::asking::book;
use crate::questions::result_given_to;
use crate::{shop, soon};

#[tokio::test]
async fn a_waiting_call_goes_on_in_a_process_that_has_only_the_hook() {
    let url = shop::listen(shop::server(tools![book, ..shop::tools()])).await;
    let anew = || {
        let connector = Client::http(&url).header("x-account", "a1").elicitation();
        let users = connector.per_user(|_: Context| async { Ok("token".to_owned()) }).unwrap();
        let guarded = users.tools().live("shop_").map(|tool| tool.with_approval(|_| true));
        Agent::<()>::new("host").hook(guarded)
    };
    let sessions = Sessions::in_memory();
    let model = ScriptedModel::new().call("shop_book", json!({"day": "Monday"})).text("Done.");
    let ctx = Context::new(()).with_model(&model).with_session(&sessions, "app", "u1", "s1");

    let paused = soon(anew().run(&ctx, "Book.")).await.unwrap();
    let mut decision = Decision::approve(paused.pending_approvals()[0].id());
    for fields in [json!({"value": 2}), json!({})] {
        let asking = soon(anew().run(&ctx, decision)).await.unwrap();
        decision = Elicitation::of(&asking.pending_results()[0]).unwrap().accept(fields);
    }
    assert_eq!(soon(anew().run(&ctx, decision)).await.unwrap().text(), "Done.");
    assert_eq!(result_given_to(&model), r#"["Monday",2,{}]"#);

    let offered = |index: usize| -> Vec<String> {
        model.requests()[index].tools.iter().map(|tool| tool.name().to_owned()).collect()
    };
    assert_eq!(offered(0), offered(1));
}

#[tokio::test]
async fn a_tool_that_was_taken_away_is_not_brought_back_for_its_call() {
    let url = shop::listen(shop::server(shop::tools())).await;
    let client = Client::http(url).header("x-account", "a1").await.unwrap();
    let forbid = haversack::hook::on(|ctx: &Context, _: &mut haversack::hook::BeforeModel| {
        ctx.run().remove_tool("shop_echo");
        Ok(())
    });
    let agent = Agent::<()>::new("host").hook(client.tools().live("shop_")).hook(forbid);
    let model = ScriptedModel::new().call("shop_echo", json!({"text": "Hi"})).text("Done.");
    soon(agent.run(&Context::new(()).with_model(&model), "Echo.")).await.unwrap();
    assert!(result_given_to(&model).starts_with("Unknown tool"));
}
