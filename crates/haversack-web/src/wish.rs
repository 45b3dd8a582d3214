//! All that is taken from a request.

use std::collections::HashMap;
use std::time::SystemTime;

use haversack::{Decision, Input, Message, SessionStatus, ToolCall};
use serde_json::Value;

use crate::settings::Settings;

const MOVED_ON: &str = "The user sent a new message instead.";

#[derive(Default)]
pub(crate) struct Wish {
    /// The user's message, which the session may have already.
    pub(crate) message: Option<Message>,
    pub(crate) intent: Intent,
    pub(crate) answers: Answers,
    /// The values of accepted keys.
    pub(crate) state: Vec<(String, Value)>,
}

/// What is to become of a turn that the session has already.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Intent {
    #[default]
    Watch,
    /// Also try it again if it has failed.
    GoOn,
    /// Replace its message, unless that has just been done.
    Edit,
    /// Replace its message, even with the same.
    Replace,
    /// Answer its stored message anew.
    Regenerate,
    /// The same, unless the session has later turns, which the client then does not know of.
    RegenerateLast,
}

/// What a client says of calls, by their ids. It counts only for a call that waits for the browser.
#[derive(Clone, Default)]
pub(crate) struct Answers {
    approvals: HashMap<String, Decision>,
    results: HashMap<String, Decision>,
}

impl Answers {
    pub(crate) fn decide(&mut self, call_id: &str, is_approved: bool, reason: &str) {
        let decision =
            if is_approved { Decision::approve(call_id) } else { Decision::deny(call_id, reason) };
        self.approvals.insert(call_id.into(), decision);
    }

    pub(crate) fn give(&mut self, call_id: &str, result: Result<Value, &str>) {
        let decision = match result {
            Ok(value) => Decision::result(call_id, value),
            Err(reason) => Decision::deny(call_id, reason),
        };
        self.results.insert(call_id.into(), decision);
    }

    /// What takes a session in `status` further, if anything does. With a message that `is_unread`,
    /// the calls that the user has left unanswered are denied.
    pub(crate) fn input(
        &self,
        status: &SessionStatus,
        settings: &Settings,
        is_unread: bool,
    ) -> Option<Input> {
        let SessionStatus::Waiting { approvals, results, deadline, .. } = status else {
            return (*status == SessionStatus::Interrupted).then(Input::none);
        };
        if deadline.is_some_and(|deadline| deadline <= SystemTime::now()) {
            return Some(Input::none());
        }
        let overrules = is_unread && waits_only_for_browser(status, settings);
        let decision = |call: &ToolCall, given: &HashMap<String, Decision>| {
            let denial = || overrules.then(|| Decision::deny(call.id(), MOVED_ON));
            given.get(call.id()).cloned().or_else(denial)
        };
        let approvals =
            approvals.iter().filter(|call| settings.is_approved_in_browser(call.name()));
        let results = results.iter().filter(|call| settings.runs_in_browser(call.name()));
        let decisions: Vec<Decision> = (approvals
            .filter_map(|call| decision(call, &self.approvals)))
        .chain(results.filter_map(|call| decision(call, &self.results)))
        .collect();
        (!decisions.is_empty()).then(|| decisions.into())
    }
}

pub(crate) fn waits_only_for_browser(status: &SessionStatus, settings: &Settings) -> bool {
    let SessionStatus::Waiting { approvals, results, .. } = status else { return true };
    approvals.iter().all(|call| settings.is_approved_in_browser(call.name()))
        && results.iter().all(|call| settings.runs_in_browser(call.name()))
}
