//! Asking again for an answer that does not fit.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Call, Context, ErrorKind, Format, Sessions, ToolError};

use crate::fixtures::{events, kinds};

fn answers(texts: &[&str]) -> Context<u32> {
    Context::new(7).with_model(texts.iter().fold(ScriptedModel::new(), |it, text| it.text(*text)))
}

#[tokio::test]
async fn an_agent_asks_again_once_and_says_so() {
    let agent = Agent::new("a").format::<u32>();
    let mut stream = agent.run(&answers(&["Seven", "7"]), "Go").stream().await.unwrap();
    let told = kinds(&events(&mut stream).await);
    assert_eq!(told, ["text", "reply_end", "answer_rejected", "text", "reply_end", "outcome"]);
    assert_eq!(stream.finish().await.unwrap().parse().unwrap(), 7);

    let never = Agent::new("a").format_with(Format::<u32>::new().retries(0));
    let plain = Call::with_context(&answers(&["Seven", "7"]), "Go").format::<u32>();
    let runs = [
        agent.run(&answers(&["Seven", "VII", "7"]), "Go"),
        never.run(&answers(&["Seven", "7"]), "Go"),
        plain,
    ];
    for (run, steps) in runs.into_iter().zip([2, 1, 1]) {
        let run = run.await.unwrap();
        assert_eq!(
            (run.parse().unwrap_err().kind(), run.steps()),
            (ErrorKind::InvalidOutput, steps)
        );
    }
}

#[tokio::test]
async fn a_check_gets_the_context_and_its_verdict_lasts() {
    let agent =
        Agent::new("a").format::<u32>().check_answer(
            async |ctx: Context<u32>, answer| match answer {
                0 => Err(std::io::Error::other("the database is down").into()),
                _ if answer == *ctx.deps => Ok(()),
                _ => Err(ToolError::new("No such order.")),
            },
        );
    assert_eq!(agent.run(&answers(&["9", "7"]), "Go").await.unwrap().parse().unwrap(), 7);
    assert_eq!(agent.run(&answers(&["0"]), "Go").await.unwrap_err().kind(), ErrorKind::Hook);

    let ctx = answers(&["9", "8"]).with_session(Sessions::in_memory(), "app", "ann", "s");
    let run = agent.run(&ctx, "Go").await.unwrap();
    for run in [run, agent.run(&ctx, haversack::Input::none()).await.unwrap()] {
        assert!(run.parse().unwrap_err().message().ends_with("No such order."));
    }
}
