//! Holding an answer against its format, and against the program's own checks.

use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{BoxFuture, Error, ErrorKind, Limits, Result};

use super::work::Driver;
use crate::context::{AnyContext, Context, RunStatus, Scope, ToolError};
use crate::event::Event;
use crate::format::Format;
use crate::machine::Fact;
use crate::unwind::contain_async;

type Verdict = Result<(), ToolError>;
type Judge =
    dyn Fn(&AnyContext, &Arc<Scope>, &str, &Limits) -> BoxFuture<'static, Verdict> + Send + Sync;

/// A check of the answer that gets the context, with its types erased.
#[derive(Clone)]
pub(crate) struct AnswerCheck(Arc<Judge>);

impl AnswerCheck {
    pub(crate) fn new<D: ?Sized + 'static, F: 'static, Fut>(
        format: Format<F>,
        check: impl Fn(Context<D>, F) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Verdict> + Send + 'static,
    {
        Self(Arc::new(move |ctx, scope, text, limits| {
            let checking = format.parse(text, limits).map(|answer| check(ctx.enter(scope), answer));
            Box::pin(async move { checking.map_err(ToolError::new)?.await })
        }))
    }
}

impl Driver {
    pub(super) async fn check_answer(&mut self) -> Result<()> {
        let text = self.conversation.state().text();
        let limits = self.conversation.limits(&self.ctx);
        let fits = self.conversation.options.format.check.as_ref();
        let mut objection = fits.and_then(|fits| fits(&text, &limits).err());
        for AnswerCheck(judge) in self.conversation.options.checks.clone() {
            if objection.is_some() {
                break;
            }
            let scope = self.enter(RunStatus::Preparing);
            let verdict = contain_async(async { judge(&self.ctx, &scope, &text, &limits).await });
            let verdict = paid_by(scope.clone(), verdict);
            let failed = |why| Error::new(ErrorKind::Hook, format!("a check of the answer {why}"));
            objection = match verdict.await.map_err(|why| failed(format!("panicked: {why}")))? {
                Ok(()) => None,
                Err(error) if error.is_for_the_model() => Some(error.shown().to_owned()),
                Err(error) => {
                    let source = error.shared_source();
                    let error = failed(format!("failed: {error}"));
                    return Err(source.into_iter().fold(error, Error::with_shared_source));
                }
            };
            self.leave();
        }
        if let Some(reason) = &objection {
            self.control.events.emit(|| Event::AnswerRejected { reason: reason.clone() });
        }
        let is_rejected = objection.is_some();
        self.conversation.note(Fact::Checked { objection });
        // Whoever follows the run is to learn of it before the next answer.
        if is_rejected { self.publish() } else { Ok(()) }
    }
}
