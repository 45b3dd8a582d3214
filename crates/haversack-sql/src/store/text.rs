//! Texts and times as they are stored.
//!
//! Postgres cannot hold NUL in text. It is stored as U+0001 `0`, and U+0001 as U+0001 `1`, on both
//! databases; any other text stays readable to those who query the tables.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use haversack_wire::Result;

use crate::database::{Row, Value};

pub(super) fn text(plain: impl Into<String>) -> Value {
    Value::Text(escaped(plain))
}

pub(super) fn escaped(plain: impl Into<String>) -> String {
    let plain = plain.into();
    if !plain.contains('\0') && !plain.contains('\u{1}') {
        return plain;
    }
    plain.replace('\u{1}', "\u{1}1").replace('\0', "\u{1}0")
}

pub(super) fn plain(stored: String) -> String {
    if !stored.contains('\u{1}') {
        return stored;
    }
    stored.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}")
}

pub(super) fn take_text(row: &mut Row, index: usize) -> Result<String> {
    row.take(index).map(plain)
}

pub(super) fn take_time(row: &mut Row, index: usize) -> Result<SystemTime> {
    Ok(UNIX_EPOCH.checked_add(Duration::from_millis(row.take(index)?)).unwrap_or(UNIX_EPOCH))
}

pub(super) fn millis(duration: Duration) -> Value {
    Value::Int(whole_millis(duration))
}

/// Saturates low enough that the current time can be added.
pub(super) fn whole_millis(duration: Duration) -> i64 {
    duration.as_millis().min(i64::MAX as u128 / 2) as i64
}

pub(super) fn integer(number: impl TryInto<i64>) -> Value {
    Value::Int(number.try_into().unwrap_or(i64::MAX))
}
