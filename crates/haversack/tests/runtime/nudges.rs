//! What the library says in the user's place is not taken for the user's words.

use haversack::testing::ScriptedModel;
use haversack::{Event, Format, History, Message, Trim};

use crate::fixtures::texts;

#[tokio::test]
async fn a_request_to_answer_again_is_not_the_users_message() {
    let model = ScriptedModel::new().text("Many.").text("3");
    let call = model.model().call("How many?").format_with(Format::<u32>::new().retries(1));
    let response = call.await.unwrap();
    let saved = History::from_json(response.messages().to_json()).unwrap();

    assert_eq!(
        saved.iter().map(Message::is_nudge).collect::<Vec<_>>(),
        [false, false, true, false]
    );
    assert_eq!(saved.repaired(), saved);
    assert_eq!(saved.last_user_message().unwrap().text(), "How many?");
    assert_eq!(texts(&saved.trimmed(Trim::Messages(2))), ["How many?", "3"]);
    let is_users = |event: &&Event| matches!(event, Event::UserMessage { .. });
    assert_eq!(response.transcript().iter().filter(is_users).count(), 1);

    let imitated = saved.iter().nth(2).unwrap().text();
    let history = History::from(vec![Message::user("Hi"), Message::user(imitated.clone())]);
    assert_eq!(history.last_user_message().unwrap().text(), imitated);
}

#[test]
fn a_history_that_only_a_nudge_opens_is_trimmed_to_it() {
    let said = [Message::nudge("Go on."), Message::assistant("One."), Message::assistant("Two.")];
    let trimmed = History::from_iter(said).trimmed(Trim::Messages(2));
    assert_eq!(texts(&trimmed), ["Go on.", "Two."]);
}
