//! Telling the runtime what each request to a provider cost.

use std::fmt;
use std::sync::Arc;

use super::Request;
use crate::reply::Usage;

/// One request to a provider, however it ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Attempt<'a> {
    /// The provider's name.
    pub provider: &'a str,
    /// The model's name in the request.
    pub model: &'a str,
    /// The model's name in the reply, if that came so far.
    pub answering_model: Option<&'a str>,
    /// What the provider had reported by the end.
    pub usage: Usage,
    /// Whether it gave the reply, or a segment of it. If not, it failed or was dropped.
    pub has_replied: bool,
}

#[derive(Clone)]
pub(crate) struct Meter(pub(crate) Arc<dyn Fn(Attempt<'_>) + Send + Sync>);

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Meter")
    }
}

impl Request {
    /// Has `meter` called once for each attempt at this request or at a clone of it.
    #[doc(hidden)]
    pub fn set_meter(&mut self, meter: impl Fn(Attempt<'_>) + Send + Sync + 'static) {
        self.meter = Some(Meter(Arc::new(meter)));
    }
}
