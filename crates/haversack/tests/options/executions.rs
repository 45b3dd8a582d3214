//! A call outside any conversation, as a server of the user's own would make it.

use std::time::Duration;

use haversack::{
    Context, ErrorKind, Event, Limits, OpenQuestion, Question, Result, Schema, Shared, ToolCall,
    ToolError, Toolkit, tool, tools,
};
use serde_json::{Value, json};

type Bookings = Shared<Vec<Value>>;

#[tool]
fn book(ctx: Context<Bookings>, seconds: u64) -> Result<String, ToolError> {
    let Some(answer) = ctx.answer() else {
        ctx.run().emit("asking", 1);
        let question = Question::new("how_many", json!({}), Schema::of::<u8>());
        return Err(question
            .with_state(json!("table 7"))
            .within(Duration::from_secs(seconds))
            .ask());
    };
    let guests = answer.value().ok_or("The guest did not say.")?;
    ctx.deps.update(|all| all.push(guests.clone()));
    Ok(format!("{} for {guests}", answer.state()))
}

fn booking(seconds: u64) -> (Toolkit<Bookings>, Context<Bookings>, ToolCall) {
    let call = ToolCall::new("call_1", "book", json!({ "seconds": seconds }).to_string());
    (tools![book], Context::new(Bookings::default()), call)
}

#[tokio::test]
async fn a_question_is_stored_and_then_answered_or_declined() -> Result<()> {
    let (toolkit, ctx, call) = booking(3600);
    let mut seen = Vec::new();
    let asked = toolkit.execution(&ctx, &call).on_event(|event| seen.push(event.clone())).await?;
    assert!(matches!(&seen[..], [Event::Custom { name, .. }] if name == "asking"));
    let question: OpenQuestion = serde_json::from_value(json!(asked.question)).unwrap();
    assert_eq!((question.call_id(), question.shown().name()), ("call_1", "how_many"));
    assert!(question.deadline().is_some());

    let declined = toolkit.execution(&ctx, &call).answer(question.clone(), None).await?;
    assert!(declined.output.text().contains("did not say"));
    let booked = toolkit.execution(&ctx, &call).answer(question, Some(json!(4))).await?;
    assert_eq!(booked.output.text(), r#""table 7" for 4"#);
    assert!(booked.question.is_none());
    Ok(())
}

#[tokio::test]
async fn an_answer_that_cannot_be_taken_never_reaches_the_tool() -> Result<()> {
    let (toolkit, ctx, call) = booking(3600);
    let question = toolkit.execution(&ctx, &call).await?.question.unwrap();
    let (.., hasty) = booking(0);
    let overdue = toolkit.execution(&ctx, &hasty).await?.question.unwrap();
    let other = ToolCall::new("call_2", "book", call.arguments().clone());
    let mut newer = json!(question);
    newer["version"] = json!(2);
    let cases = [
        (&call, question.clone(), json!(400), "255"),
        (&other, question, json!(4), "another call"),
        (&hasty, overdue, json!(4), "deadline"),
        (&call, serde_json::from_value(newer).unwrap(), json!(4), "upgrade"),
    ];
    for (call, question, answer, why) in cases {
        let error = toolkit.execution(&ctx, call).answer(question, Some(answer)).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.message().contains(why),
            "{error}"
        );
    }
    assert!(ctx.deps.get().is_empty());
    Ok(())
}

#[tokio::test]
async fn its_limits_hold() -> Result<()> {
    let (toolkit, ctx, call) = booking(3600);
    let mut limits = Limits::default();
    limits.argument_bytes = 4;
    let refused = toolkit.execution(&ctx, &call).limits(limits).await?;
    assert!(refused.output.result().is_error() && refused.question.is_none());
    Ok(())
}
