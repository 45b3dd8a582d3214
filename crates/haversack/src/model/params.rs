//! Parameters as calls, agents and models keep them.

use std::sync::Arc;

use haversack_wire::Params;

/// Most leave all parameters unset, which then take no room and are not copied at each step.
#[derive(Clone, Default)]
pub(crate) struct SharedParams(Option<Arc<Params>>);

impl SharedParams {
    /// Takes each parameter that `other` sets.
    pub(crate) fn merge(&mut self, other: &Params) {
        self.0 = Some(Arc::new(self.to_params().merged(other)));
    }

    /// These, with each one that `other` sets in its place.
    pub(crate) fn merged(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (Some(ours), Some(theirs)) => Params::clone(ours).merged(theirs).into(),
            (only, None) | (None, only) => Self(only.clone()),
        }
    }

    pub(crate) fn to_params(&self) -> Params {
        self.0.as_deref().cloned().unwrap_or_default()
    }
}

impl From<Params> for SharedParams {
    fn from(params: Params) -> Self {
        Self(Some(Arc::new(params)))
    }
}

impl PartialEq for SharedParams {
    fn eq(&self, other: &Self) -> bool {
        let unset = Params::default();
        self.0.as_deref().unwrap_or(&unset) == other.0.as_deref().unwrap_or(&unset)
    }
}
