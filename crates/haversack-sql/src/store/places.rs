//! An entry's `place`, which orders those of one commit, and marks a checkpoint with its line.
//!
//! So checkpoints need no table and no index of their own, and whoever deletes a session deletes
//! them. The last one is found by going back through the key of the entries.

use haversack::store::Journal;

/// The places from here on hold a line's number, doubled, and plus one unless it is a checkpoint.
const NUMBERED: u64 = 1 << 40;
/// Keeps a place exact as a JSON number.
const MOST_LINES: u64 = 1 << 40;

/// The places of one commit's entries.
pub(super) fn places(entries: &[String]) -> impl Iterator<Item = u64> {
    entries.iter().scan(0, |next: &mut u64, entry| {
        let checkpoint = Journal::checkpoint_line(entry).map(place_of_checkpoint);
        let place = checkpoint.filter(|place| place + 1 >= *next).unwrap_or(*next);
        *next = if place < NUMBERED { place + 1 } else { (place | 1) + 2 };
        Some(place)
    })
}

pub(super) fn place_of_checkpoint(line: usize) -> u64 {
    NUMBERED + 2 * MOST_LINES.min(line as u64)
}

pub(super) fn line_of_checkpoint(place: u64) -> usize {
    (place.saturating_sub(NUMBERED) / 2) as usize
}

/// Selects `column` of the last checkpoint of the session `head` whose place is at most `$4`.
pub(super) fn last_checkpoint(column: &str) -> String {
    format!(
        "SELECT entries.{column} FROM {{prefix}}entries AS entries \
         WHERE session = head.id AND place BETWEEN {NUMBERED} AND $4 AND place % 2 = 0 \
         ORDER BY entries.revision DESC, place DESC LIMIT 1"
    )
}
