//! Shortening a history without breaking it.

use serde::{Deserialize, Serialize};

use super::{History, Message, Part, PartKind, Role};

/// What providers charge for a typical image.
const TOKENS_PER_MEDIA: usize = 1_000;
const TOKENS_PER_PART: usize = 4;

/// A way to shorten a history that never parts a call from its result.
///
/// The leading system messages always stay, and what follows them opens with a user message. So that
/// the model keeps its task and its latest step, these stay too, even over the budget: the first
/// message that the user has sent since the model last answered, the newest one, and the newest
/// reply after that. Only `Messages` of three or fewer goes without the first.
///
/// ```
/// # use haversack_wire::{History, Message, Trim};
/// let said = vec![Message::user("A port?"), Message::assistant("Brest."), Message::user("Another?")];
/// let newest = History::from(said).trimmed(Trim::Messages(1));
/// assert_eq!(newest.get(0).unwrap().text().as_str(), "Another?");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trim {
    /// Keep at most this many messages, not counting leading system messages.
    Messages(usize),
    /// Keep at most this many tokens, by [`Message::estimated_tokens`].
    Tokens(usize),
    /// Drop tool calls and results, with the reasoning that led to them. A summary stays.
    ToolTraffic,
}

impl History {
    /// The history, shortened.
    #[must_use]
    pub fn trimmed(&self, trim: Trim) -> Self {
        match trim {
            Trim::Messages(most) => {
                self.shortened(most, |m| usize::from(m.role() != Role::System), most > 3)
            }
            Trim::Tokens(most) => self.trimmed_by(most, Message::estimated_tokens),
            Trim::ToolTraffic => self.iter().filter_map(without_tool_traffic).collect(),
        }
    }

    /// The newest messages whose `cost` adds up to at most `budget`, by the rules of [`Trim`]. Use
    /// it to count with a real tokenizer.
    #[must_use]
    pub fn trimmed_by(&self, budget: usize, cost: impl Fn(&Message) -> usize) -> Self {
        self.shortened(budget, cost, true)
    }

    fn shortened(&self, budget: usize, cost: impl Fn(&Message) -> usize, keeps_task: bool) -> Self {
        let all: Vec<&Message> = self.iter().collect();
        let (system, rest) =
            all.split_at(all.iter().take_while(|m| m.role() == Role::System).count());
        let nudged = || rest.iter().rposition(|m| m.role() == Role::User);
        let Some(newest) = rest.iter().rposition(|m| m.is_from_user()).or_else(nudged) else {
            return self.clone();
        };
        let task = if keeps_task { task_of(&rest[..=newest]) } else { newest };
        let is_pinned = |index: usize| index == task || index == newest;
        let pinned = (task..=newest).filter(|&index| is_pinned(index));
        let mut spent = (system.iter().chain(pinned.clone().map(|index| &rest[index])))
            .map(|message| cost(message))
            .fold(0, usize::saturating_add);
        let mut start = rest.len();
        for (index, message) in rest.iter().enumerate().rev() {
            if !is_pinned(index) {
                spent = spent.saturating_add(cost(message));
            }
            let required = start == rest.len();
            if spent > budget && !required {
                break;
            }
            let follows_task = index > task && message.role() == Role::Assistant;
            if is_pinned(index) || follows_task || message.is_from_user() {
                start = index;
            }
        }
        let kept = pinned.filter(|&index| index < start).chain(start..rest.len());
        system.iter().chain(kept.map(|index| &rest[index])).map(|&it| it.clone()).collect()
    }
}

/// Where the task is in `messages`, which end with the user's: "go on" is not the task, and neither
/// is an attachment that follows it.
fn task_of(messages: &[&Message]) -> usize {
    let is_answer = |pair: &[&Message]| {
        let is_text = pair[0].role() == Role::Assistant && pair[0].tool_calls().next().is_none();
        is_text && pair[1].is_from_user()
    };
    let since_answer = messages.windows(2).rposition(is_answer).map(|at| at + 1);
    since_answer
        .or_else(|| messages.iter().position(|m| m.is_from_user()))
        .unwrap_or(messages.len() - 1)
}

impl Message {
    /// A rough count of the message's tokens: one for every three bytes of text, which errs on the
    /// high side for English, and 1,000 for each piece of media.
    pub fn estimated_tokens(&self) -> usize {
        self.parts().iter().map(estimate).sum()
    }
}

fn estimate(part: &Part) -> usize {
    TOKENS_PER_PART
        + match part.kind() {
            PartKind::Text(text) | PartKind::Thought(text) | PartKind::Refusal(text) => {
                text.len().div_ceil(3)
            }
            PartKind::ToolCall(call) => (call.name().len() + call.arguments().len()).div_ceil(3),
            PartKind::ToolResult(result) => result.content().iter().map(estimate).sum(),
            PartKind::Media(_) => TOKENS_PER_MEDIA,
            PartKind::Opaque => part.echo().map_or(0, |echo| echo.data().len().div_ceil(3)),
            PartKind::Source(_) | PartKind::Citation(_) => 0,
        }
}

fn without_tool_traffic(message: &Message) -> Option<Message> {
    if message.is_summary() {
        return Some(message.clone());
    }
    if message.role() == Role::Tool {
        return None;
    }
    if message.tool_calls().next().is_none() {
        return Some(message.clone());
    }
    // An echo ties its part to the reasoning and calls beside it, so it goes with them.
    let said: Vec<Part> = message
        .parts()
        .iter()
        .filter_map(Part::as_text)
        .filter(|t| !t.is_empty())
        .cloned()
        .map(Part::from)
        .collect();
    (!said.is_empty()).then(|| Message::assistant(said))
}
