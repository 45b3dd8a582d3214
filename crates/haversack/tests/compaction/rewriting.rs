//! Trims, `set_messages` and filters are meant for the record, whatever has been compacted.

use haversack::hook::{self, AfterStep, BeforeHandoff, BeforeModel};
use haversack::serde_json::json;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Context, Handoff, History, Message, Sessions, ToolError, Trim, tool, tools,
};

use crate::reader::*;

fn contexts() -> [Context; 2] {
    [Context::new(()), Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s")]
}

async fn record(ctx: &Context, messages: &History) -> History {
    match ctx.sessions() {
        Some(sessions) => sessions.history(ctx.session()).await.unwrap(),
        None => messages.clone(),
    }
}

fn redacted(history: History) -> History {
    History::from_json(history.to_json().replace("number 0.", "secret")).unwrap()
}

fn handing_over(pages: u32) -> ScriptedModel {
    reading_then(pages, |_| Some(ScriptedReply::new().call("transfer_to_mate", json!({}))))
}

#[tokio::test]
async fn a_trim_that_the_record_fits_keeps_the_summary() {
    for ctx in contexts() {
        let trim = hook::on(|ctx: &Context, _: &mut AfterStep| {
            ctx.run().trim_messages(Trim::Messages(60));
            Ok(())
        });
        let agent = Agent::new("talker").model(known(&talking())).hook(trim);
        let mut run = agent.run(&ctx, "More.").await.unwrap();
        for _ in 1..30 {
            run = run.resume(&ctx, "More.").await.unwrap();
        }
        let whole = record(&ctx, run.messages()).await;
        assert!(whole.len() == 60 && whole.view().unwrap().get(0).unwrap().is_summary());

        let run = run.resume(&ctx, "More.").await.unwrap();
        let whole = record(&ctx, run.messages()).await;
        assert!(whole.len() <= 60 && !whole.to_json().contains(SUMMARY));
    }
}

#[tokio::test]
async fn a_trim_counts_a_note_as_its_result() {
    for ctx in contexts() {
        let trim = hook::on(|ctx: &Context, _: &mut AfterStep| {
            ctx.run().trim_messages(Trim::Tokens(20_000));
            Ok(())
        });
        let run = pilot(known(&reading(40))).hook(trim).run(&ctx, TASK).await.unwrap();
        let kept = results(&record(&ctx, run.messages()).await);
        assert!(kept.len() == 14 && pages(40).ends_with(&kept), "{}", kept.len());
    }
}

#[tokio::test]
async fn setting_the_messages_at_each_step_pays_for_no_more_summaries() {
    let untouched = reading(150);
    pilot(known(&untouched)).run(&Context::new(()), TASK).await.unwrap();
    let set = hook::on(|ctx: &Context, _: &mut BeforeModel| {
        let messages = ctx.run().messages();
        assert_eq!(messages.len(), 1 + 2 * ctx.run().steps() as usize);
        Ok(ctx.run().set_messages(messages)?)
    });
    let script = reading(150);
    pilot(known(&script)).hook(set).run(&Context::new(()), TASK).await.unwrap();
    assert_eq!(summaries(&script).len(), summaries(&untouched).len());
}

#[tokio::test]
async fn loaded_messages_are_the_record_and_stay_compacted_when_set() {
    let untouched = reading(150);
    pilot(known(&untouched)).run(&Context::new(()), TASK).await.unwrap();
    for ctx in contexts() {
        let set = hook::on_async(|ctx: Context, step: AfterStep| async move {
            let steps = ctx.run().steps();
            if steps.is_multiple_of(25) {
                let messages = ctx.run().load_messages().await?;
                assert_eq!(results(&messages), pages(steps));
                assert_eq!(messages.len(), 1 + 2 * steps as usize);
                ctx.run().set_messages(messages)?;
            }
            Ok(step)
        });
        let script = reading(150);
        pilot(known(&script)).hook(set).run(&ctx, TASK).await.unwrap();
        assert_eq!(summaries(&script).len(), summaries(&untouched).len());
    }
}

#[tokio::test]
async fn a_late_redaction_reaches_what_notes_and_summaries_stand_for() {
    for pages in [10, 150] {
        for ctx in contexts() {
            let redact = hook::on_async(move |ctx: Context, step: AfterStep| async move {
                if ctx.run().steps() == pages {
                    ctx.run().set_messages(redacted(ctx.run().load_messages().await?))?;
                }
                Ok(step)
            });
            let run = pilot(known(&reading(pages))).hook(redact).run(&ctx, TASK).await.unwrap();
            let kept = results(&record(&ctx, run.messages()).await);
            assert!(kept[0].ends_with("secret") && kept[1..] == self::pages(pages)[1..]);
        }
    }
}

/// Forget all that tools have returned.
#[tool]
async fn forget(ctx: Context) -> Result<(), ToolError> {
    let all = ctx.run().load_messages().await?;
    Ok(ctx.run().set_messages(all.trimmed(Trim::ToolTraffic))?)
}

#[tokio::test]
async fn no_summary_outlasts_the_tool_traffic_of_loaded_messages() {
    for ctx in contexts() {
        let script = reading_then(150, |request| {
            (request.history.len() > 3).then(|| ScriptedReply::new().call("forget", json!({})))
        });
        let run = pilot(known(&script)).tools(tools![forget]).run(&ctx, TASK).await.unwrap();
        assert!(!summaries(&script).is_empty());
        assert_eq!(script.requests().pop().unwrap().history.len(), 3);
        assert_eq!(record(&ctx, run.messages()).await.len(), 4);
    }
}

/// The same, by a trim.
#[tool]
fn trim(ctx: Context) {
    ctx.run().trim_messages(Trim::ToolTraffic);
}

#[tokio::test]
async fn no_summary_outlasts_a_trim_of_tool_traffic() {
    for ctx in contexts() {
        let script = reading_then(150, |request| {
            (request.history.len() > 3).then(|| ScriptedReply::new().call("trim", json!({})))
        });
        pilot(known(&script)).tools(tools![trim]).run(&ctx, TASK).await.unwrap();
        assert!(!summaries(&script).is_empty());
        assert_eq!(script.requests().pop().unwrap().history.len(), 3);
    }
    for ctx in contexts() {
        let script = reading(150);
        let late = hook::on(|ctx: &Context, _: &mut AfterStep| {
            if ctx.run().steps() == 151 {
                ctx.run().trim_messages(Trim::ToolTraffic);
            }
            Ok(())
        });
        let run = pilot(known(&script)).hook(late).run(&ctx, TASK).await.unwrap();
        assert!(!summaries(&script).is_empty());
        assert_eq!(run.messages().len(), 2);
        assert_eq!(record(&ctx, run.messages()).await, *run.messages());
    }
}

#[tokio::test]
async fn a_filter_is_shown_what_the_next_agent_could_fetch() {
    for ctx in contexts() {
        let second = reading_then(0, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
        let mate = Agent::new("mate").model(&second).tools(tools![read]);
        let agent = pilot(known(&handing_over(10))).handoff(Handoff::to(mate).filter(redacted));
        agent.run(&ctx, TASK).await.unwrap();
        let seen = results(&second.requests().pop().unwrap().history);
        assert!(seen[0].ends_with("secret") && seen[1].contains("Stored as"), "{seen:?}");
        assert_eq!(seen.last(), Some(&page(1)));
    }
}

#[tokio::test]
async fn a_summary_stays_if_the_filter_lets_all_pass_that_it_stands_for() {
    for ctx in contexts() {
        let second = reading_then(0, |it| {
            let summary: History =
                it.history.iter().filter(|it| it.is_summary()).cloned().collect();
            fetch(it, json!({"id": ids(&summary).pop().unwrap()}))
        });
        let mate = Agent::new("mate").model(&second).tools(tools![read]);
        let unchanged = Handoff::to(mate).filter(|all| {
            assert_eq!(results(&all)[..150], pages(150));
            all
        });
        let run =
            pilot(known(&handing_over(150))).handoff(unchanged).run(&ctx, TASK).await.unwrap();
        assert!(pages(150).contains(&results(run.messages()).pop().unwrap()));
    }
}

#[tokio::test]
async fn no_summary_brings_back_the_tool_traffic_that_a_handoff_drops() {
    let drop_traffic = hook::on(|_: &Context, handoff: &mut BeforeHandoff| {
        handoff.messages = handoff.messages.trimmed(Trim::ToolTraffic);
        Ok(())
    });
    for is_by_hook in [false, true] {
        for ctx in contexts() {
            let second = reading(0);
            let mate = Handoff::to(Agent::new("mate").model(&second));
            let pilot = match is_by_hook {
                true => pilot(known(&handing_over(150))).handoff(mate).hook(drop_traffic.clone()),
                false => pilot(known(&handing_over(150))).handoff(mate.without_tool_traffic()),
            };
            pilot.run(&ctx, TASK).await.unwrap();
            let request = second.requests().pop().unwrap();
            assert_eq!(
                (request.history, request.tools.len()),
                (vec![Message::user(TASK)].into(), 0)
            );
        }
    }
}

#[tokio::test]
async fn an_agent_without_tools_can_fetch_the_notes_that_it_is_handed() {
    for ctx in contexts() {
        let second = reading_then(0, |it| fetch(it, json!({"id": ids(&it.history)[0]})));
        let agent = pilot(known(&handing_over(10))).handoff(Agent::new("mate").model(&second));
        let run = agent.run(&ctx, TASK).await.unwrap();
        assert_eq!(results(run.messages()).pop().unwrap(), page(0));
    }
}
