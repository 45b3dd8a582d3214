//! Counting the tokens of the next request.

use haversack_wire::{Error, ErrorKind, Message, Result};

use super::work::Driver;
use crate::input::InputKind;

impl Driver {
    pub(crate) async fn count_tokens(mut self) -> Result<u64> {
        self.compute_instructions().await?;
        let mut request = self.request()?;
        match &self.input {
            InputKind::Messages(messages) => {
                request
                    .history
                    .extend(messages.view().as_ref().unwrap_or(messages).iter().cloned());
            }
            InputKind::Outputs(outputs) if !outputs.is_empty() => {
                let results = outputs.iter().map(|output| output.result().clone());
                request.history.push(Message::tool_results(results));
            }
            _ => {}
        }
        request.history = request.history.repaired();
        request.stream = false;
        let env = &self.ctx.env;
        let model = self.conversation.snapshot.setup.model(env).ok_or_else(|| {
            let message =
                "no model was chosen to count for: name one, or use `Context::with_model`";
            Error::new(ErrorKind::Config, message)
        })?;
        model.count_tokens(request, &env.providers.clone().unwrap_or_default()).await
    }
}
