//! A model with a key of its own lets none that follows it spend the environment's unasked.

use std::sync::{Arc, Mutex};

use haversack::hook::{self, AfterTool, BeforeModel, UserMessage};
use haversack::{Agent, Connection, Context, Model, Result, Retry, Sessions, tool, tools};

use super::{Seen, TENANT, child, run, spent};

fn openai(name: &str) -> Model {
    Model::new(format!("openai/{name}:completions")).retry(Retry::none())
}

fn tenants(name: &str, url: &str) -> Model {
    openai(name).api_key(TENANT).base_url(url).header("openai-project", "theirs")
}

/// A model of another provider at the tenant's address.
fn keyless(name: &str, url: &str) -> Model {
    let model = Model::new(format!("vllm/{name}")).retry(Retry::none());
    model.base_url(url).header("openai-project", "theirs")
}

/// The model that follows the tenant's in each case.
fn follower(case: &str) -> Model {
    match case {
        "same" => openai("next"),
        "same-elsewhere" => openai("next").base_url(std::env::var("OPENAI_BASE_URL").unwrap()),
        "same-allowed" => openai("next").key_from_env(),
        "other" => Model::new("groq/next"),
        "other-allowed" => Model::new("groq/next").key_from_env(),
        "other-keyed" => Model::new("groq/next").api_key("third-key"),
        "keyless" => Model::new("vllm/next"),
        _ => unreachable!(),
    }
}

/// Runs `follow` with each follower, and checks whose key that spent.
fn check(follow: impl AsyncFnOnce(&str, Model) -> Result<String>) {
    let child = child(async |case, url| follow(url, follower(case)).await);
    for (case, at_tenants, at_platforms) in [
        ("same", Some("next tenant-key"), None),
        ("same-elsewhere", None, None),
        ("same-allowed", None, Some("next platform-key")),
        ("other", None, None),
        ("other-allowed", None, Some("next platform-key")),
        ("other-keyed", None, Some("next third-key")),
        ("keyless", None, Some("next none")),
    ] {
        let Seen { said, platform, mut tenant } = run(&child, case);
        assert!(tenant.iter().all(|it| it.header("openai-project") == Some("theirs")), "{case}");
        assert!(platform.iter().all(|it| it.header("openai-project").is_none()), "{case}");
        tenant.retain(|request| request.json()["model"] == "next");
        assert_eq!(spent(&tenant), at_tenants.as_slice(), "{case}: {said}");
        assert_eq!(spent(&platform), at_platforms.as_slice(), "{case}: {said}");
        let is_barred = at_tenants.or(at_platforms).is_none();
        assert_eq!(said.contains("`key_from_env()`"), is_barred, "{case}: {said}");
    }
}

#[test]
fn a_fallback() {
    check(async |url, next| Ok(tenants("down", url).fallback(next).call("Hi").await?.pretty()));
}

#[test]
fn the_fallback_of_a_fallback() {
    check(async |url, next| {
        let first = keyless("down", url);
        Ok(first.fallback(tenants("down", url).fallback(next)).call("Hi").await?.pretty())
    });
}

#[test]
fn a_fallback_after_a_key_that_a_hook_gave() {
    check(async |url, next| {
        let given =
            Connection::new().api_key(TENANT).base_url(url).header("openai-project", "theirs");
        let agent = Agent::new("a").model(openai("down").fallback(next));
        let agent = agent.hook(hook::on(move |_: &Context, event: &mut BeforeModel| {
            event.request.connection = given.clone();
            Ok(())
        }));
        Ok(agent.run(&Context::new(()), "Hi").await?.pretty())
    });
}

fn handing_to(next: Model) -> Agent {
    Agent::new("a").handoff(Agent::new("b").model(next))
}

#[test]
fn a_handoff() {
    check(async |url, next| {
        let agent = handing_to(next).model(tenants("calls-transfer_to_b", url));
        Ok(agent.run(&Context::new(()), "Hi").await?.pretty())
    });
}

#[test]
fn a_handoff_from_a_model_that_the_caller_chose_to_that_of_the_context() {
    check(async |url, next| {
        let ctx = Context::new(()).with_model(next);
        let run = handing_to(openai("unused")).run(&ctx, "Hi");
        Ok(run.model(tenants("calls-transfer_to_b", url)).await?.pretty())
    });
}

#[test]
fn a_stored_session_that_had_been_handed_on_twice() {
    check(async |url, next| {
        let agents = |last: Model| {
            let middle = Agent::new("m").model(tenants("calls-transfer_to_b", url));
            let first = keyless("calls-transfer_to_m", url);
            Agent::new("a").model(first).handoff(middle.handoff(Agent::new("b").model(last)))
        };
        let ctx = Context::new(()).with_session(Sessions::in_memory(), "a", "u", "s");
        agents(tenants("earlier", url)).run(&ctx, "Hi").await?;
        Ok(agents(next).run(&ctx, "Again").await?.pretty())
    });
}

/// Ask another model.
#[tool]
async fn nested(ctx: Context<Model>) -> Result<String> {
    Ok(ctx.deps.context_call(&ctx, "Hi").await?.pretty())
}

/// Ask another model, through a context of its own.
#[tool]
async fn rebound(ctx: Context<Model>) -> Result<String> {
    let ctx = ctx.with_model(&*ctx.deps);
    Ok(haversack::Call::with_context(&ctx, "Hi").await?.pretty())
}

/// Ask another model, in a session of its own.
#[tool]
async fn apart(ctx: Context<Model>) -> Result<String> {
    let ctx = ctx.with_session(Sessions::in_memory(), "a", "u", "notes");
    Ok(ctx.deps.context_call(&ctx, "Hi").await?.pretty())
}

/// Go on with another model.
#[tool]
async fn steer(ctx: Context<Model>) -> String {
    ctx.run().set_model(&*ctx.deps);
    String::new()
}

/// `agent`, noting the errors of its tools in `errors`.
fn noting(agent: Agent<Model>, errors: &Arc<Mutex<String>>) -> Agent<Model> {
    let errors = errors.clone();
    agent.hook(hook::on(move |_: &Context<Model>, event: &mut AfterTool| {
        *errors.lock().unwrap() += &format!("{:?}", event.output().error());
        Ok(())
    }))
}

async fn tool_errors(agent: Agent<Model>, ctx: &Context<Model>) -> Result<String> {
    let errors = Arc::default();
    noting(agent, &errors).run(ctx, "Hi").await?;
    Ok(errors.lock().unwrap().clone())
}

#[test]
fn a_nested_call() {
    check(async |url, next| {
        let agent = Agent::new("a").model(tenants("calls-nested", url)).tools(tools![nested]);
        tool_errors(agent, &Context::new(next)).await
    });
}

#[test]
fn a_nested_call_whose_context_is_given_another_model() {
    check(async |url, next| {
        let ctx = Context::new(next).with_model(tenants("calls-rebound", url));
        tool_errors(Agent::new("a").tools(tools![rebound]), &ctx).await
    });
}

#[test]
fn a_nested_call_in_another_session() {
    check(async |url, next| {
        let agent = Agent::new("a").model(tenants("calls-apart", url)).tools(tools![apart]);
        tool_errors(agent, &Context::new(next)).await
    });
}

#[test]
fn a_stored_session_that_was_steered_to_a_key_and_then_to_another_model() {
    let child = child(async |_, url| {
        let keyed = tenants("keyed", url);
        let agent = Agent::new("a").model(openai("first")).spare_model(&keyed);
        let agent = agent.hook(hook::on(move |ctx: &Context, user: &mut UserMessage| {
            match &*user.message.text() {
                "Mine" => ctx.run().set_model(&keyed),
                "Another" => ctx.run().set_model("openai/next:completions"),
                _ => {}
            }
            Ok(())
        }));
        let ctx = Context::new(()).with_session(Sessions::in_memory(), "a", "u", "s");
        agent.run(&ctx, "Mine").await?;
        agent.run(&ctx, "Another").await?;
        Ok(agent.run(&ctx, "Again").await?.pretty())
    });
    let seen = run(&child, "loaded");
    assert_eq!(spent(&seen.tenant), ["keyed tenant-key", "next tenant-key", "next tenant-key"]);
    assert!(seen.platform.is_empty());
}

#[test]
fn a_model_that_a_tool_sets() {
    check(async |url, next| {
        let agent = Agent::new("a").model(tenants("calls-steer", url)).tools(tools![steer]);
        tool_errors(agent, &Context::new(next)).await
    });
}

#[test]
fn an_agent_as_a_tool() {
    check(async |url, next| {
        let helper = Agent::<Model>::new("helper").model(&next);
        let agent =
            Agent::new("a").model(tenants("calls-helper", url)).tools(tools![helper.into_tool()]);
        tool_errors(agent, &Context::new(next)).await
    });
}

#[test]
fn a_call_that_is_nested_twice_through_another_provider() {
    check(async |url, next| {
        let between = keyless("calls-nested", url);
        let errors = Arc::default();
        let helper = noting(Agent::new("helper").model(between).tools(tools![nested]), &errors);
        let agent = Agent::new("a").model(tenants("calls-helper", url));
        agent.tools(tools![helper.into_tool()]).run(&Context::new(next), "Hi").await?;
        Ok(errors.lock().unwrap().clone())
    });
}

#[test]
fn a_barred_fallback_gives_way_to_the_next_and_the_platforms_own_chain_is_free() {
    let child = child(async |case, url| {
        let model = match case {
            "barred" => tenants("down", url).fallback("groq/barred").fallback(openai("next")),
            _ => openai("down").fallback(tenants("down", url)).fallback("groq/next"),
        };
        Ok(model.call("Hi").await?.text().to_owned())
    });
    let seen = run(&child, "barred");
    assert_eq!(spent(&seen.tenant), ["down tenant-key", "next tenant-key"]);
    assert!(seen.platform.is_empty());
    assert_eq!(spent(&run(&child, "free").platform), ["down platform-key", "next platform-key"]);
}

#[test]
fn the_first_agent_keeps_its_key_when_it_is_handed_back_to() {
    let child = child(async |_, url| {
        let first = || Agent::new("a").model(Model::new("groq/calls-transfer_to_b"));
        let second = Agent::new("b").model(tenants("calls-transfer_to_a", url)).handoff(first());
        Ok(first().handoff(second).max_steps(3).run(&Context::new(()), "Hi").await?.pretty())
    });
    assert_eq!(spent(&run(&child, "back").platform), ["calls-transfer_to_b platform-key"; 2]);
}
