//! Making the stored sessions.

use haversack::hook::{self, AfterStep, BeforeModel, BeforeTool, StreamChunk, UserMessage};
use haversack::store::{Commit, Owner};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Budget, Call, CancelToken, Context, Decision, Event, Input, Message, Result};
use haversack::{Sessions, Text, ToolError, Usd};
use serde_json::{Map, Value, json};

use crate::Vowels;
use crate::desk::{Desk, LONG_TALK, actor, clerk, pipeline};

pub(crate) const BUDGETS: Owner<'static> = Owner::App("haversack:budgets");

/// Gives what is [read] of them.
pub(crate) async fn sessions(sessions: &Sessions) -> Result<Value> {
    let waiting = Desk::at(sessions, "waiting");
    clerk(&waiting).run(&waiting, Message::user("Arrange it").with_id("m1")).await?;
    decided(&Desk::at(sessions, "decided")).await?;
    long(&Desk::at(sessions, "long")).await?;
    hooked(&Desk::at(sessions, "hooked")).await?;
    cut(&Desk::at(sessions, "cut")).await?;
    ended(&Desk::at(sessions, "ended")).await?;
    crashed(&Desk::at(sessions, "crashed")).await?;
    limited(&Desk::at(sessions, "limited")).await?;

    let steered = Desk::at(sessions, "steered");
    for message in ["Hello", "Hello", "Act trim", "Hello", "Act steer"] {
        clerk(&steered).run(&steered, message).await?;
    }
    let submitted = Desk::at(sessions, "submitted");
    clerk(&submitted).submit(sessions, submitted.session(), "Call pay", "clerk, shop 7").await?;
    let staged = Context::new("tides".to_owned()).with_session(sessions, "app", "ann", "staged");
    pipeline(7, false).run(&staged).await.map(drop).unwrap_err();

    let data = Desk::at(&sessions.clone().with_embedder(Vowels), "data");
    for key in ["n", "user:n", "app:n"] {
        data.state().set(key, key).await?;
    }
    data.memory().add_all(["Likes green tea", "Owns two dogs, no fox"]).await?;
    data.artifacts().save("a", "text/plain", "one").await?;
    data.artifacts().save("a", "image/png", vec![0, 255]).await?;
    data.artifacts().save("user:a", "text/csv", "a,b").await?;
    read(sessions).await
}

/// All that can be read of the sessions.
pub(crate) async fn read(sessions: &Sessions) -> Result<Value> {
    let mut all = Map::new();
    for info in sessions.list("app", "ann").await? {
        let read = json!({
            "history": sessions.history(&info.id).await?,
            "transcript": sessions.transcript(&info.id).await?,
            "cost": sessions.cost(&info.id).await?,
        });
        all.insert(info.id.id().into(), read);
    }
    Ok(all.into())
}

async fn decided(ctx: &Context<Desk>) -> Result<()> {
    let waiting = clerk(ctx).run(ctx, "Arrange it").spawn().await?.await?;
    let [film, guests] = waiting.pending_results() else { panic!("{waiting:?}") };
    let edited = Decision::approve_with(waiting.pending_approvals()[0].id(), json!({"amount": 4}));
    clerk(ctx).run(ctx, edited).await?;
    let results = [Decision::result(film.id(), "1.mp4"), Decision::result(guests.id(), 2)];
    clerk(ctx).run(ctx, results).await?;
    let waiting = clerk(ctx).run(ctx, "Settle").await?;
    clerk(ctx).run(ctx, Decision::deny(waiting.pending_approvals()[0].id(), "No.")).await?;
    clerk(ctx).run(ctx, "Call transfer_to_billing").await?;
    actor().run(ctx, "Hello").await.map(drop)
}

async fn long(ctx: &Context<Desk>) -> Result<()> {
    clerk(ctx).run(ctx, "Call pay").await?;
    clerk(ctx).run(ctx, Message::user("Call pay").with_id("second")).await?;
    for message in LONG_TALK {
        clerk(ctx).run(ctx, message).await?;
    }
    // Enough lines for a checkpoint, and none that shows.
    let filler = hook::on(|ctx: &Context<Desk>, _: &mut UserMessage| {
        ctx.run().set_instructions("filler", "-".repeat(128 * 1024));
        ctx.run().remove_instructions("filler");
        Ok(())
    });
    clerk(ctx).run(ctx, "Hello").hook(filler).await?;
    clerk(ctx).run(ctx, Message::user("Call pay").with_id("undone")).await?;
    ctx.sessions().unwrap().rewind(ctx.session(), "undone").await.map(drop)
}

async fn ask_another(ctx: &Context<Desk>) -> Result<()> {
    let judge = ScriptedModel::new().reply(ScriptedReply::new().text("Fine.").usage(7, 1));
    Call::with_context(ctx, "Is it fine?").model(judge).await.map(drop)
}

async fn hooked(ctx: &Context<Desk>) -> Result<()> {
    let hooked = clerk(ctx)
        .hook(hook::on_async(|ctx: Context<Desk>, mut user: UserMessage| async move {
            ask_another(&ctx).await?;
            ctx.run().emit("screened", true);
            if user.message.text() == "Rude" {
                user.reject("Be polite.");
            }
            Ok(user)
        }))
        .hook(hook::on_async(|ctx: Context<Desk>, call: BeforeTool| async move {
            ask_another(&ctx).await?;
            Ok(call)
        }))
        .hook(hook::on(|ctx: &Context<Desk>, _: &mut AfterStep| {
            ctx.run().set_instructions("steps", ctx.run().steps().to_string());
            Ok(())
        }))
        .check_answer(|_, Text(answer)| async move {
            if answer == "paid" { Err(ToolError::new("It is too short.")) } else { Ok(()) }
        });
    for message in ["Call pay", "Rude"] {
        hooked.run(ctx, message).spawn().await?.await?;
    }
    let halt = hook::on(|ctx: &Context<Desk>, _: &mut BeforeModel| {
        ctx.run().stop();
        Ok(())
    });
    clerk(ctx).run(ctx, "Hello").hook(halt).await?;
    let stop = CancelToken::new();
    let stopper = stop.clone();
    let too_late = hook::on(move |_: &Context<Desk>, _: &mut BeforeTool| {
        stopper.cancel();
        Ok(())
    });
    clerk(ctx).run(ctx, "Call pay").hook(too_late).cancel_on(&stop).await.map(drop)
}

async fn cut(ctx: &Context<Desk>) -> Result<()> {
    let ctx = &ctx.with_budget(&Budget::new(ctx.sessions().unwrap(), "acme", Usd::dollars(5)));
    let stop = CancelToken::new();
    let stopper = stop.clone();
    let reader = hook::on_async(move |ctx: Context<Desk>, chunk: StreamChunk| {
        let stopper = stopper.clone();
        async move {
            if matches!(&chunk.event, Event::Text { text, .. } if text == "to ") {
                // What a worker would leave that died now.
                let store = ctx.sessions().unwrap().store();
                let ledger = store.get_state(BUDGETS, "acme").await?;
                store.set_state(BUDGETS, "abandoned", ledger.as_deref()).await?;
                stopper.cancel();
                std::future::pending::<()>().await;
            }
            Ok(chunk)
        }
    });
    clerk(ctx).run(ctx, "Hello").hook(reader).cancel_on(&stop).stream().await?.finish().await?;
    clerk(ctx).run(ctx, "Bad").await.unwrap_err();
    let broken = clerk(ctx).run(ctx, "Break").max_cost(Usd::dollars(1));
    broken.stream().await?.finish().await.unwrap_err();
    Ok(())
}

async fn ended(ctx: &Context<Desk>) -> Result<()> {
    for how in ["answer", "abort", "escalate", "stop"] {
        actor().run(ctx, format!("Act {how}")).await?;
    }
    let tools = haversack::tools![crate::desk::act];
    Call::with_context(ctx, "Act transfer").tools(tools).run_tools().await?;
    actor().run(ctx, "Call gone").max_steps(1).await?;
    actor().run(ctx, "Call gone").max_total_tokens(1).await?;
    clerk(ctx).run(ctx, "Call transfer_to_billing").await?;
    actor().run(ctx, Input::none()).await?;
    actor().run(ctx, "Hello").max_cost(Usd::ZERO).await.map(drop)
}

/// A nested agent that has met a limit twice, and a checkpoint of that.
async fn limited(ctx: &Context<Desk>) -> Result<()> {
    let sessions = ctx.sessions().unwrap();
    let changed = hook::on(|_: &Context<Desk>, call: &mut BeforeTool| {
        call.arguments = json!({ "how": "stop" });
        Ok(())
    });
    actor().run(ctx, "Act abort").hook(changed).await?;
    clerk(ctx).run(ctx, "Delegate Call pay").max_steps(1).await?;
    let filler = hook::on(|ctx: &Context<Desk>, _: &mut AfterStep| {
        ctx.run().set_instructions("filler", "-".repeat(128 * 1024));
        ctx.run().remove_instructions("filler");
        Ok(())
    });
    clerk(ctx).run(ctx, Input::none()).max_steps(1).hook(filler).await?;
    sessions.fork(ctx.session(), "forked").await.map(drop)
}

/// A journal that ends in the middle of `pay`, in a process that was traced.
async fn crashed(ctx: &Context<Desk>) -> Result<()> {
    let whole = Desk::at(&Sessions::in_memory(), "crashed");
    clerk(&whole).run(&whole, "Call pay").await?;
    let mut entries = whole.sessions().unwrap().store().load(whole.session()).await?.entries;
    entries.truncate(entries.iter().position(|it| it.contains(r#"{"started":"#)).unwrap() + 1);
    let span = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    entries.push(json!({ "version": 2, "fact": { "traced": span } }).to_string());
    let mut commit = Commit::new(0, "crashed");
    commit.entries = entries;
    commit.state.push(("temp:open".into(), Some("true".into())));
    ctx.sessions().unwrap().store().commit(ctx.session(), commit).await.map(drop)
}
