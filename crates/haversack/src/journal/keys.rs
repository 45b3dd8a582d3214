//! The state keys through which processes reach a run. No program can store a `temp:` key.

pub(crate) const PREFIX: &str = "temp:";
/// What a scheduler's worker needs to know to take the session's turns.
pub(crate) const ASSIGNMENT: &str = "temp:assignment";
/// Present while a scheduler is to take the session further. It is `true`, or the key of the unread
/// message that is getting its last try.
pub(crate) const SUBMITTED: &str = "temp:due";
/// Then an id that sorts by time. Each holds a message that no run has taken yet.
pub(crate) const INBOX: &str = "temp:inbox/";
/// Present from the beginning of a turn whose tools the library runs, to its end.
pub(crate) const OPEN: &str = "temp:open";
/// How many runs had ended when the present one was told to stop.
pub(crate) const STOP: &str = "temp:stop";
/// Then the journal's revision and a number. Each holds a batch of the reply being written.
pub(crate) const DRAFT: &str = "temp:text/";
/// Present once a call has come to wait, until `Sessions::waiting` finds that none does.
pub(crate) const WAITING: &str = "temp:waiting";
/// After all of them.
pub(crate) const END: &str = "temp:~";

pub(crate) fn draft(revision: u64, batch: usize) -> String {
    format!("{DRAFT}{revision}/{batch:09}")
}
