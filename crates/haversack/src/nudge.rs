//! What the library says to a model in the user's place.
//!
//! Stored histories hold these words, and nothing else marks them, so they must stay recognized.

use haversack_wire::{Message, Role};

const HANDED_OVER: &str = "(The conversation has been handed over to you. Go on.)";
const NOT_VALID: &str = "Your answer is not valid: ";
const ANSWER_AGAIN: &str = "\nAnswer again, in the required format.";

pub(crate) fn handed_over() -> Message {
    Message::user(HANDED_OVER)
}

pub(crate) fn answer_again(why: &str) -> Message {
    Message::user(format!("{NOT_VALID}{why}{ANSWER_AGAIN}"))
}

pub(crate) fn is_nudge(message: &Message) -> bool {
    let text = message.text();
    message.role() == Role::User
        && (text == HANDED_OVER || (text.starts_with(NOT_VALID) && text.ends_with(ANSWER_AGAIN)))
}
