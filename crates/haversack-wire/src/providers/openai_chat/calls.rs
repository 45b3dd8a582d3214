//! Putting tool calls together from their fragments.

use std::borrow::Cow;

use super::echo::Kept;
use super::wire::CallDelta;
use crate::codec::{Call, attach, parse};
use crate::error::{Error, ErrorKind, Result};
use crate::reply::{PartId, ReplyBuilder};

#[derive(Default)]
pub(super) struct Calls {
    open: Vec<Open>,
    /// What has come of a call whose name has not.
    early: Early,
}

#[derive(Default)]
struct Early {
    id: String,
    arguments: String,
}

struct Open {
    index: Option<u64>,
    id: String,
    name: String,
    part: PartId,
}

impl Calls {
    /// Reads a fragment of a call, or a whole one.
    pub(super) fn read(
        &mut self,
        call: &Call<'_>,
        delta: &CallDelta<'_>,
        is_fragment: bool,
        reply: &mut ReplyBuilder,
    ) -> Result<()> {
        let function = delta.function.as_ref();
        let name = function.map_or("", |function| &function.name);
        let arguments = match function.and_then(|function| function.arguments) {
            Some(json) if json.get().starts_with('"') => parse::<String>(json.get())?.into(),
            Some(json) => Cow::Borrowed(json.get()),
            None => Cow::default(),
        };
        let known = self.find(delta).filter(|_| is_fragment);
        let part =
            match known.filter(|open| !open.is_followed_by(&delta.id, name, &arguments, reply)) {
                Some(open) => open.part,
                None if name.is_empty() => {
                    // It may also be a call of another kind, or a blank that the server filled in.
                    if is_fragment && !delta.id.is_empty() {
                        self.early.id = delta.id.to_string();
                    }
                    self.early.arguments.push_str(&arguments);
                    return if is_fragment { Ok(()) } else { self.finish() };
                }
                None => {
                    let earlier = known.map(|open| open.part);
                    let early = std::mem::take(&mut self.early);
                    let id = delta.id.get().map_or(early.id, str::to_owned);
                    // Without an id, only its place can tell that it may be a call sent again.
                    let is_in_same_place = delta.index.0.is_some() || arguments.is_empty();
                    let part = match earlier.filter(|_| id.is_empty() && is_in_same_place) {
                        Some(earlier) => reply.tool_call_like(earlier, name)?,
                        None => reply.tool_call(Some(&id), name)?,
                    };
                    self.open.push(Open { index: delta.index.0, id, name: name.to_owned(), part });
                    reply.append(part, &early.arguments)?;
                    part
                }
            };
        if delta.extra_content.is_some() {
            let kept = Kept { extra_content: delta.extra_content, ..Kept::default() };
            attach(reply, part, kept.into_echo(call))?;
        }
        reply.append(part, &arguments)
    }

    pub(super) fn held(&self) -> usize {
        self.early.arguments.len()
    }

    /// Fails if arguments have come that belong to no call.
    pub(super) fn finish(&self) -> Result<()> {
        if self.early.arguments.is_empty() {
            return Ok(());
        }
        let message = "the reply has a tool call without a name; send the request again";
        Err(Error::new(ErrorKind::Protocol, message).with_retryable(true))
    }

    /// The call that a fragment seems to belong to.
    fn find(&self, delta: &CallDelta<'_>) -> Option<&Open> {
        let at_index = self
            .open
            .iter()
            .rev()
            .filter(|open| delta.index.0.is_none_or(|_| open.index == delta.index.0));
        let by_id = at_index.clone().find(|open| delta.id.get() == Some(&open.id));
        by_id.or_else(|| at_index.clone().next())
    }
}

impl Open {
    /// Whether a fragment with this call's index begins another call all the same. Some servers
    /// give every call the index 0, and others repeat the id and the name in every fragment.
    fn is_followed_by(&self, id: &str, name: &str, arguments: &str, reply: &ReplyBuilder) -> bool {
        let has_other_id = !id.is_empty() && !self.id.is_empty() && id != self.id;
        let may_begin = arguments.is_empty() || arguments.trim_start().starts_with('{');
        let starts_over = may_begin && reply.has_whole_arguments(self.part);
        !name.is_empty() && (name != self.name || has_other_id || starts_over)
    }
}
