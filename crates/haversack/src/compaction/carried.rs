//! Taking up the view that comes with a saved history, so that no summary is paid for twice.

use haversack_wire::{History, Message, Role};

use super::notes::{HANDLE_PREFIX, handle_of};
use crate::machine::{
    Compacted, Replaced, Splice, Summary, leading_system, summary_end, summary_text,
    without_open_reply,
};

/// What makes `view` of `history`, which has just been given as `given`. `None` if it does not fit,
/// as when a hook has trimmed what was given; then compaction starts afresh.
pub(crate) fn carried(history: &History, given: &History, view: &History) -> Option<Compacted> {
    without_open_reply(view).validate().ok()?;
    let system = leading_system(history);
    let own: Vec<&Message> = history.iter().skip(system).collect();
    let given: Vec<&Message> = given.iter().skip(leading_system(given)).collect();
    let front = view.iter().take(summary_end(view)).skip(leading_system(view));
    let rest: Vec<&Message> = view.iter().skip(leading_system(view) + front.len()).collect();
    let cut = given.len().checked_sub(rest.len())?;
    let has_summary = front.len() > 0;
    let is_aligned = has_summary == (cut > 0) && rest.first()?.role() != Role::Tool;
    if !is_aligned || own.len() != given.len() || own[..cut] != given[..cut] {
        return None;
    }

    let mut results = Vec::new();
    let named = summary_text(view);
    for (index, message) in own.iter().enumerate() {
        let at = system + index;
        let Some(seen) = index.checked_sub(cut).map(|index| rest[index]) else {
            let behind = message.results().filter(|_| named.contains(HANDLE_PREFIX));
            let behind =
                behind.map(|it| Replaced { at, handle: handle_of(it), stand_in: it.clone() });
            results.extend(behind.filter(|replaced| named.contains(&*replaced.handle)));
            continue;
        };
        for (result, stand_in) in message.results().zip(seen.results()) {
            if result != stand_in && result.call_id() == stand_in.call_id() {
                results.push(Replaced {
                    at,
                    handle: handle_of(result),
                    stand_in: stand_in.clone(),
                });
            }
        }
    }
    let summary = has_summary.then(|| {
        let front: History = history.iter().take(system).chain(front).cloned().collect();
        Summary { cut: system + cut, front: Splice::to(history, &front), text: None }
    });
    Some(Compacted { results, summary, is_carried: true, ..Compacted::default() })
}
