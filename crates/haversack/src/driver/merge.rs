//! Carrying what a `before_model` hook steers into a request that hooks may have edited.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, History, Params, Request, Result, ToolSpec};
use serde_json::{Map, Value, json};

use crate::context::Action;

/// What one hook did through `ctx.run()`.
pub(super) struct Steering<'a> {
    pub(super) actions: &'a [Action],
    /// The request without any edit, as it was before the actions.
    pub(super) before: &'a Request,
    /// The same, after them.
    pub(super) after: &'a Request,
    pub(super) changes_model: bool,
}

impl Steering<'_> {
    /// An edit may be a redaction or a guard, so one that cannot be kept is an error.
    pub(super) fn apply_to(&self, request: &mut Request) -> Result<()> {
        let Self { before, after, .. } = self;
        request.history = self.history(&request.history).ok_or_else(|| clash("history"))?;
        let instructions = merge(&request.instructions, &before.instructions, &after.instructions);
        request.instructions = instructions.ok_or_else(|| clash("instructions"))?.clone();
        request.tools = self.tools(&request.tools)?;
        request.params = self.params(&request.params)?;
        if self.changes_model {
            // A name or a key that was meant for one model must not go to another.
            if request.model != before.model || !request.connection.is_same_as(&before.connection) {
                return Err(clash("model or connection"));
            }
            request.model = after.model.clone();
            request.connection = after.connection.clone();
            let limits = merge(request.limits, before.limits, after.limits);
            request.limits = limits.ok_or_else(|| clash("limits"))?;
        }
        Ok(())
    }

    fn history(&self, edited: &History) -> Option<History> {
        let before = &self.before.history;
        let after = &self.after.history;
        if edited == before || edited == after {
            return Some(after.clone());
        }
        self.actions.iter().try_fold(edited.clone(), |history, action| match action {
            Action::TrimMessages(trim) => Some(history.trimmed(*trim)),
            Action::SetMessages(set) => merge(&history, before, set).cloned(),
            _ => Some(history),
        })
    }

    fn tools(&self, edited: &Arc<[ToolSpec]>) -> Result<Arc<[ToolSpec]>> {
        let before = &self.before.tools;
        let after = &self.after.tools;
        if Arc::ptr_eq(edited, before) {
            return Ok(after.clone());
        }
        let more = after.iter().filter(|spec| Offer::of(edited, spec.name()).is_none());
        let mut tools = Vec::new();
        for name in edited.iter().chain(more).map(ToolSpec::name) {
            let kept = match [edited, before, after].map(|specs| Offer::of(specs, name)) {
                // A tool that either side took away stays away.
                [None, Some(_), _] | [_, Some(_), None] => None,
                [edited, before, after] => {
                    merge(edited, before, after).ok_or_else(|| clash(&format!("tool `{name}`")))?
                }
            };
            tools.extend(kept.map(|Offer(spec)| spec.clone()));
        }
        Ok(tools.into())
    }

    /// Goes through JSON, so that a parameter which is added later is merged too.
    fn params(&self, edited: &Params) -> Result<Params> {
        let before = &self.before.params;
        let after = &self.after.params;
        if let Some(whole) = merge(edited, before, after) {
            return Ok(whole.clone());
        }
        let [edited, before, after] = [edited, before, after].map(|params| json!(params));
        let mut params = Map::new();
        for name in [&edited, &after].into_iter().filter_map(Value::as_object).flat_map(Map::keys) {
            let value = merge(&edited[name], &before[name], &after[name])
                .ok_or_else(|| clash(&format!("parameter `{name}`")))?;
            params.insert(name.clone(), value.clone());
        }
        Ok(serde_json::from_value(params.into()).expect("each value comes from a `Params`"))
    }
}

/// Whichever of `edited` and `after` differs from `before`. `None` if both do, in different ways.
fn merge<T: PartialEq>(edited: T, before: T, after: T) -> Option<T> {
    if edited == before {
        Some(after)
    } else {
        (after == before || after == edited).then_some(edited)
    }
}

/// A tool, compared by what the model is told of it.
struct Offer<'a>(&'a ToolSpec);

impl<'a> Offer<'a> {
    fn of(specs: &'a [ToolSpec], name: &str) -> Option<Self> {
        specs.iter().find(|spec| spec.name() == name).map(Self)
    }
}

impl PartialEq for Offer<'_> {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self.0, other.0].map(|spec| {
            (spec.description(), spec.schema().as_value(), spec.strict(), spec.visibility())
        });
        ours == theirs
    }
}

fn clash(what: &str) -> Error {
    let message = format!(
        "`before_model` hooks both edited the request's {what} and changed that through \
         `ctx.run()`, which would undo the edit; steer in an earlier hook than the one that edits"
    );
    Error::new(ErrorKind::Hook, message)
}
