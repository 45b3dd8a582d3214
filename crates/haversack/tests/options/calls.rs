//! Options of `#[call]` and `#[prompt]` that wait or fail.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Context, Error, ErrorKind, Format, Model, Outcome, Params, Result, Sessions, call, prompt,
    tool, tools,
};
use serde_json::json;

use crate::tenant::{Tenant, keyless, offered, ping, saying, tenant};

#[call(ctx.deps.model_for("ask").await?, tools = [..ctx.deps.listing().await?], max_steps = 2, seed = question.len() as _)]
fn ask(ctx: Context<Tenant>, question: String) -> String {
    question
}

#[tokio::test]
async fn they_are_evaluated_once_when_the_call_is_sent() -> Result<()> {
    let script = ScriptedModel::new().call("remote", json!({})).text("Nine.");
    let ctx = tenant(&script);
    let call = ask(&ctx, "How many?".into());
    assert!(ctx.deps.lookups.get().is_empty());

    let response = tokio::spawn(call.into_future()).await.unwrap()?;
    let outputs = response.execute_tools(&ctx).await;
    assert_eq!(outputs[0].text(), "9");
    assert_eq!(response.resume(&ctx, outputs).await?.text(), "Nine.");
    assert_eq!(ctx.deps.lookups.get(), ["ask"]);
    assert_eq!(script.requests()[0].history.last().unwrap().text(), "How many?");
    assert_eq!(script.requests()[1].params, Params::new().seed(9));
    Ok(())
}

#[tokio::test]
async fn what_the_caller_sets_comes_before_them_as_with_any_attribute() -> Result<()> {
    let endless = ScriptedModel::from_fn(|_| ScriptedReply::new().call("ping", json!({})));
    let ctx = tenant(saying("Unused."));
    let call = || ask(&ctx, "Go".into()).model(&endless).tools(tools![ping]).run_tools();
    let run = call().await?;
    assert_eq!((run.outcome(), run.steps()), (Some(&Outcome::StepLimit), 2));
    assert_eq!(call().max_steps(4).await?.steps(), 4);
    assert_eq!(offered(&endless.requests()[0]), ["remote", "ping"]);
    Ok(())
}

#[tokio::test]
async fn a_failure_or_a_panic_fails_the_call() {
    #[call(found?)]
    fn relay(found: Result<Model>) -> &'static str {
        "Hi"
    }
    #[call(async { found.expect("a model") }.await)]
    fn insist(found: Option<Model>) -> &'static str {
        "Hi"
    }
    let error = ask(&keyless(), "Go".into()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Prompt);
    assert_eq!(error.message(), "an option failed: no key on file");
    let ours = relay(Err(Error::new(ErrorKind::Auth, "expired"))).stream().await;
    assert_eq!(ours.unwrap_err().kind(), ErrorKind::Auth);
    assert_eq!(insist(None).await.unwrap_err().message(), "an option panicked: a model");
}

impl Tenant {
    #[call(self.model_for("own").await?, format = u8, format_with = Format::parser("Digits.", str::parse))]
    fn own(&self) -> String {
        format!("Halve {}.", self.steps)
    }
}

#[tokio::test]
async fn a_prompt_and_a_method_keep_their_formats_and_borrow_their_arguments() -> Result<()> {
    type Ctx = Context<Tenant>;
    #[prompt(format = u8, tools = [..ctx.deps.listing().await?])]
    fn count(ctx: &Ctx, what: &str) -> String {
        format!("Count {what}.")
    }
    let script = ScriptedModel::new().text(r#"{"value": 3}"#).text("4");
    let ctx = tenant(&script);
    let what = String::from("sheep");
    assert_eq!(count(&ctx, &what).messages().await?.last().unwrap().text(), "Count sheep.");
    assert_eq!(count(&ctx, &what).call(&script).await?.parse()?, 3);
    assert_eq!(offered(&script.requests()[0]), ["remote"]);
    assert_eq!(ctx.deps.own().await?.parse()?, 4);
    Ok(())
}

#[tokio::test]
async fn a_stored_session_finds_a_spare_tool_among_them() -> Result<()> {
    #[tool]
    async fn unlock(ctx: Context<Tenant>) {
        ctx.run().add_tool(ping {});
    }
    #[call(ctx.deps.model_for("chat").await?, tools = [unlock], spare_tools = [ping])]
    fn chat(ctx: Context<Tenant>) -> &'static str {
        "Go"
    }
    let script = ScriptedModel::new().call("unlock", json!({})).text("Done.").text("Again.");
    let ctx = tenant(&script).with_session(Sessions::in_memory(), "app", "ann", "s");
    for answer in ["Done.", "Again."] {
        assert_eq!(chat(&ctx).run_tools().await?.text(), answer);
    }
    assert_eq!(offered(&script.requests()[2]), ["unlock", "ping"]);
    Ok(())
}
