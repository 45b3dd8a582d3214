//! A check of the answer outlasts options that are set after it.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Call, Context, Format, Result, ToolError};

async fn is_even(_: Context, number: u32) -> Result<(), ToolError> {
    if number.is_multiple_of(2) { Ok(()) } else { Err(ToolError::new("It must be even.")) }
}

fn odd_then_even() -> Context {
    Context::new(())
        .with_model(ScriptedModel::new().text(r#"{"value": 3}"#).text(r#"{"value": 4}"#))
}

#[tokio::test]
async fn a_later_format_does_not_drop_it() -> Result<()> {
    let format = || Format::<u32>::new().retries(3);
    let agent = Agent::new("picker").format::<u32>().check_answer(is_even).format_with(format());
    assert_eq!(agent.run(&odd_then_even(), "Pick").await?.parse()?, 4);

    let call = Call::with_context(&odd_then_even(), "Pick").format::<u32>().check_answer(is_even);
    assert_eq!(call.format_with(format()).run_tools().await?.parse()?, 4);
    Ok(())
}
