//! Hooks in lists.

use haversack::hook::{self, BoxHook, HookResult, UserMessage};
use haversack::{Agent, Call, Context, Deps, Hook, Result, agent, call};

use crate::tenant::saying;

struct Name(&'static str);

#[derive(Deps)]
struct App {
    #[provide]
    name: Name,
    hooks: Vec<BoxHook<Name>>,
}

struct Sign;

impl Hook<Name> for Sign {
    async fn user_message(&self, ctx: &Context<Name>, user: &mut UserMessage) -> HookResult {
        user.set_text(format!("{} {}", user.message.text(), ctx.deps.0));
        Ok(())
    }
}

fn append(word: &'static str) -> BoxHook<Name> {
    hook::boxed(hook::on(move |_: &Context<Name>, user: &mut UserMessage| {
        user.set_text(format!("{} {word}", user.message.text()));
        Ok(())
    }))
}

fn app() -> Context<App> {
    let hooks = vec![hook::boxed(Sign), append("two")];
    Context::new(App { name: Name("ann"), hooks }).with_model(saying("Hi"))
}

async fn question(call: Call<'_, haversack::Text, Context<App>>) -> Result<String> {
    Ok(call.await?.messages().last_user_message().unwrap().text().to_string())
}

#[tokio::test]
async fn a_list_runs_in_its_place_in_builders_and_attributes() -> Result<()> {
    #[call(hooks = [append("one"), ..ctx.deps.hooks.clone(), append("three")])]
    fn ask(ctx: Context<App>) -> &'static str {
        "Go"
    }
    #[agent(hooks = [append("one"), ..ctx.deps.hooks.clone(), append("three")])]
    fn clerk(ctx: Context<App>) -> &'static str {
        "Help."
    }
    let ctx = app();
    assert_eq!(question(ask(&ctx)).await?, "Go one ann two three");
    let extended = clerk().hooks(Some(append("four")));
    assert_eq!(question(extended.run(&ctx, "Go")).await?, "Go one ann two three four");
    Ok(())
}

#[tokio::test]
async fn a_hook_can_wrap_a_boxed_one_or_a_closure() -> Result<()> {
    struct Twice<H>(H);
    impl<H: Hook<App>> Hook<App> for Twice<H> {
        async fn user_message(&self, ctx: &Context<App>, user: &mut UserMessage) -> HookResult {
            self.0.user_message(ctx, user).await?;
            self.0.user_message(ctx, user).await
        }
    }
    let shout = hook::on(|_: &Context<App>, user: &mut UserMessage| {
        user.set_text(format!("{}!", user.message.text()));
        Ok(())
    });
    let agent = Agent::new("clerk").hook(Twice(append("on"))).hook(Twice(shout));
    assert_eq!(question(agent.run(&app(), "Go")).await?, "Go on on!!");
    Ok(())
}

#[tokio::test]
async fn a_closures_own_context_and_question_marks_do_not_make_an_option_computed() -> Result<()> {
    #[agent(hooks = [{
        let turns = haversack::Shared::new(0);
        hook::on(move |ctx: &Context<App>, user: &mut UserMessage| {
            turns.update(|turns| *turns += 1);
            let base: u8 = user.message.text().parse()?;
            user.set_text(format!("{} {}", ctx.deps.name.0, base + turns.get()));
            Ok(())
        })
    }])]
    fn counting(ctx: Context<App>) -> &'static str {
        "Help."
    }
    let agent = counting();
    assert_eq!(question(agent.run(&app(), "10")).await?, "ann 11");
    assert_eq!(question(agent.run(&app(), "10")).await?, "ann 12");
    Ok(())
}
