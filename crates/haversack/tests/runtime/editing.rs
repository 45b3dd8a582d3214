//! A request that `before_model` hooks both edit and steer.

use haversack::hook::{self, BeforeModel};
use haversack::{Agent, Context, ErrorKind, Hook, Message, Params, Request, Result, Run};
use haversack::{Trim, tools};

use crate::fixtures::{Probe, echo, gated, offered, probe, quick, script, texts};

type Edit = fn(&mut Request);
type Steer = fn(Run<'_, Probe>);

fn editing(edit: Edit) -> impl Hook<Probe> {
    hook::on(move |_: &Context<Probe>, before: &mut BeforeModel| {
        edit(&mut before.request);
        Ok(())
    })
}

fn steering(steer: Steer) -> impl Hook<Probe> {
    hook::on(move |ctx: &Context<Probe>, _: &mut BeforeModel| {
        steer(ctx.run());
        Ok(())
    })
}

async fn sent(first: impl Hook<Probe>, second: impl Hook<Probe>) -> Result<Request> {
    let model = script(&[]);
    let agent = Agent::new("worker").instructions("Work.").tools(tools![quick, echo]);
    let input = [Message::user("Old"), Message::assistant("Yes"), Message::user("Pin 1234")];
    let run = agent.hook(first).hook(second).run(&probe(&model), input).await;
    assert_eq!(model.requests().len(), usize::from(run.is_ok()));
    run.map(|_| model.requests().remove(0))
}

fn redact(request: &mut Request) {
    let redacted = |message: &Message| message.with_text(message.text().replace("1234", "####"));
    request.history = request.history.iter().map(redacted).collect();
}

fn withhold_quick(request: &mut Request) {
    request.tools = request.tools.iter().filter(|spec| spec.name() != "quick").cloned().collect();
}

#[tokio::test]
async fn a_trim_shortens_the_redacted_history() -> Result<()> {
    let trim = steering(|run| run.trim_messages(Trim::Messages(1)));
    assert_eq!(texts(&sent(editing(redact), trim).await?.history), ["Pin ####"]);
    Ok(())
}

#[tokio::test]
async fn a_withheld_tool_stays_out_when_the_tools_are_steered() -> Result<()> {
    let cases: [(Steer, &[&str]); 4] = [
        (|run| run.add_tool(gated {}), &["echo", "gated"]),
        (|run| run.add_tool(quick {}), &["echo"]),
        (|run| run.remove_tool("echo"), &[]),
        (|run| run.set_tools(tools![quick, gated]), &["gated"]),
    ];
    for (steer, left) in cases {
        assert_eq!(offered(&sent(editing(withhold_quick), steering(steer)).await?), left);
    }
    Ok(())
}

#[tokio::test]
async fn an_edit_and_an_action_each_keep_their_parameter() -> Result<()> {
    let cap = editing(|request| request.params.max_tokens = Some(5));
    let cool = steering(|run| run.set_params(Params::new().temperature(0.25)));
    assert_eq!(sent(cap, cool).await?.params, Params::new().max_tokens(5).temperature(0.25));
    Ok(())
}

#[tokio::test]
async fn an_action_that_would_undo_an_edit_fails_the_run_unless_it_comes_first() -> Result<()> {
    let cases: [(Edit, Steer, &str); 4] = [
        (redact, |run| run.set_messages(vec![Message::user("Pin 1234")]).unwrap(), "history"),
        (
            |request| request.instructions = Some("Rest.".into()),
            |run| run.set_instructions("tone", "Be kind."),
            "instructions",
        ),
        (
            |request| request.params.max_tokens = Some(5),
            |run| run.set_params(Params::new().max_tokens(9)),
            "parameter `max_tokens`",
        ),
        (
            |request| request.connection = request.connection.clone().api_key("the tenant's"),
            |run| run.set_model(run.model().unwrap().max_tokens(9)),
            "model or connection",
        ),
    ];
    for (edit, steer, what) in cases {
        let error = sent(editing(edit), steering(steer)).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Hook && error.message().contains(what), "{error}");
        sent(steering(steer), editing(edit)).await?;
    }
    Ok(())
}
