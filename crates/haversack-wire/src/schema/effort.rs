//! A bound on the work that one value may cost.

use std::cell::Cell;

use serde_json::Value;

const BASE_STEPS: usize = 4_000_000;
const STEPS_PER_BYTE: usize = 64;

/// The steps that are left. Honest schemas need a few for each byte; hostile ones would take hours.
pub(super) struct Effort(Cell<Option<usize>>);

/// There were no steps left, so nothing is known.
#[derive(Debug)]
pub(super) struct Exhausted;

impl Effort {
    pub(super) fn for_value(value: &Value) -> Self {
        Self(Cell::new(Some(BASE_STEPS + size(value).saturating_mul(STEPS_PER_BYTE))))
    }

    pub(super) fn spend(&self, steps: usize) -> Result<(), Exhausted> {
        self.0.set(self.0.get().and_then(|left| left.checked_sub(steps)));
        self.0.get().map(drop).ok_or(Exhausted)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.0.get().is_none()
    }
}

/// About the length of `value` as JSON.
pub(super) fn size(value: &Value) -> usize {
    2 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| key.len() + size(field)).sum(),
        _ => 0,
    }
}
