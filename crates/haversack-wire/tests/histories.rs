//! Repairing, trimming, saving and sending histories, most of them seeded.

use std::cell::Cell;

use haversack_testkit::property::check;
use haversack_testkit::server::{Answer, Server};
use haversack_wire::{
    History, HttpProvider, Message, Part, PartKind, Protocol, Request, Retry, Role, ToolCall,
    ToolResult, Trim, send,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const ROLES: [Role; 6] =
    [Role::System, Role::User, Role::User, Role::Assistant, Role::Assistant, Role::Tool];

fn call(id: &str) -> ToolCall {
    ToolCall::new(id, "tool", "{}")
}

/// Any parts in any messages. Ids repeat, and no two texts are the same.
fn jumble() -> impl Strategy<Value = History> {
    let parts = vec((select(&["a", "b", "c", "d"][..]), 0..8_u8), 0..4);
    vec((select(&ROLES[..]), parts), 0..12).prop_map(|messages| {
        let message = |(index, (role, parts)): (usize, (Role, Vec<_>))| {
            let part = |(place, (id, kind))| -> Part {
                let text = format!("{index}.{place} \"é\"\n");
                match (role, kind) {
                    (_, 0) | (Role::Assistant, 2..6) => call(id).into(),
                    (_, 1) | (Role::Tool, 2..7) => ToolResult::new(&call(id), text).into(),
                    (Role::Assistant, 6) => PartKind::Thought(text.into()).into(),
                    _ => text.into(),
                }
            };
            Message::new(role, parts.into_iter().enumerate().map(part).collect::<Vec<_>>())
        };
        messages.into_iter().enumerate().map(message).collect()
    })
}

/// The rule, stated apart from `History::validate`.
fn is_valid(history: &History) -> bool {
    let mut open: Vec<&str> = Vec::new();
    for message in history.iter() {
        let results: Vec<_> = message.results().map(ToolResult::call_id).collect();
        let is_in_place = match message.role() {
            Role::Tool => !results.is_empty() && results.len() == message.parts().len(),
            Role::Assistant => results.is_empty(),
            _ => results.is_empty() && message.tool_calls().next().is_none(),
        };
        if !is_in_place || results != open {
            return false;
        }
        open = message.tool_calls().map(ToolCall::id).collect();
        if (1..open.len()).any(|at| open[..at].contains(&open[at])) {
            return false;
        }
    }
    open.is_empty()
}

/// What was said and thought outside tool messages.
fn words(history: &History) -> Vec<&Part> {
    let parts = history.iter().filter(|m| m.role() != Role::Tool).flat_map(Message::parts);
    parts.filter(|part| matches!(part.kind(), PartKind::Text(_) | PartKind::Thought(_))).collect()
}

#[test]
fn repair_makes_any_history_valid_keeps_its_words_and_leaves_a_valid_one_alone() {
    let broken = Cell::new(0);
    check(3_000, jumble(), |history| {
        let repaired = history.repaired();
        assert_eq!(history.validate().is_ok(), is_valid(&history));
        assert!(is_valid(&repaired) && repaired.validate().is_ok());
        assert_eq!(repaired == history, is_valid(&history));
        assert_eq!(repaired.repaired(), repaired);
        assert_eq!(words(&repaired), words(&history));
        broken.update(|count| count + usize::from(!is_valid(&history)));
    });
    assert!((1_000..2_900).contains(&broken.get()), "{broken:?}");
}

#[test]
fn repair_finds_a_result_behind_a_later_reply_but_not_that_of_a_later_call() {
    let calls = |id| Message::assistant(call(id));
    let answers = |id| Message::tool_results([ToolResult::new(&call(id), "done")]);
    let repaired = |messages: &[Message]| History::from(messages.to_vec()).repaired();
    assert_eq!(
        repaired(&[calls("a"), calls("b"), answers("a"), answers("b")]),
        vec![calls("a"), answers("a"), calls("b"), answers("b")].into()
    );
    let twice = repaired(&[calls("a"), calls("a"), answers("a")]);
    assert!(twice.iter().flat_map(Message::results).map(ToolResult::is_error).eq([true, false]));
}

#[test]
fn trimming_keeps_a_history_valid_with_its_task_and_within_the_budget() {
    let shortened = Cell::new(0);
    check(3_000, (jumble(), 0..7_usize), |(history, most)| {
        let history = history.repaired();
        for trim in [Trim::Messages(most), Trim::Tokens(most * 20), Trim::ToolTraffic] {
            let trimmed = history.trimmed(trim);
            assert!(is_valid(&trimmed), "{trim:?}");
            assert_eq!(trimmed.last_user_message(), history.last_user_message());
            assert_eq!(trimmed.trimmed(trim), trimmed, "{trim:?}");
            shortened.update(|count| count + usize::from(trimmed.len() < history.len()));
        }
        assert_eq!(history.trimmed(Trim::ToolTraffic).tool_calls().count(), 0);
        if history.last_user_message().is_some() {
            // The task, the newest reply and its results stay in any case.
            let trimmed = history.trimmed(Trim::Messages(most));
            let counted = trimmed.iter().filter(|message| message.role() != Role::System);
            assert!(counted.count() <= most.max(3));
        }
    });
    assert!(shortened.get() > 1_000, "{shortened:?}");
}

#[test]
fn any_history_loads_as_it_was_saved() {
    check(500, jumble(), |history| {
        assert_eq!(History::from_json(history.to_json()).unwrap(), history);
    });
}

#[tokio::test]
async fn arguments_that_a_server_could_not_parse_are_not_copied_into_a_request() {
    for arguments in [r#"{"half": "\ud83e"}"#, r#"{"huge": 1e999}"#] {
        let call = call("a").with_arguments(arguments);
        let history = History::from(vec![Message::user("Hi"), Message::assistant(call)]);
        for protocol in [Protocol::Anthropic, Protocol::Gemini] {
            let server = Server::new([Answer::json("{}").status(400)]);
            let provider = HttpProvider::new("mock", protocol, server.url());
            let request = Request::new("model", history.repaired());
            send(&provider, &request, &Retry::none(), None).await.unwrap_err();
            assert!(server.requests()[0].json().is_object());
        }
    }
}
