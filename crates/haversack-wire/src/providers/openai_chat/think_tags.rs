//! Finding the thought that some servers leave at the start of the text, between tags.

pub(super) const OPEN: &str = "<think>";
pub(super) const CLOSE: &str = "</think>";
/// The most that is held back to see what follows it.
const MOST_HELD: usize = 64;

/// Parts a message's content into its thought and its text, wherever the chunks are cut.
#[derive(Default)]
pub(super) struct ThinkTags {
    state: State,
    held: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    /// After the opening tag, before the first word.
    Opened,
    Thought,
    /// After the closing tag, before the first word.
    Closed,
    Text,
}

/// What a piece of content adds.
#[derive(Default)]
pub(super) struct Parted {
    pub(super) thought: String,
    pub(super) text: String,
}

impl ThinkTags {
    /// For a model whose tags can only be part of its answer.
    pub(super) fn none() -> Self {
        Self { state: State::Text, held: String::new() }
    }

    /// Whether all that is still to come is text, if it begins with `next`.
    pub(super) fn are_over(&mut self, next: &str) -> bool {
        let is_word = next.starts_with(|c: char| c != '<' && !c.is_whitespace());
        if self.state == State::Start && self.held.is_empty() && is_word {
            self.state = State::Text;
        }
        self.state == State::Text
    }

    pub(super) fn read(&mut self, content: &str) -> Parted {
        let all = std::mem::take(&mut self.held) + content;
        let mut rest = all.as_str();
        let mut parted = Parted::default();
        loop {
            let words = rest.trim_start();
            match self.state {
                State::Start if words.starts_with(OPEN) => {
                    rest = &words[OPEN.len()..];
                    self.state = State::Opened;
                }
                State::Start if OPEN.starts_with(words) && rest.len() <= MOST_HELD => break,
                State::Start => self.state = State::Text,
                State::Opened | State::Closed if words.is_empty() => return parted,
                State::Opened | State::Closed => {
                    rest = words;
                    self.state =
                        if self.state == State::Opened { State::Thought } else { State::Text };
                }
                State::Thought => {
                    let Some((thought, after)) = rest.split_once(CLOSE) else {
                        let (thought, unsure) = rest.split_at(sure_len(rest));
                        parted.thought.push_str(thought);
                        rest = unsure;
                        break;
                    };
                    parted.thought.push_str(thought.trim_end());
                    rest = after;
                    self.state = State::Closed;
                }
                State::Text => return Parted { text: rest.to_owned(), ..parted },
            }
        }
        self.held = rest.to_owned();
        parted
    }

    /// What was held back when the content ended.
    pub(super) fn finish(&mut self) -> Parted {
        let held = std::mem::take(&mut self.held);
        match self.state {
            State::Thought => Parted { thought: held, ..Parted::default() },
            _ => Parted { text: held, ..Parted::default() },
        }
    }
}

/// The length of `thought` without an end that may be the closing tag, or the space before it.
fn sure_len(thought: &str) -> usize {
    let tag = thought.rfind('<').filter(|at| CLOSE.starts_with(&thought[*at..]));
    let before_tag = &thought[..tag.unwrap_or(thought.len())];
    let before_space = before_tag.trim_end().len();
    if before_tag.len() - before_space <= MOST_HELD { before_space } else { before_tag.len() }
}
