//! The state keys that the application shows.

use serde_json::{Map, Value, json};

use crate::refusal::Refusal;
use crate::visit::Visit;

/// `None` if it shows none, which leaves the client's state alone.
pub(super) struct ShownState(Option<Map<String, Value>>);

impl ShownState {
    pub(super) async fn read(visit: &Visit) -> Result<Self, Refusal> {
        let keys = &visit.settings.shown_state;
        let mut values = Map::new();
        for key in keys {
            let value = visit.ctx.state().get::<Value>(key.as_str()).await;
            values.extend(value.map_err(|error| visit.hide(error))?.map(|it| (key.clone(), it)));
        }
        Ok(Self((!keys.is_empty()).then_some(values)))
    }

    pub(super) fn snapshot(&self) -> Option<Value> {
        self.0.as_ref().map(|values| json!({"type": "STATE_SNAPSHOT", "snapshot": values}))
    }

    pub(super) fn delta_to(&mut self, now: Self) -> Option<Value> {
        let before = std::mem::replace(self, now).0?;
        let now = self.0.as_ref()?;
        let pointer = |key: &str| format!("/{}", key.replace('~', "~0").replace('/', "~1"));
        let removed = before.keys().filter(|key| !now.contains_key(*key));
        let set = now.iter().filter(|(key, value)| before.get(*key) != Some(*value));
        let delta: Vec<Value> = (removed.map(|key| json!({"op": "remove", "path": pointer(key)})))
            .chain(
                set.map(|(key, value)| json!({"op": "add", "path": pointer(key), "value": value})),
            )
            .collect();
        (!delta.is_empty()).then(|| json!({"type": "STATE_DELTA", "delta": delta}))
    }
}
