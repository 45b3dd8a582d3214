//! Writing each message of a conversation once, however many requests carry it.

use std::sync::Arc;

use super::body::JsonWriter;
use super::call::Call;
use super::pieces::Section;
use super::quirks::Quirks;
use super::vendor::{Protocol, Vendor};
use crate::error::Result;
use crate::message::Role;

/// A shorter history is written again sooner than it is kept.
const KEEP_FROM: usize = 8;
/// More than this, on average, is a second copy of large arguments, attachments or signatures.
const MOST_BYTES_A_MESSAGE: usize = 1024;

/// The messages of an earlier request, which its history keeps for the next.
struct Written<S> {
    form: Form,
    messages: usize,
    section: Arc<Section>,
    /// The codec's own, after the last of the messages.
    state: S,
}

/// All that the JSON depends on, beside the messages.
struct Form {
    model: String,
    provider: String,
    vendor: &'static Vendor,
    quirks: Quirks,
    protocol: Protocol,
    options: [bool; 2],
}

impl Form {
    fn fits(&self, call: &Call<'_>, options: [bool; 2]) -> bool {
        (self.model == call.model && self.provider == call.provider)
            && std::ptr::eq(self.vendor, call.vendor)
            && self.quirks == *call.quirks
            && (self.protocol, self.options) == (call.protocol, options)
    }
}

impl JsonWriter<'_> {
    /// Puts the conversation into the open array. `write` is given the number of messages that are
    /// there already from an earlier request, and the state in which it left off.
    ///
    /// What it writes for a message may depend on the model, on `option` and on earlier messages.
    /// It may look at the next message only from one of the assistant's.
    pub(crate) fn conversation<S: Default + Send + 'static, T>(
        &mut self,
        call: &Call<'_>,
        option: bool,
        write: impl FnOnce(&mut Self, usize, &mut S) -> Result<T>,
    ) -> Result<T> {
        let history = &call.request.history;
        let is_settled =
            history.last().is_some_and(|m| matches!(m.role(), Role::User | Role::Tool));
        if history.len() < KEEP_FROM || !is_settled {
            return write(self, 0, &mut S::default());
        }
        let options = [option, self.needs_comma()];
        let kept = history.take_written().and_then(|kept| kept.downcast::<Written<S>>().ok());
        let mut written = kept.filter(|kept| kept.form.fits(call, options)).unwrap_or_else(|| {
            let Call { model, provider, vendor, protocol, .. } = *call;
            let model = model.to_owned();
            let provider = provider.to_owned();
            let form = Form { model, provider, vendor, quirks: *call.quirks, protocol, options };
            Box::new(Written { form, messages: 0, section: Arc::default(), state: S::default() })
        });
        let Written { messages, section, state, .. } = &mut *written;
        let outcome = self.go_on_with(section, |body| write(body, *messages, state))?;
        *messages = call.request.conversation().count();
        if section.json.len() <= history.len() * MOST_BYTES_A_MESSAGE {
            history.keep_written(written);
        }
        Ok(outcome)
    }
}
