//! The span of a compaction.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Message};
use opentelemetry::Value;

use crate::recorder::{Recorder, attribute, tree};

#[tokio::test]
async fn a_summary_is_asked_for_within_it_and_no_content_is_recorded() {
    let recorder = Recorder::new();
    let model = ScriptedModel::new().text("A secret.").text("Yes.").model().context_window(4_000);
    let long = [Message::user("Tell me."), Message::assistant("A secret. ".repeat(620))];
    let history = [&long[..], &[Message::user("A secret? ".repeat(450))]].concat();
    Agent::new("talker").model(model).run(&Context::new(()), history).await.unwrap();

    let spans = recorder.take();
    assert_eq!(
        tree(&spans),
        ["invoke_agent talker", "  compact talker", "    chat model", "  chat model"]
    );
    let said = |name: &str| attribute(&spans[1], &format!("haversack.compaction.{name}"));
    assert_eq!((said("reason"), said("messages")), (Some("window".into()), Some(Value::I64(2))));
    assert!(!format!("{spans:?}").contains("secret"));
}
